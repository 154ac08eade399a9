"""Loads, stores and atomics through pointers."""

from __future__ import annotations

from collections.abc import Callable

from .._mlir.dialects import block
from . import _ir, _rules, _types
from ._access import Caching, load_each, pointee, stored
from ._ir import LanguageError
from ._tensor import (
    Integers,
    Operand,
    Shape,
    append,
    emit_inferred,
    method,
    static_choice,
    tensor,
)
from ._tiles import block_pointer
from ._values import condition, integer, stretch

_ATOMIC_KINDS = {str(kind): kind for kind in block.AtomicKind} | {"xchg": block.AtomicKind.Exchange}
_ORDERINGS = {str(ordering): ordering for ordering in block.Ordering}
_SCOPES = {str(scope): scope for scope in block.Scope}


def _mask(mask: Operand | None, shape: Shape) -> tensor | None:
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
    return load_each(pointer, shape, _mask(mask, shape), other, caching)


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
    append(block.StoreOp, stretch(pointer, shape), value, mask=_mask(mask, shape), **caching)


def _ordering(sem: str | None, scope: str | None) -> tuple[block.Ordering, block.Scope]:
    sem = static_choice("acq_rel" if sem is None else sem, list(_ORDERINGS), "`sem`")
    scope = static_choice("gpu" if scope is None else scope, list(_SCOPES), "`scope`")
    return _ORDERINGS[sem], _SCOPES[scope]


def _atomic_element(pointer: tensor, kind: str) -> _types.dtype:
    element = pointee(pointer, f"`atomic_{kind}`")
    narrowest = 16 if kind == "cas" or (kind == "add" and element.is_floating()) else 32
    if element.primitive_bitwidth < narrowest or element.is_ptr():
        raise LanguageError(f"`atomic_{kind}` is not supported on {element}; use a 32-bit type")
    if element.is_floating() and kind in ("and", "or", "xor"):
        raise LanguageError(f"`atomic_{kind}` takes a pointer to integers, not to {element}")
    return element


def _atomic(kind: str, summary: str) -> Callable[..., tensor]:
    def function(
        pointer: tensor,
        val: Operand,
        mask: Operand | None = None,
        sem: str | None = None,
        scope: str | None = None,
    ) -> tensor:
        element, shape = _atomic_element(pointer, kind), _written_shape(pointer, val, mask)
        name = "u" + kind if kind in ("max", "min") and element.is_int_unsigned() else kind
        value = stored(val, element, shape, "the value of an atomic")
        arguments = _ATOMIC_KINDS[name], stretch(pointer, shape), value, *_ordering(sem, scope)
        return emit_inferred(block.AtomicOp, element, shape, *arguments, mask=_mask(mask, shape))

    function.__name__ = function.__qualname__ = f"atomic_{kind}"
    function.__doc__ = f"Atomically {summary}, and returns what memory held before."
    return method(function)


atomic_add = _atomic("add", "adds `val` at each pointer")
atomic_max = _atomic("max", "raises the element at each pointer to at least `val`")
atomic_min = _atomic("min", "lowers the element at each pointer to at most `val`")
atomic_and = _atomic("and", "applies `& val` at each pointer")
atomic_or = _atomic("or", "applies `| val` at each pointer")
atomic_xor = _atomic("xor", "applies `^ val` at each pointer")
atomic_xchg = _atomic("xchg", "writes `val` at each pointer")


@method
def atomic_cas(
    pointer: tensor, cmp: Operand, val: Operand, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Atomically writes `val` where memory holds `cmp`, and returns what memory held before."""
    element, shape = _atomic_element(pointer, "cas"), _written_shape(pointer, cmp, val)
    values = [stored(value, element, shape, "the value of an atomic") for value in (cmp, val)]
    operands = [stretch(pointer, shape), *values]
    return emit_inferred(block.AtomicCasOp, element, shape, *operands, *_ordering(sem, scope))


def debug_barrier() -> None:
    """Orders this program's earlier memory accesses before its later ones."""
    _ir.require_side_effects_allowed("`debug_barrier`")
    append(block.BarrierOp)
