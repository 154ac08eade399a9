"""A `range` as a counter that only rises, which is what `scf.for` takes. Nothing here wraps.

| The range                        | The counter `c`              | The variable       |
| -------------------------------- | ---------------------------- | ------------------ |
| Its step is never negative       | The range itself             | `c`                |
| Its step is -1                   | From `~start` up to `~end`   | `~c`, or `-1 - c`  |
| Any other, and those of `uint64` | In int64, the trips from 0   | `start + c * step` |

A step that is a sum or a product, such as `num_programs(0) * BLOCK`, may wrap and turn negative.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from . import _program, _rules
from ._arithmetic import maximum, minimum, where
from ._ir import LanguageError
from ._tensor import Sign, as_constant, tensor
from ._types import dtype, int64, uint32, uint64
from ._values import as_scalar, bits_of, cast, constant, integer, offset_dtype

# `scf.for` needs a positive step. This one keeps what is known of the real step's divisibility.
_STEP_OF_AN_EMPTY_LOOP = 2**30


@dataclass(frozen=True)
class Counter:
    """A range with a positive step. `variable` maps its values to those that the user asked for."""

    lower: tensor
    upper: tensor
    step: tensor
    variable: Callable[[tensor], tensor]
    num_stages: int | None
    always_runs: bool

    @property
    def may_wrap(self) -> bool:
        """Whether the step after the last iteration may pass the largest value of the type."""
        step, upper = self.step._known, self.upper._known
        if isinstance(step, int) and isinstance(upper, int):
            return not _rules.fits(upper - 1 + step, self.upper.dtype)
        return step != 1

    def is_last(self, value: tensor) -> tensor:
        """Whether no iteration follows the one that has `value`."""
        upper, value, step = (bits_of(x, signed=False) for x in (self.upper, value, self.step))
        return upper - value <= step


_Form = tuple[tensor, tensor, tensor, Callable[[tensor], tensor]]


def normalise_range(bounds: _program.range) -> Counter:
    """A step that is the constant zero is an error. At run time it gives an empty loop."""
    given = bounds.start, bounds.end, bounds.step
    start, end, step = (as_scalar(integer(x, "`range`"), "each argument of `range`") for x in given)
    constants = [x for x in as_constant(given) if isinstance(x, int)]
    if isinstance(as_constant(bounds.step), int) and step._known == 0:
        raise LanguageError("the step of a `range` cannot be zero")
    visible = _rules.promote(_rules.promote(start.dtype, end.dtype), step.dtype)
    never_falls = step._sign is Sign.NONNEGATIVE or step.dtype.is_int_unsigned()
    if visible == uint64 or not (never_falls or step._known == -1):
        form = _by_trips(start, end, step, visible)
    elif never_falls:
        form = _rising(start, end, step, visible)
    else:
        form = _falling_by_one(start, end, visible)
    always_runs = len(constants) == len(given) and bool(range(*constants))
    return Counter(*form, bounds.num_stages, always_runs)


def _rising(start: tensor, end: tensor, step: tensor, visible: dtype) -> _Form:
    start, end, step = (cast(bound, offset_dtype(visible)) for bound in (start, end, step))

    def variable(counter: tensor) -> tensor:
        counter._sign = start._sign
        return cast(counter, visible)

    moves = step > 0
    return start, where(moves, end, start), where(moves, step, _STEP_OF_AN_EMPTY_LOOP), variable


def _falling_by_one(start: tensor, end: tensor, visible: dtype) -> _Form:
    start, end = (cast(bound, offset_dtype(visible)) for bound in (start, end))
    one = constant(1, start.dtype)
    return -1 - start, -1 - end, one, lambda counter: cast(-1 - counter, visible)


def _by_trips(start: tensor, end: tensor, step: tensor, visible: dtype) -> _Form:
    falls = step < 0
    runs = where(falls, _is_less(end, start), _is_less(start, end) & (step != 0))
    first, stop, stride = (cast(bound, int64) for bound in (start, end, step))
    # As unsigned numbers, these hold even the distance from the least int64 to the greatest.
    distance = bits_of(where(falls, first - stop, stop - first), signed=False)
    size = maximum(bits_of(where(falls, -stride, stride), signed=False), 1)
    if visible.int_bitwidth <= 32 and visible.is_int_signed():
        distance, size = cast(distance, uint32), cast(size, uint32)  # 64-bit division is slow.
    last_trip = minimum(cast((distance - 1) // size, uint64), int64.get_int_max_value() - 1)
    trips = where(runs, cast(last_trip, int64) + 1, 0)

    def variable(counter: tensor) -> tensor:
        value = cast(first + counter * stride, visible)
        value._sign = min(start._sign, step._sign, Sign.NONNEGATIVE_IF_EXACT)
        return value

    return constant(0, int64), trips, constant(1, int64), variable


def _is_less(a: tensor, b: tensor) -> tensor:
    """`a < b` as numbers, even if only one of them is signed."""
    if a.dtype.is_int_signed() == b.dtype.is_int_signed():
        return a < b
    below = cast(a, uint64) < cast(b, uint64)
    return (a < 0) | below if a.dtype.is_int_signed() else (b >= 0) & below
