"""A grid of coloured cells, as text or as SVG."""

from __future__ import annotations

import colorsys
import html
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_SIDE = 32  # how many rows and columns are shown unless the user chooses
_MAX_CELLS = 2**16
_HUES = (210, 30, 120, 310, 58, 255, 175, 355)


class Cell(NamedTuple):
    """`owner` names the tile or the thread. Any integer picks a `hue`."""

    owner: str
    label: str
    hue: int
    dark: bool = False

    @property
    def rgb(self) -> tuple[int, ...]:
        hue = _HUES[self.hue % len(_HUES)] / 360
        return tuple(
            round(255 * x) for x in colorsys.hls_to_rgb(hue, 0.87 - 0.13 * self.dark, 0.75)
        )


class Picture:
    """A coloured grid. A terminal prints it as text, and a notebook shows it as SVG.

    It shows at most 32 rows and columns; `picture[64:80, :48]` shows any others.
    """

    __iter__ = None

    def __init__(
        self,
        caption: list[str],
        shape: tuple[int, int],
        cell: Callable[[int, int], Cell],
        window: tuple[range, ...] | None = None,
    ) -> None:
        self._caption, self._shape, self._cell = caption, shape, cell
        self._rows, self._columns = window or (range(min(extent, _SIDE)) for extent in shape)

    def __getitem__(self, index: slice | tuple[slice, slice]) -> Picture:
        """The picture of these slices of all rows and of all columns."""
        parts = index if isinstance(index, tuple) else (index, slice(_SIDE))
        if len(parts) != 2 or not all(isinstance(part, slice) for part in parts):
            raise TypeError(f"index a picture with slices, as in [:8, 16:32], not with {index!r}")
        rows, columns = (range(n)[part] for n, part in zip(self._shape, parts, strict=True))
        if not 0 < len(rows) * len(columns) <= _MAX_CELLS:
            raise ValueError(
                f"a picture shows 1 to {_MAX_CELLS} cells, but these slices take "
                f"{len(rows)} x {len(columns)} of {self._shape[0]} x {self._shape[1]}"
            )
        return Picture(self._caption, self._shape, self._cell, (rows, columns))

    def text(self, color: bool | None = None) -> str:
        """The grid as text. By default it has colour if standard output is a terminal."""
        if color is None:
            color = bool(sys.stdout and sys.stdout.isatty()) and not os.environ.get("NO_COLOR")
        cells = self._cells()
        owner = max(len(cell.owner) for row in cells for cell in row)
        label = max(len(cell.label) for row in cells for cell in row)
        width = max(owner + bool(owner) + label, len(str(max(self._columns))))
        margin = len(str(max(self._rows)))

        def show(cell: Cell) -> str:
            words = f"{cell.owner}:{cell.label:<{label}}" if owner else cell.label
            padded = f" {words:>{width}} "
            paint = "\x1b[38;2;0;0;0;48;2;{};{};{}m".format(*cell.rgb)
            return f"{paint}{padded}\x1b[0m" if color else padded

        lines = [" " * (margin + 1) + "".join(f" {n:>{width}} " for n in self._columns)]
        for number, row in zip(self._rows, cells, strict=True):
            lines.append(f"{number:>{margin}} " + "".join(map(show, row)))
        return "\n".join(line.rstrip() for line in (*self._heading(), *lines))

    def svg(self) -> str:
        """The grid as an SVG document."""
        cells, heading = self._cells(), self._heading()
        words = [x for row in cells for cell in row for x in (cell.owner, cell.label)]
        letter, leading = 7.3, 17  # pixels of the 12-pixel font
        wide = max(30, round(letter * max(map(len, [*words, str(max(self._columns))]))) + 10)
        high = 32 if cells[0][0].owner else 26
        left, top = round(letter * len(str(max(self._rows)))) + 18, leading * len(heading) + 30
        width = max(left + wide * len(self._columns), round(letter * max(map(len, heading))) + 10)
        width, height = width + 10, top + high * len(self._rows) + 10

        def write(x: float, y: float, text: object, style: str = "") -> str:
            return f'<text x="{x:g}" y="{y:g}"{style}>{html.escape(str(text), quote=False)}</text>'

        grey = ' fill="#555"'
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="DejaVu Sans Mono, Menlo, monospace" '
            'font-size="12" text-anchor="middle">',
            f'<rect width="{width}" height="{height}" fill="white"/>',
        ]
        for i, line in enumerate(heading):
            parts.append(
                write(10, leading * (i + 1), line, ' text-anchor="start"' + grey * (i > 0))
            )
        for j, number in enumerate(self._columns):
            parts.append(write(left + wide * (j + 0.5), top - 6, number, grey))
        for i, (number, row) in enumerate(zip(self._rows, cells, strict=True)):
            y = top + high * i
            parts.append(write(left - 6, y + high / 2 + 4, number, ' text-anchor="end"' + grey))
            for j, cell in enumerate(row):
                x, fill = left + wide * j, bytes(cell.rgb).hex()
                parts.append(
                    f'<rect x="{x}" y="{y}" width="{wide - 1}" height="{high - 1}" fill="#{fill}"/>'
                    + (write(x + wide / 2, y + 13, cell.owner) if cell.owner else "")
                    + write(x + wide / 2, y + (26 if cell.owner else 17), cell.label)
                )
        return "\n".join([*parts, "</svg>\n"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the grid to a file whose name ends in `.svg`."""
        if Path(path).suffix.lower() != ".svg":
            raise ValueError(f"a picture is saved as SVG, so {os.fspath(path)!r} must end in .svg")
        Path(path).write_text(self.svg(), encoding="utf-8")

    def __repr__(self) -> str:
        return self.text()

    def _repr_svg_(self) -> str:
        return self.svg()

    def _cells(self) -> list[list[Cell]]:
        return [[self._cell(row, column) for column in self._columns] for row in self._rows]

    def _heading(self) -> list[str]:
        shown = len(self._rows), len(self._columns)
        note = "showing {} x {} of {} x {} cells".format(*shown, *self._shape)
        return self._caption if shown == self._shape else [*self._caption, note]
