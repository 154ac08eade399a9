"""Views: arrays that a kernel tiles by naming the tile, with no pointer arithmetic or masks."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..layout._layout import ComposedLayout, Layout
from ..layout._nested import congruent, flatten, unflatten
from ..layout._tiling import projected
from . import _rules, _types
from ._access import Tile, pointee, stored
from ._arithmetic import minimum, where
from ._indexing import is_everything, one_entry_per_axis
from ._ir import LanguageError
from ._modes import (
    Digit,
    Mode,
    Modes,
    equals,
    plus,
    product,
    shape_text,
    simplified,
    size_of,
    split,
    submodes,
    times,
    wide,
    zipped_divide,
)
from ._shapes import coordinates, last_two_swapped, permutation, reshape
from ._tensor import (
    Aggregate,
    Integer,
    Integers,
    Operand,
    Shape,
    Sign,
    as_constant,
    as_tuple,
    check_shape,
    describe,
    known,
    tensor,
)
from ._types import int32
from ._values import as_scalar, scalar_integer, to_tensor

# Whether an element lies in the array: `True`, or an int1 scalar.
Inside = tensor | bool


def _scalar(value: object, what: str) -> Integer:
    """A Python integer, or a signed run-time scalar."""
    value = as_constant(value)
    return value if isinstance(value, int) else scalar_integer(value, what)


def _extent(value: object) -> Integer:
    extent = _scalar(value, "each extent of a view")
    if isinstance(extent, int) and extent < 0:
        raise LanguageError(f"an extent of a view cannot be negative, but one is {extent}")
    return extent


def _both(a: Inside, b: Inside) -> Inside:
    return b if a is True else a if b is True else a & b


def _moved_by(address: tensor, offset: Integer) -> tensor:
    return address if equals(offset, 0) else address + offset


def _as_wide_as(position: Integer, extent: Integer) -> Integer:
    narrow = _rules.fits(extent, int32) if isinstance(extent, int) else extent.dtype == int32
    return position if narrow else wide(position)


@dataclass(frozen=True, eq=False)
class View(Aggregate):
    """A strided array, or a tile of one. Elements outside the array are never touched."""

    _dynamic: ClassVar[tuple[str, ...]] = ("_address", "_modes", "_rooms", "_inside")

    _address: tensor
    _modes: Modes
    _rooms: tuple[Integer, ...] = ()
    _inside: Inside = True  # whether the coordinates that no bound checks are in range

    @property
    def dtype(self) -> _types.dtype:
        """The type of the elements."""
        return pointee(self._address, "a view")

    @property
    def shape(self) -> tuple[Integer, ...]:
        """The size of each mode."""
        return tuple(map(size_of, self._modes))

    @property
    def T(self) -> View:
        """The view with its last two modes swapped."""
        return self.permute(last_two_swapped(self.shape))

    def __repr__(self) -> str:
        return f"view of {self.dtype} with shape {shape_text(self.shape)}"

    def permute(self, *axes: Integers, dims: Integers | None = None) -> View:
        """Reorders modes: mode `i` of the result is mode `axes[i]` of this view."""
        order = permutation(axes if dims is None else dims, self.shape)
        return dataclasses.replace(self, _modes=tuple(self._modes[mode] for mode in order))

    def __getitem__(self, index: object) -> View:
        """Fixes each mode that is given a scalar, and keeps those given `:` or `None`."""
        entries = one_entry_per_axis(index, self.shape, new_axes=False)
        return dataclasses.replace(self, _modes=())._with(self._modes, tuple(entries))

    def load(self, other: Operand = 0) -> tensor:
        """The elements as a block, with `other` for those outside the array."""
        return reshape(self._tile().load(other), self._block_shape())

    def store(self, value: Operand) -> None:
        """Writes a block, leaving out the elements outside the array."""
        tile = self._tile()
        block = stored(value, self.dtype, self._block_shape(), "the stored value")
        tile.store(reshape(block, tile.shape))

    def _with(self, mode: Mode, entry: object) -> View:
        """This view, followed by what `entry` keeps of `mode`."""
        if entry is None or is_everything(entry):
            return dataclasses.replace(self, _modes=(*self._modes, mode))
        if isinstance(entry, slice):
            raise LanguageError("a view cannot be sliced; take a tile with `tl.local_tile`")
        if not isinstance(entry, tuple):
            return self._moved(mode, _scalar(entry, "a coordinate"))
        parts, view = submodes(mode), self
        if len(entry) != len(parts):
            raise LanguageError(
                f"a coordinate has {len(entry)} entries, but its mode has the shape "
                f"{shape_text(map(size_of, parts))}"
            )
        for part, inner in zip(parts, entry, strict=True):
            view = view._with(part, inner)
        return view

    def _moved(self, mode: Mode, position: Integer) -> View:
        digits, extent = simplified(mode), size_of(mode)
        if isinstance(position, int) and (position < 0 or as_constant(position >= extent) is True):
            raise LanguageError(
                f"the coordinate {position} is outside the mode of shape "
                f"{shape_text(map(size_of, submodes(mode)))}"
            )
        position = _as_wide_as(position, extent)
        address, rooms, inside = self._address, list(self._rooms), self._inside
        if isinstance(position, tensor) and position._sign is Sign.UNKNOWN:
            inside = _both(inside, position >= 0)
        if not digits[-1].bounded:
            inside = _both(inside, position < extent)
        moves = split(position, [digit.extent for digit in digits[:-1]])
        for digit, move in zip(digits, moves, strict=True):
            address = _moved_by(address, times(wide(move), digit.stride))
            for bound, step in digit.steps.items():
                rooms[bound] = rooms[bound] - times(_as_wide_as(move, rooms[bound]), step)
        return View(address, self._modes, tuple(rooms), inside)

    def _block_shape(self) -> Shape:
        """The shape, which must be one that a block can have."""
        extents = self.shape
        shape = tuple(extent for extent in extents if isinstance(extent, int))
        if len(shape) < len(extents):
            raise LanguageError(
                f"a view of shape {shape_text(extents)} has a run-time extent, and cannot be "
                "accessed whole; take a tile of it with `tl.local_tile`"
            )
        check_shape(shape)
        return shape

    def _tile(self) -> Tile:
        """The access to this view. It has an axis for each digit, in row-major order.

        A bound that one axis moves toward is a limit of that axis, and one that several do is a
        mask. One that none does holds for all elements or for none.
        """
        self._block_shape()
        digits = [digit for mode in self._modes or [()] for digit in reversed(simplified(mode))]
        shape = tuple(int(digit.extent) for digit in digits)
        limits: list[list[Integer]] = [[] for _ in digits]
        masks, inside = [], self._inside
        for bound, room in enumerate(self._rooms):
            steps = {
                axis: digit.steps[bound]
                for axis, digit in enumerate(digits)
                if bound in digit.steps
            }
            farthest = sum((shape[axis] - 1) * step for axis, step in steps.items())
            if isinstance(room, int) and farthest < room:
                continue
            if not steps:
                inside = _both(inside, room > 0)
            elif len(steps) == 1:
                ((axis, step),) = steps.items()
                limits[axis].append(room if step == 1 else (room + (step - 1)) // step)
            else:
                masks.append(_progress(shape, steps, room) < room)
        least = [
            functools.reduce(minimum, found) if found else extent
            for found, extent in zip(limits, shape, strict=True)
        ]
        if inside is not True:
            axis = _outer_axis(digits)
            least[axis] = where(inside, least[axis], 0)
        mask = functools.reduce(operator.and_, masks) if masks else None
        return Tile(self._address, shape, [digit.stride for digit in digits], least, mask)


def _progress(shape: Shape, steps: dict[int, int], room: Integer) -> tensor:
    """How far each element has moved toward a bound."""
    terms = (times(_as_wide_as(coordinates(shape, a), room), step) for a, step in steps.items())
    return to_tensor(functools.reduce(plus, terms))


def _outer_axis(digits: Sequence[Digit]) -> int:
    """An axis whose limit does not decide how wide the accesses can be."""
    return next((axis for axis, digit in enumerate(digits) if not equals(digit.stride, 1)), 0)


def make_view(
    pointer: tensor, shape: object = None, stride: object = None, layout: object = None
) -> View:
    """A view of the array at `pointer`, given by `shape` and `stride` or by a constant `Layout`.

    Strides count elements. Like a `Layout`, a view without them is column-major.
    """
    pointee(pointer, "`make_view`")
    address = as_scalar(pointer, "the pointer of a view")
    if isinstance(shape, Layout | ComposedLayout) and layout is None:
        shape, layout = None, shape
    if (shape is None) == (layout is None) or (layout is not None and stride is not None):
        raise LanguageError("`make_view` takes either a shape with its strides, or a layout")
    if isinstance(layout, ComposedLayout):
        if layout.swizzle is not None:
            raise LanguageError(f"a view is strided, so it cannot have the swizzle of {layout}")
        address, layout = _moved_by(address, layout.offset), layout.layout
    if isinstance(layout, Layout):
        shape, stride = layout.shape, layout.stride
    elif layout is not None:
        raise LanguageError(f"`layout` must be a blockdsl.layout.Layout, not {describe(layout)}")
    shape = as_tuple(shape)
    extents = [_extent(extent) for extent in flatten(shape)]
    if stride is None:
        strides = [product(map(wide, extents[:i])) for i in range(len(extents))]
    elif congruent(shape, as_tuple(stride)):
        strides = [wide(_scalar(known(each), "each stride of a view")) for each in flatten(stride)]
    else:
        raise LanguageError(
            f"the shape {known(shape)} and the stride {known(stride)} have different modes"
        )
    return View(address, unflatten(map(Digit, extents, strides), shape))


def local_tile(view: object, tiler: object, coord: object, proj: object = None) -> View:
    """The tile of `view` at `coord`, by the rules of `blockdsl.layout.local_tile`.

    A tuple as `tiler` cuts the leading modes one by one; a `Layout` or an integer cuts the whole.
    The rest modes count the tiles, and the uncut modes follow them. An integer `coord` indexes all
    rest modes at once, the first fastest. A tuple indexes them one by one, and those given as
    `None` or left out stay as modes of the result, after the tile's. `proj` drops the entries of
    `tiler` and `coord` where it holds `None`.
    """
    if not isinstance(view, View):
        raise LanguageError(f"`local_tile` takes a view from `tl.make_view`, not {describe(view)}")
    rooms = list(view._rooms)
    try:
        if proj is not None:
            tiler, coord = projected(proj, known(tiler), coord)
        tile, rest = zipped_divide(view._modes, tiler, rooms)
    except ValueError as error:
        raise LanguageError(str(error)) from None
    if coord is None or isinstance(coord, tuple):
        given = coord or ()
        coord = (*given, *[None] * (len(rest) - len(given)))
    return View(view._address, tile, tuple(rooms), view._inside)._with(rest, coord)
