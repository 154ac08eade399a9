"""Tensor descriptors and block pointers: two spellings of a tile of a strided array."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from . import _types
from ._access import Caching, Tile, element_of, pointee
from ._arithmetic import where
from ._ir import LanguageError
from ._shapes import arange, coordinates
from ._tensor import (
    Aggregate,
    Integer,
    Integers,
    Operand,
    Shape,
    Sign,
    as_tuple,
    check_shape,
    describe,
    static_axis,
    static_choice,
    static_ints,
    tensor,
)
from ._types import int64
from ._values import as_scalar, bits_of, cast, integer, scalar_integer

_PADDINGS = {"": 0, "zero": 0, "nan": float("nan"), None: 0}


def _scalars(values: Integers, rank: int, what: str) -> tuple[tensor, ...]:
    entries = as_tuple(values)
    if len(entries) != rank:
        raise LanguageError(f"`{what}` has {len(entries)} entries, but the block has {rank} axes")
    return tuple(scalar_integer(value, f"each entry of `{what}`") for value in entries)


@dataclass(frozen=True, eq=False)
class _Array(Aggregate):
    """A strided array, and the shape of the tiles in which it is read."""

    _dynamic: ClassVar[tuple[str, ...]] = ("base", "shape", "strides")

    base: tensor
    shape: tuple[tensor, ...]
    strides: tuple[tensor, ...]
    block_shape: Shape

    def _tile(self, offsets: Integers, checked: Container[int]) -> Tile:
        address, limits, mask = self.base, [], None
        for axis, offset in enumerate(_scalars(offsets, len(self.block_shape), "offsets")):
            address += cast(offset, int64) * cast(self.strides[axis], int64)
            limits.append(self.shape[axis] - offset if axis in checked else self.block_shape[axis])
            if axis in checked and offset._sign is Sign.UNKNOWN:
                inside = coordinates(self.block_shape, axis) + offset >= 0
                mask = inside if mask is None else mask & inside
        return Tile(address, self.block_shape, self.strides, limits, mask)

    def _padding(self, option: str | None) -> float:
        element = element_of(self.base)
        if static_choice(option, list(_PADDINGS), "the padding") == "nan" and element.is_int():
            raise LanguageError(f"a block of {element} cannot be padded with NaN")
        return _PADDINGS[option]


def _array_fields(
    base: tensor, shape: Integers, strides: Integers, block_shape: Integers, what: str
) -> tuple[tensor, tuple[tensor, ...], tuple[tensor, ...], Shape]:
    pointee(base, what)
    block_shape = static_ints(block_shape, "each extent of `block_shape`")
    check_shape(block_shape)
    if not block_shape:
        raise LanguageError(f"{what} needs at least one axis")
    rank = len(block_shape)
    base = as_scalar(base, f"the base of {what}")
    return base, _scalars(shape, rank, "shape"), _scalars(strides, rank, "strides"), block_shape


_Tiled = TypeVar("_Tiled", bound=_Array)


def _descriptor_atomic(kind: str) -> Callable[..., None]:
    def function(self: tensor_descriptor, offsets: Integers, value: Operand) -> None:
        pointers, mask = self._checked_tile(offsets).pointers()
        getattr(pointers, f"atomic_{kind}")(value, mask, "relaxed")

    function.__doc__ = f"Applies `atomic_{kind}` to the tile at `offsets`."
    return function


@dataclass(frozen=True, eq=False)
class tensor_descriptor(_Array):
    """An array that is read and written a tile at a time. Tiles may overhang it on any side."""

    padding: str = "zero"
    round_f32_to_tf32: bool = False

    @property
    def dtype(self) -> _types.dtype:
        """The type of the elements."""
        return element_of(self.base)

    @property
    def block_type(self) -> _types.block_type:
        """The type of a tile."""
        return _types.block_type(self.dtype, self.block_shape)

    def load(self, offsets: Integers) -> tensor:
        """The tile whose first element is at `offsets`."""
        return self._rounded(self._checked_tile(offsets).load(self._padding(self.padding)))

    def store(self, offsets: Integers, value: Operand) -> None:
        """Writes the tile whose first element is at `offsets`."""
        self._checked_tile(offsets).store(value)

    def gather(self, x_offsets: Operand, y_offset: Integer) -> tensor:
        """One tile, a row high, from each of the rows `x_offsets`."""
        pointers, mask = self._rows(x_offsets, y_offset)
        return self._rounded(pointers.load(mask, self._padding(self.padding)))

    def scatter(self, value: Operand, x_offsets: Operand, y_offset: Integer) -> None:
        """Writes the rows of `value` to the rows `x_offsets`."""
        pointers, mask = self._rows(x_offsets, y_offset)
        pointers.store(value, mask)

    atomic_add = _descriptor_atomic("add")
    atomic_max = _descriptor_atomic("max")
    atomic_min = _descriptor_atomic("min")
    atomic_and = _descriptor_atomic("and")
    atomic_or = _descriptor_atomic("or")
    atomic_xor = _descriptor_atomic("xor")

    def _rounded(self, tile: tensor) -> tensor:
        """To the nearest even value with ten bits of fraction, if the descriptor asks for it."""
        if not self.round_f32_to_tf32:
            return tile
        if not self.dtype.is_fp32():
            raise LanguageError(f"`round_f32_to_tf32` is for an array of fp32, not of {self.dtype}")
        bits = bits_of(tile, signed=False)
        nearest = (bits + 0xFFF + (bits >> 13 & 1)) >> 13 << 13
        return where(tile != tile, tile, cast(nearest, self.dtype, bitcast=True))

    def _checked_tile(self, offsets: Integers) -> Tile:
        check_shape(self.block_shape)
        return self._tile(offsets, range(len(self.block_shape)))

    def _rows(self, x_offsets: Operand, y_offset: Integer) -> tuple[tensor, tensor]:
        rows = integer(x_offsets, "`x_offsets`")
        if len(self.block_shape) != 2 or self.block_shape[0] != 1 or len(rows.shape) != 1:
            raise LanguageError(
                "`gather` and `scatter` need a block shape of (1, N) and a vector of rows, "
                f"not {self.block_shape} and {describe(rows)}"
            )
        rows = cast(rows, int64)[:, None]
        columns = cast(arange(0, self.block_shape[1]), int64) + scalar_integer(y_offset, "a column")
        mask = (rows >= 0) & (rows < self.shape[0]) & (columns >= 0) & (columns < self.shape[1])
        return self.base + rows * self.strides[0] + columns * self.strides[1], mask


def make_tensor_descriptor(
    base: tensor,
    shape: Integers,
    strides: Integers,
    block_shape: Integers,
    padding_option: str = "zero",
) -> tensor_descriptor:
    """Describes the array at `base`, to be accessed in tiles of `block_shape`."""
    fields = _array_fields(base, shape, strides, block_shape, "a tensor descriptor")
    descriptor = tensor_descriptor(*fields, padding_option)
    descriptor._padding(padding_option)
    return descriptor


def _expect(value: object, expected: type[_Tiled], what: str) -> _Tiled:
    if not isinstance(value, expected):
        name = expected.__name__.replace("_", " ")
        raise LanguageError(f"{what} takes a {name}, not {describe(value)}")
    return value


def load_tensor_descriptor(desc: tensor_descriptor, offsets: Integers) -> tensor:
    """`desc.load(offsets)`."""
    return _expect(desc, tensor_descriptor, "`load_tensor_descriptor`").load(offsets)


def store_tensor_descriptor(desc: tensor_descriptor, offsets: Integers, value: Operand) -> None:
    """`desc.store(offsets, value)`."""
    _expect(desc, tensor_descriptor, "`store_tensor_descriptor`").store(offsets, value)


@dataclass(frozen=True, eq=False)
class block_pointer(_Array):
    """One tile of an array, for `load`, `store` and `advance`."""

    _dynamic: ClassVar[tuple[str, ...]] = (*_Array._dynamic, "offsets")

    offsets: tuple[tensor, ...]

    @property
    def dtype(self) -> _types.dtype:
        """The type of the base pointer."""
        return self.base.dtype

    type = dtype

    def advance(self, offsets: Integers) -> block_pointer:
        """The tile `offsets` elements further along each axis."""
        steps = zip(self.offsets, _scalars(offsets, len(self.offsets), "offsets"), strict=True)
        return dataclasses.replace(self, offsets=tuple(cast(a + b, a.dtype) for a, b in steps))

    def load(
        self,
        boundary_check: Integers | None = (),
        padding_option: str = "",
        cache_modifier: str = "",
        eviction_policy: str = "",
        volatile: bool = False,
    ) -> tensor:
        """The tile. On the axes in `boundary_check`, elements outside the array are padding."""
        caching = Caching.of_load(cache_modifier, eviction_policy, volatile)
        return self._checked_tile(boundary_check).load(self._padding(padding_option), caching)

    def store(
        self,
        value: Operand,
        boundary_check: Integers | None = (),
        cache_modifier: str = "",
        eviction_policy: str = "",
    ) -> None:
        """Writes the tile. On the axes in `boundary_check`, it stops at the array's edges."""
        caching = Caching.of_store(cache_modifier, eviction_policy)
        self._checked_tile(boundary_check).store(value, caching)

    def _checked_tile(self, boundary_check: Integers | None) -> Tile:
        axes = () if boundary_check is None else as_tuple(boundary_check)
        rank = len(self.block_shape)
        return self._tile(self.offsets, [static_axis(a, rank, "`boundary_check`") for a in axes])


def make_block_ptr(
    base: tensor,
    shape: Integers,
    strides: Integers,
    offsets: Integers,
    block_shape: Integers,
    order: Integers,
) -> block_pointer:
    """The tile of `block_shape` at `offsets` in the array at `base`. `order` is a hint."""
    fields = _array_fields(base, shape, strides, block_shape, "a block pointer")
    return block_pointer(*fields, _scalars(offsets, len(fields[-1]), "offsets"))


def advance(base: block_pointer, offsets: Integers) -> block_pointer:
    """The block pointer `offsets` elements further along each axis."""
    return _expect(base, block_pointer, "`advance`").advance(offsets)
