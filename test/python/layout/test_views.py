"""Views in kernels, against torch and against the definition of a tiling."""

import random
import re

import pytest
import torch
from language.harness import assert_matches, dense, import_file, normal, poisoned, translate
from layout.random_layouts import injective, offsets, tiled, tiler_for
from torch.nn.functional import pad

import blockdsl
import blockdsl.language as tl
from blockdsl.layout import Layout, Swizzle, composition, cosize, local_tile, zipped_divide


@blockdsl.jit
def copy_tile(source, target, out, tiler, coord, place):
    """Copies a tile between two views, and lists its elements in `out`, the first mode fastest."""
    block = tl.local_tile(source, tiler, coord).load(-1)
    tl.local_tile(target, tiler, coord).store(block)
    flat = tl.permute(block, tuple(reversed(range(len(block.shape))))).ravel()
    tl.store(out + place * flat.numel + tl.arange(0, flat.numel), flat)


@blockdsl.jit
def copy_tiles(x, y, out, LAYOUT: tl.constexpr, TILER: tl.constexpr):
    """The first program and the last are out of range."""
    i = tl.program_id(0)
    copy_tile(tl.make_view(x, LAYOUT), tl.make_view(y, LAYOUT), out, TILER, i - 1, i)


@blockdsl.jit
def copy_tiles_of_any_shape(x, y, out, shape, stride, TILER: tl.constexpr):
    i = tl.program_id(0)
    copy_tile(tl.make_view(x, shape, stride), tl.make_view(y, shape, stride), out, TILER, i - 1, i)


def check_tiles(device, layout, tiler, kernel, *geometry):
    values, tiles = offsets(layout), tiled(layout, tiler)
    nothing = [None] * len(tiles[0])
    x = normal(cosize(layout))
    y, out = (
        poisoned(len(x) + 64, device=device),
        poisoned(len(tiles) + 2, len(nothing), device=device),
    )
    kernel[(len(out),)](x.to(device), y, out, *geometry, tiler)
    expected = [[-1 if i is None else x[values[i]] for i in t] for t in (nothing, *tiles, nothing)]
    assert_matches(out, torch.tensor(expected), label=f"{layout} by {tiler}")
    written = poisoned(len(y))
    written[values] = x[values]
    assert_matches(y, written, label=f"{layout} by {tiler}")


@pytest.mark.parametrize(
    "layout,tiler",
    [
        ("((2,3),5):((15,1),3)", (4, 2)),
        ("(12,32)", Layout((4, 8))),
        ("(10,7):(7,1)", (Layout((2, 2), (1, 4)), Layout(3, 2))),
        ("((4,3),(2,5),2):((1,40),(4,8),120)", ((2, 2), 4)),
        ("(6,5)", 8),
        ("(3,9)", (None, 4)),
    ],
    ids=str,
)
def test_tiles_of_a_constant_layout(device, layout, tiler):
    check_tiles(device, Layout(layout), tiler, copy_tiles, Layout(layout))


def test_a_kernel_cuts_whatever_the_algebra_cuts():
    rng, checked = random.Random(0), 0
    while checked < 25:
        layout = injective(rng)
        tiler = tiler_for(rng, layout)
        try:
            zipped_divide(layout, tiler)
        except ValueError:
            with pytest.raises(blockdsl.CompilationError, match="no layout can express"):
                translate(copy_tiles, *[tl.pointer_type(tl.float32)] * 3, layout, tiler)
            continue
        check_tiles("cpu", layout, tiler, copy_tiles, layout)
        checked += 1


@pytest.mark.parametrize(
    "layout,tiler",
    [("(10,7,2):(7,1,70)", (4, 3)), ("(21,5):(6,1)", (Layout((2, 2), (1, 4)), Layout(2, 3)))],
    ids=str,
)
def test_tiles_of_a_run_time_shape(device, layout, tiler):
    layout = Layout(layout)
    check_tiles(device, layout, tiler, copy_tiles_of_any_shape, layout.shape, layout.stride)


@pytest.mark.parametrize("tiler", [2, Layout((4, 2))], ids=str)
def test_the_last_of_the_modes_cut_together_has_a_run_time_extent(device, tiler):
    @blockdsl.jit
    def kernel(x, y, out, n, TILER: tl.constexpr):
        i, shape, stride = tl.program_id(0), (4, n), (n, 1)
        copy_tile(
            tl.make_view(x, shape, stride), tl.make_view(y, shape, stride), out, TILER, i - 1, i
        )

    check_tiles(device, Layout((4, 5), (5, 1)), tiler, kernel, 5)


@blockdsl.jit
def product(rows, columns):
    acc = tl.zeros((rows.shape[0], columns.shape[0]), tl.float32)
    for k in range(rows.shape[2]):
        acc += tl.dot(rows[:, :, k].load(), tl.trans(columns[..., k]).load())
    return acc


@blockdsl.jit
def row_major(pointer, rows, columns):
    return tl.make_view(pointer, (rows, columns), (columns, 1))


@blockdsl.jit
def matmul(a, b, c, M, N, K, TILE: tl.constexpr):
    at = tl.program_id(0), tl.program_id(1), None
    rows = tl.local_tile(row_major(a, M, K), TILE, at, proj=(1, None, 1))
    columns = tl.local_tile(tl.make_view(b, (N, K)), TILE, at, proj=(None, 1, 1))
    out = tl.local_tile(row_major(c, M, N), TILE, at, proj=(1, 1, None))
    out.store(product(rows, columns))


def test_matmul_with_projections_and_overhang(device):
    a, b = normal(100, 80, dtype=torch.float16), normal(80, 144, dtype=torch.float16)
    c = poisoned(101, 144, device=device)
    matmul[(2, 3)](a.to(device), b.to(device), c, 100, 144, 80, (64, 64, 32))
    assert_matches(c, pad(a.double() @ b.double(), (0, 0, 0, 1), value=torch.nan), 1e-3)


def test_views_get_tma_and_wgmma():
    x = torch.empty(256, 256, dtype=torch.float16)
    options = {"target": "sm_90", "schedule": {"producers": 1}}
    ptx = matmul.compile(x, x, x, 256, 256, 256, (64, 64, 32), **options).asm["ptx"]
    assert "cp.async.bulk.tensor" in ptx and "wgmma.mma_async" in ptx
    assert "ld.global" not in ptx and "cp.async.c" not in ptx


def test_a_hierarchical_view_gets_wide_accesses():
    @blockdsl.jit
    def kernel(x, y, coord, LAYOUT: tl.constexpr):
        source, target = tl.make_view(x, LAYOUT), tl.make_view(y, LAYOUT)
        tl.local_tile(target, (16, 32), coord).store(tl.local_tile(source, (16, 32), coord).load())

    x, blocked = torch.empty(4096), Layout(((8, 8), (16, 4)), ((16, 512), (1, 128)))
    ptx = kernel.compile(x, x, 3, blocked, target="sm_80").asm["ptx"]
    accesses = re.findall(r"\b(?:ld|st)\.global\S*", ptx)
    assert accesses and all(re.search(r"v4\.\w32|v2\.\w64", x) for x in accesses)


def test_double_buffer(device):
    @blockdsl.jit
    def kernel(x, out, steps):
        buffers = tl.local_tile(tl.make_view(x, Layout((128, 4, 2))), (8, 4), (3,))
        tl.static_assert(buffers.shape == (8, 4, 1, 2))
        current, total = buffers[:, :, 0, 0], tl.zeros((8, 4), tl.float32)
        for step in range(steps):
            total = total * 2 + current.load()
            current = buffers[:, :, 0, 1 - step % 2]
        tl.make_view(out, (8, 4)).store(total)

    x, out = normal(2, 4, 128), poisoned(4, 8, device=device)
    kernel[(1,)](x.to(device), out, 3)
    assert_matches(out, 5 * x[0, :, 24:32] + 2 * x[1, :, 24:32], 1e-6)


def test_coordinates_of_nested_modes(device):
    @blockdsl.jit
    def kernel(x, out, i, LAYOUT: tl.constexpr, TILE: tl.constexpr):
        view = tl.make_view(x, LAYOUT)
        chosen = view[(0, None), :] if i > 9 else view[(i, None), :]
        tl.store(out + dense((3, 4)), chosen.load())
        tl.store(out + 12 + dense((3, 4)), tl.make_view(x, LAYOUT.slice((2, None), None)).load())
        tl.store(out + 24 + dense((3, 4)), view.permute(1, 0)[i, :].load().reshape(3, 4))
        tl.make_view(out + 36, (3, 4), (4, 1)).store(tl.make_view(x, TILE).load())
        tl.make_view(out + 48, 12).store(view[i + 4, LAYOUT[1].shape - 1].load())

    layout = Layout(((4, 3), 4), ((12, 1), 3))
    x, out = normal(4, 4, 3), poisoned(5, 3, 4, device=device)
    kernel[(1,)](x.to(device), out, 3, layout, local_tile(layout, ((1, 3), 4), ((1, 0), 0)))
    expected = [x[3].T, x[2].T, x[:, 3].T, x[1].T, x[3, 3, 1].expand(3, 4)]
    assert_matches(out, torch.stack(expected))


def test_elements_are_converted(device):
    @blockdsl.jit
    def kernel(flags, halves, n):
        tile = tl.local_tile(tl.make_view(flags, n), 8, 0)
        tl.make_view(halves, ((2, 4),)).store(tile.load(other=True))
        tile.store(tl.arange(0, 8) * 128)

    before = torch.rand(8) < 0.5
    flags, halves = before.clone().to(device), poisoned(8, dtype=torch.float16, device=device)
    kernel[(1,)](flags, halves, 5)
    assert halves.tolist() == [*before[:5].tolist(), 1, 1, 1]
    assert flags.tolist() == [False, True, True, True, True, *before[5:].tolist()]


def test_an_empty_array_is_not_touched(device):
    x, y, out = (poisoned(8, device=device) for _ in range(3))
    copy_tiles_of_any_shape[(2,)](x.fill_(1), y, out, (0, 3), (3, 1), (2, 2))
    assert out.tolist() == [-1] * 8 and y.isnan().all()


def test_offsets_and_extents_beyond_32_bits(device):
    @blockdsl.jit
    def kernel(x, out, extent, tile, stride):
        start = x - tile.to(tl.int64) * 16
        long, tall = tl.make_view(start, extent), tl.make_view(start, (2**29, 16), (stride, 1))
        tl.store(out + tl.arange(0, 16), tl.local_tile(long, 16, tile).load(-1))
        tl.store(out + 16 + tl.arange(0, 16), tall[tile].load())

    x, out = normal(16), poisoned(2, 16, device=device)
    kernel[(1,)](x.to(device), out, 2**32 + 5, 2**28, 16)
    assert_matches(out, torch.stack([pad(x[:5], (0, 11), value=-1), x]))


SWIZZLED = composition(Swizzle(1, 0, 1), Layout(4))

MISTAKES = {
    "tl.make_view(n, 4)": "takes a pointer",
    "tl.make_view(p)": "either a shape with its strides, or a layout",
    "tl.make_view(p, layout=(4, 4))": "must be a blockdsl.layout.Layout",
    "tl.make_view(p, SWIZZLED)": "cannot have the swizzle",
    "tl.make_view(p, (4, n), (1,))": "different modes",
    "tl.make_view(p, (4, -1))": "cannot be negative",
    "tl.make_view(p, (4, 0.5))": "takes integers",
    "tl.local_tile(p, 4, 0)": "takes a view",
    "tl.local_tile(v, (n, 2), 0)": "must be known at compile time",
    "tl.local_tile(v, (0, 2), 0)": "must be positive",
    "tl.local_tile(v, (2, 2, 2), 0)": "has 3 modes, but the shape (6,?) has only 2",
    "tl.local_tile(v, (2, 2), (0, 0, 0))": "has 3 entries, but its mode has the shape (3,?)",
    "tl.local_tile(v, (2, 2), (3, 0))": "coordinate 3 is outside",
    "tl.local_tile(v, (2, 2), (0, -1))": "coordinate -1 is outside",
    "tl.local_tile(v, (2, 2), (0, 0), proj=(1, None, 1))": "`proj` must be a tuple",
    "tl.local_tile(v, 4, 0)": "modes of shape (6,?) by the tiler 4:1: its tiles would straddle",
    "tl.local_tile(v.T, Layout(4), 0)": "only the last of the modes",
    "tl.local_tile(v, Layout((2, 2), (1, 1)), 0)": "overlap",
    "v[1:3]": "cannot be sliced",
    "v[tl.arange(0, 2)]": "must be a scalar",
    "v.load()": "take a tile of it",
    "v[:, 0].store(tl.arange(0, 4))": "cannot broadcast the stored value",
    "v.permute(0, 0)": "not a permutation",
}


@pytest.mark.parametrize("statement", MISTAKES)
def test_mistake(statement, tmp_path):
    lines = ["from layout.test_views import *", "@blockdsl.jit", "def kernel(p, n):"]
    lines += ["    v = tl.make_view(p, (6, n), (n, 1))", f"    {statement}\n"]
    kernel = import_file(tmp_path / "mistake.py", "\n".join(lines))["kernel"]
    with pytest.raises(blockdsl.CompilationError) as caught:
        translate(kernel, tl.pointer_type(tl.float32), tl.int32)
    assert MISTAKES[statement] in caught.value.message and caught.value.lineno == 5
