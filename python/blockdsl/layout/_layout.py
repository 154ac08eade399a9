"""Layouts: functions from coordinates to offsets, written `shape:stride`."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from .._mlir._mlir_libs import _site_initialize_0 as native
from ._nested import (
    Coordinate,
    Nested,
    congruent,
    flatten,
    integer,
    nested,
    parse,
    spell,
    unflatten,
)
from ._swizzle import Swizzle

# The (extent, stride) of each innermost mode: the form that the C++ library takes.
Flat = list[tuple[int, int]]

_LIMIT_BITS = 60


def check_range(number: int, what: str) -> int:
    """Keeps the C++ library's 64-bit arithmetic from overflowing."""
    if abs(number) > 2**_LIMIT_BITS:
        raise ValueError(f"{what} is too large; sizes and offsets stop at 2**{_LIMIT_BITS}")
    return number


def reach(layout: Layout) -> int:
    """A bound on any one offset of `layout`, and on any extent times its stride."""
    return sum(extent * abs(stride) for extent, stride in layout._flat)


@dataclass(frozen=True, init=False, repr=False)
class Layout:
    """Maps a coordinate in `shape` to an offset: the sum of each entry times its `stride`.

    Both are integers, or tuples nested alike. Without a stride, the layout is column-major.
    `Layout("(8,4):(1,128)")` reads what `str` writes. `layout[i]` is its mode `i`.
    """

    shape: Nested
    stride: Nested

    def __init__(
        self, shape: str | int | Sequence[object], stride: int | Sequence[object] | None = None
    ) -> None:
        if isinstance(shape, str) and stride is None:
            shape, stride = parse(shape)
        shape = nested(shape, "each extent of a layout")
        extents = flatten(shape)
        if min(extents, default=1) < 1:
            raise ValueError(f"each extent must be positive, but the shape is {spell(shape)}")
        check_range(math.prod(extents), "the layout")
        if stride is None:
            steps = (math.prod(extents[:i]) * (extent > 1) for i, extent in enumerate(extents))
            stride = unflatten(steps, shape)
        stride = nested(stride, "each stride of a layout")
        if not congruent(shape, stride):
            raise ValueError(
                f"the shape {spell(shape)} and the stride {spell(stride)} have different modes"
            )
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "stride", stride)
        check_range(reach(self), "the layout")

    @functools.cached_property
    def _flat(self) -> Flat:
        return list(zip(flatten(self.shape), flatten(self.stride), strict=True))

    def __str__(self) -> str:
        return f"{spell(self.shape)}:{spell(self.stride)}"

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.stride})"

    def __iter__(self) -> Iterator[Layout]:
        if isinstance(self.shape, tuple) and isinstance(self.stride, tuple):
            return map(Layout, self.shape, self.stride)
        return iter([self])

    def __getitem__(self, mode: int) -> Layout:
        modes = list(self)
        if not -len(modes) <= integer(mode, "the number of a mode") < len(modes):
            raise IndexError(f"{self} has no mode {mode}")
        return modes[mode]

    def __call__(self, *coord: Coordinate) -> int:
        """The offset at a coordinate. An integer for several modes counts the first fastest."""
        kept: list[Layout] = []
        offset = self._locate(coord, kept)
        if kept:
            raise TypeError("an offset needs a whole coordinate; `slice` keeps modes given as None")
        return offset

    def slice(self, *coord: Coordinate) -> ComposedLayout:
        """The modes that `coord` gives as `None`, starting at the offset of its other entries."""
        kept: list[Layout] = []
        offset = self._locate(coord, kept)
        return ComposedLayout(join(kept), offset)

    def _locate(self, arguments: tuple[Coordinate, ...], kept: list[Layout]) -> int:
        def within(mode: Layout, coord: Coordinate) -> int:
            if coord is None:
                kept.append(mode)
                return 0
            if isinstance(coord, tuple | list):
                if len(coord) != rank(mode):
                    raise ValueError(
                        f"the coordinate {tuple(coord)} has {len(coord)} entries, "
                        f"but {name(mode)} has rank {rank(mode)}"
                    )
                return sum(map(within, mode, coord))
            index = integer(coord, "each entry of a coordinate")
            if not 0 <= index < size(mode):
                raise ValueError(
                    f"the coordinate {index} is outside {name(mode)}, whose size is {size(mode)}"
                )
            return native.layout.evaluate(mode._flat, index)

        def name(mode: Layout) -> str:
            return str(self) if mode is self else f"mode {mode} of {self}"

        return within(self, arguments[0] if len(arguments) == 1 else arguments)


@dataclass(frozen=True)
class ComposedLayout:
    """Maps a coordinate to `swizzle(offset + layout(coordinate))`: a slice, a tile or a swizzle."""

    layout: Layout
    offset: int = 0
    swizzle: Swizzle | None = None

    def __post_init__(self) -> None:
        plain(self.layout, "`ComposedLayout`")
        object.__setattr__(
            self, "offset", check_range(integer(self.offset, "`offset`"), "`offset`")
        )
        if not isinstance(self.swizzle, Swizzle | None):
            raise TypeError(f"`swizzle` must be a Swizzle or None, not {self.swizzle!r}")

    @property
    def shape(self) -> Nested:
        return self.layout.shape

    def __str__(self) -> str:
        if self.swizzle is None:
            return f"{self.offset} + {self.layout}"
        return f"{self.swizzle} o {self.offset} + {self.layout}"

    def __call__(self, *coord: Coordinate) -> int:
        offset = self.offset + self.layout(*coord)
        return self.swizzle(offset) if self.swizzle else offset

    def slice(self, *coord: Coordinate) -> ComposedLayout:
        """As `Layout.slice`."""
        return self._around(self.layout.slice(*coord))

    def _around(self, inner: Layout | ComposedLayout) -> ComposedLayout:
        """This offset and swizzle, applied to `inner`, which has no swizzle."""
        if isinstance(inner, Layout):
            return dataclasses.replace(self, layout=inner)
        return ComposedLayout(inner.layout, self.offset + inner.offset, self.swizzle)


AnyLayout = TypeVar("AnyLayout", Layout, ComposedLayout)
# What cuts a layout: as a whole, or in a tuple mode by mode. None leaves a mode uncut.
Tiler: TypeAlias = Layout | int | Sequence["Tiler"] | None


def plain(value: object, what: str) -> Layout:
    """The argument of `what`, which must be a `Layout`."""
    if isinstance(value, ComposedLayout):
        raise TypeError(f"{what} takes a plain Layout, such as the `.layout` of {value}")
    if not isinstance(value, Layout):
        raise TypeError(f"{what} takes a Layout, not {value!r}")
    return value


def domain(value: object, what: str) -> Layout:
    """The argument of `what`, without its offset and swizzle."""
    return value.layout if isinstance(value, ComposedLayout) else plain(value, what)


def reindexed(layout: AnyLayout, what: str, change: Callable[[Layout], Layout]) -> AnyLayout:
    """Applies an operation that only renames coordinates, and so keeps an offset and a swizzle."""
    if isinstance(layout, ComposedLayout):
        return dataclasses.replace(layout, layout=change(layout.layout))  # type: ignore[call-arg]
    return change(plain(layout, what))


def join(modes: Iterable[Layout]) -> Layout:
    """The layout that has these modes."""
    modes = list(modes)
    return Layout([mode.shape for mode in modes], [mode.stride for mode in modes])


def from_flat(modes: Sequence[tuple[int, int]]) -> Layout:
    if len(modes) > 1:
        return Layout(*zip(*modes, strict=True))
    return Layout(*modes[0]) if modes else Layout(1, 0)


def size(layout: Layout | ComposedLayout) -> int:
    """The number of coordinates."""
    return math.prod(extent for extent, _ in domain(layout, "`size`")._flat)


def cosize(layout: Layout) -> int:
    """The length of the range from the least offset to the greatest."""
    return 1 + sum((extent - 1) * abs(stride) for extent, stride in plain(layout, "`cosize`")._flat)


def rank(layout: Layout | ComposedLayout) -> int:
    """The number of outermost modes."""
    shape = domain(layout, "`rank`").shape
    return len(shape) if isinstance(shape, tuple) else 1
