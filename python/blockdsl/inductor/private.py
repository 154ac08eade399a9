"""The private names of torch that blockdsl relies on. They are checked before any is used."""

import functools
import importlib.util
import inspect
import pkgutil

import torch

TESTED = "2.11 to 2.14"

_TUNER = "torch._inductor.runtime.triton_heuristics:CachingAutotuner"
_RESULT = "torch._inductor.runtime.triton_heuristics:CompileResult"
# Each name, with the parameters that a function's signature must start with.
_OF_DYNAMO: dict[str, tuple[str, ...]] = {
    "torch._dynamo.variables.builder:VariableBuilder._wrap": ("self", "value"),
    "torch._dynamo.variables.builder:VariableBuilder.wrap_user_defined": ("self", "value"),
    "torch._C._dynamo.eval_frame:set_code_exec_strategy": (),  # for blockdsl/_dynamo.py
    "torch._functorch.config:decompose_custom_triton_ops": (),
}
_OF_INDUCTOR: dict[str, tuple[str, ...]] = {
    "torch._inductor:list_mode_options": ("mode",),
    "torch._inductor.async_compile:AsyncCompile.submit": ("task",),
    "torch._inductor.async_compile:AsyncCompile.triton": ("self", "kernel_name", "source_code"),
    "torch._inductor.codecache:LambdaFuture": ("result_fn", "future"),
    "torch._inductor.codecache:PyCodeCache.load": ("source_code",),
    "torch._inductor.codegen.triton:TritonKernel.gen_common_triton_imports": (),
    "torch._inductor.compile_fx:compile_fx": (
        "model_",
        "example_inputs_",
        "inner_compile",
        "config_patches",
    ),
    "torch._inductor.compile_fx:compile_fx_inner": (),
    "torch._inductor.config:benchmark_epilogue_fusion": (),
    "torch._inductor.config:cpu_backend": (),
    "torch._inductor.config:enable_caching_generated_triton_templates": (),
    "torch._inductor.runtime.triton_compat:OutOfResources": (),
    "torch._inductor.runtime.triton_helpers:constexpr_next_power_of_2": (),
    "torch._inductor.runtime.triton_helpers:if_mask": (),
    f"{_TUNER}.precompile": ("self", "warm_cache_only"),
    f"{_TUNER}._create_compile_meta": ("self", "cfg"),
    f"{_TUNER}._create_compile_options": ("self", "cfg", "compile_meta"),
    f"{_TUNER}._precompile_config": ("self", "cfg"),
    f"{_RESULT}.__init__": ("self", "kernel", "config", "compile_meta", "inductor_meta"),
    f"{_RESULT}._gen_launcher_code": ("self", "scope", "def_args", "runner_args"),
    f"{_RESULT}._get_arg_lists": ("self", "arg_names", "constexprs"),
    "torch._subclasses.fake_tensor:unset_fake_temporarily": (),
    "torch.utils._triton:triton_hash_with_backend": (),
}


def _fits(name: str, parameters: tuple[str, ...]) -> bool:
    try:
        value = pkgutil.resolve_name(name)
    except (AttributeError, ImportError):
        return False
    if not parameters:
        return True
    return tuple(inspect.signature(value).parameters)[: len(parameters)] == parameters


@functools.cache
def misfit(part: str) -> str | None:
    """Why blockdsl cannot work with this torch's "dynamo" or "inductor", if it cannot."""
    if importlib.util.find_spec("triton") is None:
        return (
            "Inductor needs to import `triton`, even for kernels that blockdsl compiles: install "
            "Triton, or run the program with `python -m blockdsl.compat`"
        )
    names = _OF_DYNAMO if part == "dynamo" else _OF_INDUCTOR
    if changed := [name for name, parameters in names.items() if not _fits(name, parameters)]:
        return (
            f"blockdsl does not fit the compiler of torch {torch.__version__}, which lacks or has "
            f"changed {', '.join(changed)}. It works with torch {TESTED}"
        )
    return None
