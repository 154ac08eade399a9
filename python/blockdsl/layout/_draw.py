"""Pictures of a layout and of its tiles."""

from __future__ import annotations

from collections.abc import Callable

from ._algebra import as_layout, left_inverse
from ._layout import ComposedLayout, Layout, Tiler, domain, rank, size
from ._nested import spell
from ._picture import Cell, Picture
from ._tiling import logical_divide, zipped_divide

# Gives the coordinate and the extent of each rest mode, for the tile that holds an index.
_Locator = Callable[[int], list[tuple[int, int]]]


def _locator(layout: Layout, tiler: Tiler) -> _Locator:
    if not isinstance(tiler, tuple | list):
        tile = as_layout(1 if tiler is None else tiler)
        divided = logical_divide(Layout(size(layout)), tile)
        inverse, each, count = left_inverse(divided), size(tile), size(divided[1])
        return lambda index: [(inverse(index) // each, count)]
    entries = [*tiler, *[None] * (rank(layout) - len(tiler))]
    modes = [(size(m), _locator(m, entry)) for m, entry in zip(layout, entries, strict=True)]

    def locate(index: int) -> list[tuple[int, int]]:
        places = []
        for extent, inner in modes:
            index, within = divmod(index, extent)
            places += inner(within)
        return places

    return locate


def draw(layout: Layout | ComposedLayout, tiler: Tiler = None) -> Picture:
    """The offset at each coordinate. Mode 0 runs down, and the others across.

    With a `tiler`, each tile has a colour, and its number as an integer `coord` of `local_tile`.
    """
    whole = domain(layout, "`draw`")
    rows = size(whole[0]) if rank(whole) > 1 else 1
    shape = rows, size(whole) // rows

    def by_offset(row: int, column: int) -> Cell:
        offset = layout(row + rows * column)
        return Cell("", str(offset), offset)

    if tiler is None:
        return Picture([str(layout)], shape, by_offset)
    caption = [f"{layout} in tiles of {spell(tiler)}", f"= {zipped_divide(whole, tiler)}"]
    locate = _locator(whole, tiler)

    def by_tile(row: int, column: int) -> Cell:
        index, number, hue = row + rows * column, 0, 0
        for position, extent in reversed(locate(index)):
            # An odd weight gives neighbouring tiles different colours.
            number, hue = number * extent + position, hue * 3 + position
        return Cell(f"#{number}", str(layout(index)), hue)

    return Picture(caption, shape, by_tile)
