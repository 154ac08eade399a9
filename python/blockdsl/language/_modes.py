"""The modes of a view: layouts whose extents and strides may be run-time values.

A mode is a `Digit`, or a tuple of modes of which the first varies fastest. Besides the address, a
digit moves toward the view's *bounds*. An element exists if, for each bound, its coordinates times
their steps add up to less than the bound's room.

Cutting the digit `M:s` into tiles of 64 gives the digits `64:s` and `cdiv(M, 64):64*s`, and a bound
with room `M`, on which they have the steps 1 and 64. Fixing the second digit at `i` then leaves the
room `M - 64 * i`, which is the limit of the tile access.
"""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeGuard

from ..layout._algebra import complement, composition
from ..layout._layout import Layout, cosize, join, size
from ..layout._nested import spell
from ._ir import LanguageError
from ._tensor import (
    Aggregate,
    Integer,
    known,
    static_int,
    tensor,
)
from ._types import int64
from ._values import cast


@dataclass(frozen=True, eq=False)
class Digit(Aggregate):
    """`steps` is by number of bound. If `bounded`, a coordinate past `extent` breaks a bound."""

    _dynamic: ClassVar[tuple[str, ...]] = ("extent", "stride")

    extent: Integer
    stride: Integer
    steps: Mapping[int, int] = field(default_factory=dict)
    bounded: bool = False


Modes = tuple["Mode", ...]
Mode = Digit | Modes


def digits_of(mode: Mode) -> list[Digit]:
    """The digits of `mode`, the fastest first."""
    return [mode] if isinstance(mode, Digit) else [x for part in mode for x in digits_of(part)]


def submodes(mode: Mode) -> Modes:
    return (mode,) if isinstance(mode, Digit) else mode


def equals(value: Integer, number: int) -> bool:
    """Whether `value` is this compile-time number."""
    return isinstance(value, int) and value == number


def plus(a: Integer, b: Integer) -> Integer:
    return b if equals(a, 0) else a if equals(b, 0) else a + b


def times(a: Integer, b: Integer) -> Integer:
    if equals(a, 0) or equals(b, 0):
        return 0
    return b if equals(a, 1) else a if equals(b, 1) else a * b


def wide(value: Integer) -> Integer:
    """`value` in a type that no offset overflows."""
    return cast(value, int64) if isinstance(value, tensor) else value


def product(factors: Iterable[Integer]) -> Integer:
    result: Integer = 1
    for factor in factors:
        result = times(result, factor)
    return result


def size_of(mode: Mode) -> Integer:
    """The number of coordinates of a mode."""
    return product(digit.extent for digit in digits_of(mode))


def shape_text(extents: Iterable[Integer]) -> str:
    """A shape for a message, with `?` for each run-time extent."""
    return spell(tuple("?" if isinstance(x, tensor) else x for x in known(tuple(extents))))


def split(index: Integer, extents: Sequence[Integer]) -> list[Integer]:
    """The coordinates of `index` along `extents`, the first fastest, and then what is left."""
    coordinates = []
    for extent in extents:
        coordinates.append(index % extent)
        index = index // extent
    return [*coordinates, index]


def _continues(digit: Digit, below: Digit) -> bool:
    return (
        isinstance(below.extent, int)
        and isinstance(below.stride, int)
        and equals(digit.stride, below.extent * below.stride)
        and digit.steps == {bound: below.extent * step for bound, step in below.steps.items()}
    )


def simplified(mode: Mode) -> list[Digit]:
    """The fewest digits, but at least one, that are known to count as `mode` does."""
    digits: list[Digit] = []
    for digit in digits_of(mode):
        if digits and _continues(digit, digits[-1]):
            extent = times(digits[-1].extent, digit.extent)
            digits[-1] = dataclasses.replace(digits[-1], extent=extent, bounded=digit.bounded)
        elif not equals(digit.extent, 1):
            digits.append(digit)
    return digits or digits_of(mode)[-1:] or [Digit(1, 0)]


def _every(digits: Sequence[Digit], step: int, extent: Integer) -> Digit:
    """The digit that visits each `step`th coordinate of `digits`, which must never carry."""
    *lower, last = digits
    moves = split(step, [digit.extent for digit in lower])
    stride: Integer = 0
    steps = Counter[int]()
    for digit, move in zip(digits, moves, strict=True):
        stride = plus(stride, times(digit.stride, move))
        steps.update({bound: move * each for bound, each in digit.steps.items()})
    ends_inside = isinstance(last.extent, tensor) or moves[-1] * extent < last.extent
    return Digit(extent, stride, +steps, last.bounded and not ends_inside)


def _composed(digits: Sequence[Digit], inner: Layout, cuts: Layout) -> Mode:
    """`digits` at the indices of `inner`, whose modes the algebra has split into `cuts`."""
    if isinstance(inner.shape, tuple):
        return tuple(_composed(digits, *pair) for pair in zip(inner, cuts, strict=True))
    ((_, stride),) = inner._flat
    pieces = (_every(digits, stride * step, extent) for extent, step in Layout(cuts.shape)._flat)
    return _grouped(tuple(pieces))


def _composed_modes(digits: Sequence[Digit], inner: Layout, cuts: Layout) -> Modes:
    """As `_composed`, with one mode for each of `inner`."""
    mode = _composed(digits, inner, cuts)
    return submodes(mode) if isinstance(inner.shape, tuple) else (mode,)


def _grouped(modes: Modes) -> Mode:
    return modes[0] if len(modes) == 1 else modes


def _divide(modes: Modes, tiler: Layout, rooms: list[Integer]) -> tuple[Modes, Modes]:
    """Cuts `modes`, taken as one, into the tile's modes and the rest modes.

    The algebra cuts a constant number of indices, the *span*. If the last extent is a constant, the
    span is the whole. If not, it is the least that the tiler and the other extents both divide, and
    one more rest mode counts the spans.
    """
    *lower, last = simplified(modes)
    shape = shape_text(digit.extent for digit in (*lower, last))
    failure = f"cannot cut modes of shape {shape} by the tiler {tiler}"
    extents = [digit.extent for digit in lower if _is_positive_constant(digit.extent)]
    if len(extents) < len(lower):
        raise LanguageError(
            f"{failure}: only the last of the modes that are cut together can have a run-time "
            "extent; a tuple as the tiler cuts each mode by itself"
        )
    period = math.prod(extents)
    if _is_positive_constant(last.extent):
        is_whole, span = True, period * last.extent
    else:
        is_whole, span = False, math.lcm(period, cosize(join([tiler, complement(tiler)])))
    inner = join([tiler, complement(tiler, span)])
    try:
        # Equal strides keep the modes apart, so the result shows where each of `inner` crosses one.
        cuts = composition(Layout((*extents, 2), [1] * (len(extents) + 1)), inner)
    except ValueError:
        raise LanguageError(
            f"{failure}: its tiles would straddle the end of a mode, which no layout can express; "
            "choose extents that divide the modes' extents, or are multiples of them"
        ) from None
    may_overhang = not is_whole or cosize(inner) > span
    if may_overhang and not last.bounded:
        last = Digit(last.extent, last.stride, {**last.steps, len(rooms): 1}, bounded=True)
        rooms.append(last.extent)
    digits = [*lower, last]
    tile, rest = (_composed_modes(digits, *pair) for pair in zip(inner, cuts, strict=True))
    if is_whole:
        return tile, rest
    per_span = span // period
    count = (last.extent + (per_span - 1)) // per_span
    spans = dataclasses.replace(_every(digits, span, 1), extent=count, bounded=True)
    return tile, (*rest, spans) if size(inner[1]) > 1 else (spans,)


def _is_positive_constant(extent: Integer) -> TypeGuard[int]:
    return isinstance(extent, int) and extent > 0


def zipped_divide(modes: Modes, tiler: object, rooms: list[Integer]) -> tuple[Modes, Modes]:
    """The tile's modes and the rest modes. Appends to `rooms` where a tile may overhang."""
    if tiler is None:
        return (Digit(1, 0),), modes
    if isinstance(tiler, Layout):
        return _divide(modes, tiler, rooms)
    if not isinstance(tiler, tuple):
        return _divide(modes, Layout(static_int(tiler, "each extent of a tile")), rooms)
    if len(tiler) > len(modes):
        raise LanguageError(
            f"the tiler {spell(known(tiler))} has {len(tiler)} modes, but the shape "
            f"{shape_text(map(size_of, modes))} has only {len(modes)}"
        )
    cut = [zipped_divide(submodes(m), entry, rooms) for m, entry in zip(modes, tiler, strict=False)]
    rests = (_grouped(rest) for _, rest in cut)
    return tuple(_grouped(tile) for tile, _ in cut), (*rests, *modes[len(tiler) :])
