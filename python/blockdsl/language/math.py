"""Elementwise functions of floats.

A narrow float is computed in fp32 and rounded back. An integer becomes fp32.
"""

from __future__ import annotations

from .._mlir.dialects import math as _ops
from ._arithmetic import abs, clamp, umulhi
from ._arithmetic import divide as _divide
from ._floats import apply_in_floats as _apply_in_floats
from ._floats import math_function as _math_function
from ._tensor import Operand
from ._tensor import method as _method
from ._tensor import static_flag as _static_flag
from ._tensor import tensor as _tensor

__all__ = [
    "abs",
    "ceil",
    "clamp",
    "cos",
    "div_rn",
    "erf",
    "exp",
    "exp2",
    "fdiv",
    "floor",
    "fma",
    "log",
    "log2",
    "rsqrt",
    "sigmoid",
    "sin",
    "sqrt",
    "sqrt_rn",
    "tanh",
    "umulhi",
]

exp = _method(
    _math_function("exp", _ops.ExpOp, "e to the power `x`; approximate in fp32.", approximate=True)
)
exp2 = _method(
    _math_function(
        "exp2", _ops.Exp2Op, "2 to the power `x`; approximate in fp32.", approximate=True
    )
)
sqrt = _method(
    _math_function("sqrt", _ops.SqrtOp, "The square root; approximate in fp32.", approximate=True)
)
rsqrt = _method(
    _math_function("rsqrt", _ops.RsqrtOp, "`1 / sqrt(x)`; approximate in fp32.", approximate=True)
)
sqrt_rn = _method(_math_function("sqrt_rn", _ops.SqrtOp, "The correctly rounded square root."))
log = _method(_math_function("log", _ops.LogOp, "The natural logarithm."))
log2 = _method(_math_function("log2", _ops.Log2Op, "The logarithm to base 2."))
sin = _method(_math_function("sin", _ops.SinOp, "The sine."))
cos = _method(_math_function("cos", _ops.CosOp, "The cosine."))
tanh = _method(_math_function("tanh", _ops.TanhOp, "The hyperbolic tangent."))
erf = _method(_math_function("erf", _ops.ErfOp, "The error function."))
floor = _method(
    _math_function("floor", _ops.FloorOp, "The largest whole number that is at most `x`.")
)
ceil = _method(
    _math_function("ceil", _ops.CeilOp, "The smallest whole number that is at least `x`.")
)
fma = _math_function("fma", _ops.FmaOp, "`x * y + z`, rounded once.", arity=3)


@_method
def sigmoid(x: Operand) -> _tensor:
    """`1 / (1 + exp(-x))`."""
    return _apply_in_floats("sigmoid", lambda x: 1 / (1 + exp(-x)), x)


def fdiv(x: Operand, y: Operand, ieee_rounding: bool = False, approx: bool = False) -> _tensor:
    """`x / y`, which is correctly rounded if `ieee_rounding` is set."""
    return _divide(x, y, exact=_static_flag(ieee_rounding, "`ieee_rounding`"))


def div_rn(x: Operand, y: Operand) -> _tensor:
    """The correctly rounded quotient."""
    return _divide(x, y, exact=True)
