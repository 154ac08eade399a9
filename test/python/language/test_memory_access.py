"""Masks, pointer arithmetic, atomics, descriptors, block pointers and views."""

import math
import re

import pytest
import torch
from language.harness import assert_matches, dense, i32, integers, normal, poisoned
from torch.nn.functional import pad

import blockdsl
import blockdsl.language as tl


def test_masked_lanes_are_not_touched(device):
    @blockdsl.jit
    def kernel(x, out, count):
        i = tl.arange(0, 12)
        wild = x + tl.where(i < count, i, 2**40 + i.to(tl.int64))
        tl.store(out + i, tl.load(wild, i < count))
        tl.store(out + 12 + i, tl.load(wild, i < count, -1.5, eviction_policy="evict_last"))
        tl.store(out + 24 + i, tl.load(x + 2), mask=i % 2 == 0)

    x, out = normal(7), poisoned(3, 12, device=device)
    kernel[(1,)](x.to(device), out, 7)
    spread = torch.where(torch.arange(12) % 2 == 0, x[2], math.nan)
    assert_matches(out, torch.stack([pad(x, (0, 5)), pad(x, (0, 5), value=-1.5), spread]))


def test_pointer_arithmetic_and_conversions(device):
    @blockdsl.jit
    def kernel(x, table, out):
        i = tl.arange(0, 4)
        from_table = tl.load(table).to(tl.pointer_type(tl.int32))
        tl.store(out + i, tl.load(from_table + (i + 200).to(tl.uint8)))
        tl.store(4 + out + i, tl.load(x + 9 - i))
        tl.store(out + 8 + i, tl.load(x.to(tl.pointer_type(tl.int16)) + 2 * i))
        tl.store(out + 12 + i, tl.load(tl.where(x + i < x + 2, x, from_table + 1)))

    x, out = integers(204).to(device), poisoned(4, 4, dtype=torch.int32, device=device)
    kernel[(1,)](x, torch.tensor([x.data_ptr()], device=device), out)
    assert_matches(out, x[i32([range(200, 204), range(9, 5, -1), range(4), [0, 0, 1, 1]])])


def test_barrier_orders_a_program_s_own_accesses(device):
    @blockdsl.jit
    def kernel(x, scratch, out):
        i = tl.arange(0, 300)
        tl.store(scratch + i, tl.load(x + i))
        tl.debug_barrier()
        tl.store(out + i, tl.load(scratch + 299 - i))

    x, scratch, out = normal(300).to(device), *poisoned(2, 300, device=device)
    kernel[(1,)](x, scratch, out)
    assert_matches(out, x.flip(0))


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "float32", "float64"])
def test_atomic_add_max_and_min(device, dtype):
    @blockdsl.jit
    def kernel(x, out):
        i = tl.arange(0, 10)
        row = tl.load(x + tl.program_id(0) * 10 + i)
        tl.atomic_add(out + i, row, mask=i != 3, sem="relaxed")
        tl.atomic_max(out + 10 + i, row)
        tl.atomic_min(out + 20 + i, row, scope="sys")

    x = integers(20, 10).numpy().astype(dtype)
    out = torch.zeros(3, 10, dtype=getattr(torch, dtype), device=device)
    kernel[(20,)](torch.from_numpy(x).to(device), out)
    total = x.sum(0, dtype=dtype)
    total[3] = 0
    for got, want in zip(out, [total, x.max(0, initial=0), x.min(0, initial=0)], strict=True):
        assert_matches(got, want)


def test_bitwise_atomics_and_a_lock(device):
    @blockdsl.jit
    def kernel(words, halves, lock, total):
        bit = 1 << tl.program_id(0)
        tl.atomic_or(words, bit)
        tl.atomic_and(words + 1, ~bit)
        tl.atomic_xor(words + 2, bit | 1)
        tl.atomic_add(halves + tl.arange(0, 6) % 3, 0.5)
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(total, tl.load(total) + bit)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)

    words, lock, total = (i32(x).to(device) for x in ([0, -1, 0], 0, 0))
    halves = torch.zeros(3, dtype=torch.float16, device=device)
    kernel[(8,)](words, halves, lock, total)
    assert (words.tolist(), lock.item(), total.item()) == ([255, -256, 254], 0, 255)
    assert halves.tolist() == [8, 8, 8]


@pytest.mark.parametrize("row,column", [(2, 8), (8, 16), (-3, -8)])
def test_descriptor_tiles_may_overhang(device, row, column):
    @blockdsl.jit
    def kernel(x, tile, copy, rows, columns, row, column):
        source = tl.make_tensor_descriptor(x, [rows, columns], [columns, 1], [6, 16], "nan")
        target = tl.make_tensor_descriptor(copy, source.shape, source.strides, source.block_shape)
        block = source.load([row, column])
        tl.store(tile + dense((6, 16)), block)
        target.store([row, column], block)
        tl.debug_barrier()
        target.atomic_add([row, column], block)

    x, tile, copy = normal(11, 24), poisoned(6, 16, device=device), poisoned(11, 24, device=device)
    kernel[(1,)](x.to(device), tile, copy, 11, 24, row, column)
    assert_matches(tile, pad(x, (16,) * 4, value=math.nan)[row + 16 :, column + 16 :][:6, :16])
    window = slice(max(row, 0), row + 6), slice(max(column, 0), column + 16)
    expected = poisoned(11, 24)
    expected[window] = 2 * x[window]
    assert_matches(copy, expected)


def test_descriptor_gathers_and_scatters_rows(device):
    @blockdsl.jit
    def kernel(x, rows, out):
        picked = tl.load(rows + tl.arange(0, 3))
        block = tl.make_tensor_descriptor(x, [5, 8], [8, 1], [1, 8]).gather(picked, 2)
        tl.make_tensor_descriptor(out, [3, 8], [8, 1], [1, 8]).scatter(block, tl.arange(0, 3), 0)

    x, out = normal(5, 8), poisoned(3, 8, device=device)
    kernel[(1,)](x.to(device), i32([4, 9, 0]).to(device), out)
    assert_matches(out, pad(x, (0, 2, 0, 5))[[4, 9, 0], 2:])


def test_block_pointers_advance_through_a_loop(device):
    @blockdsl.jit
    def kernel(a, b, c, M, N, K):
        row = tl.program_id(0) * 16
        left = tl.make_block_ptr(a, (M, K), (K, 1), (row, 0), (16, 16), (1, 0))
        right = tl.make_block_ptr(b, (K, N), (1, K), (0, 0), (16, 32), (0, 1))
        total = tl.zeros((16, 32), tl.float32)
        for _ in range(0, K, 16):
            total += tl.load(left, boundary_check=(0, 1)) @ tl.load(right, boundary_check=(0, 1))
            left, right = tl.advance(left, (0, 16)), right.advance((16, 0))
        out = tl.make_block_ptr(c, (M, N), (N, 1), (row, 0), (16, 32), (1, 0))
        tl.store(out, total.to(out.dtype.element_ty), boundary_check=(0, 1))

    a, b, c = integers(20, 40).half(), integers(27, 40).half(), poisoned(21, 27, device=device)
    kernel[(2,)](a.to(device), b.to(device), c, 20, 27, 40)
    assert_matches(c, pad(a.float() @ b.float().T, (0, 0, 0, 1), value=math.nan))


@blockdsl.jit
def sum_of_tiles(tiles):
    total = tl.zeros(tiles.shape[:2], tiles.dtype)
    for k in range(tiles.shape[2]):
        total += tiles[:, :, k].load(other=1)
    return total


def test_view_keeps_a_mode_for_a_loop(device):
    @blockdsl.jit
    def kernel(x, out, rows, columns):
        matrix = tl.make_view(x, shape=(rows, columns), stride=(columns, 1))
        total = sum_of_tiles(tl.local_tile(matrix, (4, 8), (tl.program_id(0), None)))
        target = tl.make_view(out, shape=(8, rows), stride=(rows, 1)).T
        tl.local_tile(target, (4, 8), (tl.program_id(0), 0)).store(total)

    x, out = integers(10, 21), poisoned(8, 10, dtype=torch.int32, device=device)
    kernel[(3,)](x.to(device), out, 10, 21)
    assert_matches(out, i32(pad(x, (0, 3), value=1).reshape(10, 3, 8).sum(1).T))


def test_view_coordinates(device):
    @blockdsl.jit
    def kernel(x, out, index):
        view = tl.make_view(x, shape=(12, 4, 2))
        outer = tl.local_tile(view[:, :, 1], (5, 4), (1, 0))
        blocks = (
            tl.local_tile(view, (3, 4), index).load(),
            tl.local_tile(view, (3, 4), (2,))[..., 0, 1].load(),
            tl.local_tile(outer, (3, 4), (1, 0)).load(-1),
            tl.local_tile(view, (3, 9, 4), (1, 7, 0), proj=(1, None, 1))[..., index].load(-1),
            tl.local_tile(view[:, 0, 0], 5, None).load(-1).T[:, :4],
        )
        tl.store(out + dense((5, 3, 4)), tl.stack(blocks))

    memory, out = normal(96), poisoned(5, 3, 4, device=device)
    kernel[(1,)](memory.to(device), out, 5)
    x = memory.reshape(2, 4, 12).permute(2, 1, 0)
    expected = [x[3:6, :, 1], x[6:9, :, 1], pad(x[8:10, :, 1], (0, 0, 0, 1), value=-1)]
    expected += [torch.full((3, 4), -1.0), pad(x[:, 0, 0], (0, 3), value=-1).reshape(3, 5)[:, :4]]
    assert_matches(out, torch.stack(expected))


def test_view_with_a_nested_mode(device):
    @blockdsl.jit
    def kernel(x, out, LAYOUT: tl.constexpr):
        tile = tl.local_tile(tl.make_view(x, LAYOUT), (4, 5), (tl.program_id(0), 0))
        tl.store(out + tl.program_id(0) * 20 + dense((4, 5)), tile.load(-1))

    layout = blockdsl.layout.Layout(((2, 3), 5), ((15, 1), 3))
    x, out = normal(2, 5, 3), poisoned(8, 5, device=device)
    kernel[(2,)](x.to(device), out, layout)
    assert_matches(out, pad(x.permute(2, 0, 1).reshape(6, 5), (0, 0, 0, 2), value=-1))


@blockdsl.jit
def copy_with(x, out, n, LOAD: tl.constexpr, STORE: tl.constexpr, TILES: tl.constexpr):
    if TILES:
        source = tl.make_block_ptr(x, [n], [1], [-2], [16], [0])
        tile = tl.load(source, boundary_check=[0], padding_option="nan", **LOAD)
        tl.store(tl.make_block_ptr(out, [16], [1], [0], [16], [0]), tile, **STORE)
    else:
        i = tl.arange(0, 16)
        tile = tl.load(x + i - 2, (i >= 2) & (i < n + 2), float("nan"), **LOAD)
        tl.store(out + i, tile, **STORE)


@pytest.mark.parametrize("tiles", [False, True], ids=["pointers", "block_pointer"])
@pytest.mark.parametrize(
    "load,store,instructions",
    [
        ({"cache_modifier": ".cg"}, {"cache_modifier": ".wt"}, [r"ld\S*\.cg", r"st\S*\.wt"]),
        ({"cache_modifier": ".cv"}, {"eviction_policy": "evict_last"}, ["ld.volatile", "_last"]),
        ({"volatile": True, "cache_modifier": ".cg"}, {}, ["ld.volatile"]),
        ({"cache_modifier": ".ca", "eviction_policy": "evict_first"}, {}, ["evict_first"]),
    ],
)
def test_cache_options_reach_the_ptx(device, tiles, load, store, instructions):
    x, out = normal(11).to(device), torch.full((16,), 9.0, device=device)
    copy_with[(1,)](x, out, 11, load, store, tiles)
    assert_matches(out, torch.cat([poisoned(2), x.cpu(), poisoned(3)]))
    ptx = copy_with.compile(x, out, 11, load, store, tiles, target="sm_90").asm["ptx"]
    assert [pattern for pattern in instructions if not re.search(pattern, ptx)] == []


def test_unsigned_offsets_wrap_before_they_turn_signed(device):
    @blockdsl.jit
    def kernel(x, out, start):
        i = tl.arange(0, 8)
        wrapped = start.to(tl.uint32) * 4 + i.to(tl.uint32)
        tl.store(out + i, tl.load(x + wrapped.to(tl.int32)))

    x, out = normal(16).to(device), poisoned(8, device=device)
    kernel[(1,)](x, out, 2**30 + 2)
    assert_matches(out, x[8:])
