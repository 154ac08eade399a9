"""Loads and stores through pointers."""

from __future__ import annotations

from .._mlir.dialects import block
from . import _ir, _rules
from ._access import Caching, load_each, pointee, stored
from ._ir import LanguageError
from ._tensor import (
    Integers,
    Operand,
    Shape,
    append,
    method,
    tensor,
)
from ._tiles import block_pointer
from ._values import condition, integer, stretch


def mask_operand(mask: Operand | None, shape: Shape) -> tensor | None:
    """The optional mask operand of an access."""
    if mask is None or mask is True:
        return None
    return stretch(condition(integer(mask, "a mask")), shape, "a mask")


def _refuse_tile_options(boundary_check: Integers, padding_option: str = "") -> None:
    if boundary_check or padding_option:
        raise LanguageError(
            "`boundary_check` and `padding_option` are for block pointers; use `mask` and `other`"
        )


def _refuse_mask(mask: Operand | None, other: Operand | None = None) -> None:
    if mask is not None or other is not None:
        raise LanguageError("a block pointer takes `boundary_check`, not `mask` or `other`")


@method
def load(
    pointer: tensor,
    mask: Operand | None = None,
    other: Operand | None = None,
    boundary_check: Integers = (),
    padding_option: str = "",
    cache_modifier: str = "",
    eviction_policy: str = "",
    volatile: bool = False,
) -> tensor:
    """Reads the element at each pointer.

    Where `mask` is false, memory is not touched and the result is `other`, or zero.
    """
    if isinstance(pointer, block_pointer):
        _refuse_mask(mask, other)
        return pointer.load(
            boundary_check, padding_option, cache_modifier, eviction_policy, volatile
        )
    _refuse_tile_options(boundary_check, padding_option)
    pointee(pointer, "`load`")
    caching = Caching.of_load(cache_modifier, eviction_policy, volatile)
    shape = _rules.broadcast_shape(*(getattr(x, "shape", ()) for x in (pointer, mask, other)))
    return load_each(pointer, shape, mask_operand(mask, shape), other, caching)


def _written_shape(pointer: tensor, *operands: Operand | None) -> Shape:
    """The shape of a write. Its pointers may gain leading axes of extent 1, but never repeat."""
    rank = max(len(getattr(operand, "shape", ())) for operand in (pointer, *operands))
    return (1,) * (rank - len(pointer.shape)) + pointer.shape if pointer.shape else ()


@method
def store(
    pointer: tensor,
    value: Operand,
    mask: Operand | None = None,
    boundary_check: Integers = (),
    cache_modifier: str = "",
    eviction_policy: str = "",
) -> None:
    """Writes `value`, converted to the pointers' element type, wherever `mask` is true."""
    if isinstance(pointer, block_pointer):
        _refuse_mask(mask)
        pointer.store(value, boundary_check, cache_modifier, eviction_policy)
        return
    _refuse_tile_options(boundary_check)
    element, shape = pointee(pointer, "`store`"), _written_shape(pointer, value, mask)
    value = stored(value, element, shape, "the stored value")
    caching = Caching.of_store(cache_modifier, eviction_policy).attributes
    append(block.StoreOp, stretch(pointer, shape), value, mask=mask_operand(mask, shape), **caching)


def debug_barrier() -> None:
    """Orders this program's earlier memory accesses before its later ones."""
    _ir.require_side_effects_allowed("`debug_barrier`")
    append(block.BarrierOp)
