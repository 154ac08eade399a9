"""Inductor's tuner for one kernel, with blockdsl compiling each of its configurations."""

import math
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._inductor.codecache import PyCodeCache
from torch._inductor.runtime import triton_compat
from torch._inductor.runtime.triton_compat import Config
from torch._inductor.runtime.triton_heuristics import CachingAutotuner, CompileResult
from torch._subclasses.fake_tensor import unset_fake_temporarily

from ..errors import OutOfResources, TritonError
from ..kernels.arguments import array_dtype_name
from ..kernels.jit import JITFunction
from ..kernels.signatures import ASTSource
from ..language import dtype
from ..runtime.arrays import torch_stream_getter

# The line that makes a generated file ours.
IMPORTS = (
    "from blockdsl.inductor.generated import "
    "libdevice, tl, tl_math, triton, triton_helpers, triton_heuristics\n"
)


def is_standing_in() -> bool:
    """Whether `triton` is blockdsl, as under `blockdsl.compat`."""
    return getattr(sys.modules.get("triton"), "JITFunction", None) is JITFunction


class Tuner(CachingAutotuner):
    """`self.fn` is a `@blockdsl.jit` function."""

    def _precompile_config(self, cfg: Config) -> "_Compiled | _Fallback":
        try:
            return self._compile(cfg)
        except (TritonError, TypeError, ValueError) as error:
            if is_standing_in():
                raise
            return self._fall_back(cfg, error)

    def _compile(self, config: Config) -> "_Compiled":
        meta = self._create_compile_meta(config)
        if any("tensordesc" in str(each) for each in meta["signature"].values()):
            raise TypeError("it takes a descriptor that Triton makes on the host")
        source = ASTSource(self.fn, meta["signature"], meta["constants"], meta["configs"][0])
        options = self._create_compile_options(config, meta)
        function = source.typed_kernel()
        kind, index = self.device_props.type, self.device_props.index
        # Empty tensors are of the same kind as the real ones, so a launch finds this compilation.
        with unset_fake_temporarily():
            arguments = source.stand_ins(lambda each: _empty(each, torch.device(kind, index)))
        named: dict[str, Any] = {
            name: arguments[name] for name in function.arg_names if name in arguments
        }
        compiled = _Compiled(function.warmup(**named, **options), config, meta, self.inductor_meta)
        compiled.function, compiled.options = function, options
        compiled.constexprs = self.fn.constexprs
        compiled.gpu = index if kind == "cuda" else None
        return compiled

    def _fall_back(self, config: Config, reason: Exception) -> "_Fallback":
        """Compiles the file as Inductor would have written it."""
        name, path = self.fn.__name__, Path(self.fn.function.__code__.co_filename)
        try:
            tuner = getattr(PyCodeCache.load(path.read_text().replace(IMPORTS, "")), name)
            return _Fallback(tuner._precompile_config(config), name, reason)
        except Exception as failure:
            if isinstance(reason, OutOfResources):  # Inductor then skips this configuration.
                raise triton_compat.OutOfResources(
                    reason.required, reason.limit, reason.name
                ) from reason
            reason.add_note(f"Triton could not compile {name} either: {failure}")
            raise reason from None


def _empty(element: dtype, device: torch.device) -> torch.Tensor:
    if (theirs := getattr(torch, array_dtype_name(element), None)) is None:
        raise TypeError(f"kernels have no element type {element}")
    return torch.empty(0, dtype=theirs, device=device)


class _Compiled(CompileResult):
    """One configuration. Its launches are ordinary launches of `function`."""

    function: JITFunction
    constexprs: list[int]  # as the file declares them
    options: dict[str, object]
    gpu: int | None

    def make_launcher(self) -> Callable[..., object]:
        names, constants = self.function.arg_names, self.compile_meta["constants"]
        _, taken, _ = self._get_arg_lists(names, self.constexprs)
        passed = [f"_constants[{name!r}]" if name in constants else name for name in names]
        scope = {"runner": self._runner(), "_constants": constants, "math": math, "torch": torch}
        launcher = self._gen_launcher_code(
            scope, taken, ["stream", "(grid_0, grid_1, grid_2)", *passed]
        )
        vars(launcher).update(
            config=self.config,
            n_regs=self.kernel.n_regs,
            n_spills=self.kernel.n_spills,
            shared=self.kernel.metadata.shared,
            cache_hash=self.kernel.hash,
            store_cubin=False,
        )
        return launcher

    def _runner(self) -> Callable[..., None]:
        launch, gpu = self.function._launch, self.gpu
        options = {k: x for k, x in self.options.items() if k not in self.function.arg_names}

        def run(stream: int, *arguments: object) -> None:
            if gpu is None or torch_stream_getter()(gpu) == stream:
                launch(*arguments, **options)
            else:
                with torch.cuda.stream(torch.cuda.ExternalStream(stream, gpu)):
                    launch(*arguments, **options)

        return run


class _Fallback:
    """Triton's result for a configuration. It warns only if Triton can launch it."""

    def __init__(self, result: CompileResult, name: str, reason: Exception) -> None:
        self.kernel, self.config = result.kernel, result.config
        self._result = result
        self._message = f"{name} goes to Triton, because blockdsl cannot compile it: {reason}"

    def make_launcher(self) -> Callable[..., object]:
        launcher: Callable[..., object] = self._result.make_launcher()
        warnings.warn(self._message, RuntimeWarning, stacklevel=1)
        return launcher
