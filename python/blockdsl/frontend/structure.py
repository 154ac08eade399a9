"""A variable's value as a tree: tuples and aggregates, with tensors and constants as leaves."""

from __future__ import annotations

import dataclasses
import enum
import numbers
from collections.abc import Callable, Iterable
from typing import Any

from ..language._interface import (
    Aggregate,
    tensor,
    to_literal,
    unwrap,
)


def _children(value: Any) -> list[Any] | None:
    if isinstance(value, Aggregate):
        return [getattr(value, name) for name in value._dynamic]
    return list(value) if isinstance(value, tuple) else None


def _with_children(value: Any, children: Iterable[Any]) -> Any:
    if isinstance(value, tuple):
        return type(value)._make(children) if hasattr(value, "_make") else tuple(children)
    return dataclasses.replace(value, **dict(zip(value._dynamic, children, strict=True)))


def leaves(value: Any) -> list[Any]:
    children = _children(value)
    return [value] if children is None else [leaf for child in children for leaf in leaves(child)]


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    children = _children(value)
    if children is None:
        return function(value)
    return _with_children(value, [map_leaves(function, child) for child in children])


def with_leaves(value: Any, replacements: Iterable[Any]) -> Any:
    """A tree like `value`, whose leaves are `replacements`."""
    remaining = iter(replacements)
    return map_leaves(lambda _: next(remaining), value)


def same_tree(a: Any, b: Any) -> bool:
    """Whether `a` and `b` differ only in their leaves."""
    left, right = _children(a), _children(b)
    if left is None or right is None:
        return left is right
    if isinstance(a, Aggregate) or isinstance(b, Aggregate):
        if type(a) is not type(b):
            return False
        fixed = [name for name in vars(a) if name not in a._dynamic]
        if any(getattr(a, name) != getattr(b, name) for name in fixed):
            return False
    return len(left) == len(right) and all(map(same_tree, left, right))


def same_leaf(a: Any, b: Any) -> bool:
    """Whether two leaves are one value."""
    if a is b or isinstance(a, tensor) or isinstance(b, tensor):
        return a is b
    if isinstance(a, float):
        return repr(a) == repr(b)
    return type(a) is type(b) and bool(a == b)


def normalise(value: Any) -> Any:
    """A value from outside the kernel, as the front end holds it."""
    if type(value) in (tensor, int):
        return value
    value = unwrap(value)
    if isinstance(value, tuple | list):
        return _with_children(value if isinstance(value, tuple) else (), map(normalise, value))
    if isinstance(value, bool | enum.Enum):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return value


def at_run_time(value: Any) -> Any:
    """`value` with its numbers typed as run-time scalars, as assignment and `return` make them."""
    if isinstance(value, tuple):
        return _with_children(value, map(at_run_time, value))
    return to_literal(value) if type(value) in (bool, int, float) else value
