"""The picture of which thread holds each element of a value in a compiled kernel."""

from __future__ import annotations

import math
import re
from typing import NamedTuple, Protocol, runtime_checkable

from ._algebra import left_inverse
from ._layout import Layout, from_flat, size
from ._nested import integer
from ._picture import Cell, Picture

_WARP_SIZE = 32

# An extent, a stride and an axis. Without an axis, the digit makes copies.
_Digit = tuple[int, int, int | None]


class Variable(NamedTuple):
    """A block of a compiled kernel. `encoding` is the text of a `#block.layout`."""

    line: int
    shape: tuple[int, ...]
    encoding: str


@runtime_checkable
class Compiled(Protocol):
    """What a picture needs of a compiled kernel."""

    name: str
    target: str

    def find_variable(self, name: str, line: int | None) -> Variable: ...


def _digits(encoding: str, level: str) -> list[_Digit]:
    """The digits of one level in the text of a `#block.layout`."""
    (listed,) = re.findall(rf"\b{level} = \[(.*?)\]", encoding)
    digits = re.findall(r"(\d+):(\d+)(?: d(\d+))?", listed)
    return [
        (int(extent), int(stride), int(axis) if axis else None) for extent, stride, axis in digits
    ]


def draw_threads(kernel: Compiled, name: str, line: int | None = None) -> Picture:
    """The thread, and which of its elements, for each element of the variable `name`.

    `kernel` is compiled for a GPU. Of several assignments to `name`, this shows the one at `line`,
    or else the last. The last axis runs across, and the others down.
    """
    if not isinstance(kernel, Compiled):
        raise TypeError(
            f"`draw_threads` takes what a launch or `kernel.compile` returns, not {kernel!r}"
        )
    if not isinstance(name, str):
        raise TypeError(f"`name` must be the name of a variable, not {name!r}")
    if kernel.target == "cpu":
        raise ValueError(
            f"{kernel.name} is compiled for the CPU, where a program has no threads; "
            'use `kernel.compile(..., target="sm_90")`'
        )
    found = kernel.find_variable(name, None if line is None else integer(line, "`line`"))
    where = f"line {found.line}, {kernel.target}"
    title = f"{name} of {kernel.name} ({where}): {'x'.join(map(str, found.shape))}"
    return _draw(title, found.shape, found.encoding)


def _draw(title: str, shape: tuple[int, ...], encoding: str) -> Picture:
    threads = _digits(encoding, "lane") + _digits(encoding, "warp")
    digits = threads + _digits(encoding, "reg")
    padded = Layout([math.prod(n for n, _, a in digits if a == axis) for axis in range(len(shape))])
    extents, strides = zip(*padded._flat, strict=True)
    slots = from_flat([(n, 0 if a is None else step * strides[a]) for n, step, a in digits])
    owners, count = left_inverse(slots), math.prod(extent for extent, _, _ in threads)
    copies = size(slots) // size(padded)
    # How far one lane reaches along each axis. Shading these as a chessboard sets lanes apart.
    runs = {a: step for _, step, a in reversed(_digits(encoding, "lane")) if a is not None}

    def cell(row: int, column: int) -> Cell:
        coordinate = [column]
        for extent in reversed(shape[:-1]):
            row, position = divmod(row, extent)
            coordinate.insert(0, position)
        element, thread = divmod(owners(padded(coordinate)), count)
        squares = sum(coordinate[axis] // run for axis, run in runs.items())
        return Cell(f"T{thread}", str(element), thread // _WARP_SIZE, squares % 2 == 1)

    summary = f"{count} threads hold {size(slots) // count} each"
    if size(padded) > math.prod(shape):
        summary += f", padded to {'x'.join(map(str, extents))}"
    if copies > 1:
        summary += f"; each element is in {copies} threads, of which the first is shown"
    rule = encoding.removeprefix("#block.layout<").removesuffix(">")
    return Picture([title, rule, summary], (math.prod(shape[:-1]), shape[-1]), cell)
