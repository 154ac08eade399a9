"""The few places where Inductor is changed. Other graphs pass through as before."""

import contextlib
import functools
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future

import torch
import torch._inductor.config
import torch.utils._triton
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import LambdaFuture, PyCodeCache
from torch._inductor.codegen.triton import TritonKernel
from torch._inductor.compile_fx import compile_fx, compile_fx_inner

from ..compiler import cache
from .tuner import IMPORTS, Tuner, is_standing_in

# Ends `cache_key_tag` while a graph is ours. That also keeps it apart in Inductor's caches.
_TAG = "+blockdsl"
_SETTINGS = {
    "cpu_backend": "triton",
    # That cache would hand a template's file, with its imports, to the other back end.
    "enable_caching_generated_triton_templates": False,
}


def compile_graph(
    graph: object, inputs: Sequence[object], mode: str | None, options: Mapping[str, object] | None
) -> Callable[..., object]:
    install()
    chosen = torch._inductor.list_mode_options(mode) if mode else {}
    chosen |= {name.replace("-", "_"): value for name, value in (options or {}).items()}
    if _wraps_in_cpp(chosen) and not is_standing_in():
        warnings.warn(
            "this graph's kernels go to Triton, because `cpp_wrapper` launches only Triton's",
            RuntimeWarning,
            stacklevel=1,
        )
        return compile_fx(graph, inputs, config_patches=chosen)
    if not any(getattr(each, "is_cuda", False) for each in inputs):
        chosen.setdefault(
            "benchmark_epilogue_fusion", False
        )  # Its files are malformed for the CPU.
    with _tagged():
        # The backward graph is compiled later, by this inner function.
        return compile_fx(graph, inputs, _tagged()(compile_fx_inner), _SETTINGS | chosen)


def _wraps_in_cpp(chosen: Mapping[str, object]) -> bool:
    return bool(chosen.get("cpp_wrapper", torch._inductor.config.cpp_wrapper))


@contextlib.contextmanager
def _tagged() -> Iterator[None]:
    tag = torch.compiler.config.cache_key_tag.removesuffix(_TAG) + _TAG
    with torch.compiler.config.patch(cache_key_tag=tag):
        yield


def _is_ours() -> bool:
    """Whether blockdsl compiles the kernels of the graph that Inductor is working on."""
    return is_standing_in() or torch.compiler.config.cache_key_tag.endswith(_TAG)


def _replace(owner: object, name: str) -> Callable[[Callable[..., object]], None]:
    """Decorates the new function, which is given the old one first."""
    old = getattr(owner, name)

    def decorate(new: Callable[..., object]) -> None:
        replacement = functools.wraps(old)(lambda *args, **kwargs: new(old, *args, **kwargs))
        is_bound = getattr(old, "__self__", None) is owner
        setattr(owner, name, staticmethod(replacement) if is_bound else replacement)

    return decorate


@functools.cache
def install() -> None:
    @_replace(TritonKernel, "gen_common_triton_imports")
    def imports(old: Callable[[], str]) -> str:
        if not _is_ours():
            return old()
        if _wraps_in_cpp({}):
            raise RuntimeError("AOTInductor and `cpp_wrapper` cannot launch blockdsl's kernels")
        return old() + IMPORTS

    @_replace(torch.utils._triton, "triton_hash_with_backend")
    def key_of_tuning_results(old: Callable[[], str]) -> str:
        return cache.make_key().upper() if _is_ours() else old()

    @_replace(AsyncCompile, "triton")
    def start(
        old: Callable[..., object],
        self: object,
        kernel_name: str,
        source_code: str,
        *args: object,
        **kwargs: object,
    ) -> object:
        if IMPORTS not in source_code:
            return old(self, kernel_name, source_code, *args, **kwargs)
        return _start_compiling(getattr(PyCodeCache.load(source_code), kernel_name))


def _start_compiling(tuner: Tuner) -> object:
    """In one of Inductor's threads, since the passes and ptxas need no GIL.

    A worker process would not do: a launch may need another version of the kernel, so this process
    has to translate it in any case.
    """

    def finish(compiled: Tuner) -> Tuner:
        compiled.precompile()
        return compiled

    def compile_all() -> tuple[Tuner, int]:
        """Gives what a worker would, since the tuning of templates reads the microseconds."""
        began = time.perf_counter_ns()
        with tuner.lock:
            tuner.precompile(warm_cache_only=True)
        return tuner, (time.perf_counter_ns() - began) // 1000

    task = AsyncCompile.submit(compile_all)
    if not isinstance(task, Future):
        return finish(tuner)
    return LambdaFuture(lambda: finish(task.result()[0]), task)
