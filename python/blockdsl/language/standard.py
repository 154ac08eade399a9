"""The language under the name `tl.standard`, with the two helpers that kernels borrow from it."""

import builtins

from ._tensor import static_int as _static_int
from .core import *  # noqa: F403


def _log2(i: object) -> int:
    return builtins.max(_static_int(i, "the argument of `_log2`"), 1).bit_length() - 1


def _is_power_of_two(i: object) -> bool:
    return _static_int(i, "the argument of `_is_power_of_two`") == 1 << _log2(i)
