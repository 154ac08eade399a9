"""Atomic accesses. Pointers that repeat, also by broadcasting, each take effect."""

from __future__ import annotations

from collections.abc import Callable

from .._mlir.dialects import block
from . import _ir, _rules, _types
from ._access import pointee, stored
from ._extensions import builtin
from ._inline_asm import require_a_gpu
from ._ir import LanguageError
from ._memory import mask_operand
from ._reductions import reduce_or
from ._tensor import Operand, Shape, emit_inferred, method, static_choice, tensor
from ._values import cast, stretch
from .extra.cuda import globaltimer

_ATOMIC_KINDS = {str(kind): kind for kind in block.AtomicKind} | {"xchg": block.AtomicKind.Exchange}
_ORDERINGS = {str(ordering): ordering for ordering in block.Ordering}
_SCOPES = {str(scope): scope for scope in block.Scope}


def _shape_of(*operands: Operand | None) -> Shape:
    return _rules.broadcast_shape(*(getattr(operand, "shape", ()) for operand in operands))


def _ordering(sem: str | None, scope: str | None) -> tuple[block.Ordering, block.Scope]:
    sem = static_choice("acq_rel" if sem is None else sem, list(_ORDERINGS), "`sem`")
    scope = static_choice("gpu" if scope is None else scope, list(_SCOPES), "`scope`")
    return _ORDERINGS[sem], _SCOPES[scope]


def _atomic_element(pointer: tensor, kind: str) -> _types.dtype:
    element = pointee(pointer, f"`atomic_{kind}`")
    if element.primitive_bitwidth < 16 or element.is_ptr():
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
        element, shape = _atomic_element(pointer, kind), _shape_of(pointer, val, mask)
        name = "u" + kind if kind in ("max", "min") and element.is_int_unsigned() else kind
        value = stored(val, element, shape, "the value of an atomic")
        arguments = _ATOMIC_KINDS[name], stretch(pointer, shape), value, *_ordering(sem, scope)
        return emit_inferred(
            block.AtomicOp, element, shape, *arguments, mask=mask_operand(mask, shape)
        )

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
    element, shape = _atomic_element(pointer, "cas"), _shape_of(pointer, cmp, val)
    values = [stored(value, element, shape, "the value of an atomic") for value in (cmp, val)]
    operands = [stretch(pointer, shape), *values]
    return emit_inferred(block.AtomicCasOp, element, shape, *operands, *_ordering(sem, scope))


@method
def atomic_load(
    pointer: tensor, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Reads each element atomically. `sem` is "acquire", the default, or "relaxed"."""
    element = _atomic_element(pointer, "load")
    sem = static_choice(sem or "acquire", ("acquire", "relaxed"), "`sem`")
    bits = _types.get_int_dtype(element.primitive_bitwidth, signed=True)
    held = atomic_or(cast(pointer, _types.pointer_type(bits)), 0, mask, sem, scope)
    return cast(held, element, bitcast=True)


@method
def atomic_store(
    pointer: tensor,
    val: Operand,
    mask: Operand | None = None,
    sem: str | None = None,
    scope: str | None = None,
) -> None:
    """Writes each element atomically. `sem` is "release", the default, or "relaxed"."""
    _atomic_element(pointer, "store")
    sem = static_choice(sem or "release", ("release", "relaxed"), "`sem`")
    atomic_xchg(pointer, val, mask, sem, scope)


@method
def atomic_poll(
    pointer: tensor,
    expected_value: Operand,
    sem: str | None = None,
    scope: str | None = None,
    timeout_ns: Operand | None = None,
) -> object:
    """Waits until each element has held `expected_value`, and gives whether it did.

    Only `timeout_ns`, which needs a GPU, ends the wait before that.
    """
    element = _atomic_element(pointer, "poll")
    if timeout_ns is not None:
        require_a_gpu("the timeout of `atomic_poll`")
    expected = stored(expected_value, element, pointer.shape, "the expected value")
    return _ir.builder().call(_poll, (pointer, expected, sem, scope, timeout_ns), {})


@builtin
def _poll(
    pointer: tensor, expected: tensor, sem: str, scope: str, timeout: Operand | None
) -> tensor:
    start = 0 if timeout is None else globaltimer()
    seen = atomic_load(pointer, None, sem, scope) == expected
    while reduce_or(~seen) and (timeout is None or globaltimer() - start < timeout):
        seen |= atomic_load(pointer, ~seen, sem, scope) == expected
    return seen
