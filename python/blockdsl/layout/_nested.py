"""Nested tuples of integers, and their text."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, SupportsIndex, TypeAlias

# A shape or a stride.
Nested: TypeAlias = int | tuple["Nested", ...]
# An index for each mode, or one for several. None keeps a mode, where that is allowed.
Coordinate: TypeAlias = int | Sequence["Coordinate"] | None

MAX_DEPTH = 32

_TOKEN = re.compile(r"_?-?[0-9]{1,30}|\S")


def integer(value: object, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{what} must be an integer, not {value!r}")
    return operator.index(value)


def nested(value: object, what: str, depth: int = 0) -> Nested:
    """`value` as a plain integer, or as a tuple of such values."""
    if not isinstance(value, tuple | list):
        return integer(value, what)
    if depth == MAX_DEPTH:
        raise ValueError(f"modes are nested more than {MAX_DEPTH} deep")
    return tuple(nested(item, what, depth + 1) for item in value)


def flatten(value: object) -> list[Any]:
    """The leaves of nested tuples, which a kernel's views fill with run-time values too."""
    return [x for item in value for x in flatten(item)] if isinstance(value, tuple) else [value]


def unflatten(leaves: Iterable[object], like: object) -> Any:
    """`leaves`, nested as `like` is."""
    remaining = iter(leaves)
    if isinstance(like, tuple):
        return tuple(unflatten(remaining, item) for item in like)
    return next(remaining)


def congruent(a: object, b: object) -> bool:
    """Whether `a` and `b` differ only in their leaves."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(congruent, a, b))
    return not isinstance(a, tuple) and not isinstance(b, tuple)


def spell(value: object) -> str:
    return f"({','.join(map(spell, value))})" if isinstance(value, tuple) else str(value)


def parse(text: str) -> tuple[Nested, Nested | None]:
    """The shape and the stride of `shape:stride`. The stride is None if it is left out."""
    tokens: Iterator[re.Match[str]] = _TOKEN.finditer(text)
    token = next(tokens, None)

    def accept(pattern: str) -> str:
        nonlocal token
        if token is None or not re.fullmatch(pattern, token[0]):
            return ""
        taken, token = token[0], next(tokens, None)
        return taken

    def unexpected(wanted: str) -> ValueError:
        found = f"{token[0]!r} at column {token.start() + 1}" if token else "the end"
        return ValueError(f"cannot read the layout {text!r}: expected {wanted}, but found {found}")

    def value(depth: int) -> Nested:
        if number := accept(r"_?-?[0-9]+"):
            return int(number.lstrip("_"))
        if depth == MAX_DEPTH or not accept(r"\("):
            raise unexpected("an integer" if depth == MAX_DEPTH else "an integer or '('")
        items = []
        while not accept(r"\)"):
            items.append(value(depth + 1))
            if not accept(",") and (token is None or token[0] != ")"):
                raise unexpected("',' or ')'")
        return tuple(items)

    shape = value(0)
    stride = value(0) if accept(":") else None
    if token is not None:
        raise unexpected("':' or the end" if stride is None else "the end")
    return shape, stride
