"""Reductions and scans."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Iterator

from .._mlir import ir
from .._mlir.dialects import block
from . import _ir, _rules, _types
from ._arithmetic import maximum, minimum, where
from ._debugging import device_assert
from ._ir import LanguageError, OpClass
from ._shapes import coordinates, ravel, reshape
from ._tensor import (
    Integer,
    Integers,
    Operand,
    append,
    as_tuple,
    describe,
    method,
    static_axis,
    static_dtype,
    static_flag,
    tensor,
)
from ._types import bfloat16, float32
from ._values import (
    as_scalar,
    cast,
    constant,
    insert_axis,
    integer,
    number,
    restored,
    stretch,
    stretch_all,
)
from .math import exp, fdiv

# Takes two groups of scalars, and gives one group.
Combine = Callable[..., object]
Blocks = Operand | tuple[Operand, ...]


def _combine(
    kind: OpClass, sources: list[tensor], axis: int, combine: Combine, **options: bool
) -> list[tensor]:
    """A `block.reduce` or `block.scan` whose region is a call of `combine`."""
    dtypes = [source.dtype for source in sources]
    with _combiner(kind, sources, axis, **options) as (op, operands, assertions):
        append(block.YieldOp, _checked(as_tuple(combine(*operands)), dtypes))
    if assertions:
        op.operation.erase()
        messages = [message for _, message in assertions]
        return _combine_asserting(kind, sources, axis, combine, messages, **options)
    shape = sources[0].shape
    shape = shape[:axis] + shape[axis + 1 :] if kind is block.ReduceOp else shape
    return [tensor(*pair, shape) for pair in zip(op.results, dtypes, strict=True)]


@contextlib.contextmanager
def _combiner(
    kind: OpClass, sources: list[tensor], axis: int, **options: bool
) -> Iterator[tuple[ir.OpView, list[tensor], list[tuple[tensor, str]]]]:
    """Appends to the region of a new op. Gives the op, the region's operands and its assertions."""
    shape = sources[0].shape
    if kind is block.ReduceOp:
        shape = shape[:axis] + shape[axis + 1 :]
    dtypes = [source.dtype for source in sources]
    op = append(kind, [_ir.ir_type(dtype, shape) for dtype in dtypes], sources, axis, **options)
    body = _ir.append_block(op.regions[0], [_ir.ir_type(dtype) for dtype in dtypes * 2])
    builder, own = _ir.builder(), _ir.Combiner(body, [])
    builder.spend(_ir.STEPS_OF_A_BODY)
    outer, builder.combiner = builder.combiner, own
    with builder.inside(body):
        operands = [tensor(*pair) for pair in zip(body.arguments, dtypes * 2, strict=True)]
        yield op, operands, own.assertions
    builder.combiner = outer
    _erase_unused_blocks(body)


def _erase_unused_blocks(body: ir.Block) -> None:
    """A combiner holds only scalars, but may make a block just to ask for its type."""
    for op in reversed(list(body.operations)):
        for region in op.regions:
            for inner in region.blocks:
                _erase_unused_blocks(inner)
        results = list(op.results)
        if any(isinstance(result.type, ir.RankedTensorType) for result in results):
            if not any(True for result in results for _ in result.uses):
                op.operation.erase()


def _combine_asserting(
    kind: OpClass,
    sources: list[tensor],
    axis: int,
    combine: Combine,
    messages: list[str],
    **options: bool,
) -> list[tensor]:
    """A combiner cannot stop a launch. It combines a flag for each assertion, tested later."""
    count, width = len(sources), len(sources) + len(messages)

    def with_flags(*operands: tensor) -> tuple[object, ...]:
        first, second, own = operands[:width], operands[width:], _ir.builder().combiner
        assert own is not None
        results = as_tuple(combine(*first[:count], *second[:count]))
        flags = zip(first[count:], second[count:], own.assertions, strict=True)
        held = [a & b & holds for a, b, (holds, _) in flags]
        own.assertions.clear()
        return *results, *held

    flags = [stretch(constant(True, _types.int1), sources[0].shape) for _ in messages]
    results = _combine(kind, sources + flags, axis, with_flags, **options)
    for holds, message in zip(results[count:], messages, strict=True):
        device_assert(holds, message)
    return results[:count]


def reduce_blocks(sources: list[tensor], axis: int, combine: Combine) -> list[tensor]:
    return _combine(block.ReduceOp, sources, axis, combine)


def dtypes_given_by(
    combine: Callable[..., list[tensor]], sources: list[tensor]
) -> list[_types.dtype]:
    """The types of what `combine` would give in a reduction of `sources`. It leaves no op."""
    with _combiner(block.ReduceOp, sources, 0) as (op, operands, _):
        dtypes = [result.dtype for result in combine(*operands)]
    op.operation.erase()
    return dtypes


def _checked(results: tuple[object, ...], dtypes: list[_types.dtype]) -> list[tensor]:
    tensors = [result for result in results if isinstance(result, tensor)]
    if not len(tensors) == len(results) == len(dtypes):
        raise LanguageError(
            f"the combine function must return {len(dtypes)} value(s), one for each input, "
            f"but returns {', '.join(map(describe, results))}"
        )
    for result, dtype in zip(tensors, dtypes, strict=True):
        if result._known is None and _rules.kind(result.dtype) != _rules.kind(dtype):
            raise LanguageError(
                f"the combine function returns {result.dtype} for an input of {dtype}; "
                "convert the input first"
            )
    return [
        cast(as_scalar(result, "the result of a combine function"), dtype)
        for result, dtype in zip(tensors, dtypes, strict=True)
    ]


def _sources(input: Blocks, what: str) -> list[tensor]:
    if not as_tuple(input):
        raise LanguageError(f"{what} needs at least one input")
    return stretch_all(*(number(source, what) for source in as_tuple(input)))


def _reduce_all(
    input: Blocks, axis: Integers | None, combine: Combine, keep_dims: bool, what: str
) -> list[tensor]:
    values = _sources(input, what)
    rank = len(values[0].shape)
    if axis is None:
        axes = list(range(rank))
    else:
        axes = sorted({static_axis(each, rank, what) for each in as_tuple(axis)})
    # In one step, a GPU's warps exchange one number and not a row. Other extents and other counts
    # of warps leave padding, and the whole block would have to move for that.
    is_even = (math.prod(values[0].shape) * _ir.builder().options.likely_warps).bit_count() == 1
    if len(axes) == rank > 1 and is_even:
        values = _combine(block.ReduceOp, [ravel(value) for value in values], 0, combine)
    else:
        for done, each in enumerate(axes):
            values = _combine(block.ReduceOp, values, each - done, combine)
    if static_flag(keep_dims, "`keep_dims`"):
        for each in axes:
            values = [insert_axis(value, each) for value in values]
    return values


def _reduce(
    input: tensor, axis: Integers | None, combine: Combine, keep_dims: bool, what: str
) -> tensor:
    return _reduce_all(input, axis, combine, keep_dims, what)[0]


def _scan_all(
    input: Blocks, axis: Integer, combine: Combine, reverse: bool, what: str
) -> list[tensor]:
    values = _sources(input, what)
    axis = static_axis(axis, len(values[0].shape), what)
    return _combine(block.ScanOp, values, axis, combine, reverse=static_flag(reverse, "`reverse`"))


def _scan(input: tensor, axis: Integer, combine: Combine, reverse: bool, what: str) -> tensor:
    return _scan_all(input, axis, combine, reverse, what)[0]


@method
def reduce(
    input: Blocks, axis: Integers | None, combine_fn: object, keep_dims: bool = False
) -> tensor | tuple[tensor, ...]:
    """Combines the elements of a block, or of a tuple of blocks, along `axis` (`None`: all).

    `combine_fn` is a `@jit` function of two groups of scalars. It must be associative and
    commutative.
    """
    values = _reduce_all(input, axis, _user_function(combine_fn), keep_dims, "`reduce`")
    return tuple(values) if isinstance(input, tuple) else values[0]


@method
def associative_scan(
    input: Blocks, axis: Integer, combine_fn: object, reverse: bool = False
) -> tensor | tuple[tensor, ...]:
    """The running combination of a block, or of a tuple of blocks, along `axis`.

    `combine_fn` must be associative. Its first group comes earlier in the scan's direction.
    """
    values = _scan_all(input, axis, _user_function(combine_fn), reverse, "`associative_scan`")
    return tuple(values) if isinstance(input, tuple) else values[0]


def _user_function(function: object) -> Combine:
    return lambda *operands: _ir.builder().call(function, operands, {})


def _accumulate(value: tensor, dtype: _types.dtype, function: Callable[[tensor], tensor]) -> tensor:
    """Applies `function` in `dtype`. Narrow floats accumulate in fp32 and round once."""
    wide = _rules.at_least_32_bits(dtype) if dtype.is_floating() else dtype
    return cast(function(cast(cast(value, dtype), wide)), dtype)


@method
def sum(
    input: Operand,
    axis: Integers | None = None,
    keep_dims: bool = False,
    dtype: _types.dtype | None = None,
) -> tensor:
    """The sum along `axis`, or of all elements. Integers of under 32 bits are widened."""
    input = number(input, "`sum`")
    dtype = _rules.sum_dtype(input.dtype) if dtype is None else static_dtype(dtype, "`sum`")
    return _accumulate(input, dtype, lambda x: _reduce(x, axis, operator.add, keep_dims, "`sum`"))


@method
def xor_sum(input: Operand, axis: Integers | None = None, keep_dims: bool = False) -> tensor:
    """The exclusive or along `axis`, or of all elements."""
    return _reduce(integer(input, "`xor_sum`"), axis, operator.xor, keep_dims, "`xor_sum`")


@method
def reduce_or(input: Operand, axis: Integers | None = None, keep_dims: bool = False) -> tensor:
    """The bitwise or along `axis`, or of all elements."""
    return _reduce(integer(input, "`reduce_or`"), axis, operator.or_, keep_dims, "`reduce_or`")


def _widened(input: tensor) -> tensor:
    return cast(input, _rules.at_least_32_bits(input.dtype))


def _extreme(
    combine: Combine,
    input: Operand,
    axis: Integers | None,
    indices: bool,
    keep_dims: bool,
    what: str,
) -> tensor | tuple[tensor, tensor]:
    if static_flag(indices, "`return_indices`"):
        return _extreme_and_index(combine, input, axis, keep_dims, what)
    return _reduce(_widened(number(input, what)), axis, combine, keep_dims, what)


def _extreme_and_index(
    combine: Combine, input: Operand, axis: Integers | None, keep_dims: bool, what: str
) -> tuple[tensor, tensor]:
    """One reduction finds the extreme, and a second the lowest index that holds it."""
    input = number(input, what)
    wide = _widened(input)
    shape = input.shape
    if axis is None:
        wide, axis = ravel(wide), 0
        result_shape = (1,) * len(shape) if keep_dims else ()
    else:
        axis = static_axis(axis, len(shape), what)
        result_shape = shape[:axis] + (1,) * bool(keep_dims) + shape[axis + 1 :]
    best = _reduce(wide, axis, combine, False, what)
    spread, extent = insert_axis(best, axis), wide.shape[axis]
    candidates = where(wide == spread, coordinates(wide.shape, axis), extent)
    first = _reduce(candidates, axis, minimum, False, what)
    if wide.dtype.is_floating():  # Where all are NaN, none equals the extreme.
        first = where(first == extent, 0, first)
    best = restored(best, float32 if input.dtype == bfloat16 else input.dtype)
    return reshape(best, result_shape), reshape(first, result_shape)


@method
def max(
    input: Operand,
    axis: Integers | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> tensor | tuple[tensor, tensor]:
    """The largest element along `axis`, or of all, skipping NaN; and on request its index."""
    return _extreme(maximum, input, axis, return_indices, keep_dims, "`max`")


@method
def min(
    input: Operand,
    axis: Integers | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> tensor | tuple[tensor, tensor]:
    """The smallest element along `axis`, or of all, skipping NaN; and on request its index."""
    return _extreme(minimum, input, axis, return_indices, keep_dims, "`min`")


@method
def argmax(
    input: Operand,
    axis: Integers | None = None,
    tie_break_left: bool = True,
    keep_dims: bool = False,
) -> tensor:
    """The lowest index of the largest element along `axis`."""
    return _extreme_and_index(maximum, input, axis, keep_dims, "`argmax`")[1]


@method
def argmin(
    input: Operand,
    axis: Integers | None = None,
    tie_break_left: bool = True,
    keep_dims: bool = False,
) -> tensor:
    """The lowest index of the smallest element along `axis`."""
    return _extreme_and_index(minimum, input, axis, keep_dims, "`argmin`")[1]


@method
def cumsum(
    input: Operand,
    axis: Integer = 0,
    reverse: bool = False,
    dtype: _types.dtype | None = None,
) -> tensor:
    """The running sum along `axis`."""
    input = number(input, "`cumsum`")
    default = float32 if input.dtype == bfloat16 else _rules.sum_dtype(input.dtype)
    dtype = default if dtype is None else static_dtype(dtype, "`cumsum`")
    return _accumulate(input, dtype, lambda x: _scan(x, axis, operator.add, reverse, "`cumsum`"))


@method
def cumprod(
    input: Operand, axis: Integer = 0, reverse: bool = False, dtype: _types.dtype | None = None
) -> tensor:
    """The running product along `axis`."""
    input = number(input, "`cumprod`")
    default = float32 if input.dtype == bfloat16 else input.dtype
    dtype = default if dtype is None else static_dtype(dtype, "`cumprod`")
    return _accumulate(input, dtype, lambda x: _scan(x, axis, operator.mul, reverse, "`cumprod`"))


@method
def softmax(
    x: Operand, dim: Integer | None = None, keep_dims: bool = False, ieee_rounding: bool = False
) -> tensor:
    """`exp(x)` scaled to sum to 1 along `dim`, by default the first axis."""
    x = number(x, "`softmax`")
    axis = static_axis(0 if dim is None else dim, len(x.shape), "`softmax`")
    weights = exp(x - _reduce(_widened(x), axis, maximum, True, "`softmax`"))
    return fdiv(weights, sum(weights, axis, keep_dims=True), ieee_rounding)
