"""What a file that Inductor generates imports in place of Triton, and of torch's modules for it."""

import builtins
import functools
import importlib.util
import types
from collections.abc import Callable
from typing import Any

from torch._inductor.runtime import triton_heuristics as their_heuristics

import blockdsl as triton

from .. import language as tl
from ..language import math as tl_math
from ..language.extra import libdevice
from .tuner import Tuner

__all__ = ["libdevice", "tl", "tl_math", "triton", "triton_helpers", "triton_heuristics"]


@triton.jit
def _if_mask(mask: Any, value: Any) -> Any:
    return None if mask is None else value


def _load_helpers() -> types.ModuleType:
    """A second copy of the functions that Inductor's kernels call, in which `jit` is ours."""
    language = types.SimpleNamespace(
        _log2=tl.standard._log2,
        builtins_use_semantic_kwarg=False,
        JITFunction=triton.JITFunction,
        libdevice=libdevice,
        math=tl_math,
        tl=tl,
        triton=triton,
    )

    def import_module(name: str, *details: Any) -> object:
        return language if name == "triton_compat" else builtins.__import__(name, *details)

    spec: Any = importlib.util.find_spec("torch._inductor.runtime.triton_helpers")
    helpers = importlib.util.module_from_spec(spec)
    vars(helpers)["__builtins__"] = vars(builtins) | {"__import__": import_module}
    spec.loader.exec_module(helpers)
    # These four work on Triton's compiler or its driver.
    vars(helpers).update(
        constexpr_next_power_of_2=triton.next_power_of_2,
        if_mask=_if_mask,
        set_driver_to_cpu=lambda: None,
        set_driver_to_gpu=lambda: None,
    )
    return helpers


class _Heuristics:
    """Inductor's decorators, such as `pointwise` and `template`, giving our kind of tuner."""

    def __getattr__(self, name: str) -> Any:
        return functools.partial(_decorator, getattr(their_heuristics, name))


def _decorator(make: Callable[..., Any], *args: object, **kwargs: object) -> Callable[..., Any]:
    def decorate(function: triton.JITFunction) -> Any:
        tuner = make(*args, **kwargs)(function)
        tuner.__class__ = _with_blockdsl(tuner.__class__)
        return tuner

    return decorate


@functools.cache
def _with_blockdsl(kind: type) -> type:
    """Inductor has a subclass of its tuner for profiling."""
    return Tuner if issubclass(Tuner, kind) else type(kind.__name__, (Tuner, kind), {})


triton_helpers = _load_helpers()
triton_heuristics = _Heuristics()
