"""Where paths of control flow meet, two values become one tensor.

Both must have one type and shape, except that a literal adapts to the other side:

    x = half if c else 0.5       # fp16
    y = 1 if c else 2            # int32, and still a literal that lies between 1 and 2
    z = wide if d else y         # int64, since 1 and 2 both fit

A choice between fp32 literals also has an *exact copy* in fp64, which is chosen beside it.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._mlir import ir
from . import _ir, _rules, _types
from ._tensor import Literal, Operand, Shape, Sign, known, tensor
from ._values import coerce, stretch, zero


class TensorType(NamedTuple):
    """The dtype and the shape of a scalar or a block."""

    dtype: _types.dtype
    shape: Shape = ()

    def in_ir(self) -> ir.Type:
        return _ir.ir_type(self.dtype, self.shape)

    def zero(self) -> tensor:
        return zero(self.dtype, self.shape)


EXACT_COPY = TensorType(_types.float64)


def type_of(value: object) -> TensorType | None:
    """The type that `value` has at run time, if it can have one."""
    if isinstance(value, tensor):
        return TensorType(value.dtype, value.shape)
    return TensorType(_rules.dtype_of(value)) if isinstance(value, int | float) else None


def _extremes(value: object) -> tuple[int | float, ...]:
    """The range of a number whose type the user never chose. Any other value has none."""
    if isinstance(value, tensor):
        return value._literal.extremes if value._literal else ()
    return (value, value) if isinstance(value, int | float) else ()


def can_become(value: object, type: TensorType) -> bool:
    """Whether `value` has `type`, or is a literal that can take it."""
    if type_of(value) == type:
        return True
    extremes = _extremes(value)
    if not extremes or type.dtype.is_ptr():
        return False
    if type.dtype.is_floating():
        return True
    return all(isinstance(bound, int) and _rules.fits(bound, type.dtype) for bound in extremes)


def common_type(*values: object) -> TensorType | None:
    """The type of a tensor that is one of `values`."""
    candidates = filter(None, map(type_of, values))
    fitting = [type for type in candidates if all(can_become(value, type) for value in values)]
    return max(fitting, key=lambda type: type.dtype.primitive_bitwidth, default=None)


def conform(value: object, type: TensorType) -> tensor:
    """`value` as a tensor of a type that it can become."""
    if isinstance(value, tensor) and type_of(value) == type:
        return value
    return stretch(coerce(known(value), type.dtype), type.shape)


def _is_literal(value: Operand) -> bool:
    return not isinstance(value, tensor) or value._literal is not None


def _may_be_rounded(literal: Operand) -> bool:
    """Whether fp32 may differ from the exact value of `literal`."""
    value = known(literal)
    if isinstance(value, int | float):
        return not math.isnan(value) and ctypes.c_float(value).value != value
    return exact_copy(value) is not None


def needs_exact_copy(sources: Sequence[Operand], type: TensorType) -> bool:
    """Whether a choice of `type` among `sources` would lose the precision of a literal."""
    if type != TensorType(_types.float32):
        return False
    return all(map(_is_literal, sources)) and any(map(_may_be_rounded, sources))


def exact_copy(value: object) -> tensor | None:
    """The fp64 tensor that goes with a literal whose value is chosen or computed at run time."""
    exact = value._literal.exact if isinstance(value, tensor) and value._literal else None
    return exact if isinstance(exact, tensor) else None


def inherit(result: tensor, sources: Sequence[Operand], exact: tensor | None) -> None:
    """Gives `result` what is known of all the `sources` that it is chosen from."""
    result._sign = min(x._sign if isinstance(x, tensor) else Sign.UNKNOWN for x in sources)
    only = sources[0] if len(sources) == 1 else None
    if isinstance(only, tensor) and only._known is not None:
        result._known, result._literal = only._known, only._literal
    elif not result.shape and all(map(_is_literal, sources)):
        ranges = [_extremes(source) for source in sources]
        bounds = [bound for each in ranges for bound in each] if all(ranges) else []
        if result.dtype.is_floating():
            bounds = [float(bound) for bound in bounds]
        result._literal = Literal(exact, (min(bounds), max(bounds)) if bounds else ())


def parts_of(value: object) -> list[tensor]:
    """The tensors that must leave a region for `value` to: itself, and any exact copy."""
    parts = value, exact_copy(value)
    return [part for part in parts if isinstance(part, tensor)]


def from_parts(value: object, parts: Iterator[tensor]) -> object:
    """`value` outside its region, where the next of `parts` stand for its own."""
    if not isinstance(value, tensor):
        return value
    result = next(parts)
    inherit(result, [value], None if exact_copy(value) is None else next(parts))
    return result
