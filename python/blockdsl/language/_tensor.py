"""The value of an expression at run time: a scalar or a block.

Some scalars have a value that is known while the kernel is translated. There are two kinds:

- A *literal* comes from the kernel's constants alone, as after `n = 16`. It is the same in every
  launch, and nobody chose its type. So it may decide a branch, and adapt to a type that it meets.
- Any other has a type of its own, as has an argument that equals 1. Knowing its value must change
  no result, so it behaves as a run-time value does, except where only a constant would do.

`static` and `known` read both kinds, and are for places that need a constant. `as_constant` is for
places that take either, and would treat them differently.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, NoReturn, Self, TypeVar, overload

from .._mlir import ir
from . import _ir, _types
from ._ir import LanguageError, OpClass

MAX_BLOCK_ELEMENTS = 2**20

Shape = tuple[int, ...]
_Function = TypeVar("_Function", bound=Callable[..., object])
_Value = TypeVar("_Value")


class Sign(enum.IntEnum):
    """What is known of an integer's sign, from least to most."""

    UNKNOWN = 0
    # Not negative unless a sum or a product wrapped. Only an address may rely on this.
    NONNEGATIVE_IF_EXACT = 1
    NONNEGATIVE = 2


class tensor:
    """A scalar, whose `shape` is `()`, or a block. It never changes.

    The module that implements an operator or a method attaches it with `method`.
    """

    __slots__ = ("_known", "_literal", "_sign", "dtype", "handle", "shape")

    def __init__(self, handle: ir.Value, dtype: _types.dtype, shape: Shape = ()) -> None:
        self.handle = handle
        self.dtype = dtype
        self.shape = shape
        self._known: int | float | None = None
        self._literal: Literal | None = None
        self._sign = Sign.UNKNOWN

    @property
    def type(self) -> _types.dtype:
        """The `block_type` of a block, or the dtype of a scalar."""
        return _types.block_type(self.dtype, self.shape) if self.shape else self.dtype

    @property
    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def T(self) -> tensor:
        """The block with its last two axes swapped."""
        return self.trans()

    def __repr__(self) -> str:
        return str(self.type)

    def __bool__(self) -> bool:
        return static_flag(self, "this condition")

    def __index__(self) -> int:
        return static_int(self, "this argument")

    def __iter__(self) -> NoReturn:
        raise LanguageError(f"cannot iterate over or unpack {describe(self)}; index it instead")

    if TYPE_CHECKING:
        _Operator = Callable[..., "tensor"]
        __add__: _Operator
        __radd__: _Operator
        __sub__: _Operator
        __rsub__: _Operator
        __mul__: _Operator
        __rmul__: _Operator
        __truediv__: _Operator
        __rtruediv__: _Operator
        __floordiv__: _Operator
        __rfloordiv__: _Operator
        __mod__: _Operator
        __rmod__: _Operator
        __pow__: _Operator
        __and__: _Operator
        __rand__: _Operator
        __or__: _Operator
        __ror__: _Operator
        __xor__: _Operator
        __lshift__: _Operator
        __rshift__: _Operator
        __lt__: _Operator
        __le__: _Operator
        __gt__: _Operator
        __ge__: _Operator
        __neg__: _Operator
        __invert__: _Operator
        __getitem__: _Operator

        def __eq__(self, other: object) -> tensor: ...  # type: ignore[override]
        def __ne__(self, other: object) -> tensor: ...  # type: ignore[override]
        def __getattr__(self, name: str) -> Callable[..., tensor]: ...


# What a function of the language takes for a number or a block, and for an integer. A constant may
# arrive as a tensor, whose value is known.
Operand = tensor | int | float
Integer = tensor | int
Integers = Integer | Sequence[Integer]


class Literal(NamedTuple):
    """Marks a scalar that comes from the kernel's constants alone.

    `exact` is a float's value in fp64, which it keeps beside fp64 operands. `extremes` holds the
    least and the greatest value that the scalar may have, if it is one constant or a run-time
    choice between constants.
    """

    exact: float | tensor | None
    extremes: tuple[int | float, ...]


class Aggregate:
    """A frozen dataclass that a kernel can hold in a variable, pass on and carry through loops.

    The fields named in `_dynamic` may hold run-time values. The others are part of its type.
    """

    _dynamic: ClassVar[tuple[str, ...]]
    __iter__ = None

    def _dynamic_fields(self) -> list[object]:
        return [getattr(self, name) for name in self._dynamic]

    def _with_fields(self, values: Iterable[object]) -> Self:
        """A copy whose dynamic fields hold `values`."""
        return type(self)(**vars(self) | dict(zip(self._dynamic, values, strict=True)))

    def _has_type_of(self, other: object) -> bool:
        """Whether `other` differs only in its dynamic fields."""
        if type(self) is not type(other):
            return False
        fixed = vars(self).keys() - self._dynamic
        return all(getattr(self, name) == getattr(other, name) for name in fixed)


def method(function: _Function) -> _Function:
    """Makes `function(x, ...)` also callable as `x.function(...)`."""
    setattr(tensor, function.__name__, function)
    return function


def _handles(argument: object) -> object:
    if type(argument) is list:
        return [_handles(item) for item in argument]
    return argument.handle if isinstance(argument, tensor) else argument


def append(op: OpClass, *arguments: object, **named: object) -> ir.OpView:
    """Appends an op. A tensor among the arguments, or in a list there, stands for its value.

    The operands must have been checked: nothing is verified here.
    """
    builder = _ir.builder()
    builder.spend()
    for name, argument in named.items():
        named[name] = _handles(argument)
    return op(*map(_handles, arguments), **named, loc=builder.location, ip=builder.insertion_point)


def emit(
    op: OpClass, dtype: _types.dtype, shape: Shape, *arguments: object, **named: object
) -> tensor:
    """Appends an op whose class takes the type of its one result first."""
    check_shape(shape)
    return tensor(append(op, _ir.ir_type(dtype, shape), *arguments, **named).result, dtype, shape)


def emit_inferred(
    op: OpClass, dtype: _types.dtype, shape: Shape, *arguments: object, **named: object
) -> tensor:
    """Appends an op whose one result has a type that follows from its operands."""
    check_shape(shape)
    results = [_ir.ir_type(dtype, shape)]
    return tensor(append(op, *arguments, **named, results=results).result, dtype, shape)


def check_shape(shape: Shape) -> None:
    if shape and min(shape) < 1:
        raise LanguageError(f"every extent of a block must be at least 1, but the shape is {shape}")
    if math.prod(shape) > MAX_BLOCK_ELEMENTS:
        raise LanguageError(
            f"a block of shape {shape} has {math.prod(shape)} elements, and the limit is "
            f"{MAX_BLOCK_ELEMENTS}; loop over smaller blocks"
        )


def describe(value: object) -> str:
    """Names a value in an error message."""
    if isinstance(value, tensor):
        if value.shape:
            return f"a block of {value.dtype} with shape {value.shape}"
        return f"a run-time {value.dtype} scalar"
    if isinstance(value, Aggregate):
        return f"a {type(value).__name__.strip('_').replace('_', ' ')}"
    return f"`{value.__name__}`" if hasattr(value, "__name__") else repr(value)


@overload
def known(value: tuple[object, ...]) -> tuple[object, ...]: ...
@overload
def known(value: Integer) -> Integer: ...
@overload
def known(value: object) -> object: ...
def known(value: object) -> object:
    """The Python value of `value` if it is known, and else `value` itself."""
    if isinstance(value, tensor) and value._known is not None:
        exact = value._literal and value._literal.exact
        return exact if isinstance(exact, float) else value._known
    if type(value) is tuple:
        return tuple(map(known, value))
    return value


@overload
def as_constant(value: tuple[object, ...]) -> tuple[object, ...]: ...
@overload
def as_constant(value: Integer) -> Integer: ...
@overload
def as_constant(value: object) -> object: ...
def as_constant(value: object) -> object:
    """The Python value of a literal, and else `value` itself."""
    if type(value) is tuple:
        return tuple(map(as_constant, value))
    if not isinstance(value, tensor) or value._known is None:
        return value
    builder = _ir.builder()
    if value._literal or builder.reveals_known_values:
        return known(value)
    builder.withheld_a_value = True
    return value


def static(value: object, what: str) -> object:
    """The compile-time value of an argument that needs one."""
    value = known(value)
    if isinstance(value, tensor):
        raise LanguageError(
            f"{what} must be known at compile time, but is {describe(value)}; "
            "compute it from `tl.constexpr` parameters"
        )
    return value


def static_flag(value: object, what: str) -> bool:
    return bool(static(value, what))


def static_int(value: object, what: str) -> int:
    value = static(value, what)
    if not isinstance(value, int):
        raise LanguageError(f"{what} must be an integer, not {describe(value)}")
    return int(value)


def as_tuple(value: object) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def static_ints(values: object, what: str) -> tuple[int, ...]:
    """Integers given as one integer, as a sequence, or as variadic arguments of either."""
    values = as_tuple(values)
    if len(values) == 1:
        values = as_tuple(values[0])
    return tuple(static_int(value, what) for value in values)


def static_axis(value: object, rank: int, what: str) -> int:
    """An axis of a block of `rank` axes. A negative one counts from the end."""
    axis = static_int(value, f"the axis of {what}")
    if not -rank <= axis < rank:
        raise LanguageError(f"{what} has no axis {axis} to work on: the rank is {rank}")
    return axis % rank


def static_dtype(value: object, what: str) -> _types.dtype:
    if not isinstance(value, _types.dtype):
        raise LanguageError(f"{what} needs a dtype such as tl.float32, not {describe(value)}")
    if value.is_void():
        raise LanguageError(f"{what} cannot make a value of type tl.void")
    return value.scalar


def static_choice(value: object, choices: Sequence[_Value], what: str) -> _Value:
    value = static(value, what)
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise LanguageError(f"{what} must be one of {listed}, not {describe(value)}")
    return choices[choices.index(value)]
