"""What all memory accesses share, and the access to one strided tile."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._mlir.dialects import block
from . import _ir, _types
from ._arithmetic import clamp
from ._ir import LanguageError
from ._shapes import coordinates
from ._tensor import Shape, append, describe, emit, known, tensor
from ._types import int32, int64
from ._values import as_scalar, cast, stretch


def pointee(pointer: Any, what: str) -> _types.dtype:
    """The element type behind the pointer operand of `what`."""
    _ir.require_side_effects_allowed(what)
    if not isinstance(pointer, tensor) or not isinstance(pointer.dtype, _types.pointer_type):
        raise LanguageError(f"{what} takes a pointer, not {describe(pointer)}")
    return pointer.dtype.element_ty


def stored(value: Any, element: _types.dtype, shape: Shape, what: str) -> tensor:
    """`value` converted to `element`, as the block that memory will hold."""
    return stretch(cast(cast(value, element), _ir.stored_dtype(element)), shape, what)


def _is_positive_zero(value: Any) -> bool:
    return isinstance(value, int | float) and value == 0 and math.copysign(1, value) > 0


@dataclass(frozen=True)
class Tile:
    """Elements at `strides` from `address`, of which those below `limits` and in `mask` exist."""

    address: tensor
    shape: Shape
    strides: Sequence[Any]
    limits: Sequence[Any]
    mask: tensor | None

    def load(self, other: Any) -> tensor:
        element = pointee(self.address, "a tile load")
        padding = None
        if not _is_positive_zero(known(other)):
            padding = stored(as_scalar(cast(other, element), "`other`"), element, (), "`other`")
        mask, dtype = self._full_mask(), _ir.stored_dtype(element)
        operands = self.address, *self._geometry()
        tile = emit(block.LoadTileOp, dtype, self.shape, *operands, mask=mask, other=padding)
        return cast(tile, element)

    def store(self, value: Any) -> None:
        tile = stored(value, pointee(self.address, "a tile store"), self.shape, "the stored value")
        mask = self._full_mask()
        append(block.StoreTileOp, self.address, tile, *self._geometry(), mask=mask)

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
