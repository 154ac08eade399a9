"""A variable's value as a tree: tuples and aggregates, with tensors and constants as leaves."""

from __future__ import annotations

import enum
import inspect
import numbers
from collections.abc import Callable, Iterable
from typing import overload

from ..language._interface import (
    Aggregate,
    constexpr,
    name_variable,
    tensor,
    to_literal,
    unwrap,
)
from .source import constexpr_function, is_ours


def _children(value: object) -> list[object] | None:
    if isinstance(value, Aggregate):
        return value._dynamic_fields()
    return list(value) if isinstance(value, tuple) else None


def _with_children(value: object, children: Iterable[object]) -> object:
    if isinstance(value, Aggregate):
        return value._with_fields(children)
    make = getattr(value, "_make", tuple)  # A named tuple has `_make`.
    return make(children)


def leaves(value: object) -> list[object]:
    children = _children(value)
    return [value] if children is None else [leaf for child in children for leaf in leaves(child)]


@overload
def map_leaves(
    function: Callable[[object], object], value: tuple[object, ...]
) -> tuple[object, ...]: ...
@overload
def map_leaves(function: Callable[[object], object], value: object) -> object: ...
def map_leaves(function: Callable[[object], object], value: object) -> object:
    children = _children(value)
    if children is None:
        return function(value)
    return _with_children(value, [map_leaves(function, child) for child in children])


def with_leaves(value: object, replacements: Iterable[object]) -> object:
    """A tree like `value`, whose leaves are `replacements`."""
    remaining = iter(replacements)
    return map_leaves(lambda _: next(remaining), value)


def name_leaves(value: object, name: str) -> None:
    """Names each tensor after its variable, and its place if the variable has several leaves."""
    if isinstance(value, tensor):
        name_variable(value.handle, name)
    for place, child in enumerate(_children(value) or ()):
        name_leaves(child, f"{name}.{place}")


def same_tree(a: object, b: object) -> bool:
    """Whether `a` and `b` differ only in their leaves."""
    left, right = _children(a), _children(b)
    if left is None or right is None:
        return left is right
    if isinstance(a, Aggregate) != isinstance(b, Aggregate):
        return False
    if isinstance(a, Aggregate) and not a._has_type_of(b):
        return False
    return len(left) == len(right) and all(map(same_tree, left, right))


def same_leaf(a: object, b: object) -> bool:
    """Whether two leaves are one value."""
    if a is b or isinstance(a, tensor) or isinstance(b, tensor):
        return a is b
    if isinstance(a, float):
        return repr(a) == repr(b)
    return type(a) is type(b) and bool(a == b)


@overload
def normalise(value: tuple[object, ...]) -> tuple[object, ...]: ...
@overload
def normalise(value: object) -> object: ...
def normalise(value: object) -> object:
    """A value from outside the kernel, as the front end holds it."""
    if type(value) in (tensor, int):
        return value
    if isinstance(value, constexpr) and _is_plain_function(value.value):
        return constexpr_function(value.value)
    value = unwrap(value)
    if isinstance(value, tuple | list):
        return _with_children(value if isinstance(value, tuple) else (), map(normalise, value))
    if isinstance(value, bool | enum.Enum):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return value


def _is_plain_function(value: object) -> bool:
    return inspect.isfunction(value) and value.__name__ != "<lambda>" and not is_ours(value)


def at_run_time(value: object) -> object:
    """`value` with its numbers typed as run-time scalars, as assignment and `return` make them."""
    if isinstance(value, tuple):
        return _with_children(value, map(at_run_time, value))
    return to_literal(value) if type(value) in (bool, int, float) else value
