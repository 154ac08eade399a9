"""What `@autotune` and `@heuristics` have in common."""

from collections.abc import Sequence
from typing import Any

from ..kernels.jit import KernelInterface


class Decorator(KernelInterface):
    """`fn` is a kernel or another decorator, which may be a library's own."""

    def __init__(self, fn: Any, arg_names: Sequence[str]) -> None:
        self.fn = fn
        self.arg_names = list(arg_names)

    def _by_name(self, args: Sequence[object]) -> dict[str, object]:
        return dict(zip(self.arg_names, args, strict=False))


def parameters_of(fn: object, decorator: str) -> list[str]:
    if not hasattr(fn, "arg_names"):
        raise TypeError(f"@{decorator} goes above @jit, but {fn!r} is not a kernel")
    return list(fn.arg_names)
