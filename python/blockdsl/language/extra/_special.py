"""Functions that libdevice has and the C library lacks. Each takes fp32 or fp64 tensors."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence

from ..._mlir.dialects import math as math_ops
from .._arithmetic import maximum, where
from .._floats import math_function
from .._tensor import tensor
from .._types import float64
from .._values import cast
from ..math import cos, erf, exp, floor, log, sin, sqrt

_erfc = math_function("erfc", math_ops.ErfcOp, "")
_copysign = math_function("copysign", math_ops.CopySignOp, "", arity=2)
_ERF_SLOPE = 2 / math.sqrt(math.pi)


def _in_fp64(function: Callable[..., tensor]) -> Callable[..., tensor]:
    def wrapper(*operands: tensor) -> tensor:
        return cast(function(*(cast(x, float64) for x in operands)), operands[0].dtype)

    return wrapper


def _polynomial(x: tensor, coefficients: Sequence[float]) -> tensor:
    """The coefficients start with the constant term."""
    *lower, second, highest = coefficients
    return functools.reduce(lambda total, c: total * x + c, reversed(lower), highest * x + second)


def _half_turns(x: tensor) -> tuple[tensor, tensor]:
    """The distance from `x` to the nearest integer, and -1 to the power of that integer."""
    whole = floor(x) + where(x - floor(x) > 0.5, 1.0, 0.0)
    return x - whole, 1 - 2 * (whole - 2 * floor(whole * 0.5))


@_in_fp64
def sinpi(x: tensor) -> tensor:
    rest, sign = _half_turns(x)
    return sin(rest * math.pi) * sign


@_in_fp64
def cospi(x: tensor) -> tensor:
    rest, sign = _half_turns(x)
    return where(rest.abs() < 0.25, cos(rest * math.pi), sin((0.5 - rest.abs()) * math.pi)) * sign


@_in_fp64
def norm(*operands: tensor) -> tensor:
    largest = functools.reduce(maximum, (x.abs() for x in operands))
    scale = where((largest == 0) | (largest == math.inf), 1.0, largest)
    return sqrt(functools.reduce(operator.add, ((x / scale) ** 2 for x in operands))) * scale


def _invert_erf(target: tensor, complement: tensor) -> tensor:
    """The x >= 0 with erf(x) = `target` = 1 - `complement`, by Halley's method.

    The first guess in the tail is Abramowitz and Stegun's formula 26.2.22.
    """
    central = target < 0.5
    t = sqrt(-2 * log(complement * 0.5))
    quantile = t - _polynomial(t, [2.30753, 0.27061]) / _polynomial(t, [1.0, 0.99229, 0.04481])
    x = where(central, target / _ERF_SLOPE, quantile * math.sqrt(0.5))
    for _ in range(4):
        error = where(central, target - erf(x), _erfc(x) - complement)
        x += error / (exp(-x * x) * _ERF_SLOPE - x * error)
    return where(complement == 0, math.inf, x)


@_in_fp64
def erfinv(x: tensor) -> tensor:
    return _copysign(_invert_erf(x.abs(), 1 - x.abs()), x)


@_in_fp64
def erfcinv(x: tensor) -> tensor:
    return _copysign(_invert_erf((1 - x).abs(), where(x > 1, 2 - x, x)), 1 - x)


@_in_fp64
def normcdf(x: tensor) -> tensor:
    return _erfc(x * -math.sqrt(0.5)) * 0.5


@_in_fp64
def normcdfinv(x: tensor) -> tensor:
    return erfcinv(2 * x) * -math.sqrt(2)


@_in_fp64
def erfcx(x: tensor) -> tensor:
    series = [math.prod(range(1, 2 * k, 2)) * (-0.5) ** k for k in range(14)]
    far = _polynomial(1 / (x * x), series) / (x * math.sqrt(math.pi))
    return where(x > 12, far, exp(x * x) * _erfc(x))


def bessel_i(order: int) -> Callable[..., tensor]:
    """The modified Bessel function of order 0 or 1: a power series, then an asymptotic one."""
    near = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(40)]
    far = [
        math.prod(((2 * j - 1) ** 2 - 4 * order) / (8 * j) for j in range(1, k + 1))
        for k in range(24)
    ]

    def function(x: tensor) -> tensor:
        size = x.abs()
        root = exp(size * 0.5)
        large = _polynomial(1 / size, far) / sqrt(size * math.tau) * root * root
        small = _polynomial(x * x * 0.25, near) * (size * 0.5) ** order
        result = where(size < 20, small, where(size == math.inf, size, large))
        return _copysign(result, x) if order else result

    return _in_fp64(function)
