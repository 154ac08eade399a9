"""What `@autotune` and `@heuristics` have in common."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ..kernels.jit import KernelInterface


class Decorator(KernelInterface):
    """`fn` is a kernel or another decorator, which may be a library's own."""

    def __init__(self, fn: Any, arg_names: Sequence[str]) -> None:
        self.fn = fn
        self.arg_names = list(arg_names)

    @property
    def base_fn(self) -> Callable[..., object]:
        """The Python function under all decorators."""
        inner = self.fn
        while not inspect.isfunction(inner):
            inner = inner.fn
        return inner

    def _choices(self, named: dict[str, object]) -> list[dict[str, object]]:
        """Each set of keywords that this may add to a launch with these arguments."""
        return [{}]

    def _may_also_write(self) -> list[str]:
        """The parameters whose arrays this may write, besides those that the kernel does."""
        return []

    def _by_name(self, args: Sequence[object]) -> dict[str, object]:
        return dict(zip(self.arg_names, args, strict=False))


def parameters_of(fn: object, decorator: str) -> list[str]:
    if not hasattr(fn, "arg_names"):
        raise TypeError(f"@{decorator} goes above @jit, but {fn!r} is not a kernel")
    return list(fn.arg_names)
