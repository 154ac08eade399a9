"""The functions of NVIDIA's libdevice, under their names there, on every target.

They are precise unless their names start with `fast_`. Narrow floats are computed in fp32. Those
that round a float in one direction, such as `add_rz`, need a GPU.
"""

from __future__ import annotations

import math

from ..._mlir.dialects import block
from ..._mlir.dialects import math as math_ops
from .. import _arithmetic, _inline_asm, _rules, _types, _values
from .._arithmetic import abs, where
from .._floats import Function, apply_in_floats, float_function, math_function
from .._ir import OpClass
from .._tensor import Operand, emit, emit_inferred, tensor
from .._types import float32, float64, int32, int64, uint32, uint64
from .._values import bits_of, cast
from ..math import ceil, cos, div_rn, erf, floor, fma, log, log2, sin, sqrt_rn, tanh
from . import _special

__all__ = [
    "abs",
    "ceil",
    "cos",
    "div_rn",
    "erf",
    "floor",
    "fma",
    "log",
    "log2",
    "sin",
    "sqrt_rn",
    "tanh",
]


def _define(name: str, function: Function) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"libdevice's `{name}`."
    globals()[name] = function
    __all__.append(name)
    return function


def _floats(name: str, function: Function, arity: int = 1) -> Function:
    return _define(name, float_function(name, "", function, arity))


def _op(name: str, op: OpClass, arity: int = 1, approximate: bool = False) -> Function:
    return _define(name, math_function(name, op, "", arity, approximate))


def _call_library(name: str, operands: list[tensor], result: _types.dtype | None = None) -> tensor:
    """A function that libdevice and the C library both have."""
    operands = _values.stretch_all(*operands)
    dtype = next(operand.dtype for operand in operands if operand.dtype.is_floating())
    symbol = name + "f" * (dtype == float32)
    return emit(
        block.ExternOp, result or dtype, operands[0].shape, f"__nv_{symbol}", symbol, operands
    )


def _library(name: str, arity: int = 1, result: _types.dtype | None = None) -> Function:
    return _floats(name, lambda *operands: _call_library(name, list(operands), result), arity)


def _library_with_integer(name: str, integer_first: bool) -> None:
    def function(x: Operand, y: Operand) -> tensor:
        count, value = (x, y) if integer_first else (y, x)
        count = cast(_values.integer(count, f"`{name}`"), int32)
        order = -1 if integer_first else 1
        return apply_in_floats(name, lambda x: _call_library(name, [x, count][::order]), value)

    _define(name, function)


_PRECISE = {
    "acos": math_ops.AcosOp,
    "acosh": math_ops.AcoshOp,
    "asin": math_ops.AsinOp,
    "asinh": math_ops.AsinhOp,
    "atan": math_ops.AtanOp,
    "atanh": math_ops.AtanhOp,
    "cosh": math_ops.CoshOp,
    "erfc": math_ops.ErfcOp,
    "exp": math_ops.ExpOp,
    "exp2": math_ops.Exp2Op,
    "expm1": math_ops.ExpM1Op,
    "log10": math_ops.Log10Op,
    "log1p": math_ops.Log1pOp,
    "rsqrt": math_ops.RsqrtOp,
    "sinh": math_ops.SinhOp,
    "sqrt": math_ops.SqrtOp,
    "tan": math_ops.TanOp,
}
_FAST = {
    "fast_cosf": math_ops.CosOp,
    "fast_expf": math_ops.ExpOp,
    "fast_logf": math_ops.LogOp,
    "fast_log10f": math_ops.Log10Op,
    "fast_log2f": math_ops.Log2Op,
    "fast_sinf": math_ops.SinOp,
    "fast_tanf": math_ops.TanOp,
    "fast_tanhf": math_ops.TanhOp,
}

for _name, _class in _PRECISE.items():
    _op(_name, _class)
for _name, _class in _FAST.items():
    _op(_name, _class, approximate=True)
for _name in ("j0", "j1", "y0", "y1", "lgamma", "tgamma", "logb"):
    _library(_name)
for _name in ("fdim", "nextafter", "remainder"):
    _library(_name, 2)
for _name in ("sinpi", "cospi", "erfinv", "erfcinv", "erfcx", "normcdf", "normcdfinv"):
    _floats(_name, getattr(_special, _name))
for _name in ("ldexp", "scalbn", "jn", "yn"):
    _library_with_integer(_name, integer_first=_name in ("jn", "yn"))

_cbrt = _op("cbrt", math_ops.CbrtOp)
_trunc = _op("trunc", math_ops.TruncOp)
_round = _op("round", math_ops.RoundOp)
_rint = _op("rint", math_ops.RoundEvenOp)
_hypot, _exp10 = _library("hypot", 2), _library("exp10")
_op("nearbyint", math_ops.RoundEvenOp)
_op("atan2", math_ops.Atan2Op, 2)
_op("copysign", math_ops.CopySignOp, 2)
_op("pow", math_ops.PowFOp, 2)
_op("fast_powf", math_ops.PowFOp, 2, approximate=True)
_op("fma_rn", math_ops.FmaOp, 3)
_library("ilogb", result=int32)

_floats("fast_exp10f", _exp10)
_floats("fast_dividef", _arithmetic.divide, 2)
_floats("add_rn", lambda x, y: _arithmetic.ring_operation("+", x, y, fuse=False), 2)
_floats("sub_rn", lambda x, y: _arithmetic.ring_operation("-", x, y, fuse=False), 2)
_floats("mul_rn", lambda x, y: _arithmetic.ring_operation("*", x, y, fuse=False), 2)
_floats("rcp_rn", lambda x: div_rn(1, x))
_floats("rsqrt_rn", lambda x: cast(1 / sqrt_rn(cast(x, float64)), x.dtype))
_floats("rcbrt", lambda x: div_rn(1, _cbrt(x)))
_floats("rhypot", lambda x, y: div_rn(1, _hypot(x, y)), 2)
_define("max", lambda x, y: _arithmetic.maximum(x, y))
_define("min", lambda x, y: _arithmetic.minimum(x, y))
_floats("fmod", lambda x, y: x % y, 2)
_floats("saturatef", lambda x: _arithmetic.clamp(x, 0.0, 1.0))
_floats("llrint", lambda x: cast(_rint(x), int64))
_floats("llround", lambda x: cast(_round(x), int64))
_floats("isnan", lambda x: x != x)
_floats("isinf", lambda x: abs(x) == math.inf)
_floats("finitef", lambda x: abs(x) < math.inf)
_floats("isfinited", lambda x: abs(x) < math.inf)
_floats("signbit", lambda x: cast(bits_of(x) < 0, int32))
for _count in (0, 1):
    _floats(f"cyl_bessel_i{_count}", _special.bessel_i(_count))
for _count in (3, 4):
    _floats(f"norm{_count}d", _special.norm, _count)
    _floats(f"rnorm{_count}d", lambda *operands: div_rn(1, _special.norm(*operands)), _count)


# Conversions

_C_TYPES = {"int": int32, "uint": uint32, "ll": int64, "ull": uint64}
_C_FLOATS = {"float": float32, "double": float64}


def _conversion(
    source: _types.dtype, target: _types.dtype, rounding: str | None = None, bitcast: bool = False
) -> Function:
    return lambda x: cast(_values.coerce(x, source), target, rounding, bitcast)


def _rounding_conversion(source: _types.dtype, target: _types.dtype, round: Function) -> Function:
    """Saturates, and gives 0 for NaN."""

    def function(x: Operand) -> tensor:
        whole = round(_values.coerce(x, source))
        low, high = target.get_int_min_value(), target.get_int_max_value()
        above, inside = whole >= float(high + 1), whole >= float(low)
        result = cast(where(inside & ~above, whole, 0.0), target)
        return where(above, high, where(whole < float(low), low, result))

    return function


for _float, _source in _C_FLOATS.items():
    for _name, _target in _C_TYPES.items():
        _define(f"{_name}2{_float}_rn", _conversion(_target, _source))
        for _mode, _rounding in {"rn": _rint, "rz": _trunc, "rd": floor, "ru": ceil}.items():
            _define(f"{_float}2{_name}_{_mode}", _rounding_conversion(_source, _target, _rounding))
_define("double2float_rn", _conversion(float64, float32))
_define("double2float_rz", _conversion(float64, float32, rounding="rtz"))
for _name, _float, _target in (
    ("int", "float", int32),
    ("uint", "float", uint32),
    ("longlong", "double", int64),
):
    _define(f"{_name}_as_{_float}", _conversion(_target, _C_FLOATS[_float], bitcast=True))
    _define(f"{_float}_as_{_name}", _conversion(_C_FLOATS[_float], _target, bitcast=True))
_define("double2loint", lambda x: cast(bits_of(_values.coerce(x, float64)), int32))
_define("double2hiint", lambda x: cast(bits_of(_values.coerce(x, float64)) >> 32, int32))


# Integers


def _integers(name: str, function: Function) -> None:
    def wrapper(*operands: Operand) -> tensor:
        values = [_values.integer(operand, f"`{name}`") for operand in operands]
        return function(*(cast(x, _rules.at_least_32_bits(x.dtype)) for x in values))

    _define(name, wrapper)


def _count_bits(op: OpClass, x: tensor) -> tensor:
    return cast(emit_inferred(op, x.dtype, x.shape, x), int32)


def _reverse_bits(x: tensor) -> tensor:
    word, bits = bits_of(x, signed=False), x.dtype.int_bitwidth
    for width in (1 << level for level in range(bits.bit_length() - 1)):
        mask = ((1 << bits) - 1) // ((1 << width) + 1)
        word = (word >> width) & mask | (word & mask) << width
    return cast(word, x.dtype)


def _join_words(high: tensor, low: tensor) -> tensor:
    return cast(high, uint64) << 32 | cast(cast(low, uint32), uint64)


def _permute_bytes(x: tensor, y: tensor, selector: tensor) -> tensor:
    pool, result = _join_words(y, x), _values.zero(uint64)
    for place in range(4):
        result |= (pool >> (selector >> 4 * place & 7) * 8 & 255) << 8 * place
    return cast(result, int32)


def _multiply_high(x: tensor, y: tensor) -> tensor:
    return _arithmetic.umulhi(x, y) - where(x < 0, y, 0) - where(y < 0, x, 0)


_integers("clz", lambda x: _count_bits(math_ops.CountLeadingZerosOp, x))
_integers("popc", lambda x: _count_bits(math_ops.CtPopOp, x))
_integers("ffs", lambda x: where(x == 0, 0, _count_bits(math_ops.CountTrailingZerosOp, x) + 1))
_integers("brev", _reverse_bits)
_integers("byte_perm", _permute_bytes)
_integers("mulhi", _multiply_high)
_integers("mul24", lambda x, y: (x << 8 >> 8) * (y << 8 >> 8))
_integers("sad", lambda x, y, z: cast(where(x > y, x - y, y - x) + z, x.dtype))
_integers("hadd", lambda x, y: (x & y) + ((x ^ y) >> 1))
_integers("rhadd", lambda x, y: (x | y) - ((x ^ y) >> 1))
_integers("hiloint2double", lambda x, y: cast(_join_words(x, y), float64, bitcast=True))


# Directed roundings, which only a GPU's instructions have

_PTX_TYPES = {
    int32: "s32",
    uint32: "u32",
    int64: "s64",
    uint64: "u64",
    float32: "f32",
    float64: "f64",
}
_PTX_REGISTERS = {int32: "r", uint32: "r", int64: "l", uint64: "l", float32: "f", float64: "d"}


def _run(name: str, instruction: str, result: _types.dtype, *operands: tensor) -> tensor:
    _inline_asm.require_a_gpu(f"libdevice's `{name}`")
    text = f"{instruction} {', '.join(f'${n}' for n in range(len(operands) + 1))};"
    registers = ",".join(_PTX_REGISTERS[dtype] for dtype in (result, *(x.dtype for x in operands)))
    return _inline_asm.run_ptx(text, "=" + registers, operands, [result], True, 1)[0]


def _directed_arithmetic(name: str, instruction: str, arity: int) -> None:
    def function(*operands: tensor) -> tensor:
        dtype = operands[0].dtype
        return _run(name, f"{instruction}.{_PTX_TYPES[dtype]}", dtype, *operands)

    _floats(name, function, arity)


def _directed_conversion(name: str, mode: str, source: _types.dtype, target: _types.dtype) -> None:
    instruction = f"cvt.{mode}.{_PTX_TYPES[target]}.{_PTX_TYPES[source]}"
    _define(name, lambda x: _run(name, instruction, target, _values.coerce(x, source)))


for _mode, _ptx_mode in {"rz": "rz", "rd": "rm", "ru": "rp"}.items():
    for _name, _count in dict(add=2, sub=2, mul=2, div=2, fma=3, rcp=1, sqrt=1).items():
        _directed_arithmetic(f"{_name}_{_mode}", f"{_name}.{_ptx_mode}", _count)
    for _name, _source in _C_TYPES.items():
        _directed_conversion(f"{_name}2float_{_mode}", _ptx_mode, _source, float32)
        if _source.int_bitwidth == 64:
            _directed_conversion(f"{_name}2double_{_mode}", _ptx_mode, _source, float64)
    if _mode != "rz":
        _directed_conversion(f"double2float_{_mode}", _ptx_mode, float64, float32)
_define(
    "rcp64h", lambda x: _run("rcp64h", "rcp.approx.ftz.f64", float64, _values.coerce(x, float64))
)
