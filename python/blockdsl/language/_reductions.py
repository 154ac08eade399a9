"""Reductions and scans."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from .._mlir.dialects import block
from . import _ir, _rules, _types
from ._arithmetic import maximum, minimum, where
from ._ir import LanguageError, OpClass
from ._shapes import coordinates, ravel, reshape
from ._tensor import append, as_tuple, describe, method, static, static_axis, static_dtype, tensor
from ._types import bfloat16, float32
from ._values import as_scalar, cast, insert_axis, integer, number, restored, stretch_all
from .math import exp, fdiv


def _combine(
    kind: OpClass, sources: list[tensor], axis: int, combine: Any, **options: bool
) -> list[tensor]:
    """A `block.reduce` or `block.scan` whose region is a call of `combine`."""
    shape = sources[0].shape
    if kind is block.ReduceOp:
        shape = shape[:axis] + shape[axis + 1 :]
    dtypes = [source.dtype for source in sources]
    op = append(kind, [_ir.ir_type(dtype, shape) for dtype in dtypes], sources, axis, **options)
    body = _ir.append_block(op.regions[0], [_ir.ir_type(dtype) for dtype in dtypes * 2])
    builder = _ir.builder()
    builder.spend(_ir.STEPS_OF_A_BODY)
    outer, builder.in_combiner = builder.in_combiner, True
    with builder.inside(body):
        operands = [tensor(*pair) for pair in zip(body.arguments, dtypes * 2, strict=True)]
        results = as_tuple(combine(*operands))
        append(block.YieldOp, _checked(results, dtypes))
    builder.in_combiner = outer
    return [tensor(*pair, shape) for pair in zip(op.results, dtypes, strict=True)]


def _checked(results: tuple[Any, ...], dtypes: list[_types.dtype]) -> list[tensor]:
    if len(results) != len(dtypes) or not all(isinstance(r, tensor) for r in results):
        raise LanguageError(
            f"the combine function must return {len(dtypes)} value(s), one for each input, "
            f"but returns {', '.join(map(describe, results))}"
        )
    for result, dtype in zip(results, dtypes, strict=True):
        if result._known is None and _rules.kind(result.dtype) != _rules.kind(dtype):
            raise LanguageError(
                f"the combine function returns {result.dtype} for an input of {dtype}; "
                "convert the input first"
            )
    return [
        cast(as_scalar(result, "the result of a combine function"), dtype)
        for result, dtype in zip(results, dtypes, strict=True)
    ]


def _sources(input: Any, what: str) -> list[tensor]:
    if not as_tuple(input):
        raise LanguageError(f"{what} needs at least one input")
    return stretch_all(*(number(source, what) for source in as_tuple(input)))


def _reduce(input: Any, axis: Any, combine: Any, keep_dims: Any, what: str) -> Any:
    values = _sources(input, what)
    rank = len(values[0].shape)
    if axis is None:
        axes = list(range(rank))
    else:
        axes = sorted({static_axis(each, rank, what) for each in as_tuple(axis)})
    for done, each in enumerate(axes):
        values = _combine(block.ReduceOp, values, each - done, combine)
    for each in axes if static(keep_dims, "`keep_dims`") else ():
        values = [insert_axis(value, each) for value in values]
    return tuple(values) if isinstance(input, tuple) else values[0]


def _scan(input: Any, axis: Any, combine: Any, reverse: Any, what: str) -> Any:
    values = _sources(input, what)
    axis = static_axis(axis, len(values[0].shape), what)
    values = _combine(block.ScanOp, values, axis, combine, reverse=static(reverse, "`reverse`"))
    return tuple(values) if isinstance(input, tuple) else values[0]


@method
def reduce(input: Any, axis: Any, combine_fn: Any, keep_dims: bool = False) -> Any:
    """Combines the elements of a block, or of a tuple of blocks, along `axis` (`None`: all).

    `combine_fn` is a `@jit` function of two groups of scalars. It must be associative and
    commutative.
    """
    return _reduce(input, axis, _user_function(combine_fn), keep_dims, "`reduce`")


@method
def associative_scan(input: Any, axis: Any, combine_fn: Any, reverse: bool = False) -> Any:
    """The running combination of a block, or of a tuple of blocks, along `axis`.

    `combine_fn` must be associative. Its first group comes earlier in the scan's direction.
    """
    return _scan(input, axis, _user_function(combine_fn), reverse, "`associative_scan`")


def _user_function(function: Any) -> Callable[..., Any]:
    return lambda *operands: _ir.builder().call(function, operands, {})


def _accumulate(value: tensor, dtype: _types.dtype, function: Callable[[tensor], tensor]) -> tensor:
    """Applies `function` in `dtype`. Narrow floats accumulate in fp32 and round once."""
    wide = _rules.at_least_32_bits(dtype) if dtype.is_floating() else dtype
    return cast(function(cast(cast(value, dtype), wide)), dtype)


@method
def sum(input: Any, axis: Any = None, keep_dims: bool = False, dtype: Any = None) -> tensor:
    """The sum along `axis`, or of all elements. Integers of under 32 bits are widened."""
    input = number(input, "`sum`")
    dtype = _rules.sum_dtype(input.dtype) if dtype is None else static_dtype(dtype, "`sum`")
    return _accumulate(input, dtype, lambda x: _reduce(x, axis, operator.add, keep_dims, "`sum`"))


@method
def xor_sum(input: Any, axis: Any = None, keep_dims: bool = False) -> tensor:
    """The exclusive or along `axis`, or of all elements."""
    return _reduce(integer(input, "`xor_sum`"), axis, operator.xor, keep_dims, "`xor_sum`")


@method
def reduce_or(input: Any, axis: Any = None, keep_dims: bool = False) -> tensor:
    """The bitwise or along `axis`, or of all elements."""
    return _reduce(integer(input, "`reduce_or`"), axis, operator.or_, keep_dims, "`reduce_or`")


def _extreme(
    combine: Callable[..., tensor], input: Any, axis: Any, indices: Any, keep_dims: Any, what: str
) -> Any:
    input = number(input, what)
    wide = cast(input, _rules.at_least_32_bits(input.dtype))
    if not static(indices, "`return_indices`"):
        return _reduce(wide, axis, combine, keep_dims, what)
    shape = input.shape
    if axis is None:
        wide, axis, result_shape = ravel(wide), 0, (1,) * len(shape) if keep_dims else ()
    else:
        axis = static_axis(axis, len(shape), what)
        result_shape = shape[:axis] + (1,) * bool(keep_dims) + shape[axis + 1 :]
    best = _reduce(wide, axis, combine, False, what)
    spread, extent = insert_axis(best, axis), wide.shape[axis]
    candidates = where(wide == spread, coordinates(wide.shape, axis), extent)
    first = _reduce(candidates, axis, minimum, False, what)
    if wide.dtype.is_floating():
        first = where(first == extent, 0, first)
    best = restored(best, float32 if input.dtype == bfloat16 else input.dtype)
    return reshape(best, result_shape), reshape(first, result_shape)


@method
def max(
    input: Any,
    axis: Any = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any:
    """The largest element along `axis`, or of all, skipping NaN; and on request its index."""
    return _extreme(maximum, input, axis, return_indices, keep_dims, "`max`")


@method
def min(
    input: Any,
    axis: Any = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any:
    """The smallest element along `axis`, or of all, skipping NaN; and on request its index."""
    return _extreme(minimum, input, axis, return_indices, keep_dims, "`min`")


@method
def argmax(
    input: Any, axis: Any = None, tie_break_left: bool = True, keep_dims: bool = False
) -> tensor:
    """The lowest index of the largest element along `axis`."""
    return _extreme(maximum, input, axis, True, keep_dims, "`argmax`")[1]


@method
def argmin(
    input: Any, axis: Any = None, tie_break_left: bool = True, keep_dims: bool = False
) -> tensor:
    """The lowest index of the smallest element along `axis`."""
    return _extreme(minimum, input, axis, True, keep_dims, "`argmin`")[1]


@method
def cumsum(input: Any, axis: Any = 0, reverse: bool = False, dtype: Any = None) -> tensor:
    """The running sum along `axis`."""
    input = number(input, "`cumsum`")
    default = float32 if input.dtype == bfloat16 else _rules.sum_dtype(input.dtype)
    dtype = default if dtype is None else static_dtype(dtype, "`cumsum`")
    return _accumulate(input, dtype, lambda x: _scan(x, axis, operator.add, reverse, "`cumsum`"))


@method
def cumprod(input: Any, axis: Any = 0, reverse: bool = False) -> tensor:
    """The running product along `axis`."""
    input = number(input, "`cumprod`")
    dtype = float32 if input.dtype == bfloat16 else input.dtype
    return _accumulate(input, dtype, lambda x: _scan(x, axis, operator.mul, reverse, "`cumprod`"))


@method
def softmax(
    x: Any, dim: Any = None, keep_dims: bool = False, ieee_rounding: bool = False
) -> tensor:
    """`exp(x)` scaled to sum to 1 along `dim`, by default the first axis."""
    x = number(x, "`softmax`")
    axis = static_axis(0 if dim is None else dim, len(x.shape), "`softmax`")
    weights = exp(x - max(x, axis, keep_dims=True))
    return fdiv(weights, sum(weights, axis, keep_dims=True), ieee_rounding)
