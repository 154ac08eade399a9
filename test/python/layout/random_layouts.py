"""Random layouts, and their values by a definition that shares no code with the library."""

import itertools
import math

from blockdsl.layout import Layout

EXTENTS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 8)


def leaves(tree):
    return [x for item in tree for x in leaves(item)] if isinstance(tree, tuple) else [tree]


def offsets(layout):
    """Every offset, with the first coordinate varying fastest."""
    pairs = zip(leaves(layout.shape), leaves(layout.stride), strict=True)
    terms = [[i * stride for i in range(extent)] for extent, stride in pairs]
    return [sum(each) for each in itertools.product(*reversed(terms))]


def _nested(rng, extents, strides):
    """The layout of these digits, in order, some of them grouped."""
    modes = list(zip(extents, strides, strict=True))
    while len(modes) > 1 and rng.random() < 0.4:
        first = rng.randrange(len(modes) - 1)
        modes[first : first + 2] = [tuple(zip(*modes[first : first + 2], strict=True))]
    if len(modes) == 1 and rng.random() < 0.5:
        return Layout(*modes[0])
    return Layout(*zip(*modes, strict=True))


def _extents(rng, most):
    while True:
        extents = [rng.choice(EXTENTS) for _ in range(rng.randint(1, 4))]
        if math.prod(extents) <= most:
            return extents


def arbitrary(rng, most=120):
    """A layout that may overlap itself or broadcast."""
    extents = _extents(rng, most)
    return _nested(rng, extents, [rng.choice((0, 1, 1, 2, 3, 4, 6, 8, 12, 24)) for _ in extents])


def injective(rng, most=120, gaps=(1, 1, 2, 3)):
    """A layout whose modes nest in some order. With `gaps=(1,)` it is a permutation."""
    extents = _extents(rng, most)
    strides, filled = [0] * len(extents), 1
    for digit in rng.sample(range(len(extents)), len(extents)):
        strides[digit] = filled * rng.choice(gaps)
        filled = strides[digit] * extents[digit]
    return _nested(rng, extents, strides)


def tiler_for(rng, layout):
    """An integer, a layout, or a tuple of tilers for some leading modes of `layout`."""
    if isinstance(layout.shape, tuple) and rng.random() < 0.7:
        return tuple(tiler_for(rng, mode) for mode in list(layout)[: rng.randint(1, 4)])
    return rng.choice(EXTENTS) if rng.random() < 0.6 else injective(rng, 8, (1, 1, 2))


def tiles(tiler, extent):
    """The indices in each tile: greedily, the least shifts of `tiler` that cover `extent`."""
    tile = offsets(tiler if isinstance(tiler, Layout) else Layout(tiler))
    covered, found = set(), []
    for start in itertools.count():
        if start >= extent and len(covered) == max(covered) + 1:
            return found
        if start not in covered:
            found.append([start + index for index in tile])
            covered.update(found[-1])


def tiled(layout, tiler):
    """The index into `layout` of each element of each tile, or None where a tile overhangs."""
    extent = math.prod(leaves(layout.shape))
    if not isinstance(tiler, tuple):
        found = tiles(1 if tiler is None else tiler, extent)
        return [[index if index < extent else None for index in tile] for tile in found]
    result, weight = [[0]], 1
    for mode, entry in itertools.zip_longest(layout, tiler):
        result = [
            [None if None in (a, b) else a + weight * b for b in outer for a in inner]
            for outer in tiled(mode, entry)
            for inner in result
        ]
        weight *= math.prod(leaves(mode.shape))
    return result
