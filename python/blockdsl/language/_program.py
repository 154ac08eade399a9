"""A program's arguments and its place in the grid, its loops' ranges, and compiler hints."""

from __future__ import annotations

from .._mlir import ir
from .._mlir.dialects import block
from . import _values
from ._arithmetic import minimum
from ._ir import LanguageError, OpClass, builder
from ._tensor import (
    Integer,
    Integers,
    Operand,
    Sign,
    append,
    emit_inferred,
    static_choice,
    static_int,
    static_ints,
    tensor,
)
from ._types import dtype, int32
from ._values import to_tensor


def kernel_argument(handle: ir.Value, type: dtype, is_nonnegative: bool) -> tensor:
    """A run-time argument of the kernel, with what its launcher promises of its sign."""
    result = tensor(handle, type)
    result._sign = Sign.NONNEGATIVE if is_nonnegative else Sign.UNKNOWN
    return result


def _grid(op: OpClass, name: str, axis: Integer) -> tensor:
    axis = static_choice(static_int(axis, f"the axis of `{name}`"), (0, 1, 2), "a grid's axis")
    result = emit_inferred(op, int32, (), axis)
    result._sign = Sign.NONNEGATIVE
    return result


def program_id(axis: Integer) -> tensor:
    """This program's coordinate along axis 0, 1 or 2 of the grid."""
    return _grid(block.ProgramIdOp, "program_id", axis)


def num_programs(axis: Integer) -> tensor:
    """The extent of the grid along axis 0, 1 or 2."""
    return _grid(block.NumProgramsOp, "num_programs", axis)


def swizzle2d(
    i: Operand, j: Operand, size_i: Operand, size_j: Operand, size_g: Operand
) -> tuple[tensor, tensor]:
    """Renumbers a row-major grid so that each group of `size_g` rows is walked by columns."""
    place, per_group = to_tensor(i) * size_j + j, size_g * size_j
    first_row = place // per_group * size_g
    rows = minimum(size_i - first_row, size_g)
    within = place % per_group
    return first_row + within % rows, within // rows


class range:
    """The range of a run-time loop, with options. Only `num_stages` has an effect."""

    def __init__(
        self,
        arg1: Integer,
        arg2: Integer | None = None,
        step: Integer | None = None,
        num_stages: Integer | None = None,
        loop_unroll_factor: Integer | None = None,
        disallow_acc_multi_buffer: bool = False,
        flatten: bool = False,
        warp_specialize: bool = False,
        disable_licm: bool = False,
    ) -> None:
        self.start: Integer = 0 if arg2 is None else arg1
        self.end: Integer = arg1 if arg2 is None else arg2
        self.step = 1 if step is None else step
        self.num_stages = None if num_stages is None else static_int(num_stages, "`num_stages`")


def condition(arg1: Operand, disable_licm: bool = False) -> Operand:
    """The condition of a `while`, with an option that has no effect."""
    return arg1


class static_range:
    """The range of a loop that is unrolled. Its variable is a compile-time value."""

    def __init__(
        self, arg1: Integer, arg2: Integer | None = None, step: Integer | None = None
    ) -> None:
        bounds = range(arg1, arg2, step)
        self.start, self.end, self.step = (
            static_int(bound, "each argument of `static_range`")
            for bound in (bounds.start, bounds.end, bounds.step)
        )


def multiple_of(input: Operand, values: Integers) -> Operand:
    """Promises that a scalar is a multiple of `values`, in bytes for a pointer.

    For a block there is one factor for each axis. It is about the first of each run of consecutive
    values along that axis, or about every element if there are no such runs.
    """
    factors = _promised_numbers("multiple_of", input, values)
    if not isinstance(input, tensor) or input._known is not None:
        return input
    if input.shape:
        return _promise(input, multiple=factors)
    result = emit_inferred(block.MultipleOfOp, input.dtype, (), input, factors[0])
    result._sign = input._sign
    return result


def max_contiguous(input: Operand, values: Integers) -> Operand:
    """Promises that along each axis, runs of that many values count up by one."""
    lengths = _promised_numbers("max_contiguous", input, values)
    return _promise(input, contiguous=lengths) if isinstance(input, tensor) else input


def max_constancy(input: Operand, values: Integers) -> Operand:
    """Promises that along each axis, runs of that many values are equal."""
    lengths = _promised_numbers("max_constancy", input, values)
    return _promise(input, constant=lengths) if isinstance(input, tensor) else input


def _promised_numbers(function: str, input: Operand, values: Integers) -> tuple[int, ...]:
    numbers = static_ints(values, f"each number of `{function}`")
    if not numbers or not all(0 < number < 2**63 for number in numbers):
        raise LanguageError(f"the numbers of `{function}` must be positive, not {values}")
    if isinstance(input, tensor) and not input.shape:
        if function == "multiple_of" and (input.dtype.is_floating() or len(numbers) != 1):
            raise LanguageError(
                "`multiple_of` takes an integer or a pointer, and one factor an axis"
            )
    return numbers


def _promise(input: tensor, **given: tuple[int, ...]) -> tensor:
    """A promise about floats, or one that does not give a number for each axis, says nothing."""
    rank = len(input.shape)
    if input.dtype.is_floating() or any(len(numbers) != rank for numbers in given.values()):
        return input
    kinds = (list(given.get(kind, [1] * rank)) for kind in ("multiple", "contiguous", "constant"))
    result = emit_inferred(block.PromiseOp, input.dtype, input.shape, input, *kinds)
    result._sign = input._sign
    return result


def assume(cond: Operand) -> None:
    """Promises that `cond` is true. The compiler learns from `x >= 0` and `x % 16 == 0`."""
    if isinstance(cond, tensor) and not builder().combiner:
        append(block.AssumeOp, _values.condition(cond))
