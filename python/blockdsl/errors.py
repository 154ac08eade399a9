"""The exceptions and warnings that blockdsl raises."""

from __future__ import annotations

import linecache
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ._mlir import ir


@dataclass(frozen=True)
class SourcePosition:
    """A place in a kernel's source. Lines and columns count characters from 1."""

    filename: str
    line: int
    column: int
    width: int = 1
    function: str | None = None
    text: str | None = None

    def __str__(self) -> str:
        heading = f"{self.filename}:{self.line}:{self.column}"
        if self.function:
            heading += f", in {self.function}"
        text = (self.text or linecache.getline(self.filename, self.line)).rstrip()
        if not text:
            return heading
        shown = text.lstrip()
        start = max(self.column - 1 - (len(text) - len(shown)), 0)
        margin = "".join(c if c == "\t" else " " for c in shown[:start])
        carets = "^" * max(min(self.width, len(shown) - start), 1)
        return f"{heading}\n    {shown}\n    {margin}{carets}"


def source_positions(location: ir.Location) -> list[SourcePosition]:
    """The source positions of an MLIR location: its own, then those of its callers."""
    if location.is_a_file():
        return [SourcePosition(location.filename, location.start_line, location.start_col)]
    if location.is_a_callsite():
        return source_positions(location.callee) + source_positions(location.caller)
    if location.is_a_name():
        return source_positions(location.child_loc)
    if location.is_a_fused():
        return next(filter(None, map(source_positions, location.locations)), [])
    return []


def describe_chain(positions: Sequence[SourcePosition], lead: str = "at") -> str:
    """The lines that follow a message: a place, then each call that led there."""
    if not positions:
        return ""
    place, *callers = positions
    return f"\n  {lead} {place}" + "".join(f"\n  called from {c}" for c in dict.fromkeys(callers))


class TritonError(Exception):
    """The base of `CompilationError` and `OutOfResources`, under the name that libraries catch."""


class CompilationError(TritonError):
    """A mistake in a kernel.

    `positions` holds the place of the mistake, then each `@jit` call that led there.
    """

    def __init__(self, message: str, positions: Sequence[SourcePosition] = ()) -> None:
        super().__init__(message, tuple(positions))
        self.message = message
        self.positions = tuple(positions)

    @classmethod
    def from_location(cls, location: ir.Location, message: str) -> Self:
        """The error for an MLIR diagnostic. `location` is an `ir.Location`."""
        return cls(message, source_positions(location))

    @property
    def filename(self) -> str | None:
        """The file that holds the mistake."""
        return self.positions[0].filename if self.positions else None

    @property
    def lineno(self) -> int | None:
        """The line of the mistake."""
        return self.positions[0].line if self.positions else None

    def __str__(self) -> str:
        return self.message + describe_chain(self.positions)


class CompileTimeAssertionFailure(CompilationError):
    """A `static_assert` that failed."""


class PTXASError(CompilationError):
    """ptxas refused a kernel, as it does for a mistake in inline PTX."""


class OutOfResources(TritonError):
    """A kernel needs more of the resource `name` than its target has."""

    def __init__(self, required: int, limit: int, name: str, advice: str = "") -> None:
        super().__init__(required, limit, name, advice)
        self.required = required
        self.limit = limit
        self.name = name
        self.advice = advice or "Reduce the block sizes or `num_stages`."

    def __str__(self) -> str:
        unit = " bytes" if self.name == "shared memory" else ""
        return (
            f"out of {self.name}: the kernel needs {self.required}{unit}, "
            f"and the limit is {self.limit}.\n{self.advice}"
        )


class AutotunerError(TritonError, ValueError):
    """A tuner is left with no configuration to try."""


class CheckError(Exception):
    """A fault that a checked launch (`BLOCKDSL_CHECK=1`) found.

    `kind` is "bounds", "overflow", "collision" or "race". The access is at `filename` and `lineno`.
    `program` is its three program ids, `index` its element's place in the block, and `argument` the
    name of the array, or None if that is not known.
    """

    kind: str
    filename: str
    lineno: int
    program: tuple[int, int, int]
    index: tuple[int, ...]
    argument: str | None


class OutsideViewWarning(UserWarning):
    """In a checked launch, an access left a view for another part of its storage."""


class OverlappingStoreWarning(UserWarning):
    """A store provably sends different elements to one address.

    A launch raises it, unless a warning filter for this category lets it through.
    """
