"""What Python's built-in functions and operators mean in a kernel."""

from __future__ import annotations

import ast
import builtins
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..language._interface import (
    LanguageError,
    as_constant,
    cast,
    condition,
    constexpr,
    describe,
    device_print,
    dtype,
    dynamic_range,
    float32,
    int1,
    int32,
    magnitude,
    maximum,
    minimum,
    static,
    static_int,
    static_range,
    tensor,
    unwrap,
)

MAX_UNROLLED_ITERATIONS = 2**14
_MAX_ITEMS = 100_000
_MAX_CONSTANT_BITS = 2**12

OPERATORS: dict[type[ast.AST], Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: lambda x: ~condition(x) if isinstance(x, tensor) else not x,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: lambda a, b: False if (a is None) != (b is None) else a == b,
    ast.NotEq: lambda a, b: True if (a is None) != (b is None) else a != b,
    ast.Is: lambda a, b: _is(a, b),
    ast.IsNot: lambda a, b: not _is(a, b),
    ast.In: lambda a, b: _contains(b, a),
    ast.NotIn: lambda a, b: OPERATORS[ast.Not](_contains(b, a)),
}


def _is(a: object, b: object) -> bool:
    a, b = as_constant(a), as_constant(b)
    return a == b if isinstance(a, dtype) else a is b


def _contains(container: object, item: object) -> object:
    container, item = as_constant(container), as_constant(item)
    if not isinstance(container, tuple | str | dict | set | frozenset):
        raise LanguageError(f"`in` searches a tuple or a string, not {describe(container)}")
    if isinstance(container, tuple) and any(isinstance(x, tensor) for x in (item, *container)):
        return functools.reduce(operator.or_, (item == x for x in container), False)
    return static(item, f"what is looked for in a {type(container).__name__}") in container


def apply_binary(op: ast.AST, a: object, b: object) -> object:
    """A binary operator or a comparison. Between constants, Python's rules hold."""
    if isinstance(a, tensor) and isinstance(b, tensor):
        return OPERATORS[type(op)](a, b)
    if isinstance(op, ast.Mult):
        for sequence, count in (a, b), (b, a):
            if isinstance(sequence, tuple | str):
                return _repeat(sequence, static_int(count, "the count of a repeated sequence"))
    if isinstance(a, int) and isinstance(b, int):
        grows = isinstance(op, ast.LShift) or (isinstance(op, ast.Pow) and abs(a) > 1)
        if max(a.bit_length(), b.bit_length(), b if grows else 0) > _MAX_CONSTANT_BITS:
            raise LanguageError("this constant is far too large for any integer type")
    return checked_sequence(OPERATORS[type(op)](a, b))


def _repeat(sequence: tuple[object, ...] | str, count: int) -> object:
    _check_iterations(len(sequence) * count)
    return checked_sequence(sequence * count)


def checked_sequence(value: object) -> object:
    """`value`, unless it is a tuple or a string that has outgrown any use."""
    pending, items = [value], 0
    while pending:
        if isinstance(part := pending.pop(), tuple | str):
            items += len(part)
            pending += part if isinstance(part, tuple) else ()
        if items > _MAX_ITEMS:
            raise LanguageError(
                f"this {type(value).__name__} holds more than {_MAX_ITEMS} items; "
                "keep large data in a block or in memory"
            )
    return value


def _check_iterations(count: int) -> None:
    if count > MAX_UNROLLED_ITERATIONS:
        raise LanguageError(
            f"this unrolls {count} times, and the limit is {MAX_UNROLLED_ITERATIONS}; "
            "use a `range` loop"
        )


def static_items(value: object) -> Sequence[object]:
    """The items of a tuple, or of a range whose bounds are known."""
    if isinstance(value, dynamic_range | static_range):
        bounds = static_range(value.start, value.end, value.step)
        if bounds.step == 0:
            raise LanguageError("the step of a `range` cannot be zero")
        count = -((bounds.start - bounds.end) // bounds.step)  # `len` stops at 2**63.
        _check_iterations(count)
        return range(bounds.start, bounds.end, bounds.step)
    if isinstance(value, tuple | str | dict):
        return tuple(value)
    raise LanguageError(
        f"cannot iterate over {describe(value)}; use `range`, `tl.static_range` or a tuple"
    )


def _extremum(
    python: Callable[..., object], elementwise: Callable[..., tensor]
) -> Callable[..., object]:
    def function(*values: object, **options: object) -> object:
        if len(values) == 1 and isinstance(values[0], tensor):
            name = python.__name__
            raise LanguageError(f"`{name}` takes two or more values; `tl.{name}` reduces a block")
        values = tuple(static_items(values[0])) if len(values) == 1 else values
        if any(isinstance(value, tensor) for value in values):
            return functools.reduce(functools.partial(elementwise, **options), values)
        return python(values)

    return function


def _conversion(python: type, target: dtype) -> Callable[..., object]:
    def function(*arguments: object) -> object:
        arguments = as_constant(arguments)
        value = arguments[0] if len(arguments) == 1 else None
        if not isinstance(value, tensor):
            return python(*arguments)
        same_kind = python is not bool and value.dtype.is_int() == target.is_int()
        is_wider = value.dtype.primitive_bitwidth > target.primitive_bitwidth
        return value if same_kind and is_wider else cast(value, target)

    return function


def _isinstance(value: object, types: Any) -> bool:
    if isinstance(types, tuple):
        return any(_isinstance(value, each) for each in types)
    return not isinstance(value, tensor) if types is constexpr else isinstance(value, types)


def _length(value: Any) -> int:
    return value.shape[0] if isinstance(value, tensor) and value.shape else len(value)


def _on_constants(python: Callable[..., object]) -> Callable[..., object]:
    return lambda *args: python(*(static(x, f"each argument of `{python.__name__}`") for x in args))


def _as_tuple(items: object = ()) -> tuple[object, ...]:
    return tuple(static_items(items))


def _enumerate(items: object, start: object = 0) -> tuple[tuple[int, object], ...]:
    return tuple(enumerate(static_items(items), static_int(start, "the start of `enumerate`")))


# What a call of each key does. Python's other built-in functions cannot be called.
REPLACEMENTS: dict[Callable[..., object], Callable[..., object]] = {
    builtins.range: dynamic_range,
    builtins.print: device_print,
    builtins.min: _extremum(min, minimum),
    builtins.max: _extremum(max, maximum),
    builtins.abs: lambda x: magnitude(x) if isinstance(x, tensor) else abs(x),
    builtins.pow: lambda a, b: apply_binary(ast.Pow(), a, b),
    builtins.divmod: lambda a, b: (a // b, a % b),
    builtins.bool: _conversion(bool, int1),
    builtins.int: _conversion(int, int32),
    builtins.float: _conversion(float, float32),
    builtins.len: _length,
    builtins.isinstance: _isinstance,
    builtins.getattr: lambda value, name, *default: getattr(value, name, *default),
    builtins.hasattr: lambda value, name: hasattr(value, name),
    builtins.type: lambda value: type(value),
    builtins.slice: lambda *bounds: slice(*bounds),
    builtins.tuple: _as_tuple,
    builtins.list: _as_tuple,
    builtins.sum: lambda items, start=0: functools.reduce(operator.add, static_items(items), start),
    builtins.reversed: lambda items: _as_tuple(items)[::-1],
    builtins.enumerate: _enumerate,
    builtins.zip: lambda *all, strict=False: tuple(zip(*map(static_items, all), strict=strict)),
    constexpr: as_constant,
    unwrap: as_constant,
    **{function: _on_constants(function) for function in (all, any, round, sorted, str, repr)},
}
BUILT_IN_NAMES = [function.__name__ for function in REPLACEMENTS if function is not unwrap]
