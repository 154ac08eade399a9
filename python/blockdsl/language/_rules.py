"""The typing rules: the type of a constant, of mixed operands and of a broadcast."""

from __future__ import annotations

import itertools
import math

from ._ir import LanguageError
from ._tensor import Shape, describe, tensor
from ._types import bfloat16, dtype, float16, float32, float64, int1, int32, int64, uint32, uint64

_FLOAT32_NORMALS = 2.0**-126, (2 - 2.0**-23) * 2.0**127


def fits(value: int, type: dtype) -> bool:
    return type.get_int_min_value() <= value <= type.get_int_max_value()


def dtype_of(value: object) -> dtype:
    """The type of a tensor, or of a constant that stands alone."""
    if isinstance(value, tensor):
        return value.dtype
    if isinstance(value, bool):
        return int1
    if isinstance(value, int):
        if value.bit_length() < 32:
            return int32
        for candidate in (int32, uint32, int64, uint64):
            if fits(value, candidate):
                return candidate
        raise LanguageError(f"the integer {value} does not fit in 64 bits")
    if isinstance(value, float):
        low, high = _FLOAT32_NORMALS
        ordinary = value == 0 or not math.isfinite(value) or low <= abs(value) <= high
        return float32 if ordinary else float64
    raise _not_a_number(value)


def constant_number(value: object) -> int | float:
    """`value`, which must be a Python number that some type can hold."""
    if not isinstance(value, int | float):
        raise _not_a_number(value)
    dtype_of(value)
    return value


def _not_a_number(value: object) -> LanguageError:
    return LanguageError(f"expected a number or a block, not {describe(value)}")


def kind(type: dtype) -> int:
    """Orders booleans before integers, and integers before floats."""
    return 0 if type.is_bool() else 1 if type.is_int() else 2


def promote(a: dtype, b: dtype) -> dtype:
    """The type in which two tensors are combined."""
    if a is b or a == b:
        return a
    if a.is_ptr() or b.is_ptr():
        raise LanguageError(f"{a} and {b} have no common type; convert one with `.to`")
    for wide in (float64, float32, float16):
        if wide in (a, b):
            return wide
    if a.is_fp8() and b.is_fp8():
        return float16
    if a.is_floating() or b.is_floating():
        return float32
    return max(a, b, key=lambda type: (type.int_bitwidth, type.is_int_unsigned()))


def _can_adopt(constant: object, type: dtype) -> bool:
    """Whether `constant` takes the `type` of a tensor that it is combined with."""
    return not type.is_ptr() and kind(dtype_of(constant)) <= kind(type)


def arithmetic_dtype(a: object, b: object) -> dtype:
    """The type in which an operator combines two operands, either of which may be a constant."""
    if isinstance(a, tensor):
        if isinstance(b, tensor):
            return promote(a.dtype, b.dtype)
        if _can_adopt(b, a.dtype):
            return a.dtype
    elif isinstance(b, tensor) and _can_adopt(a, b.dtype):
        return b.dtype
    return promote(dtype_of(a), dtype_of(b))


def division_dtype(a: object, b: object, symbol: str) -> dtype:
    """As `arithmetic_dtype`, for `/`, `//` and `%`."""
    if isinstance(a, tensor) and isinstance(b, tensor):
        integers = all(kind(x.dtype) == 1 for x in (a, b))
        if integers and a.dtype.is_int_signed() != b.dtype.is_int_signed():
            raise LanguageError(
                f"`{symbol}` cannot mix {a.dtype} and {b.dtype}, of which only one is signed; "
                "convert one with `.to`"
            )
    result = arithmetic_dtype(a, b)
    narrow = result.is_floating() and result.primitive_bitwidth < 32
    return float32 if narrow or (symbol == "/" and result.is_int()) else result


def extremum_dtype(a: object, b: object) -> dtype:
    """The type of `maximum`, `minimum` and `clamp`."""
    types = (float32 if type == bfloat16 else type for type in map(dtype_of, (a, b)))
    return promote(*types)


def sum_dtype(type: dtype) -> dtype:
    """The type of a sum of elements of `type`."""
    if type.is_int() and type.int_bitwidth < 32:
        return int32 if type.is_int_signed() else uint32
    return type


def at_least_32_bits(type: dtype) -> dtype:
    """The type of `max` and `min`, and in which functions of narrow floats are computed."""
    if type.primitive_bitwidth >= 32:
        return type
    return float32 if type.is_floating() else int32


def broadcast_shape(*shapes: Shape) -> Shape:
    """The shape that all of `shapes` broadcast to. They are aligned at their last axes."""
    if len(distinct := set(shapes) - {()}) == 1:
        return distinct.pop()
    result = []
    for extents in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(set(extents) - {1}) > 1:
            listed = " and ".join(str(shape) for shape in shapes if shape)
            raise LanguageError(
                f"cannot broadcast the shapes {listed} together: on each axis the extents must be "
                "equal or 1; add an axis with `x[:, None]`, or reshape"
            )
        result.append(max(extents))
    return tuple(reversed(result))
