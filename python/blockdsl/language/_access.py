"""What all memory accesses share, and the access to one strided tile."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._mlir.dialects import block
from . import _ir, _types
from ._arithmetic import clamp
from ._ir import LanguageError
from ._shapes import coordinates
from ._tensor import (
    Integer,
    Operand,
    Shape,
    append,
    describe,
    emit,
    known,
    static_choice,
    static_flag,
    tensor,
)
from ._types import int32, int64
from ._values import as_scalar, cast, stretch

_LOAD_MODIFIERS = {".ca": block.CacheMode.CA, ".cg": block.CacheMode.CG, ".cs": block.CacheMode.CS}
_STORE_MODIFIERS = {
    ".wb": block.CacheMode.WB,
    ".cg": block.CacheMode.CG,
    ".cs": block.CacheMode.CS,
    ".wt": block.CacheMode.WT,
}
_EVICTION_POLICIES = {"evict_first": block.Eviction.First, "evict_last": block.Eviction.Last}


class Caching(NamedTuple):
    """How an access goes through a GPU's caches."""

    mode: block.CacheMode | None = None
    eviction: block.Eviction | None = None
    is_volatile: bool = False

    @classmethod
    def of_load(cls, modifier: object, policy: object, volatile: object) -> Caching:
        chosen = static_choice(modifier, ("", *_LOAD_MODIFIERS, ".cv", None), "`cache_modifier`")
        eviction = _eviction(policy)
        if static_flag(volatile, "`volatile`") or chosen == ".cv":
            return cls(is_volatile=True)
        return cls(_LOAD_MODIFIERS.get(chosen or ""), eviction)

    @classmethod
    def of_store(cls, modifier: object, policy: object) -> Caching:
        chosen = static_choice(modifier, ("", *_STORE_MODIFIERS, None), "`cache_modifier`")
        return cls(_STORE_MODIFIERS.get(chosen or ""), _eviction(policy))

    @property
    def attributes(self) -> dict[str, object]:
        return {"cache": self.mode, "eviction": self.eviction}


DEFAULT_CACHING = Caching()


def _eviction(policy: object) -> block.Eviction | None:
    choices = "", *_EVICTION_POLICIES, "evict_normal", None
    return _EVICTION_POLICIES.get(static_choice(policy, choices, "`eviction_policy`") or "")


def element_of(pointer: tensor) -> _types.dtype:
    """The element type behind a tensor that is known to hold pointers."""
    assert isinstance(pointer.dtype, _types.pointer_type)
    return pointer.dtype.element_ty


def pointee(pointer: object, what: str) -> _types.dtype:
    """The element type behind the pointer operand of `what`."""
    _ir.require_side_effects_allowed(what)
    if not isinstance(pointer, tensor) or not isinstance(pointer.dtype, _types.pointer_type):
        raise LanguageError(f"{what} takes a pointer, not {describe(pointer)}")
    return pointer.dtype.element_ty


def stored(value: Operand, element: _types.dtype, shape: Shape, what: str) -> tensor:
    """`value` converted to `element`, as the block that memory will hold."""
    return stretch(cast(cast(value, element), _ir.stored_dtype(element)), shape, what)


def load_each(
    pointers: tensor, shape: Shape, mask: tensor | None, other: Operand | None, caching: Caching
) -> tensor:
    """The element at each pointer. `mask` has `shape` already."""
    element = pointee(pointers, "`load`")
    other = None if mask is None or other is None else stored(other, element, shape, "`other`")
    options = {"mask": mask, "other": other, "is_volatile": caching.is_volatile}
    address, dtype = stretch(pointers, shape), _ir.stored_dtype(element)
    return cast(emit(block.LoadOp, dtype, shape, address, **options, **caching.attributes), element)


def _is_positive_zero(value: object) -> bool:
    return isinstance(value, int | float) and value == 0 and math.copysign(1, value) > 0


@dataclass(frozen=True)
class Tile:
    """Elements at `strides` from `address`, of which those below `limits` and in `mask` exist."""

    address: tensor
    shape: Shape
    strides: Sequence[Integer]
    limits: Sequence[Integer]
    mask: tensor | None

    def load(self, other: Operand | None, caching: Caching = DEFAULT_CACHING) -> tensor:
        if caching.is_volatile:
            pointers, inside = self.pointers()
            return load_each(pointers, self.shape, inside, other, caching)
        element = pointee(self.address, "a tile load")
        padding = None
        if not _is_positive_zero(known(other)):
            padding = stored(as_scalar(cast(other, element), "`other`"), element, (), "`other`")
        options = {"mask": self._full_mask(), "other": padding, **caching.attributes}
        operands, dtype = (self.address, *self._geometry()), _ir.stored_dtype(element)
        return cast(emit(block.LoadTileOp, dtype, self.shape, *operands, **options), element)

    def store(self, value: Operand, caching: Caching = DEFAULT_CACHING) -> None:
        tile = stored(value, pointee(self.address, "a tile store"), self.shape, "the stored value")
        options = {"mask": self._full_mask(), **caching.attributes}
        append(block.StoreTileOp, self.address, tile, *self._geometry(), **options)

    def pointers(self) -> tuple[tensor, tensor]:
        """The same access as a block of pointers and a mask."""
        pointers, mask = self.address, True if self.mask is None else self.mask
        for axis, (stride, limit) in enumerate(zip(self.strides, self.limits, strict=True)):
            position = coordinates(self.shape, axis)
            pointers, mask = pointers + cast(position, int64) * stride, (position < limit) & mask
        return pointers, stretch(cast(mask, _types.int1), self.shape)

    def _full_mask(self) -> tensor | None:
        return None if self.mask is None else stretch(self.mask, self.shape)

    def _geometry(self) -> tuple[list[tensor], list[tensor]]:
        """The strides in int64, and the limits in int32."""
        limits = []
        for limit, extent in zip(self.limits, self.shape, strict=True):
            is_narrow = isinstance(limit, tensor) and limit.dtype == int32
            limits.append(cast(limit if is_narrow else clamp(limit, 0, extent), int32))
        return [cast(stride, int64) for stride in self.strides], limits
