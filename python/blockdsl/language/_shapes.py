"""Making blocks and rearranging their elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from .._mlir.dialects import block
from . import _rules, _types
from ._arithmetic import clamp
from ._ir import LanguageError
from ._tensor import (
    Integer,
    Integers,
    Operand,
    as_tuple,
    describe,
    emit,
    known,
    method,
    static_axis,
    static_dtype,
    static_int,
    static_ints,
    tensor,
)
from ._types import int32
from ._values import (
    as_scalar,
    cast,
    coerce,
    insert_axis,
    integer,
    marked,
    stretch,
    stretch_all,
    to_literal,
    to_tensor,
)


def arange(start: Integer, end: Integer) -> tensor:
    """The int32 block `start, start + 1, ..., end - 1`. Both ends are compile-time values."""
    start, end = static_int(start, "the start of `arange`"), static_int(end, "the end of `arange`")
    if end <= start:
        raise LanguageError(f"`arange({start}, {end})` is empty: the end must exceed the start")
    if not (_rules.fits(start, int32) and _rules.fits(end - 1, int32)):
        raise LanguageError(f"`arange({start}, {end})` does not fit in int32; add an int64 offset")
    indices = emit(block.ArangeOp, int32, (end - start,))
    return indices + start if start else indices


def coordinates(shape: Sequence[int], axis: int) -> tensor:
    """Each element's coordinate along `axis`, with extent 1 on the other axes."""
    result = arange(0, shape[axis])
    for other in range(len(shape)):
        if other != axis:
            result = insert_axis(result, other)
    return result


def full(shape: Integers, value: Operand, dtype: _types.dtype) -> tensor:
    """A block of `shape` whose elements all equal the scalar `value`."""
    element = as_scalar(coerce(value, static_dtype(dtype, "`full`")), "the value of `full`")
    return stretch(marked(element, None), static_ints(shape, "each extent of a shape"))


def zeros(shape: Integers, dtype: _types.dtype) -> tensor:
    """A block of zeros."""
    return full(shape, 0, static_dtype(dtype, "`zeros`"))


def zeros_like(input: Operand) -> tensor:
    """Zeros with the shape and type of `input`."""
    input = to_tensor(input)
    return zeros(input.shape, input.dtype)


def broadcast(input: Operand, other: Operand) -> tuple[tensor, ...]:
    """Both operands, broadcast to their common shape."""
    return tuple(stretch_all(to_tensor(input), to_tensor(other)))


def _extents(positional: tuple[object, ...], keyword: Integers | None) -> tuple[int, ...]:
    return static_ints(positional if keyword is None else keyword, "each extent of a shape")


@method
def broadcast_to(input: Operand, *extents: Integers, shape: Integers | None = None) -> tensor:
    """`input` repeated along its axes of extent 1, and along new leading axes."""
    return stretch(to_tensor(input), _extents(extents, shape))


@method
def expand_dims(input: Operand, axis: Integers) -> tensor:
    """`input` with new axes of extent 1. `axis` gives their places in the result."""
    result, given = to_tensor(input), as_tuple(axis)
    rank = len(result.shape) + len(given)
    axes = sorted(static_axis(axis, rank, "`expand_dims`") for axis in given)
    if len(set(axes)) != len(axes):
        raise LanguageError(f"`expand_dims` was given an axis twice: {known(given)}")
    return functools.reduce(insert_axis, axes, result)


@method
def reshape(
    input: Operand, *extents: Integers, shape: Integers | None = None, can_reorder: bool = False
) -> tensor:
    """The elements of `input`, in row-major order, in another shape. One extent may be -1."""
    input, asked = to_tensor(input), _extents(extents, shape)
    rest = math.prod(extent for extent in asked if extent != -1)
    shape = asked
    if asked.count(-1) == 1 and rest > 0:
        shape = tuple(input.numel // rest if extent == -1 else extent for extent in asked)
    if math.prod(shape) != input.numel or any(extent < 1 for extent in shape):
        raise LanguageError(
            f"cannot reshape {input.shape}, which has {input.numel} elements, to {asked}: "
            "the extents must be positive, or one of them -1, and keep the number of elements"
        )
    if shape == input.shape or not shape or not input.shape:
        return stretch(input, shape)
    return emit(block.ReshapeOp, input.dtype, shape, input)


@method
def view(input: Operand, *extents: Integers, shape: Integers | None = None) -> tensor:
    """The same as `reshape`."""
    return reshape(input, *extents, shape=shape)


@method
def ravel(x: Operand, can_reorder: bool = False) -> tensor:
    """The elements of `x` along one axis."""
    return reshape(x, -1)


@method
def item(input: Operand) -> tensor:
    """The only element of a block, as a scalar."""
    return as_scalar(to_tensor(input), "the operand of `item`")


@method
def squeeze(x: Operand, dim: Integer) -> tensor:
    """`x` without the axis `dim`, whose extent is 1."""
    shape = to_tensor(x).shape
    axis = static_axis(dim, len(shape), "`squeeze`")
    if shape[axis] != 1:
        raise LanguageError(f"cannot squeeze axis {axis} of shape {shape}: its extent is not 1")
    return reshape(x, shape[:axis] + shape[axis + 1 :])


@method
def unsqueeze(x: Operand, dim: Integer) -> tensor:
    """`x` with a new axis of extent 1."""
    return expand_dims(x, dim)


def permutation(axes: object, shape: Sequence[object]) -> tuple[int, ...]:
    """A checked order for the axes of `shape`."""
    given, rank = static_ints(axes, "each axis of a permutation"), len(shape)
    order = tuple(axis + rank if axis < 0 else axis for axis in given)
    if sorted(order) != list(range(rank)):
        raise LanguageError(
            f"{given} is not a permutation of the axes of shape {tuple(shape)}: "
            f"it must name each of the {rank} axes once"
        )
    return order


def last_two_swapped(shape: Sequence[object]) -> tuple[int, ...]:
    rank = len(shape)
    if rank < 2:
        raise LanguageError(f"a transpose needs two axes, but the shape is {tuple(shape)}")
    return (*range(rank - 2), rank - 1, rank - 2)


@method
def permute(input: Operand, *axes: Integers, dims: Integers | None = None) -> tensor:
    """Reorders axes: axis `i` of the result is axis `axes[i]` of `input`."""
    if hasattr(input, "permute") and not isinstance(input, tensor):
        return input.permute(*axes, dims=dims)
    input = to_tensor(input)
    order = permutation(axes if dims is None else dims, input.shape)
    if order == tuple(range(len(order))):
        return input
    shape = tuple(input.shape[axis] for axis in order)
    return emit(block.PermuteOp, input.dtype, shape, input, order)


@method
def trans(input: Operand, *axes: Integers, dims: Integers | None = None) -> tensor:
    """As `permute`. With no axes given, it swaps the last two."""
    if not axes and dims is None:
        dims = last_two_swapped(getattr(input, "shape", ()))
    return permute(input, *axes, dims=dims)


def take_ranges(value: tensor, ranges: dict[int, range]) -> tensor:
    """The elements of `value` at `ranges[axis]` along each axis that has an entry."""
    chosen = [ranges.get(axis, range(extent)) for axis, extent in enumerate(value.shape)]
    if chosen == [range(extent) for extent in value.shape]:
        return value
    starts = [positions.start for positions in chosen]
    steps = [positions.step if len(positions) > 1 else 1 for positions in chosen]
    return emit(block.SliceOp, value.dtype, tuple(map(len, chosen)), value, starts, steps)


@method
def flip(x: Operand, dim: Integer | None = None) -> tensor:
    """`x` reversed along an axis, by default the last."""
    x = to_tensor(x)
    axis = static_axis(-1 if dim is None else dim, len(x.shape), "`flip`")
    return take_ranges(x, {axis: range(x.shape[axis])[::-1]})


def _blocks_and_axis(
    arguments: tuple[object, ...], dim: Integer | None, axis: Integer | None, what: str
) -> tuple[list[tensor], object]:
    """Reads `(a, b, c)` or `((a, b, c), axis)`, and brings the blocks to one type."""
    axes: list[object] = [given for given in (dim, axis) if given is not None]
    if arguments and isinstance(arguments[0], tuple):
        axes += arguments[1:]
        arguments = arguments[0]
    if not arguments or len(axes) > 1:
        raise LanguageError(f"{what} takes one or more blocks, and at most one axis")
    blocks = [to_literal(argument) for argument in arguments]
    dtype = functools.reduce(_rules.promote, (part.dtype for part in blocks))
    return [cast(part, dtype) for part in blocks], axes[0] if axes else 0


@method
def cat(
    *blocks: Operand | tuple[Operand, ...],
    can_reorder: bool = False,
    dim: Integer | None = None,
    axis: Integer | None = None,
) -> tensor:
    """Joins blocks, in order, along an axis that they have: by default the first.

    Call it as `cat(a, b, c, dim=1)` or `cat((a, b, c), 1)`. The order is always kept.
    """
    if len(blocks) == 3 and isinstance(blocks[2], bool):
        blocks = blocks[:2]
    parts, asked = _blocks_and_axis(blocks, dim, axis, "`cat`")
    parts = [part if part.shape else insert_axis(part, 0) for part in parts]
    shape = list(parts[0].shape)
    axis = static_axis(asked, len(shape), "`cat`")
    if len({(len(p.shape), p.shape[:axis], p.shape[axis + 1 :]) for p in parts}) > 1:
        listed = " and ".join(str(part.shape) for part in parts)
        raise LanguageError(
            f"cannot join the shapes {listed} along axis {axis}: the other extents must be equal"
        )
    if len(parts) == 1:
        return parts[0]
    shape[axis] = sum(part.shape[axis] for part in parts)
    return emit(block.ConcatOp, parts[0].dtype, tuple(shape), parts, axis)


def stack(
    *blocks: Operand | tuple[Operand, ...], dim: Integer | None = None, axis: Integer | None = None
) -> tensor:
    """Joins blocks, broadcast to one shape, along a new axis: by default the first."""
    parts, asked = _blocks_and_axis(blocks, dim, axis, "`stack`")
    parts = stretch_all(*parts)
    axis = static_axis(asked, len(parts[0].shape) + 1, "`stack`")
    return cat(*(insert_axis(part, axis) for part in parts), axis=axis)


@method
def join(a: Operand, b: Operand) -> tensor:
    """`a` and `b` side by side along a new last axis."""
    return stack(a, b, axis=-1)


@method
def split(a: Operand) -> tuple[tensor, tensor]:
    """The two halves of a block whose last extent is 2, without that axis."""
    a = to_tensor(a)
    if a.shape[-1:] != (2,):
        raise LanguageError(f"`split` needs a last extent of 2, but the shape is {a.shape}")
    return a[..., 0], a[..., 1]


@method
def interleave(a: Operand, b: Operand) -> tensor:
    """The elements of `a` and `b` in turn along the last axis."""
    pairs = join(a, b)
    return reshape(pairs, *pairs.shape[:-2], -1)


@method
def gather(src: Operand, index: Operand, axis: Integer) -> tensor:
    """Picks elements of `src` along `axis`. An index outside the axis is clamped to it.

    `index` has the rank of `src`, and on the other axes its extents or 1.
    """
    src, index = to_tensor(src), integer(index, "the index of `gather`")
    axis = static_axis(axis, len(src.shape), "`gather`")
    if len(index.shape) != len(src.shape):
        raise LanguageError(
            f"`gather` needs equal ranks, not {describe(src)} and {describe(index)}"
        )
    shape = (*src.shape[:axis], index.shape[axis], *src.shape[axis + 1 :])
    if not _rules.fits(index.dtype.get_int_max_value(), int32):
        index = clamp(index, 0, src.shape[axis] - 1)
    index = stretch(cast(index, int32), shape, "the index of `gather`")
    return emit(block.GatherOp, src.dtype, shape, src, index, axis)
