"""Elementwise functions of floats.

A narrow float is computed in fp32 and rounded back. An integer becomes fp32.
"""

from __future__ import annotations

from typing import Any

from ._arithmetic import abs, clamp, umulhi
from ._arithmetic import divide as _divide
from ._floats import apply_in_floats as _apply_in_floats
from ._floats import math_function as _math_function
from ._tensor import method as _method
from ._tensor import static as _static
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

exp = _method(_math_function("exp", "e to the power `x`; approximate in fp32.", approximate=True))
exp2 = _method(_math_function("exp2", "2 to the power `x`; approximate in fp32.", approximate=True))
sqrt = _method(_math_function("sqrt", "The square root; approximate in fp32.", approximate=True))
rsqrt = _method(_math_function("rsqrt", "`1 / sqrt(x)`; approximate in fp32.", approximate=True))
sqrt_rn = _method(_math_function("sqrt_rn", "The correctly rounded square root.", op="sqrt"))
log = _method(_math_function("log", "The natural logarithm."))
log2 = _method(_math_function("log2", "The logarithm to base 2."))
sin = _method(_math_function("sin", "The sine."))
cos = _method(_math_function("cos", "The cosine."))
tanh = _method(_math_function("tanh", "The hyperbolic tangent."))
erf = _method(_math_function("erf", "The error function."))
floor = _method(_math_function("floor", "The largest whole number that is at most `x`."))
ceil = _method(_math_function("ceil", "The smallest whole number that is at least `x`."))
fma = _math_function("fma", "`x * y + z`, rounded once.", arity=3)


@_method
def sigmoid(x: Any) -> _tensor:
    """`1 / (1 + exp(-x))`."""
    return _apply_in_floats("sigmoid", lambda x: 1 / (1 + exp(-x)), x)


def fdiv(x: Any, y: Any, ieee_rounding: bool = False) -> _tensor:
    """`x / y`, which is correctly rounded if `ieee_rounding` is set."""
    return _divide(x, y, exact=_static(ieee_rounding, "`ieee_rounding`"))


def div_rn(x: Any, y: Any) -> _tensor:
    """The correctly rounded quotient."""
    return _divide(x, y, exact=True)
