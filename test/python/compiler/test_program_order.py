"""A program's accesses happen in order, although other warps or earlier iterations make them."""

import pytest
import torch
from compiler.tensors import assert_equal, poison, small

import blockdsl
import blockdsl.language as tl

TILE = tl.constexpr(64 * 64)


@blockdsl.jit
def tile_at(matrices, number):
    i = tl.arange(0, 64)
    return matrices + number * TILE + i[:, None] * 64 + i[None, :]


@blockdsl.jit
def take_work(a, b, work, again, out, HOW: tl.constexpr):
    """Loads a first tile and a trip count, and overwrites them before it uses them."""
    mine = 2 * tl.program_id(0)
    first, count = tl.load(work + mine), tl.load(work + mine + 1)
    if HOW == "atomic":
        tl.atomic_xchg(again + mine + 1, 0, sem="relaxed")
    else:
        tl.store(again + mine + tl.arange(0, 2), 0)
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(count):
        acc = tl.dot(tl.load(tile_at(a, first + k)), tl.load(tile_at(b, k)), acc)
    tl.store(tile_at(out, tl.program_id(0)), acc)


@pytest.mark.parametrize("how", ["store", "atomic"])
def test_scalars_that_are_loaded_and_then_overwritten(device, how):
    a, b = small(device, 5, 64, 64), small(device, 4, 64, 64)
    jobs = [(1, 4), (2, 1), (3, 0), (1, 2)]
    work = torch.tensor(jobs, dtype=torch.int32, device=device)
    out = poison(device, len(jobs), 64, 64, dtype=torch.float32)
    take_work[(len(jobs),)](a, b, work, work, out, how)
    want = [(a[first : first + n].float() @ b[:n].float()).sum(0) for first, n in jobs]
    assert_equal(out, torch.stack(want))
    assert_equal(work[:, 1], 0)


@blockdsl.jit
def attend(q, k, v, cleared, out, n, STAGES: tl.constexpr):
    acc = tl.zeros((64, 64), tl.float32)
    for j in range(n):
        acc = tl.dot(tl.load(tile_at(k, j)), tl.load(tile_at(q, 0)), acc)
    queries = tl.load(tile_at(q, 0))
    for j in tl.range(n, num_stages=STAGES):
        values = tl.load(tile_at(v, j))
        scores = tl.dot(queries, tl.load(tile_at(k, j)))
        acc = tl.dot(tl.maximum(scores, 0).to(tl.float16), values, acc)
        if cleared is not None:
            tl.store(tile_at(cleared, j), 0.0)
    tl.store(tile_at(out, 0), acc)


@pytest.mark.parametrize(("stages", "clears"), [(1, False), (3, True)])
def test_a_dot_that_could_wait_for_the_next_iteration(device, stages, clears):
    q, k, v = small(device, 64, 64), small(device, 4, 64, 64), small(device, 4, 64, 64)
    want = k.float() @ q.float() + (q.float() @ k.float()).relu() @ v.float()
    out = poison(device, 64, 64, dtype=torch.float32)
    attend[(1,)](q, k, v, v if clears else None, out, 4, stages)
    assert_equal(out, want.sum(0))


@blockdsl.jit
def recur(states, b, following, n):
    for j in range(n):
        product = tl.dot(tl.load(tile_at(states, j)), tl.load(tile_at(b, j)))
        tl.store(tile_at(following, j), tl.clamp(product, -2, 2).trans())


def test_each_iteration_loads_what_the_last_one_stored_through_a_view(device):
    states, b = small(device, 5, 64, 64), small(device, 4, 64, 64)
    want = states.float()
    for j in range(4):
        want[j + 1] = (want[j] @ b[j].float()).clamp(-2, 2).T
    recur[(1,)](states, b, states[1:], 4)
    assert_equal(states, want)


@blockdsl.jit
def patch_the_next_tile(a, b, flags, out, n, HOW: tl.constexpr):
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(n):
        acc = tl.dot(tl.load(tile_at(a, k)), tl.load(tile_at(b, k)), acc)
        diagonal = a + (k + 1) * TILE + tl.arange(0, 64) * 65
        if HOW == "atomic":
            tl.atomic_add(diagonal, tl.load(flags + k), sem="relaxed")
        elif tl.load(flags + k) > 0:
            tl.store(diagonal, tl.load(diagonal) + 1)
    tl.store(tile_at(out, 0), acc)


@pytest.mark.parametrize("how", ["branch", "atomic"])
def test_an_iteration_changes_a_part_of_the_next_tile(device, how):
    a, b = small(device, 5, 64, 64), small(device, 4, 64, 64)
    flags = torch.tensor([1, 0, 1, 1], dtype=a.dtype, device=device)
    want, out = a.float(), poison(device, 64, 64, dtype=torch.float32)
    want[1:] += flags[:, None, None] * torch.eye(64, device=device)
    patch_the_next_tile[(1,)](a, b, flags, out, 4, how)
    assert_equal(out, (want[:4] @ b.float()).sum(0))


@blockdsl.jit
def two_layers(a, b, written, read, out, n):
    acc = tl.zeros((64, 64), tl.float32)
    for j in range(n):
        acc = tl.dot(tl.load(tile_at(a, j)), tl.load(tile_at(b, j)), acc)
    tl.store(tile_at(written, 0), tl.clamp(acc, -2, 2))
    acc = tl.zeros((64, 64), tl.float32)
    for j in range(n):
        acc = tl.dot(tl.load(tile_at(a, j)), tl.load(tile_at(read, 0)), acc)
    tl.store(tile_at(out, 0), acc)


def test_a_later_loop_loads_the_result_of_an_earlier_one(device):
    a, b, between = small(device, 3, 64, 64), small(device, 3, 64, 64), poison(device, 64, 64)
    out = poison(device, 64, 64, dtype=torch.float32)
    two_layers[(1,)](a, b, between, between, out, 3)
    assert_equal(out, (a.float() @ (a.float() @ b.float()).sum(0).clamp(-2, 2)).sum(0))


@blockdsl.jit
def reverse(x, y, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(y + (N - 1 - i), tl.load(x + i))


@pytest.mark.parametrize("shift", [0, 16, 1008])
def test_a_warm_launch_notices_that_its_arrays_overlap(device, shift):
    memory = torch.randn(1024 + shift).to(device)
    x, y = memory[:1024], memory[shift:]
    want = x.flip(0)
    reverse[(1,)](x, torch.empty_like(x), 1024)
    reverse[(1,)](x, y, 1024)
    assert_equal(y, want)


@blockdsl.jit
def store_then_load(words, halves, out):
    i = tl.arange(0, 1024)
    tl.store(words + i, i * 65537)
    tl.store(out + i, tl.load(halves + 2047 - 2 * i))


def test_a_load_sees_a_store_of_another_type(device):
    words, out = torch.zeros(1024, dtype=torch.int32, device=device), poison(device, 1024)
    store_then_load[(1,)](words, words.view(torch.int16), out)
    assert_equal(out, torch.arange(1024).flip(0))


@blockdsl.jit
def store_by_a_detour(a, b, table, out, swaps, HOW: tl.constexpr):
    """Each way leads to `b`."""
    i = tl.arange(0, 512)
    if HOW == "where":
        to = tl.where(i < 0, a + i, b + i)
    elif HOW == "table":
        to = tl.load(table).to(b.dtype) + i
    elif HOW == "integer":
        to = (b.to(tl.int64) + 4 * i).to(b.dtype)
    elif HOW == "difference":
        to = a + (b.to(tl.int64) - a.to(tl.int64)) // 4 + i
    else:
        first, second = a, b
        for _ in range(swaps):
            first, second = second, first
        to = first + i
    tl.store(to, i + 1)
    tl.store(out + i, tl.load(b + 511 - i))


@pytest.mark.parametrize("how", ["where", "table", "integer", "difference", "swapped"])
def test_a_load_sees_a_store_through_another_pointer(device, how):
    a, b, out = (poison(device, 512, dtype=torch.float32) for _ in range(3))
    store_by_a_detour[(1,)](a, b, torch.tensor([b.data_ptr()], device=device), out, 3, how)
    assert_equal(out, torch.arange(512, 0, -1))


@blockdsl.jit
def increment(counts, indices, out):
    i = tl.arange(0, 512)
    at = counts + tl.load(indices + i)
    tl.store(at, tl.load(at) + 1)
    tl.store(out + i, tl.load(at))


def test_all_lanes_load_an_address_before_any_stores_to_it(device):
    counts, indices = small(device, 9), torch.randint(9, (512,)).to(device)
    want, out = counts[indices] + 1, poison(device, 512)
    increment[(1,)](counts, indices, out)
    assert_equal(out, want)


@blockdsl.jit
def meet_after_a_product(a, b, out, n):
    acc = tl.zeros((64, 64), tl.float32)
    for j in range(n):
        acc = tl.dot(tl.load(tile_at(a, j)), tl.load(tile_at(b, j)), acc)
    block = tl.inline_asm_elementwise(
        "bar.sync 0; mov.u32 $0, %ctaid.x;", "=r", [], tl.int32, is_pure=False, pack=1
    )
    tl.store(tile_at(out, tl.program_id(0)), acc + block)


def test_inline_ptx_gets_one_block_of_num_warps_for_each_program():
    """Only a GPU runs inline PTX. Without one, the test reads the PTX."""
    a, b = small("cpu", 3, 64, 64), small("cpu", 3, 64, 64)
    out = poison("cpu", 1000, 64, 64, dtype=torch.float32)
    ptx = meet_after_a_product.compile(a, b, out, 3, target="sm_90").asm["ptx"]
    assert "ntid 128" in ptx and "%nctaid" not in ptx
    if torch.cuda.is_available():
        out = out.cuda()
        meet_after_a_product[(1000,)](a.cuda(), b.cuda(), out, 3)
        assert_equal(out, (a.float() @ b.float()).sum(0) + torch.arange(1000)[:, None, None])


@blockdsl.jit
def add_under_a_lock(lock, total):
    """Takes the lock by a relaxed atomic, and acquires by another whose result it ignores."""
    i = tl.arange(0, 256)
    while tl.atomic_cas(lock, 0, 1, sem="relaxed") == 1:
        pass
    tl.atomic_xchg(lock, 1, sem="acquire")
    tl.store(total + 255 - i, tl.load(total + i) + i)
    tl.atomic_xchg(lock, 0, sem="release")


def test_an_atomic_acquires_although_its_result_is_unused(device):
    lock, total = torch.zeros(1, dtype=torch.int32, device=device), small(device, 256).float()
    want = total + 4 * 255
    add_under_a_lock[(8,)](lock, total)
    assert_equal(total, want)
