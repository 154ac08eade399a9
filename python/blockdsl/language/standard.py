"""The language under the name `tl.standard`, with the helpers that kernels borrow from it."""

import builtins

from . import _arithmetic
from ._tensor import static_int as _static_int
from .core import *  # noqa: F403

# Combiners, for `reduce` and `associative_scan`.
_elementwise_max, _elementwise_min = _arithmetic.maximum, _arithmetic.minimum
_sum_combine, _prod_combine = _arithmetic.add, _arithmetic.mul


def _log2(i: object) -> int:
    return builtins.max(_static_int(i, "the argument of `_log2`"), 1).bit_length() - 1


def _is_power_of_two(i: object) -> bool:
    return _static_int(i, "the argument of `_is_power_of_two`") == 1 << _log2(i)
