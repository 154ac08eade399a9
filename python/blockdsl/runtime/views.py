"""Which addresses are an array's own elements, for checked launches."""

from typing import NamedTuple

from .arrays import Array
from .spans import Span


class View(NamedTuple):
    """A `View` of lib/Runtime/View.h: a piece of memory, repeated along some axes."""

    begin: int
    piece_bytes: int
    axes: tuple[tuple[int, int], ...] = ()  # strides in bytes, largest first, with their extents

    def moved(self, distance: int) -> "View":
        return self._replace(begin=self.begin + distance)


def view_of(array: Array | None, storage: Span) -> View:
    """Where axes interleave, the gaps between their elements count as part of the view."""
    if array is None or not array.is_bounded:
        return View(storage.begin, storage.end - storage.begin)
    if 0 in array.shape:
        return View(array.address, 0)
    piece = reach = array.element_bytes
    axes: list[tuple[int, int]] = []
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if stride == 0 or extent == 1:
            continue
        has_gaps = stride >= reach if axes else stride > reach
        reach += (extent - 1) * stride
        if has_gaps:
            axes.insert(0, (stride, extent))
        else:
            piece, axes = reach, []
    return View(array.span.begin, piece, tuple(axes))
