"""Views: arrays that a kernel tiles by naming the tile, with no pointer arithmetic or masks.

A view has modes, which the user indexes, and axes, which say what the modes mean. An axis is a
coordinate `origin + sum(step * index of mode)`, which must stay below an extent, and which moves
the address by a stride. Tiling a matrix of (M, N) by (BM, BN) gives the modes (BM, BN, M/BM, N/BN)
and two axes, with the steps (1, 0, BM, 0) and (0, 1, 0, BN). Indexing a mode moves the origins.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from . import _types
from ._access import Tile, pointee
from ._arithmetic import minimum, where
from ._indexing import is_everything, one_entry_per_axis
from ._ir import LanguageError
from ._shapes import coordinates, last_two_swapped, permutation
from ._tensor import Aggregate, as_tuple, check_shape, describe, known, static_int, tensor
from ._types import int64
from ._values import as_scalar, cast, scalar_integer, stretch


def _scalar(value: Any, what: str) -> Any:
    """A Python integer, or a signed run-time scalar."""
    return known(value) if isinstance(known(value), int) else scalar_integer(value, what)


def _is(value: Any, number: int) -> bool:
    return isinstance(value, int) and value == number


def _plus(a: Any, b: Any) -> Any:
    return b if _is(a, 0) else a if _is(b, 0) else a + b


def _times(a: Any, b: Any) -> Any:
    return 0 if _is(a, 0) or _is(b, 0) else b if _is(a, 1) else a if _is(b, 1) else a * b


def _split(index: Any, extents: Sequence[Any]) -> list[Any]:
    """The column-major coordinates of `index`. The last one takes all that is left."""
    digits = []
    for extent in extents[:-1]:
        digits.append(index % extent)
        index = index // extent
    return [*digits, index]


@dataclass(frozen=True, eq=False)
class _Axis(Aggregate):
    """A hierarchical mode of a layout has several `parts`, each with one of the `strides`."""

    _dynamic: ClassVar[tuple[str, ...]] = ("origin", "extent", "strides")

    origin: Any
    extent: Any
    strides: tuple[Any, ...]
    parts: tuple[int, ...]
    steps: tuple[int, ...]

    def offset(self, coordinate: Any) -> Any:
        """How far `coordinate` moves the address."""
        digits = _split(coordinate, self.parts) if self.parts else [coordinate]
        wide = [cast(x, int64) if isinstance(x, tensor) else x for x in digits]
        return functools.reduce(_plus, map(_times, wide, self.strides))


@dataclass(frozen=True, eq=False)
class View(Aggregate):
    """A strided array, or a tile of one. Elements outside the array are never touched."""

    _dynamic: ClassVar[tuple[str, ...]] = ("_base", "shape", "_axes")

    _base: tensor
    shape: tuple[Any, ...]
    _axes: tuple[_Axis, ...]

    @property
    def dtype(self) -> _types.dtype:
        """The type of the elements."""
        return pointee(self._base, "a view")

    @property
    def T(self) -> View:
        """The view with its last two modes swapped."""
        return self.permute(last_two_swapped(self.shape))

    def permute(self, *axes: Any, dims: Any = None) -> View:
        """Reorders modes: mode `i` of the result is mode `axes[i]` of this view."""
        return self._with_modes(permutation(axes if dims is None else dims, self.shape))

    def __getitem__(self, index: Any) -> View:
        """Fixes each mode that is given a scalar, and keeps those given `:` or `None`."""
        entries = one_entry_per_axis(index, self.shape, new_axes=False)
        kept = [mode for mode, entry in enumerate(entries) if entry is None or is_everything(entry)]
        axes = list(self._axes)
        for mode in sorted(set(range(len(entries))) - set(kept)):
            if isinstance(entries[mode], slice):
                raise LanguageError("a view cannot be sliced; take a tile with `tl.local_tile`")
            position, extent = _scalar(entries[mode], "a coordinate"), known(self.shape[mode])
            if isinstance(position, int) and (
                position < 0 or (isinstance(extent, int) and position >= extent)
            ):
                raise LanguageError(
                    f"the coordinate {position} is outside mode {mode} of the shape {self.shape}"
                )
            axes = [
                dataclasses.replace(a, origin=_plus(a.origin, _times(position, a.steps[mode])))
                for a in axes
            ]
        return dataclasses.replace(self, _axes=tuple(axes))._with_modes(kept)

    def load(self, other: Any = 0) -> tensor:
        """The elements as a block, with `other` for those outside the array."""
        tile = self._tile()
        if isinstance(tile, Tile):
            return tile.load(other) if self.shape else tile.load(other).item()
        pointers, mask = tile
        return pointers.load(mask, other)

    def store(self, value: Any) -> None:
        """Writes a block, leaving out the elements outside the array."""
        tile = self._tile()
        if isinstance(tile, Tile):
            tile.store(value)
        else:
            tile[0].store(value, tile[1])

    def _with_modes(self, modes: Sequence[int]) -> View:
        axes = [dataclasses.replace(a, steps=tuple(a.steps[m] for m in modes)) for a in self._axes]
        return View(self._base, tuple(self.shape[mode] for mode in modes), tuple(axes))

    def _divided(self, mode: int, size: int) -> View:
        """Cuts `mode` to `size`, and appends a mode that counts the tiles."""
        extent, axes = self.shape[mode], list(self._axes)
        unit = tuple(int(other == mode) for other in range(len(self.shape)))
        bounded = any(a.steps == unit and _is(a.origin, 0) and a.extent is extent for a in axes)
        if not bounded:
            axes.append(_Axis(0, extent, (0,), (), unit))
        axes = [dataclasses.replace(a, steps=(*a.steps, a.steps[mode] * size)) for a in axes]
        shape = (*self.shape[:mode], size, *self.shape[mode + 1 :], (extent + (size - 1)) // size)
        return View(self._base, shape, tuple(axes))

    def _tile(self) -> Tile | tuple[tensor, Any]:
        """The access to this view: a tile, or pointers and a mask if it is not evenly strided."""
        shape = known(self.shape)
        if any(isinstance(extent, tensor) for extent in shape):
            raise LanguageError(
                f"a view of shape {shape} has a run-time extent, and cannot be accessed whole; "
                "take a tile of it with `tl.local_tile`"
            )
        check_shape(shape)
        if any(axis.parts and any(axis.steps) for axis in self._axes):
            return self._pointers(shape)
        shape = shape or (1,)
        offset: Any = 0
        strides: list[Any] = [0] * len(shape)
        limits: list[list[Any]] = [[] for _ in shape]
        masks, outside = [], []
        for axis in self._axes:
            offset = _plus(offset, axis.offset(axis.origin))
            moving = [mode for mode, step in enumerate(axis.steps) if step]
            for mode in moving:
                strides[mode] = _plus(strides[mode], axis.offset(axis.steps[mode]))
            if not moving:
                outside.append(axis.origin >= axis.extent)
            elif len(moving) == 1 and axis.steps[moving[0]] == 1:
                limits[moving[0]].append(_plus(axis.extent, -axis.origin))
            else:
                masks.append(_coordinates(axis, shape) < axis.extent)
        bounds = [
            functools.reduce(minimum, each or [n]) for each, n in zip(limits, shape, strict=True)
        ]
        for test in outside:
            bounds[0] = bounds[0] if test is False else where(test, 0, bounds[0])
        mask = functools.reduce(operator.and_, masks) if masks else None
        return Tile(_plus(self._base, offset), shape, strides, bounds, mask)

    def _pointers(self, shape: tuple[int, ...]) -> tuple[tensor, Any]:
        pointers, mask = self._base, True
        for axis in self._axes:
            position = _coordinates(axis, shape)
            pointers, mask = _plus(pointers, axis.offset(position)), (position < axis.extent) & mask
        return stretch(pointers, shape), mask


def _coordinates(axis: _Axis, shape: tuple[int, ...]) -> Any:
    terms = [_times(coordinates(shape, m), step) for m, step in enumerate(axis.steps) if step]
    return functools.reduce(_plus, terms, axis.origin)


def _flatten(value: Any) -> list[Any]:
    return [x for item in value for x in _flatten(item)] if isinstance(value, tuple) else [value]


def _is_layout(value: Any) -> bool:
    return not isinstance(value, tensor) and hasattr(value, "shape") and hasattr(value, "stride")


def make_view(pointer: Any, shape: Any = None, stride: Any = None, layout: Any = None) -> View:
    """A view of the array at `pointer`, given by `shape` and `stride` or by a constant `Layout`.

    Strides count elements. Like a `Layout`, a view without them is column-major.
    """
    pointee(pointer, "`make_view`")
    if _is_layout(shape) and layout is None:
        shape, layout = None, shape
    if (shape is None) == (layout is None) or (layout is not None and stride is not None):
        raise LanguageError("`make_view` takes either a shape with its strides, or a layout")
    if layout is not None:
        if not _is_layout(layout):
            raise LanguageError(
                f"`layout` must be a blockdsl.layout.Layout, not {describe(layout)}"
            )
        shape, stride = layout.shape, layout.stride
    modes = [[_scalar(x, "each extent of a view") for x in _flatten(m)] for m in as_tuple(shape)]
    if stride is None:
        mode_strides = _column_major(modes)
    else:
        mode_strides = [[_scalar(x, "each stride") for x in _flatten(m)] for m in as_tuple(stride)]
    if list(map(len, modes)) != list(map(len, mode_strides)):
        raise LanguageError(f"the shape {shape} and the strides {stride} have different modes")
    axes = []
    for mode, (extents, strides) in enumerate(zip(modes, mode_strides, strict=True)):
        nested = extents if len(extents) > 1 else []
        parts = tuple(static_int(x, "each extent of a nested mode") for x in nested)
        steps = tuple(int(other == mode) for other in range(len(modes)))
        axes.append(
            _Axis(0, math.prod(parts) if parts else extents[0], tuple(strides), parts, steps)
        )
    base = as_scalar(pointer, "the pointer of a view")
    return View(base, tuple(axis.extent for axis in axes), tuple(axes))


def _column_major(modes: list[list[Any]]) -> list[list[Any]]:
    strides: list[list[Any]] = []
    size: Any = 1
    for extents in modes:
        strides.append([])
        for extent in extents:
            strides[-1].append(size)
            size = _times(size, cast(extent, int64) if isinstance(extent, tensor) else extent)
    return strides


def local_tile(view: Any, tiler: Any, coord: Any, proj: Any = None) -> View:
    """The tile of `view` at `coord`, when its leading modes are cut into tiles of shape `tiler`.

    The rest modes count the tiles along each cut mode; the uncut modes follow them. An integer
    `coord` indexes all rest modes at once, the first fastest. A tuple indexes them one by one, and
    those given as `None` or left out stay as modes of the result, after the tile's. `proj` drops
    the entries of `tiler` and `coord` where it holds `None`.
    """
    if not isinstance(view, View):
        raise LanguageError(f"`local_tile` takes a view from `tl.make_view`, not {describe(view)}")
    if any(map(_is_layout, as_tuple(tiler))):
        raise LanguageError("a Layout as the tiler is not supported in a kernel; give a shape")
    tiler = as_tuple(tiler)
    if proj is not None:
        if not all(isinstance(x, tuple) and len(x) == len(tiler) for x in (proj, coord)):
            raise LanguageError("with `proj`, the tiler, `coord` and `proj` need equal lengths")
        tiler, coord = (
            tuple(x for x, keep in zip(each, proj, strict=True) if keep is not None)
            for each in (tiler, coord)
        )
    sizes = [static_int(size, "each extent of a tile") for size in tiler]
    rank, cut = len(view.shape), len(sizes)
    if not 1 <= cut <= rank or min(sizes) < 1:
        raise LanguageError(f"cannot cut a view of shape {view.shape} into tiles of {tuple(sizes)}")
    for mode, size in enumerate(sizes):
        view = view._divided(mode, size)
    view = view._with_modes([*range(cut), *range(rank, rank + cut), *range(cut, rank)])
    if not isinstance(coord, tuple):
        coord = () if coord is None else _split(_scalar(coord, "a coordinate"), view.shape[cut:])
    if len(coord) > rank:
        raise LanguageError(
            f"the coordinate has {len(coord)} entries, but there are {rank} rest modes"
        )
    return view[(None,) * cut + tuple(coord)]
