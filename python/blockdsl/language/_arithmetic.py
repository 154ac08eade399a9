"""The operators, and the elementwise functions that select or compare."""

from __future__ import annotations

import enum
import functools
import math
import operator
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeGuard, TypeVar

from .._mlir import ir
from .._mlir.dialects import arith, block
from .._mlir.dialects import math as math_ops
from . import _ir, _rules
from ._folds import fold
from ._ir import LanguageError, OpClass
from ._tensor import (
    Operand,
    Sign,
    as_constant,
    describe,
    emit_inferred,
    method,
    static,
    tensor,
)
from ._types import dtype, float32, int1, uint32, uint64
from ._values import (
    bits_of,
    cast,
    coerce,
    condition,
    constant,
    following_literals,
    integer,
    number,
    offset_dtype,
    restored,
    stretch,
    stretch_all,
    to_literal,
    to_tensor,
    wrap,
    zero,
)


class PropagateNan(enum.Enum):
    """Whether `maximum`, `minimum` and `clamp` give NaN when one operand is NaN."""

    NONE = 0
    ALL = 0xFFFF


_Entry = TypeVar("_Entry")


class ByKind(NamedTuple, Generic[_Entry]):
    """An op, or a predicate, for each kind of number."""

    signed: _Entry
    unsigned: _Entry
    floating: _Entry

    def of(self, type: dtype) -> _Entry:
        if type.is_floating():
            return self.floating
        return self.signed if type.is_int_signed() else self.unsigned


_RING_OPS = {
    "+": ByKind(arith.AddIOp, arith.AddIOp, arith.AddFOp),
    "-": ByKind(arith.SubIOp, arith.SubIOp, arith.SubFOp),
    "*": ByKind(arith.MulIOp, arith.MulIOp, arith.MulFOp),
}
_QUOTIENT = ByKind(arith.DivSIOp, arith.DivUIOp, arith.DivFOp)
_REMAINDER = ByKind(arith.RemSIOp, arith.RemUIOp, arith.RemFOp)
_EXTREMA = {
    ("maximum", PropagateNan.NONE): ByKind(arith.MaxSIOp, arith.MaxUIOp, arith.MaxNumFOp),
    ("maximum", PropagateNan.ALL): ByKind(arith.MaxSIOp, arith.MaxUIOp, arith.MaximumFOp),
    ("minimum", PropagateNan.NONE): ByKind(arith.MinSIOp, arith.MinUIOp, arith.MinNumFOp),
    ("minimum", PropagateNan.ALL): ByKind(arith.MinSIOp, arith.MinUIOp, arith.MinimumFOp),
}

_Integer, _Float = arith.CmpIPredicate, arith.CmpFPredicate
# By the name of Python's operator. Only `!=` holds for NaN.
_PREDICATES = {
    "eq": ByKind(_Integer.eq, _Integer.eq, _Float.OEQ),
    "ne": ByKind(_Integer.ne, _Integer.ne, _Float.UNE),
    "lt": ByKind(_Integer.slt, _Integer.ult, _Float.OLT),
    "le": ByKind(_Integer.sle, _Integer.ule, _Float.OLE),
    "gt": ByKind(_Integer.sgt, _Integer.ugt, _Float.OGT),
    "ge": ByKind(_Integer.sge, _Integer.uge, _Float.OGE),
}

# The most that each op can keep of what is known of its operands' signs. A sum or a product may
# wrap, and a divisor that is not known may be zero.
_KEPT_SIGNS = {
    arith.AddIOp: Sign.NONNEGATIVE_IF_EXACT,
    arith.MulIOp: Sign.NONNEGATIVE_IF_EXACT,
    arith.DivSIOp: Sign.NONNEGATIVE_IF_EXACT,
    arith.RemSIOp: Sign.NONNEGATIVE_IF_EXACT,
    arith.MaxSIOp: Sign.NONNEGATIVE,
    arith.MinSIOp: Sign.NONNEGATIVE,
}


def _operands(a: Operand, b: Operand, type: dtype) -> list[tensor]:
    """Two numbers in one type and shape. 8-bit floats have no arithmetic, and become fp32."""
    operands = stretch_all(coerce(a, type), coerce(b, type))
    return [cast(operand, float32) for operand in operands] if type.is_fp8() else operands


def _require_numbers(symbol: str, *operands: Operand) -> None:
    for operand in operands:
        if not isinstance(operand, int | float):
            number(operand, symbol)


def _apply_wide(
    op: OpClass, a: Operand, b: Operand, type: dtype, **attributes: ir.Attribute
) -> tensor:
    """`op` on two operands converted to `type`. For 8-bit floats, the result is fp32."""
    a, b = coerce(a, type), coerce(b, type)
    if isinstance(a._known, int) and isinstance(b._known, int):
        folded = fold(op, a._known, b._known, type)
        if folded is not None:
            return constant(folded, type)
    a, b = _operands(a, b, type)
    result = emit_inferred(op, a.dtype, a.shape, a, b, **attributes)
    if op in _KEPT_SIGNS and type.int_bitwidth >= 32:
        divides_safely = op in (arith.DivSIOp, arith.RemSIOp) and b._known
        result._sign = min(
            Sign.NONNEGATIVE if divides_safely else _KEPT_SIGNS[op], a._sign, b._sign
        )
    return result


def _apply(op: OpClass, a: Operand, b: Operand, type: dtype, **attributes: ir.Attribute) -> tensor:
    return coerce(_apply_wide(op, a, b, type, **attributes), type)


def ring_operation(symbol: str, a: Operand, b: Operand, fuse: bool = True) -> tensor:
    """An addition, subtraction or multiplication of numbers."""
    _require_numbers(f"`{symbol}`", a, b)
    type = _rules.arithmetic_dtype(a, b)
    op = _RING_OPS[symbol].of(type)
    if fuse and type.is_floating() and _ir.builder().options.enable_fp_fusion:
        return _apply(op, a, b, type, fastmath=_ir.fastmath(arith.FastMathFlags.contract))
    return _apply(op, a, b, type)


def _is_pointer(value: object) -> TypeGuard[tensor]:
    return isinstance(value, tensor) and value.dtype.is_ptr()


def _offset(value: Operand) -> tensor:
    offset = integer(value, "pointer arithmetic")
    return cast(offset, offset_dtype(offset.dtype))


def add(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    """`x + y`. A pointer moves by whole elements."""
    if _is_pointer(x):
        return _move_pointer(x, y)
    if _is_pointer(y):
        return _move_pointer(y, x)
    return following_literals(functools.partial(ring_operation, "+"), x, y)


def _move_pointer(pointer: tensor, elements: Operand) -> tensor:
    pointer, offset = stretch_all(pointer, _offset(elements))
    return emit_inferred(block.AddPtrOp, pointer.dtype, pointer.shape, pointer, offset)


def sub(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    """`x - y`."""
    if _is_pointer(x):
        return add(x, -_offset(y))
    return following_literals(functools.partial(ring_operation, "-"), x, y)


def mul(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    """`x * y`."""
    return following_literals(functools.partial(ring_operation, "*"), x, y)


def divide(x: Operand, y: Operand, exact: bool = False) -> tensor:
    return following_literals(functools.partial(_divide, exact=exact), x, y)


def _divide(x: Operand, y: Operand, exact: bool) -> tensor:
    _require_numbers("`/`", x, y)
    type = _rules.division_dtype(x, y, "/")
    if exact or type != float32:
        return _apply(arith.DivFOp, x, y, type)
    return _apply(arith.DivFOp, x, y, type, fastmath=_ir.fastmath(arith.FastMathFlags.arcp))


def _floor_divide(x: Operand, y: Operand) -> tensor:
    _require_numbers("`//`", x, y)
    type = _rules.division_dtype(x, y, "//")
    if not type.is_int():
        raise LanguageError(
            f"`//` takes integers, not {describe(x)} and {describe(y)}; use `tl.floor(x / y)`"
        )
    return _apply(_QUOTIENT.of(type), x, _divisor(y), type)


def _remainder(x: Operand, y: Operand) -> tensor:
    _require_numbers("`%`", x, y)
    type = _rules.division_dtype(x, y, "%")
    return _apply(_REMAINDER.of(type), x, y if type.is_floating() else _divisor(y), type)


def _divisor(value: Operand) -> Operand:
    if not isinstance(value, tensor) and value == 0:
        raise LanguageError("integer division by the constant zero")
    return value


def _bitwise(op: OpClass, symbol: str, x: Operand, y: Operand) -> tensor:
    for operand in (x, y):
        if not isinstance(operand, int):
            integer(operand, f"`{symbol}`")
    type = _rules.arithmetic_dtype(x, y)
    if symbol in ("&", "|", "^"):
        x, y = _as_bit_pattern(x, type), _as_bit_pattern(y, type)
    return _apply(op, x, y, type)


def _as_bit_pattern(value: Operand, type: dtype) -> Operand:
    """A constant such as 0xFFFF0000 stands for the same bits of a signed type."""
    if isinstance(value, int) and value > 0 and value.bit_length() == type.int_bitwidth:
        return wrap(value, type)
    return value


def _shift_right(x: Operand, y: Operand) -> tensor:
    shifted = _rules.dtype_of(x if isinstance(x, tensor) else y)
    return _bitwise(arith.ShRSIOp if shifted.is_int_signed() else arith.ShRUIOp, ">>", x, y)


def _power(x: Operand, y: Operand) -> tensor:
    _require_numbers("`**`", x, y)
    type = _rules.arithmetic_dtype(x, y)
    wide = _rules.at_least_32_bits(type)
    base, exponent = cast(coerce(x, type), wide), as_constant(y)
    if isinstance(exponent, int | float) and _is_by_multiplying(exponent, type):
        return cast(_constant_power(base, int(exponent)), type)
    if type.is_int():
        return cast(_integer_power(base, to_tensor(y)), type)
    operands = stretch_all(base, coerce(y, wide))
    return cast(emit_inferred(math_ops.PowFOp, wide, operands[0].shape, *operands), type)


def _is_by_multiplying(exponent: int | float, type: dtype) -> bool:
    """Each product of floats rounds, so beyond the fourth power `pow` is the more precise."""
    return exponent >= 0 if type.is_int() else exponent in (0, 1, 2, 3, 4)


def _constant_power(base: tensor, exponent: int) -> tensor:
    if exponent < 2:
        return base if exponent else stretch(constant(1, base.dtype), base.shape)
    root = _constant_power(base, exponent // 2)
    return root * root * base if exponent % 2 else root * root


def _integer_power(base: tensor, exponent: tensor) -> tensor:
    """Squares and multiplies. A negative exponent gives the reciprocal, rounded toward zero."""
    result, square = constant(1, base.dtype), base
    for bit in range(exponent.dtype.int_bitwidth):
        result = where((exponent >> bit) & 1, result * square, result)
        square = square * square
    return where((exponent < 0) & (base.abs() != 1), 0, result)


def require_comparable(x: object, y: object, ordered: bool, names: Callable[[int], str]) -> None:
    """Refuses a pointer beside a number, except in a test for null. `names` names an operand."""
    if _is_pointer(x) == _is_pointer(y):
        return
    place, other = (0, as_constant(y)) if _is_pointer(x) else (1, as_constant(x))
    is_null = type(other) is int and other == 0
    if isinstance(other, tensor | int | float) and (ordered or not is_null):
        raise LanguageError(
            f"{names(place)} is a pointer, and cannot be compared with {describe(other)}; pass a "
            "number to the kernel, as `.item()` gives for a tensor, or read it with `tl.load`"
        )


def _compare(name: str, x: Operand, y: Operand) -> tensor:
    require_comparable(x, y, name not in ("eq", "ne"), lambda _: "one operand")
    x, y = (cast(value, uint64) if _is_pointer(value) else value for value in (x, y))
    x, y = number(x, "a comparison"), number(y, "a comparison")
    type = _rules.promote(x.dtype, y.dtype)
    x, y = _operands(x, y, type)
    if x._known is not None and y._known is not None:
        return constant(getattr(operator, name)(x._known, y._known), int1)
    op = arith.CmpFOp if type.is_floating() else arith.CmpIOp
    return emit_inferred(op, int1, x.shape, _PREDICATES[name].of(type), x, y)


def _negate(x: tensor) -> tensor:
    if number(x, "`-`").dtype.is_int():
        return zero(x.dtype) - x
    if x._known is not None:
        return constant(-x._known, x.dtype)
    if not x.dtype.is_fp8():
        return emit_inferred(arith.NegFOp, x.dtype, x.shape, x)
    bits = bits_of(x)
    return cast(bits ^ bits.dtype.get_int_min_value(), x.dtype, bitcast=True)


def _invert(x: tensor) -> tensor:
    return x ^ constant(wrap(-1, integer(x, "`~`").dtype), x.dtype)


def install_operator(name: str, function: Callable[[Operand, Operand], tensor]) -> None:
    setattr(tensor, f"__{name}__", lambda x, y: function(x, y))
    setattr(tensor, f"__r{name}__", lambda y, x: function(x, y))


def _install_operators() -> None:
    for name, function in {"add": add, "sub": sub, "mul": mul, "truediv": divide}.items():
        install_operator(name, function)
    binary: dict[str, Callable[[Operand, Operand], tensor]] = {
        "floordiv": _floor_divide,
        "mod": _remainder,
        "pow": _power,
        "and": functools.partial(_bitwise, arith.AndIOp, "&"),
        "or": functools.partial(_bitwise, arith.OrIOp, "|"),
        "xor": functools.partial(_bitwise, arith.XOrIOp, "^"),
        "lshift": functools.partial(_bitwise, arith.ShLIOp, "<<"),
        "rshift": _shift_right,
    }
    for name, operation in binary.items():
        install_operator(name, functools.partial(following_literals, operation))
    others: dict[str, Callable[..., tensor]] = {"neg": _negate, "invert": _invert, "pos": to_tensor}
    others |= {name: functools.partial(_compare, name) for name in _PREDICATES}
    for name, other in others.items():
        setattr(tensor, f"__{name}__", _as_method(other))


def _as_method(function: Callable[..., tensor]) -> Callable[..., tensor]:
    return lambda *operands: following_literals(function, *operands)


_install_operators()


@method
def logical_and(x: Operand, y: Operand) -> tensor:
    """Whether neither operand is zero."""
    return condition(x) & condition(y)


@method
def logical_or(x: Operand, y: Operand) -> tensor:
    """Whether either operand is not zero."""
    return condition(x) | condition(y)


def where(condition: Operand, x: Operand, y: Operand) -> tensor:
    """`x` where `condition` is not zero, and `y` elsewhere. Both are always computed."""
    return following_literals(_select, condition, x, y)


def _select(condition: Operand, x: Operand, y: Operand) -> tensor:
    type = _rules.arithmetic_dtype(x, y)
    test, x, y = stretch_all(cast(condition, int1), coerce(x, type), coerce(y, type))
    if test._known is not None:
        return x if test._known else y
    return emit_inferred(arith.SelectOp, type, x.shape, test, x, y)


def _extremum(name: str, propagate_nan: PropagateNan, x: Operand, y: Operand) -> tensor:
    _require_numbers(f"`{name}`", x, y)
    if not isinstance(static(propagate_nan, "`propagate_nan`"), PropagateNan):
        raise LanguageError("`propagate_nan` must be tl.PropagateNan.NONE or tl.PropagateNan.ALL")
    type = _rules.extremum_dtype(x, y)
    op = _EXTREMA[name, propagate_nan].of(type)
    return restored(_apply_wide(op, to_literal(x), to_literal(y), type), type)


def maximum(x: Operand, y: Operand, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """The larger operand. By default a NaN loses to any number."""
    return following_literals(functools.partial(_extremum, "maximum", propagate_nan), x, y)


def minimum(x: Operand, y: Operand, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """The smaller operand. By default a NaN loses to any number."""
    return following_literals(functools.partial(_extremum, "minimum", propagate_nan), x, y)


def clamp(
    x: Operand, min: Operand, max: Operand, propagate_nan: PropagateNan = PropagateNan.NONE
) -> tensor:
    """`x` limited to the range from `min` to `max`."""
    return minimum(maximum(x, min, propagate_nan), max, propagate_nan)


@method
def abs(x: Operand) -> tensor:
    """The magnitude of `x`."""
    return following_literals(_magnitude, number(x, "`abs`"))


def _magnitude(x: tensor) -> tensor:
    if x.dtype.is_int_unsigned():
        return x
    if x._known is not None:
        return -x if math.copysign(1, x._known) < 0 else x
    if x.dtype.is_int():
        return emit_inferred(math_ops.AbsIOp, x.dtype, x.shape, x)
    if x.dtype.primitive_bitwidth >= 32:
        return emit_inferred(math_ops.AbsFOp, x.dtype, x.shape, x)
    bits = bits_of(x)
    return cast(bits & bits.dtype.get_int_max_value(), x.dtype, bitcast=True)


@method
def cdiv(x: Operand, div: Operand) -> tensor:
    """`x / div` rounded up, for integers that are not negative."""
    return to_literal((x + (div - 1)) // div)


def umulhi(x: Operand, y: Operand) -> tensor:
    """The upper half of the product of two integers of 32 or 64 bits, read as unsigned."""
    x, y = integer(x, "`umulhi`"), integer(y, "`umulhi`")
    type = _rules.at_least_32_bits(_rules.promote(x.dtype, y.dtype))
    if type.int_bitwidth == 32:
        x, y = (cast(cast(operand, uint32), uint64) for operand in (x, y))
        return cast(x * y >> 32, type)
    x, y, low = cast(x, uint64), cast(y, uint64), 0xFFFFFFFF
    first = (x >> 32) * (y & low) + ((x & low) * (y & low) >> 32)
    second = (x & low) * (y >> 32) + (first & low)
    return cast((x >> 32) * (y >> 32) + (first >> 32) + (second >> 32), type)
