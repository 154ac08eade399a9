"""Matrix products."""

from __future__ import annotations

from typing import TypeGuard

from .._mlir.dialects import arith, block
from . import _ir, _rules, _types
from ._arithmetic import install_operator, where
from ._ir import LanguageError, OpClass
from ._shapes import interleave, reshape, trans
from ._tensor import (
    Operand,
    describe,
    emit,
    emit_inferred,
    static_choice,
    static_dtype,
    static_flag,
    static_int,
    tensor,
)
from ._types import bfloat16, float16, float32, float64, int8, int32, int64, uint8
from ._values import bits_of, cast, insert_axis, number, stretch, zero

_PRECISIONS = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
_SCALED_FORMATS = {
    "e2m1": uint8,
    "e4m3": _types.float8e4nv,
    "e5m2": _types.float8e5,
    "bf16": bfloat16,
    "fp16": float16,
}


def dot(
    input: Operand,
    other: Operand,
    acc: Operand | None = None,
    input_precision: str | None = None,
    allow_tf32: bool | None = None,
    max_num_imprecise_acc: int | None = None,
    out_dtype: _types.dtype | None = None,
) -> tensor:
    """The matrix product of two blocks of one type, plus `acc`.

    Leading axes are batches, and broadcast. A 1-D operand is a row on the left, a column on the
    right, and its axis is dropped from the result. On a GPU, fp32 operands are rounded to tf32
    unless `input_precision` is "ieee", "tf32x3", "bf16x3" or "bf16x6". Products of 8-bit floats
    are added in full precision after every `max_num_imprecise_acc` elements along K.
    """
    a, b = number(input, "`dot`"), number(other, "`dot`")
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-min(len(b.shape), 2)]:
        raise LanguageError(
            f"cannot multiply the shapes {a.shape} and {b.shape}: `dot` needs (..., M, K) and "
            "(..., K, N) with the same K; transpose an operand with `tl.trans`"
        )
    if a.dtype != b.dtype and not (a.dtype.is_fp8() and b.dtype.is_fp8()):
        raise LanguageError(
            f"`dot` needs operands of one type, not {a.dtype} and {b.dtype}; convert one with `.to`"
        )
    precision = _precision(input_precision, allow_tf32)
    max_imprecise = _max_imprecise(max_num_imprecise_acc, a.dtype)
    batch = _rules.broadcast_shape(a.shape[:-2], b.shape[:-2])
    shape = batch + a.shape[-2:-1] + (b.shape[-1:] if len(b.shape) > 1 else ())
    wide, dtype = _result_dtypes(a.dtype, acc, out_dtype)
    if a.dtype.is_int_unsigned():
        a, b = (cast(x, int8 if x.dtype.is_bool() else wide) for x in (a, b))
    a = _as_matrices(a if len(a.shape) > 1 else insert_axis(a, 0), batch)
    b = _as_matrices(b if len(b.shape) > 1 else insert_axis(b, 1), batch)
    product_shape = a.shape[:-1] + b.shape[-1:]
    if acc is None:
        total = zero(wide, product_shape)
    else:
        total = _widen_accumulator(acc, wide)
        total = reshape(stretch(total, shape, "the accumulator"), product_shape)
    if a.dtype == float32 and precision not in ("ieee", "tf32"):
        total = reshape(_multiply_by_terms(a, b, total, precision), shape)
    else:
        total = reshape(_emit_dot(a, b, total, precision, max_imprecise), shape)
    if _is_16_bit_float(acc):
        return _convert_accumulator(arith.TruncFOp, total, dtype)
    return cast(total, dtype)


install_operator("matmul", dot)


def _is_16_bit_float(value: object) -> TypeGuard[tensor]:
    return isinstance(value, tensor) and value.dtype in (float16, bfloat16)


def _widen_accumulator(acc: Operand, wide: _types.dtype) -> tensor:
    if _is_16_bit_float(acc):
        return _convert_accumulator(arith.ExtFOp, acc, wide)
    return cast(acc, wide)


def _convert_accumulator(op: OpClass, value: tensor, dtype: _types.dtype) -> tensor:
    """A conversion that the user did not write. A loop may skip it, and carry the sum in fp32."""
    return emit(op, dtype, value.shape, value, fastmath=_ir.fastmath(arith.FastMathFlags.contract))


def _max_imprecise(limit: object, operand: _types.dtype) -> int | None:
    if limit is None:
        return None
    count = static_int(limit, "`max_num_imprecise_acc`")
    if count < 0 or not _rules.fits(count, int64):
        raise LanguageError(f"`max_num_imprecise_acc` must be a count of products, not {count}")
    return count if operand.is_fp8() else None


def _precision(input_precision: str | None, allow_tf32: bool | None) -> str:
    options = _ir.builder().options
    if input_precision is None:
        allowed = allow_tf32 is None or static_flag(allow_tf32, "`allow_tf32`")
        input_precision = options.f32_precision if allowed else "ieee"
    elif allow_tf32 is not None:
        raise LanguageError("give `dot` only one of `input_precision` and `allow_tf32`")
    if isinstance(input_precision, str):
        input_precision = input_precision.lower()
    precision = static_choice(input_precision, _PRECISIONS, "`input_precision`")
    return "ieee" if options.target == "cpu" else precision


def _result_dtypes(
    operand: _types.dtype, acc: Operand | None, out_dtype: _types.dtype | None
) -> tuple[_types.dtype, _types.dtype]:
    """The type that the product accumulates in, and the type of the result."""
    asked = None if out_dtype is None else static_dtype(out_dtype, "`out_dtype`")
    held = acc.dtype if isinstance(acc, tensor) else None
    if operand.is_int():
        wide = int64 if operand.int_bitwidth == 64 or int64 in (asked, held) else int32
    else:
        wide = float64 if operand == float64 else float32
    if held is not None:
        if held.is_ptr() or held.is_int() != wide.is_int() or held.itemsize > wide.itemsize:
            raise LanguageError(
                f"a dot of {operand} accumulates in {wide}, but the accumulator is {describe(acc)}"
            )
        return wide, held
    narrows = asked == bfloat16 or (asked == float16 and operand not in (bfloat16, float32))
    return wide, asked if asked is not None and narrows and wide == float32 else wide


def _as_matrices(value: tensor, batch: tuple[int, ...]) -> tensor:
    """`value` with the given batch axes merged into one."""
    value = stretch(value, batch + value.shape[-2:])
    return reshape(value, -1, *value.shape[-2:]) if batch else value


def _emit_dot(
    a: tensor, b: tensor, total: tensor, precision: str, max_imprecise: int | None = None
) -> tensor:
    rounds = precision.startswith("tf32") and a.dtype == float32
    rounding = block.Precision.TF32 if rounds else block.Precision.IEEE
    operands = a, b, total, rounding
    return emit_inferred(
        block.DotOp, total.dtype, total.shape, *operands, max_imprecise=max_imprecise
    )


def _multiply_by_terms(a: tensor, b: tensor, total: tensor, precision: str) -> tensor:
    """Emulated precisions split each operand into terms and add their largest products."""
    count = 3 if precision == "bf16x6" else 2
    left, right = _terms(a, count, precision), _terms(b, count, precision)
    small = zero(float32, total.shape)
    for order in reversed(range(1, count)):
        for i in range(order + 1):
            small = _emit_dot(left[i], right[order - i], small, precision)
    # An infinite operand leaves NaN in its corrections; the leading product carries the infinity.
    small = where(small != small, 0.0, small)
    return _emit_dot(left[0], right[0], small, precision) + total


def _terms(value: tensor, count: int, precision: str) -> list[tensor]:
    """Ever smaller terms, each exact in the narrow type, whose sum is close to `value`."""
    terms = []
    for _ in range(count):
        terms.append(_round_to_tf32(value) if precision == "tf32x3" else cast(value, bfloat16))
        value = value - cast(terms[-1], float32)
    return terms


def _round_to_tf32(value: tensor) -> tensor:
    rounded = cast((bits_of(value) + 0x1000) & ~0x1FFF, float32, bitcast=True)
    return where(value.abs() < 2.0**127, rounded, value)


def dot_scaled(
    lhs: Operand,
    lhs_scale: Operand | None,
    lhs_format: str,
    rhs: Operand,
    rhs_scale: Operand | None,
    rhs_format: str,
    acc: Operand | None = None,
    fast_math: bool = False,
    lhs_k_pack: bool = True,
    rhs_k_pack: bool = True,
    out_dtype: _types.dtype = float32,
) -> tensor:
    """The product of two matrices in microscaling formats, computed in 16-bit floats.

    A format is "e2m1" (two to a byte, low bits first), "e4m3", "e5m2", "bf16" or "fp16". Scales
    have the shapes (M, groups) and (N, groups), and hold uint8 exponents or floats.
    """
    dtype = float16 if "fp16" in (lhs_format, rhs_format) else bfloat16
    a = _unpack_scaled(number(lhs, "`dot_scaled`"), lhs_scale, lhs_format, lhs_k_pack)
    b = _unpack_scaled(trans(number(rhs, "`dot_scaled`")), rhs_scale, rhs_format, rhs_k_pack)
    return dot(cast(a, dtype), trans(cast(b, dtype)), acc, out_dtype=out_dtype)


def _unpack_scaled(
    value: tensor, scale: Operand | None, format: str, packed_along_k: bool
) -> tensor:
    """The fp32 values of an operand whose last axis is K."""
    storage = _SCALED_FORMATS[static_choice(format, list(_SCALED_FORMATS), "the format")]
    value = cast(value, storage, bitcast=True)
    if format == "e2m1":
        pairs = value if packed_along_k else trans(value)
        words = cast(pairs, int32)
        pairs = interleave(_decode_e2m1(words << 28), _decode_e2m1(words << 24))
        value = pairs if packed_along_k else trans(pairs)
    value = cast(value, float32)
    if scale is None:
        return value
    scale = number(scale, "the scale of `dot_scaled`")
    if not scale.shape or scale.shape[:-1] != value.shape[:-1] or value.shape[-1] % scale.shape[-1]:
        raise LanguageError(
            f"scales of shape {scale.shape} do not divide an operand of {value.shape} into groups"
        )
    if scale.dtype.is_int():
        exponent = cast(cast(scale, uint8), int32)
        bits = where(exponent == 0, 1 << 22, exponent << 23)
        scale = where(exponent == 255, float("nan"), cast(bits, float32, bitcast=True))
    groups = reshape(value, *scale.shape, -1) * cast(scale, float32)[..., None]
    return reshape(groups, value.shape)


def _decode_e2m1(word: tensor) -> tensor:
    """A word's top four bits, moved to an fp32's sign, exponent and fraction, and then rescaled."""
    return cast(word >> 6 & (-(2**31) | 7 << 22), float32, bitcast=True) * 2.0**126
