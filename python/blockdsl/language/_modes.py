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
import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..layout._algebra import complement, composition
from ..layout._layout import Layout, cosize, join, size
from ..layout._nested import flatten, spell
from ._ir import LanguageError
from ._tensor import Aggregate, as_tuple, known, static_int, tensor
from ._types import int64
from ._values import cast

Modes = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Digit(Aggregate):
    """`steps` is by number of bound. If `bounded`, a coordinate past `extent` breaks a bound."""

    _dynamic: ClassVar[tuple[str, ...]] = ("extent", "stride")

    extent: Any
    stride: Any
    steps: Mapping[int, int] = field(default_factory=dict)
    bounded: bool = False


def equals(value: Any, number: int) -> bool:
    """Whether `value` is this compile-time number."""
    return isinstance(value, int) and value == number


def plus(a: Any, b: Any) -> Any:
    return b if equals(a, 0) else a if equals(b, 0) else a + b


def times(a: Any, b: Any) -> Any:
    if equals(a, 0) or equals(b, 0):
        return 0
    return b if equals(a, 1) else a if equals(b, 1) else a * b


def wide(value: Any) -> Any:
    """`value` in a type that no offset overflows."""
    return cast(value, int64) if isinstance(value, tensor) else value


def size_of(mode: Any) -> Any:
    """The number of coordinates of a mode."""
    return functools.reduce(times, (digit.extent for digit in flatten(mode)), 1)


def shape_text(extents: Iterable[Any]) -> str:
    """A shape for a message, with `?` for each run-time extent."""
    return spell(tuple("?" if isinstance(x, tensor) else x for x in known(tuple(extents))))


def split(index: Any, extents: Sequence[Any]) -> list[Any]:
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


def simplified(mode: Any) -> list[Digit]:
    """The fewest digits, but at least one, that are known to count as `mode` does."""
    digits: list[Digit] = []
    for digit in flatten(mode):
        if digits and _continues(digit, digits[-1]):
            extent = times(digits[-1].extent, digit.extent)
            digits[-1] = dataclasses.replace(digits[-1], extent=extent, bounded=digit.bounded)
        elif not equals(digit.extent, 1):
            digits.append(digit)
    return digits or flatten(mode)[-1:] or [Digit(1, 0)]


def _every(digits: Sequence[Digit], step: int, extent: Any) -> Digit:
    """The digit that visits each `step`th coordinate of `digits`, which must never carry."""
    *lower, last = digits
    moves = split(step, [digit.extent for digit in lower])
    stride, steps = 0, Counter[int]()
    for digit, move in zip(digits, moves, strict=True):
        stride = plus(stride, times(digit.stride, move))
        steps.update({bound: move * each for bound, each in digit.steps.items()})
    ends_inside = isinstance(last.extent, tensor) or moves[-1] * extent < last.extent
    return Digit(extent, stride, +steps, last.bounded and not ends_inside)


def _composed(digits: Sequence[Digit], inner: Layout, cuts: Layout) -> Any:
    """`digits` at the indices of `inner`, whose modes the algebra has split into `cuts`."""
    if isinstance(inner.shape, tuple):
        return tuple(_composed(digits, *pair) for pair in zip(inner, cuts, strict=True))
    pieces = (_every(digits, inner.stride * x.stride, x.shape) for x in Layout(cuts.shape))
    return _grouped(tuple(pieces))


def _grouped(modes: Modes) -> Any:
    return modes[0] if len(modes) == 1 else modes


def _divide(modes: Modes, tiler: Layout, rooms: list[Any]) -> tuple[Modes, Modes]:
    *lower, last = simplified(modes)
    parts = [digit.extent for digit in lower]
    failure = f"cannot cut modes of shape {shape_text([*parts, last.extent])} by the tiler {tiler}"
    if not all(isinstance(part, int) and part > 0 for part in parts):
        raise LanguageError(
            f"{failure}: only the last of the modes that are cut together can have a run-time "
            "extent; a tuple as the tiler cuts each mode by itself"
        )
    period = math.prod(parts)
    counted = isinstance(last.extent, int) and last.extent > 0
    # A mode of unknown length is a run-time number of spans, each of which is cut alike.
    filled = cosize(join([tiler, complement(tiler)]))
    span = period * last.extent if counted else math.lcm(period, filled)
    inner = join([tiler, complement(tiler, span)])
    try:
        cuts = composition(Layout((*parts, 2), [1] * (len(parts) + 1)), inner)
    except ValueError:
        raise LanguageError(
            f"{failure}: its tiles would straddle the end of a mode, which no layout can express; "
            "choose extents that divide the modes' extents, or are multiples of them"
        ) from None
    if not last.bounded and (not counted or cosize(inner) > span):
        last = Digit(last.extent, last.stride, {**last.steps, len(rooms): 1}, bounded=True)
        rooms.append(last.extent)
    digits = [*lower, last]
    tile, rest = (
        mode if isinstance(layout.shape, tuple) else (mode,)
        for mode, layout in zip(_composed(digits, inner, cuts), inner, strict=True)
    )
    if counted:
        return tile, rest
    count = (last.extent + (span // period - 1)) // (span // period)
    spans = dataclasses.replace(_every(digits, span, 1), extent=count, bounded=True)
    return tile, (*(rest if size(inner[1]) > 1 else ()), spans)


def zipped_divide(modes: Modes, tiler: Any, rooms: list[Any]) -> tuple[Modes, Modes]:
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
    cut = [zipped_divide(as_tuple(m), entry, rooms) for m, entry in zip(modes, tiler, strict=False)]
    rests = (_grouped(rest) for _, rest in cut)
    return tuple(_grouped(tile) for tile, _ in cut), (*rests, *modes[len(tiler) :])
