"""Pictures, read back from their text and their SVG."""

import random
import re
import sys
from xml.etree import ElementTree

import pytest
import torch
from layout.random_layouts import injective, offsets, tiled, tiler_for

import blockdsl
import blockdsl.language as tl
from blockdsl.layout import Layout, draw, draw_threads, size, zipped_divide


def cells(picture):
    """The numbers in each cell of the text, by row and column."""
    lines = picture.text(color=False).splitlines()
    header = next(number for number, line in enumerate(lines) if line.startswith(" "))
    rows = [line.split()[1:] for line in lines[header + 1 :]]
    return [[tuple(map(int, re.findall(r"-?\d+", cell))) for cell in row] for row in rows]


def by_index(picture):
    return [cell for column in zip(*cells(picture[:, :]), strict=True) for cell in column]


def test_each_cell_has_its_offset_and_its_tile():
    rng, drawn = random.Random(0), 0
    while drawn < 60:
        layout = injective(rng)
        tiler, values = tiler_for(rng, layout), offsets(layout)
        assert by_index(draw(layout)) == [(value,) for value in values]
        try:
            zipped_divide(layout, tiler)
        except ValueError:
            continue
        owner = {i: number for number, tile in enumerate(tiled(layout, tiler)) for i in tile}
        assert by_index(draw(layout, tiler)) == [(owner[i], values[i]) for i in range(size(layout))]
        drawn += 1


def test_svg_and_coloured_text_show_the_same_cells(tmp_path):
    picture = draw(Layout((9, 4), (-4, 1)), (1, 2))
    picture.save(tmp_path / "tiles.svg")
    root = ElementTree.parse(tmp_path / "tiles.svg").getroot()
    fills = [rect.get("fill") for rect in root.findall("{*}rect")[1:]]
    painted = re.findall(r"48;2;(\d+);(\d+);(\d+)m *(#\d+):(-?\d+)", picture.text(color=True))
    assert fills == ["#" + bytes(map(int, cell[:3])).hex() for cell in painted]
    words = " ".join(text.text for text in root.findall("{*}text"))
    assert len(painted) == 36 and all(f"{tile} {offset}" in words for *_, tile, offset in painted)
    assert fills[0] == fills[1] and len({fills[0], fills[2], fills[4]}) == 3
    assert picture._repr_svg_() == (tmp_path / "tiles.svg").read_text()


@pytest.mark.parametrize("terminal,no_color", [(True, ""), (True, "1"), (False, "")])
def test_only_a_terminal_gets_colour(terminal, no_color, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    assert ("\x1b[" in str(draw(Layout(4)))) == (terminal and not no_color)


def test_a_large_picture_is_cropped(tmp_path):
    picture = draw(Layout((10**6, 10**6)))
    assert "showing 32 x 32 of 1000000 x 1000000" in str(picture)
    assert cells(picture[-2:, 5:6]) == [[(5_999_998,)], [(5_999_999,)]]
    for rows in slice(None), slice(5, 5):
        with pytest.raises(ValueError, match="1 to 65536 cells"):
            picture[rows]
    with pytest.raises(TypeError, match="with slices"):
        picture[3, 4]
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        picture.save(tmp_path / "picture.png")


@blockdsl.jit
def product(a, b, c, K):
    m, k = tl.arange(0, 64), tl.arange(0, 32)
    acc = tl.zeros((64, 64), tl.float32)
    for start in range(0, K, 32):
        lhs = tl.load(a + m[:, None] * K + start + k[None, :])
        acc += tl.dot(lhs, tl.load(b + (start + k[:, None]) * 64 + m[None, :]))
    peak = tl.max(acc, axis=1)
    tl.store(c + m[:, None] * 64 + m[None, :], acc - peak[:, None])


def compiled_product(target):
    x = torch.empty(64, 64, dtype=torch.float16)
    return product.compile(x, x, x, 64, target=target)


def test_an_accumulator_has_the_layout_of_the_instruction():
    kernel = compiled_product("sm_90")
    for row, held in enumerate(cells(draw_threads(kernel, "acc")[:, :])):
        threads = [row // 16 * 32 + row % 8 * 4 + column % 8 // 2 for column in range(64)]
        assert [thread for thread, _ in held] == threads
    assert "each element is in 4 threads" in str(draw_threads(kernel, "peak"))


@pytest.mark.parametrize("shape,warps", [((80,), 1), ((3, 176), 3), ((2, 5, 24), 2)])
def test_each_element_has_a_slot_of_its_own(shape, warps):
    @blockdsl.jit
    def kernel(x, SHAPE: tl.constexpr):
        view = tl.make_view(x, SHAPE[::-1]).permute(tuple(reversed(range(len(SHAPE)))))
        doubled = view.load() * 2
        view.store(doubled + 1)

    x = torch.empty(shape)
    picture = draw_threads(kernel.compile(x, shape, num_warps=warps, target="sm_80"), "doubled")
    slots = [cell for row in cells(picture[:, :]) for cell in row]
    assert len(set(slots)) == x.numel() and max(slots)[0] < 32 * warps
    assert slots[:2] == [(0, 0), (0, 1)]


def test_merged_programs_are_rows_of_one_picture():
    @blockdsl.jit
    def kernel(x):
        at = x + tl.program_id(0) * 32 + tl.arange(0, 32)
        doubled = tl.load(at) * 2
        tl.store(at, doubled)

    compiled = kernel.compile(torch.empty(32), target="sm_80", schedule={"merge": 4})
    rows = cells(draw_threads(compiled, "doubled")[:, :])
    assert len(rows) == 4 and len({cell for row in rows for cell in row}) == 4 * 32


def test_a_line_chooses_among_assignments():
    @blockdsl.jit
    def kernel(x):
        block = tl.load(x + tl.arange(0, 48))
        block = tl.sum(block.reshape(6, 8), axis=1)
        tl.store(x + tl.arange(0, 6), block)

    compiled = kernel.compile(torch.empty(48), target="sm_80")
    first = kernel.fn.__code__.co_firstlineno + 2
    assert len(by_index(draw_threads(compiled, "block"))) == 6
    assert len(by_index(draw_threads(compiled, "block", first))) == 48
    with pytest.raises(ValueError, match=f"its lines: {first}, {first + 1}"):
        draw_threads(compiled, "block", 1)


@pytest.mark.parametrize(
    "target,name,message",
    [
        ("cpu", "acc", "compiled for the CPU"),
        ("sm_90", "ac", "with blocks: acc, k, lhs, m, peak"),
        ("sm_90", "lhs", "straight to shared memory"),
        ("sm_80", "lhs", "straight to shared memory"),
        ("sm_90", "k", "no layout of its own"),
    ],
)
def test_a_variable_without_a_layout_is_explained(target, name, message):
    with pytest.raises(ValueError, match=message):
        draw_threads(compiled_product(target), name)


def test_a_kernel_must_be_compiled_first():
    with pytest.raises(TypeError, match=r"`kernel\.compile`"):
        draw_threads(product, "acc")
