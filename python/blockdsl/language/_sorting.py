"""Sorting and counting, for any extent.

The network is bitonic, in the form whose comparators all put the smaller key first. Missing
elements can then stand for keys above all others: a comparator that touches one does nothing.
"""

from __future__ import annotations

from .._mlir.dialects import block
from . import _rules, _types
from ._arithmetic import maximum, minimum, where
from ._ir import LanguageError
from ._shapes import coordinates, gather, take_ranges
from ._tensor import (
    Integer,
    Operand,
    emit,
    method,
    static_axis,
    static_flag,
    static_int,
    tensor,
)
from ._types import int32
from ._values import bits_of, cast, condition, integer, number, restored, stretch


def _flip_negatives(bits: tensor) -> tensor:
    """Maps the bits of floats to integers in the same order, and back."""
    return bits ^ ((bits >> (bits.dtype.int_bitwidth - 1)) & bits.dtype.get_int_max_value())


def _to_keys(value: tensor) -> tensor:
    value = cast(value, _rules.at_least_32_bits(value.dtype))
    if value.dtype.is_int():
        return value
    return _flip_negatives(bits_of(where(value != value, float("nan"), value)))


def _from_keys(keys: tensor, dtype: _types.dtype) -> tensor:
    if dtype.is_floating():
        keys = cast(_flip_negatives(keys), _rules.at_least_32_bits(dtype), bitcast=True)
    return restored(keys, dtype)


def _sort_keys(keys: tensor, axis: int, descending: bool) -> tensor:
    extent, position = keys.shape[axis], coordinates(keys.shape, axis)
    first, second = (maximum, minimum) if descending else (minimum, maximum)
    for level in range(1, (extent - 1).bit_length() + 1):
        for flipped in ((1 << level) - 1, *(1 << bit for bit in reversed(range(level - 1)))):
            partner = position ^ flipped
            if extent & (extent - 1):
                partner = where(partner < extent, partner, position)
            others = gather(keys, partner, axis)
            keys = where(position < partner, first(keys, others), second(keys, others))
    return keys


@method
def sort(x: Operand, dim: Integer | None = None, descending: bool = False) -> tensor:
    """`x` sorted along `dim`, by default the last axis. NaN counts as the largest value."""
    x = number(x, "`sort`")
    axis = static_axis(-1 if dim is None else dim, len(x.shape), "`sort`")
    return _from_keys(
        _sort_keys(_to_keys(x), axis, static_flag(descending, "`descending`")), x.dtype
    )


@method
def topk(x: Operand, k: Integer, dim: Integer | None = None, descending: bool = True) -> tensor:
    """The `k` largest elements along `dim`, largest first; or the smallest, smallest first."""
    x, k = number(x, "`topk`"), static_int(k, "the `k` of `topk`")
    axis = static_axis(-1 if dim is None else dim, len(x.shape), "`topk`")
    if not 1 <= k <= x.shape[axis]:
        raise LanguageError(f"cannot take the top {k} along axis {axis} of shape {x.shape}")
    return take_ranges(sort(x, axis, descending), {axis: range(k)})


def bitonic_merge(x: Operand, dim: Integer | None = None, descending: bool = False) -> tensor:
    """Sorts a block that rises and then falls along `dim`."""
    return sort(x, dim, descending)


@method
def histogram(input: Operand, num_bins: Integer, mask: Operand | None = None) -> tensor:
    """How often each of `0 .. num_bins - 1` occurs in `input`, where `mask` is true."""
    values, count = integer(input, "`histogram`"), static_int(num_bins, "`num_bins`")
    counted = (values >= 0) & (values < count)
    if mask is not None:
        counted &= stretch(condition(mask), values.shape, "a mask")
    bins = stretch(where(counted, cast(values, int32), -1), values.shape or (1,))
    return emit(block.HistogramOp, int32, (count,), bins)
