"""Holds each operation on layouts to its defining equation, at every point of random layouts."""

import contextlib
import itertools
import math
import random

import pytest
from layout.random_layouts import arbitrary, injective, leaves, offsets, tiled, tiler_for, tiles

import blockdsl.layout as algebra
from blockdsl.layout import Layout, Swizzle, composition, cosize, rank, size

TRIALS = 200


@pytest.fixture
def rng():
    return random.Random(0)


def results(operation, make_arguments, trials=TRIALS):
    """The arguments and the result of each trial that is not refused, which most must not be."""
    found = []
    for _ in range(trials):
        arguments = make_arguments()
        with contextlib.suppress(ValueError):
            found.append((*arguments, operation(*arguments)))
    assert len(found) > trials // 3
    return found


def coordinate(shape, index):
    if not isinstance(shape, tuple):
        return index
    entries = []
    for mode in shape:
        index, within = divmod(index, math.prod(leaves(mode)))
        entries.append(coordinate(mode, within))
    return tuple(entries)


def is_a_layout(values):
    """Whether any shape:stride has these offsets, by trying each extent for its first mode."""
    return len(values) == 1 or any(
        all(value == i % n * values[1] + values[i - i % n] for i, value in enumerate(values))
        and is_a_layout(values[::n])
        for n in range(2, len(values) + 1)
        if len(values) % n == 0
    )


def test_an_index_and_its_coordinates_give_one_offset(rng):
    for layout in (arbitrary(rng, 40) for _ in range(TRIALS // 2)):
        expected, sizes = offsets(layout), tuple(map(size, layout))
        assert (size(layout), cosize(layout)) == (len(expected), max(expected) + 1)
        for index, offset in enumerate(expected):
            assert layout(index) == layout(coordinate(layout.shape, index)) == offset
            assert layout(*coordinate(sizes, index)) == offset


def test_text_reads_back(rng):
    for layout in (arbitrary(rng) for _ in range(TRIALS)):
        assert Layout(str(layout)) == eval(repr(layout)) == layout
        assert offsets(Layout(layout.shape)) == list(range(size(layout)))


def test_slice_keeps_the_modes_given_as_none(rng):
    for layout in (arbitrary(rng) for _ in range(TRIALS)):
        coord = tuple(rng.choice([None, rng.randrange(size(mode))]) for mode in layout)
        choices = [offsets(m) if c is None else [m(c)] for m, c in zip(layout, coord, strict=True)]
        part = layout.slice(coord)
        assert rank(part) == coord.count(None)
        assert [part.offset + x for x in offsets(part.layout)] == [
            sum(each) for each in itertools.product(*reversed(choices))
        ]


def test_coalesce_keeps_the_offsets_and_leaves_nothing_to_merge(rng):
    for layout in (rng.choice([arbitrary, injective])(rng) for _ in range(TRIALS)):
        flat = algebra.coalesce(layout)
        assert offsets(flat) == offsets(layout)
        assert size(flat) == 1 or all(mode.shape > 1 for mode in flat)
        assert all(a.shape * a.stride != b.stride for a, b in itertools.pairwise(flat))
        by_mode = algebra.coalesce(layout, (1,) * rank(layout))
        assert list(by_mode) == [algebra.coalesce(mode) for mode in layout]


def test_composition_is_one_function_after_the_other(rng):
    def pair():
        outer = arbitrary(rng, 400)
        inner = arbitrary(rng, 24)
        return (outer, inner) if cosize(inner) <= size(outer) else pair()

    for outer, inner, composed in results(composition, pair, 3 * TRIALS):
        values = offsets(outer)
        assert offsets(composed) == [values[index] for index in offsets(inner)], (outer, inner)
        if isinstance(inner.shape, tuple):
            assert list(map(size, composed)) == list(map(size, inner))


def test_composition_with_a_permutation_is_refused_only_if_no_layout_has_the_offsets(rng):
    refused = 0
    for outer in (injective(rng) for _ in range(TRIALS)):
        inner = Layout(rng.randint(1, size(outer)))
        values = offsets(outer)[: size(inner)]
        if is_a_layout(values):
            assert offsets(composition(outer, inner)) == values
        else:
            with pytest.raises(ValueError, match=r"cannot compose .* mode \d+:\d+"):
                composition(outer, inner)
            refused += 1
    assert refused > 20


def test_composition_continues_along_the_last_mode_whatever_its_extent(rng):
    def pair():
        head = arbitrary(rng, 12)
        outer = Layout((head.shape, rng.choice((1, 1, 2))), (head.stride, rng.choice((0, 1, 100))))
        return outer, Layout(size(head) * rng.choice((2, 3)), rng.choice((1, 2)))

    for outer, inner, composed in results(composition, pair):
        endless = offsets(Layout((outer.shape[0], 6), outer.stride))
        assert offsets(composed) == [endless[index] for index in offsets(inner)], (outer, inner)


def test_a_tile_that_overhangs_one_row():
    assert str(algebra.logical_divide(Layout("(4,1):(1,100)"), 8)) == "((4,2),1):((1,100),0)"
    assert str(algebra.logical_divide(Layout("(100,1):(1,0)"), 64)) == "(64,2):(1,64)"


def test_complement_places_copies_that_fill_without_overlap(rng):
    for layout in (injective(rng, 24) for _ in range(TRIALS)):
        wanted = rng.choice([3, 80, 176, cosize(layout)])
        starts = [tile[0] for tile in tiles(layout, wanted)]
        assert offsets(algebra.complement(layout, wanted)) == starts


def test_right_inverse(rng):
    for layout in (arbitrary(rng) for _ in range(TRIALS)):
        values, inverse = offsets(layout), algebra.right_inverse(layout)
        assert [values[index] for index in offsets(inverse)] == list(range(size(inverse)))
    for layout in (injective(rng) for _ in range(TRIALS)):
        first_missing = min(set(range(size(layout) + 1)) - set(offsets(layout)))
        assert size(algebra.right_inverse(layout)) == first_missing


def test_left_inverse_finds_the_first_index_of_each_offset(rng):
    layouts = [injective(rng) for _ in range(TRIALS)]
    pairs = [(layout, algebra.left_inverse(layout)) for layout in layouts]
    for layout, inverse in pairs + results(algebra.left_inverse, lambda: [arbitrary(rng)]):
        values, indices = offsets(layout), offsets(inverse)
        assert [indices[value] for value in values] == [values.index(value) for value in values]


def divisions(rng, trials=TRIALS):
    def pair():
        layout = injective(rng)
        return layout, tiler_for(rng, layout)

    return results(algebra.zipped_divide, pair, trials)


def assert_elements(found, indices, layout):
    """An overhanging element, whose index is None, may have any offset."""
    values = offsets(layout)
    assert found == [x if i is None else values[i] for x, i in zip(found, indices, strict=True)]


def test_zipped_divide_lists_each_tile_in_turn(rng):
    for layout, tiler, divided in divisions(rng):
        expected = tiled(layout, tiler)
        assert list(map(size, divided)) == [len(expected[0]), len(expected)]
        assert_elements(offsets(divided), list(itertools.chain(*expected)), layout)


def test_the_other_divides_regroup_the_same_modes(rng):
    for layout, tiler, (tile, rest) in divisions(rng):
        assert list(algebra.tiled_divide(layout, tiler)) == [tile, *rest]
        assert list(algebra.flat_divide(layout, tiler)) == [*tile, *rest]
        logical = algebra.logical_divide(layout, tiler)
        if not isinstance(tiler, tuple):
            assert list(logical) == [tile, rest]
        elif not any(isinstance(entry, tuple) for entry in tiler):
            cut, uncut = list(logical)[: len(tiler)], list(logical)[len(tiler) :]
            assert [mode[0] for mode in cut] == list(tile)
            assert [mode[1] for mode in cut] + uncut == list(rest)


def test_local_tile_is_one_tile_by_either_kind_of_coordinate(rng):
    for layout, tiler, (_, rest) in divisions(rng):
        expected = tiled(layout, tiler)
        index = rng.randrange(len(expected))
        coord = coordinate(tuple(map(size, rest)), index)
        tile = algebra.local_tile(layout, tiler, index)
        assert_elements([tile.offset + x for x in offsets(tile.layout)], expected[index], layout)
        assert algebra.local_tile(layout, tiler, coord) == tile
        kept = algebra.local_tile(layout, tiler, coord[:1])
        assert kept.slice(*[None] * rank(tile), *coord[1:]).offset == tile.offset


def test_local_partition_gives_each_thread_its_place_in_every_tile(rng):
    for threads in (injective(rng, 12, gaps=(1,)) for _ in range(TRIALS // 4)):
        tiler = tuple(map(size, threads))
        layout = Layout([rng.randint(1, 3) * n for n in tiler], [rng.randrange(99) for _ in tiler])
        expected, values = tiled(layout, tiler), offsets(layout)
        for place, thread in enumerate(offsets(threads)):
            part = algebra.local_partition(layout, threads, thread)
            assert list(map(part, range(size(part)))) == [values[tile[place]] for tile in expected]


def products(rng):
    return results(algebra.logical_product, lambda: (injective(rng, 12), injective(rng, 12)))


def test_logical_product_numbers_the_copies_by_the_tiler(rng):
    for block, tiler, product in products(rng):
        copies = tiles(block, cosize(block) * 2 * cosize(tiler))
        assert product[0] == block
        assert offsets(product) == [x for number in offsets(tiler) for x in copies[number]]


def test_blocked_and_raked_products_interleave_mode_by_mode(rng):
    for block, tiler, product in products(rng):
        blocked, raked = algebra.blocked_product(block, tiler), algebra.raked_product(block, tiler)
        sizes = list(itertools.zip_longest(map(size, block), map(size, tiler), fillvalue=1))
        for _ in range(8):
            i, j = rng.randrange(size(block)), rng.randrange(size(tiler))
            inner, outer = (
                coordinate(s, x) for s, x in zip(zip(*sizes, strict=True), (i, j), strict=True)
            )
            places = list(zip(inner, outer, sizes, strict=True))
            assert blocked([a + m * b for a, b, (m, _) in places]) == product(i, j)
            assert raked([b + n * a for a, b, (_, n) in places]) == product(i, j)


@pytest.mark.parametrize(
    "bits,base,shift", [(3, 0, 3), (2, 3, 3), (3, 4, 3), (2, 1, -3), (0, 2, 0)]
)
def test_swizzle_xors_one_field_into_another(bits, base, shift):
    swizzle = Swizzle(bits, base, shift)
    changed, source = (base, base + shift) if shift >= 0 else (base - shift, base)
    for offset in [*range(0, 2048, 3), 2**40 + 77]:
        assert swizzle(offset) == offset ^ (offset >> source) % 2**bits << changed
    layout = Layout((8, 24), (24, 1))
    tile = algebra.local_tile(composition(swizzle, layout), (4, 8), (1, 2))
    assert [tile(i, j) for i in range(4) for j in range(8)] == [
        swizzle(layout(i, j)) for i in range(4, 8) for j in range(16, 24)
    ]
