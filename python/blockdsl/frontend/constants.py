"""Tells compile-time values apart."""

import enum
import io
import math
import pickle
import types
from collections.abc import Hashable
from typing import Any

from ..language._interface import constexpr, dtype
from .source import KernelSource

# What these mean to a kernel is found by reading them, which `dependencies.py` watches.
_KNOWN_BY_IDENTITY = (KernelSource, type, types.FunctionType, types.ModuleType, enum.Enum)


def constant_key(value: object) -> Hashable:
    """Equal only for values of the same types and the same present state.

    So it tells apart what `==` and `repr` may not: 1, 1.0 and True, 0.0 and -0.0, or two objects
    with a hidden field.
    """
    kind: type = type(value)
    if kind is str or value is None:
        return value
    if kind is bool or kind is int or kind is dtype:
        return kind, value
    if type(value) is float:
        return kind, value.hex(), math.copysign(1, value)
    if type(value) is tuple or (type(value) is list and not _has_containers(value)):
        return kind, *map(constant_key, value)
    if type(value) is constexpr:
        return constant_key(value.value)
    if isinstance(value, _KNOWN_BY_IDENTITY):
        return kind, value
    return _StateWriter().key_of(value)


def _has_containers(items: list[object]) -> bool:
    """If so, the list may hold itself, which only pickle copes with."""
    return any(isinstance(item, list | tuple | constexpr) for item in items)


class _Kept:
    """Keeps objects alive while a key holds their addresses, and takes no part in comparing."""

    def __init__(self) -> None:
        self.objects: list[object] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Kept)

    def __hash__(self) -> int:
        return 0


class _StateWriter(pickle.Pickler):
    """Writes down all that an object holds. Nothing ever loads the result."""

    def __init__(self) -> None:
        self._stream, self._kept = io.BytesIO(), _Kept()
        super().__init__(self._stream)

    def key_of(self, value: object) -> Hashable:
        self.dump(value)
        return self._stream.getvalue(), self._kept

    def reducer_override(self, value: object) -> Any:
        if value is id:
            return NotImplemented
        if parts := _reduced(value):
            make, arguments, state, *items = (*parts, None) if len(parts) == 2 else parts
            # An object's own `__getstate__` may leave out what a kernel can read.
            return make, arguments, (state, object.__getstate__(value)), *items
        self._kept.objects.append(value)
        return id, (id(value),)


def _reduced(value: object) -> tuple[Any, ...] | None:
    """What pickle would make `value` from, or None if its identity has to stand for it."""
    is_tensor = hasattr(type(value), "__torch_function__")  # whose data may be a GPU's gigabytes
    if is_tensor or isinstance(value, _KNOWN_BY_IDENTITY):
        return None
    try:
        parts = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    except Exception:
        return None
    return parts if isinstance(parts, tuple) else None
