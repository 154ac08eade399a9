"""How a function of floats is defined, for `math` and `libdevice`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable

from .._mlir.dialects import arith
from . import _ir, _rules
from ._ir import OpClass
from ._tensor import Operand, emit_inferred, tensor
from ._types import float32
from ._values import cast, coerce, following_literals, number, stretch_all

Function = Callable[..., tensor]


def apply_in_floats(name: str, function: Function, *operands: Operand) -> tensor:
    """Calls `function` on fp32 or fp64 operands of one shape, and narrows a float result back."""
    return following_literals(functools.partial(_apply, name, function), *operands)


def _apply(name: str, function: Function, *operands: Operand) -> tensor:
    dtypes = [number(x, f"`{name}`").dtype for x in operands if not isinstance(x, int | float)]
    dtype = functools.reduce(_rules.promote, dtypes or map(_rules.dtype_of, operands))
    dtype = dtype if dtype.is_floating() else float32
    wide = _rules.at_least_32_bits(dtype)
    result = function(*stretch_all(*(coerce(operand, wide) for operand in operands)))
    return cast(result, dtype) if result.dtype.is_floating() else result


def float_function(name: str, doc: str, function: Function, arity: int = 1) -> Function:
    """A function of the language whose operands are named `x`, `y` and `z`."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(letter, kind) for letter in "xyzw"[:arity]])

    def wrapper(*args: Operand, **kwargs: Operand) -> tensor:
        return apply_in_floats(name, function, *signature.bind(*args, **kwargs).args)

    wrapper.__name__ = wrapper.__qualname__ = name
    wrapper.__doc__ = doc
    wrapper.__signature__ = signature  # type: ignore[attr-defined]
    return wrapper


def math_function(
    name: str, op: OpClass, doc: str, arity: int = 1, approximate: bool = False
) -> Function:
    """A function that is one op of the `math` dialect."""

    def build(*operands: tensor) -> tensor:
        dtype, shape = operands[0].dtype, operands[0].shape
        flags = _ir.fastmath(arith.FastMathFlags.afn) if approximate and dtype == float32 else None
        return emit_inferred(op, dtype, shape, *operands, fastmath=flags)

    return float_function(name, doc, build, arity)
