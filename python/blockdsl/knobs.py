"""Settings and hooks, under Triton's names. Most have an environment variable as their default.

A kernel reads the settings when it is compiled, so change them before its first launch.
"""

import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from typing import Any, Generic, Self, TypeVar

_Value = TypeVar("_Value")


class _Setting(Generic[_Value]):
    """What was assigned, or else what the variable says now."""

    def __init__(self, variable: str, default: _Value, parse: Callable[[str], _Value]) -> None:
        self.key, self._default, self._parse = variable, default, parse

    def __get__(self, group: object, owner: type | None = None) -> _Value:
        text = os.environ.get(self.key)
        return self._parse(text) if text else self._default


def _flag(variable: str, default: bool = False) -> _Setting[bool]:
    return _Setting(variable, default, lambda text: text.lower() in ("1", "true", "on", "yes", "y"))


class base_knobs:
    """Libraries also assign settings that only Triton has. Those are kept, and have no effect."""

    @property
    def knob_descriptors(self) -> dict[str, _Setting[Any]]:
        """The settings that have an environment variable, which is their `key`."""
        return {name: x for name, x in vars(type(self)).items() if isinstance(x, _Setting)}

    def copy(self) -> Self:
        return copy.copy(self)

    def reset(self) -> Self:
        """Takes back all that was assigned."""
        vars(self).clear()
        return self

    @contextlib.contextmanager
    def scope(self) -> Iterator[Self]:
        """Takes back, at its end, what was assigned inside."""
        before = dict(vars(self))
        try:
            yield self
        finally:
            vars(self.reset()).update(before)


class HookChain:
    """Functions that are called in turn."""

    def __init__(self) -> None:
        self.calls: list[Callable[..., object]] = []

    def add(self, hook: Callable[..., object]) -> None:
        if hook not in self.calls:
            self.calls.append(hook)

    def remove(self, hook: Callable[..., object]) -> None:
        if hook in self.calls:
            self.calls.remove(hook)

    def __call__(self, *args: object) -> None:
        for hook in tuple(self.calls):
            hook(*args)


class _Hooks:
    """A chain that stays the same object, because warm launches watch it. Assigning refills it."""

    def __init__(self) -> None:
        self._chain = HookChain()

    def __get__(self, group: object, owner: type | None = None) -> HookChain:
        return self._chain

    def __set__(self, group: object, hook: Any) -> None:
        self._chain.calls[:] = getattr(hook, "calls", [hook] if hook else [])


class _Runtime(base_knobs):
    debug = _flag("TRITON_DEBUG")
    interpret = False
    launch_enter_hook = _Hooks()
    launch_exit_hook = _Hooks()
    # Triton's hooks into its own compiler, which are never called.
    jit_cache_hook = jit_post_compile_hook = add_stages_inspection_hook = None


class _OfTriton(base_knobs):
    """A group with no setting of blockdsl's. Libraries read these, and take None as unset."""

    dir = libdevice_path = listener = None


class _Language(base_knobs):
    default_fp_fusion = _flag("TRITON_DEFAULT_FP_FUSION", default=True)
    fp32_default = _Setting[str | None]("TRITON_F32_DEFAULT", None, str)


class _Autotuning(base_knobs):
    cache = _flag("TRITON_CACHE_AUTOTUNING")
    first_that_fits = _flag("BLOCKDSL_AUTOTUNE_FIRST")
    print = _flag("TRITON_PRINT_AUTOTUNING")


propagate_env = False  # Assigning a setting never changes the environment.
runtime = _Runtime()
language = _Language()
autotuning = _Autotuning()
cache, compilation, nvidia = _OfTriton(), _OfTriton(), _OfTriton()
