"""Divides and products, and the tile of a program or of a thread.

A divide gives each cut mode two parts: where an element is in its tile, and which tile that is.
The four differ in how they group those. For modes (M, N, L) and a tiler of two modes:

    logical  ((tile M, rest M), (tile N, rest N), L)
    zipped   ((tile M, tile N), (rest M, rest N, L))
    tiled    ((tile M, tile N), rest M, rest N, L)
    flat     (tile M, tile N, rest M, rest N, L)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._algebra import by_mode, coalesce, complement, composition, left_inverse, paired
from ._layout import (
    AnyLayout,
    ComposedLayout,
    Layout,
    Tiler,
    cosize,
    domain,
    join,
    plain,
    rank,
    reindexed,
    size,
)
from ._nested import Coordinate, integer, spell


def _divide(layout: Layout, tiler: Layout) -> Layout:
    indices = join([tiler, complement(tiler, size(layout))])
    try:
        return composition(layout, indices)
    except ValueError:
        if layout._flat[-1][0] > 1:
            raise
    # Only overhanging elements reach a last mode of extent 1. Where no layout can send them along
    # it, they may as well continue the mode before.
    return composition(coalesce(layout), indices)


def _zip(layout: Layout, tiler: Tiler) -> Layout:
    if not isinstance(tiler, tuple | list):
        return by_mode(_divide, layout, 1 if tiler is None else tiler)
    pairs, others = paired(layout, tiler)
    cut = [_zip(mode, entry) for mode, entry in pairs]
    return join([join(mode[0] for mode in cut), join([*(mode[1] for mode in cut), *others])])


def logical_divide(layout: AnyLayout, tiler: Tiler) -> AnyLayout:
    """Splits `layout`, or for a tuple each of its leading modes, into (tile, rest)."""
    return reindexed(layout, "`logical_divide`", lambda whole: by_mode(_divide, whole, tiler))


def zipped_divide(layout: AnyLayout, tiler: Tiler) -> AnyLayout:
    """`logical_divide`, as ((tile modes), (rest modes))."""
    return reindexed(layout, "`zipped_divide`", lambda whole: _zip(whole, tiler))


def tiled_divide(layout: AnyLayout, tiler: Tiler) -> AnyLayout:
    """`logical_divide`, as ((tile modes), rest modes...)."""

    def divide(whole: Layout) -> Layout:
        zipped: Layout = _zip(whole, tiler)
        return join([zipped[0], *zipped[1]])

    return reindexed(layout, "`tiled_divide`", divide)


def flat_divide(layout: AnyLayout, tiler: Tiler) -> AnyLayout:
    """`logical_divide`, as (tile modes..., rest modes...)."""

    def divide(whole: Layout) -> Layout:
        return join(mode for half in _zip(whole, tiler) for mode in half)

    return reindexed(layout, "`flat_divide`", divide)


def _multiply(block: Layout, tiler: Layout) -> Layout:
    return join([block, composition(complement(block, size(block) * cosize(tiler)), tiler)])


def logical_product(block: Layout, tiler: Tiler) -> Layout:
    """(block, copies): `block` repeated in the order of `tiler`. A tuple repeats mode by mode."""
    return by_mode(_multiply, plain(block, "`logical_product`"), tiler)


def _interleaved(block: Layout, tiler: Layout, order: int) -> Layout:
    modes = max(rank(block), rank(tiler))
    padded = (join([*each, *[Layout(1)] * (modes - rank(each))]) for each in (block, tiler))
    return join(coalesce(join(pair[::order])) for pair in zip(*_multiply(*padded), strict=True))


def blocked_product(block: Layout, tiler: Layout) -> Layout:
    """`logical_product`, with mode `i` as (block mode `i`, copies mode `i`), coalesced."""
    return _interleaved(plain(block, "`blocked_product`"), plain(tiler, "`blocked_product`"), 1)


def raked_product(block: Layout, tiler: Layout) -> Layout:
    """`logical_product`, with mode `i` as (copies mode `i`, block mode `i`), coalesced."""
    return _interleaved(plain(block, "`raked_product`"), plain(tiler, "`raked_product`"), -1)


def projected(proj: Any, *tuples: Any) -> list[tuple[Any, ...]]:
    """Each of `tuples`, without the entries for which `proj` holds None."""
    if not all(isinstance(x, tuple | list) and len(x) == len(proj) for x in (proj, *tuples)):
        given = " and ".join(spell(each) for each in tuples)
        raise ValueError(f"`proj` must be a tuple with an entry for each mode of {given}")
    return [
        tuple(x for x, keep in zip(each, proj, strict=True) if keep is not None) for each in tuples
    ]


def _keeping(mode: Layout, coord: Sequence[Coordinate] = ()) -> tuple[Coordinate, ...]:
    return (*coord, *[None] * (rank(mode) - len(coord)))


def local_tile(
    layout: Layout | ComposedLayout,
    tiler: Tiler,
    coord: Coordinate,
    proj: Sequence[object] | None = None,
) -> ComposedLayout:
    """The tile at `coord`: `zipped_divide`, then a slice of the rest mode.

    An integer `coord` indexes all rest modes at once, the first fastest. A tuple indexes them one
    by one, and those given as `None` or left out stay as modes of the result, after the tile's.
    `proj` drops the entries of `tiler` and `coord` where it holds `None`.
    """
    if isinstance(layout, ComposedLayout):
        return layout._around(local_tile(layout.layout, tiler, coord, proj))
    if proj is not None:
        tiler, coord = projected(proj, tiler, coord)
    divided = _zip(plain(layout, "`local_tile`"), tiler)
    if isinstance(coord, tuple | list | None):
        coord = _keeping(divided[1], coord or ())
    return divided.slice(_keeping(divided[0]), coord)


def local_partition(
    layout: Layout | ComposedLayout,
    threads: Layout,
    index: int,
    proj: Sequence[object] | None = None,
) -> ComposedLayout:
    """The elements of thread `index`: one from each tile of the shape of `threads`.

    `threads` maps each place in a tile to its thread. `proj` drops the modes of `threads` where it
    holds `None`, so that threads which differ only there get the same elements.
    """
    index, inverse = integer(index, "`index`"), left_inverse(plain(threads, "`local_partition`"))
    place = inverse(index) if 0 <= index < size(inverse) else None
    if place is None or place >= size(threads) or threads(place) != index:
        raise ValueError(f"there is no thread {index} in {threads}")
    tiler: Any = tuple(size(mode) for mode in threads)
    coord: Any = ()
    for extent in tiler:
        coord, place = (*coord, place % extent), place // extent
    if proj is not None:
        tiler, coord = projected(proj, tiler, coord)
    elif not isinstance(threads.shape, tuple):
        tiler, coord = tiler[0], coord[0]
    divided = _zip(domain(layout, "`local_partition`"), tiler)
    part = divided.slice(coord, _keeping(divided[1]))
    return layout._around(part) if isinstance(layout, ComposedLayout) else part
