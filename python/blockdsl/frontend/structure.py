"""A variable's value as a tree: tuples and aggregates, with tensors and constants as leaves."""

from __future__ import annotations

import dataclasses
import enum
import numbers
from collections.abc import Callable, Iterable
from typing import Any

from ..language import _rules, _types
from ..language._tensor import Aggregate, Shape, known, tensor
from ..language._values import coerce, stretch, to_literal

LeafType = tuple[_types.dtype, Shape]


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


def extremes(leaf: Any) -> tuple[int | float, ...]:
    """The range of a number whose type the user never chose. Any other leaf has none."""
    if isinstance(leaf, tensor):
        return leaf._literal.extremes if leaf._literal else ()
    return (leaf, leaf) if isinstance(leaf, int | float) else ()


def type_of(leaf: Any) -> LeafType | None:
    """The type that `leaf` has at run time, if it can have one."""
    if isinstance(leaf, tensor | int | float):
        return _rules.dtype_of(leaf), getattr(leaf, "shape", ())
    return None


def can_become(leaf: Any, type: LeafType) -> bool:
    """Whether `leaf` has `type`, or is a literal that can take it."""
    dtype, _ = type
    if type_of(leaf) == type:
        return True
    if not extremes(leaf) or dtype.is_ptr():
        return False
    return dtype.is_floating() or all(
        isinstance(value, int) and _rules.fits(value, dtype) for value in extremes(leaf)
    )


def common_type(a: Any, b: Any) -> LeafType | None:
    """The type of a value that is either `a` or `b`."""
    types = [type_of(leaf) for leaf in (a, b)]
    fitting = [type for type in types if type and can_become(a, type) and can_become(b, type)]
    return max(fitting, key=lambda type: type[0].primitive_bitwidth, default=None)


def conform(leaf: Any, type: LeafType) -> tensor:
    """`leaf` as a tensor of a type that it can become."""
    return leaf if isinstance(leaf, tensor) and type_of(leaf) == type else _convert(leaf, *type)


def _convert(leaf: Any, dtype: _types.dtype, shape: Shape) -> tensor:
    return stretch(coerce(known(leaf), dtype), shape)


def normalise(value: Any) -> Any:
    """A value from outside the kernel, as the front end holds it."""
    if type(value) in (tensor, int):
        return value
    value = _types.unwrap(value)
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
