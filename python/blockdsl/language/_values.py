"""Constants, conversions and broadcasts: what brings operands to one type and one shape."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable

from .._mlir import ir
from .._mlir.dialects import arith, block
from . import _ir, _rules, _types
from ._ir import LanguageError, OpClass
from ._tensor import (
    Literal,
    Operand,
    Shape,
    Sign,
    describe,
    emit,
    emit_inferred,
    method,
    static_choice,
    static_dtype,
    static_flag,
    tensor,
)
from ._types import float32, float64, get_int_dtype, int1, int64

_FP8_LIMITS = {"fp8e4nv": 448.0, "fp8e5": 57344.0}


def wrap(value: int, dtype: _types.dtype) -> int:
    """`value` modulo the range of an integer type."""
    low = dtype.get_int_min_value()
    return (value - low) % (1 << dtype.int_bitwidth) + low


def _saturated(value: float, dtype: _types.dtype) -> float:
    """`value` within the finite range of an 8-bit float."""
    limit = _FP8_LIMITS[dtype.name]
    return math.copysign(limit, value) if abs(value) > limit else value


def constant(value: int | float, dtype: _types.dtype) -> tensor:
    """A scalar of `dtype` from a Python number, which an integer type must be able to hold."""
    if dtype.is_ptr():
        return cast(constant(value, int64), dtype)
    type = _ir.ir_type(dtype)
    if dtype.is_floating():
        value = float(value)
        if dtype.is_fp8() and not (dtype.is_fp8e5() and math.isinf(value)):
            value = _saturated(value, dtype)
        result = emit(arith.ConstantOp, dtype, (), ir.FloatAttr.get(type, value))
        if dtype.primitive_bitwidth >= 32:
            result._known = ctypes.c_float(value).value if dtype == float32 else value
        return result
    if dtype.is_bool():
        value = bool(value)
        attribute = ir.BoolAttr.get(value)
    elif math.isfinite(value) and _rules.fits(int(value), dtype):
        value = int(value)
        attribute = ir.IntegerAttr.get(type, wrap(value, get_int_dtype(dtype.int_bitwidth, True)))
    else:
        raise LanguageError(
            f"the constant {value} does not fit in {dtype}; convert the other operand, "
            "or the constant with `tl.cast`"
        )
    result = emit(arith.ConstantOp, dtype, (), attribute)
    result._known = value
    result._sign = Sign.NONNEGATIVE if value >= 0 else Sign.UNKNOWN
    return result


def constexpr_type(value: object) -> object:
    """What `value.type` is in a kernel. For a number that is the dtype that it has alone."""
    value = _types.unwrap(value)
    if isinstance(value, tuple):
        return tuple(map(constexpr_type, value))
    return (
        _rules.dtype_of(value) if isinstance(value, int | float) else getattr(value, "type", None)
    )


def to_tensor(value: object) -> tensor:
    """`value` as a run-time value. A constant gets the type that it has when it stands alone."""
    return value if isinstance(value, tensor) else coerce(value, _rules.dtype_of(value))


def to_literal(value: object) -> tensor:
    """As `to_tensor`, for a constant of the kernel's own, whose type nobody chose."""
    if isinstance(value, tensor):
        return value
    exact, result = _rules.constant_number(value), to_tensor(value)
    result._literal = Literal(exact if isinstance(exact, float) else None, (exact, exact))
    return result


def marked(value: tensor, literal: Literal | None) -> tensor:
    """`value` as a literal, or with None as a value whose type is settled."""
    if value._literal is literal:
        return value
    result = tensor(value.handle, value.dtype, value.shape)
    result._known, result._literal, result._sign = value._known, literal, value._sign
    return result


def following_literals(function: Callable[..., tensor], *operands: Operand) -> tensor:
    """`function(*operands)`, which is a literal if they all are.

    An fp32 literal is computed again in fp64. That copy is dead code unless it meets an fp64.
    """
    result = function(*operands)
    for operand in operands:
        if isinstance(operand, tensor) and operand._literal is None:
            return marked(result, None)
    exact: float | tensor | None = None
    if result.dtype == float32:
        copy = function(*(cast(operand, float64) for operand in operands))
        exact = copy if copy._known is None else copy._known
    extremes = () if result._known is None else (result._known, result._known)
    return marked(result, Literal(exact, extremes))


def coerce(value: object, dtype: _types.dtype) -> tensor:
    """A tensor converted to `dtype`, or a constant made directly in it."""
    if isinstance(value, tensor):
        return value if value.dtype is dtype else cast(value, dtype)
    return constant(_rules.constant_number(value), dtype)


def number(value: object, what: str) -> tensor:
    """`value` as a tensor that is not a pointer."""
    if not isinstance(value, tensor | int | float) or _rules.dtype_of(value).is_ptr():
        hint = "; did you mean to `tl.load` it?" if isinstance(value, tensor) else ""
        raise LanguageError(f"{what} takes numbers, not {describe(value)}{hint}")
    return to_literal(value)


def integer(value: object, what: str) -> tensor:
    """`value` as a tensor of integers."""
    if not isinstance(value, tensor | int) or not _rules.dtype_of(value).is_int():
        raise LanguageError(f"{what} takes integers, not {describe(value)}")
    return to_tensor(value)


def scalar_integer(value: object, what: str) -> tensor:
    """`value` as one signed integer of 32 or 64 bits."""
    result = as_scalar(integer(value, what), what)
    return cast(result, offset_dtype(result.dtype))


def offset_dtype(dtype: _types.dtype) -> _types.dtype:
    """The signed type that holds offsets of an integer type."""
    return int64 if dtype == _types.uint32 or dtype.int_bitwidth == 64 else _types.int32


def as_scalar(value: tensor, what: str) -> tensor:
    """A scalar, or the element of a block that has only one."""
    if value.numel != 1:
        raise LanguageError(f"{what} must be a scalar, not {describe(value)}")
    return emit_inferred(block.ItemOp, value.dtype, (), value) if value.shape else value


def zero(dtype: _types.dtype, shape: Shape = ()) -> tensor:
    return stretch(constant(0, dtype), shape)


def insert_axis(value: tensor, axis: int) -> tensor:
    """`value` with a new axis of extent 1."""
    shape = (*value.shape[:axis], 1, *value.shape[axis:])
    if not value.shape:
        return stretch(value, shape)
    return emit(block.ExpandDimsOp, value.dtype, shape, value, axis)


def stretch(value: tensor, shape: Shape, what: str = "a block") -> tensor:
    """`value` broadcast to `shape`."""
    if value.shape == shape:
        return value
    if value.numel == 1 and len(value.shape) > len(shape):
        return stretch(as_scalar(value, what), shape)
    if not value.shape:
        return emit(block.SplatOp, value.dtype, shape, value)
    pairs = zip(reversed(value.shape), reversed(shape), strict=False)
    if len(value.shape) > len(shape) or any(have not in (1, want) for have, want in pairs):
        raise LanguageError(
            f"cannot broadcast {what} of shape {value.shape} to the shape {shape}: "
            "only axes of extent 1 can grow"
        )
    while len(value.shape) < len(shape):
        value = insert_axis(value, 0)
    return value if value.shape == shape else emit(block.BroadcastOp, value.dtype, shape, value)


def stretch_all(*values: tensor) -> list[tensor]:
    """`values` broadcast to their common shape."""
    shapes = [value.shape for value in values]
    if len(set(shapes)) == 1:
        return list(values)
    shape = _rules.broadcast_shape(*shapes)
    return [stretch(value, shape) for value in values]


def retag(value: tensor, dtype: _types.dtype) -> tensor:
    """`value` under another dtype that has the same IR type."""
    return tensor(value.handle, dtype, value.shape)


def bits_of(value: tensor, signed: bool = True) -> tensor:
    """The bits of `value`, as an integer of the same width."""
    return _bitcast(value, get_int_dtype(value.dtype.primitive_bitwidth, signed))


@method
def cast(
    input: object,
    dtype: _types.dtype,
    fp_downcast_rounding: str | None = None,
    bitcast: bool = False,
) -> tensor:
    """Converts `input` to `dtype`, or with `bitcast` reads its bits as that type.

    Floats narrow to the nearest even value, or toward zero with `fp_downcast_rounding="rtz"`, and
    truncate to integers. A conversion to `int1` means `!= 0`.
    """
    value, target = to_literal(input), static_dtype(dtype, "a cast")
    rounding = static_choice(fp_downcast_rounding, (None, "rtne", "rtz"), "`fp_downcast_rounding`")
    if value.dtype == target:
        return marked(value, None)
    if static_flag(bitcast, "`bitcast`"):
        return _bitcast(value, target)
    if value.dtype.is_ptr() or target.is_ptr():
        return _cast_pointer(value, target)
    if target.is_bool():
        return value != zero(value.dtype)
    if not (value.dtype.is_floating() and target.is_floating()):
        return _cast_with_integer(value, target)
    if rounding == "rtz" and target.fp_mantissa_width < value.dtype.fp_mantissa_width:
        return _narrow_toward_zero(value, target)
    return _cast_float(value, target)


tensor.to = cast  # type: ignore[attr-defined]


def _convert(op: OpClass, value: tensor, target: _types.dtype) -> tensor:
    return emit(op, target, value.shape, value)


def _bitcast(value: tensor, target: _types.dtype) -> tensor:
    source = value.dtype
    if source.primitive_bitwidth != target.primitive_bitwidth:
        raise LanguageError(
            f"a bitcast keeps the number of bits, but {source} has {source.primitive_bitwidth} "
            f"and {target} has {target.primitive_bitwidth}"
        )
    if source.is_ptr() or target.is_ptr():
        return _cast_pointer(value, target)
    if source == target or (source.is_int() and target.is_int()):
        return cast(value, target)
    return _convert(arith.BitcastOp, value, target)


def _cast_pointer(value: tensor, target: _types.dtype) -> tensor:
    if value.dtype.is_floating() or target.is_floating():
        raise LanguageError(
            f"cannot convert {value.dtype} to {target}: a pointer converts only to and from "
            "integers and other pointers; the type that `p` points to is `p.dtype.element_ty`"
        )
    if not target.is_ptr():
        return cast(_convert(block.PtrCastOp, value, int64), target)
    if not value.dtype.is_ptr():
        value = cast(value, int64)
    if _ir.ir_type(value.dtype) == _ir.ir_type(target):
        return retag(value, target)
    return _convert(block.PtrCastOp, value, target)


def _cast_with_integer(value: tensor, target: _types.dtype) -> tensor:
    source = value.dtype
    if source.is_floating():
        value = cast(value, _rules.at_least_32_bits(source))
        return _convert(arith.FPToSIOp if target.is_int_signed() else arith.FPToUIOp, value, target)
    if isinstance(value._known, int):
        return constant(wrap(value._known, target) if target.is_int() else value._known, target)
    if target.is_floating():
        op = arith.SIToFPOp if source.is_int_signed() else arith.UIToFPOp
        return cast(_convert(op, value, _rules.at_least_32_bits(target)), target)
    if source.int_bitwidth == target.int_bitwidth:
        if target.is_int_signed():  # Signed offsets may be exact, but what made this one wraps.
            return emit_inferred(block.AsSignedOp, target, value.shape, value)
        return retag(value, target)
    if source.int_bitwidth > target.int_bitwidth:
        return _convert(arith.TruncIOp, value, target)
    result = _convert(arith.ExtSIOp if source.is_int_signed() else arith.ExtUIOp, value, target)
    result._sign = Sign.NONNEGATIVE if source.is_int_unsigned() else value._sign
    return result


def _cast_float(value: tensor, target: _types.dtype) -> tensor:
    """Every conversion passes through fp32."""
    source = value.dtype
    exact = value._literal and value._literal.exact
    if target == float64 and exact is not None:
        return coerce(exact, float64)
    if value._known is not None:
        saturates = target.name in _FP8_LIMITS
        return constant(_saturated(value._known, target) if saturates else value._known, target)
    if float32 in (source, target):
        widens = source.primitive_bitwidth < target.primitive_bitwidth
        return _convert(arith.ExtFOp if widens else arith.TruncFOp, value, target)
    if source != float64:
        return cast(cast(value, float32), target)
    # Rounding to odd first keeps the second rounding from mistaking a near tie for a tie.
    truncated = _narrow_toward_zero(value, float32)
    odd = bits_of(truncated) | (truncated != value)
    return cast(_bitcast(odd, float32), target)


def _narrow_toward_zero(value: tensor, target: _types.dtype) -> tensor:
    """Rounds to nearest, then steps back wherever that moved away from zero."""
    nearest = cast(value, target)
    wide = _rules.promote(value.dtype, float32)
    overshot = cast(nearest, wide).abs() > cast(value, wide).abs()
    return _bitcast(bits_of(nearest) - overshot, target)


def restored(value: tensor, dtype: _types.dtype) -> tensor:
    """An element of `dtype` that was widened and then only moved or chosen, in `dtype` again."""
    if not dtype.is_fp8e5() or value.dtype == dtype:
        return cast(value, dtype)
    # A cast would saturate infinities. An fp8e5 is the high byte of the equal fp16.
    high_byte = bits_of(cast(value, _types.float16)) >> 8
    return _bitcast(cast(high_byte, _types.int8), dtype)


def condition(value: Operand) -> tensor:
    """Whether `value` is not zero."""
    return following_literals(lambda x: cast(x, int1), value)
