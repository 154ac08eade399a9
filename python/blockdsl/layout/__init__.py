"""Layouts, which map coordinates to offsets, with their algebra and their pictures."""

from ._algebra import coalesce, complement, composition, left_inverse, right_inverse
from ._draw import draw
from ._layout import ComposedLayout, Layout, cosize, rank, size
from ._picture import Picture
from ._swizzle import Swizzle
from ._threads import draw_threads
from ._tiling import (
    blocked_product,
    flat_divide,
    local_partition,
    local_tile,
    logical_divide,
    logical_product,
    raked_product,
    tiled_divide,
    zipped_divide,
)

__all__ = [
    "ComposedLayout",
    "Layout",
    "Picture",
    "Swizzle",
    "blocked_product",
    "coalesce",
    "complement",
    "composition",
    "cosize",
    "draw",
    "draw_threads",
    "flat_divide",
    "left_inverse",
    "local_partition",
    "local_tile",
    "logical_divide",
    "logical_product",
    "raked_product",
    "rank",
    "right_inverse",
    "size",
    "tiled_divide",
    "zipped_divide",
]
