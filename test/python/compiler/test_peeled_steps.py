"""Dots that follow a loop or a branch of dots, as a peeled last iteration does."""

import re

import pytest
import torch
from compiler.tensors import assert_equal, has_tma, poison, small

import blockdsl
import blockdsl.language as tl

on_hopper = pytest.mark.parametrize("device", ["sm_90", "cuda"], indirect=True)

# The emulator's two blocks get several programs each, which start at other slots of the rings.
PROGRAMS, TILES = 3, 6
PERSISTENT = {"warps": 4, "producers": 1, "persistent": 1, "stages": 2}


@pytest.fixture
def needs_producers(device):
    if not has_tma(device):
        pytest.skip("needs TMA")


def rings_of(kernel):
    return sorted(re.findall(r"block\.ring (\w+ depth \d+)", kernel.asm["layouts"]))


@blockdsl.jit
def tile(x, i, PITCH: tl.constexpr = 64):
    rows = (tl.program_id(0) * 6 + i) * 64 + tl.arange(0, 64)
    return tl.load(x + rows[:, None] * PITCH + tl.arange(0, 64)[None, :])


@blockdsl.jit
def step(a, b, i, acc):
    return tl.dot(tile(a, i), tile(b, i), acc)


@blockdsl.jit
def attend(query, a, b, i, acc):
    return tl.dot(tl.dot(query, tile(a, i)).to(tl.float16), tile(b, i), acc)


@blockdsl.jit(do_not_specialize=["n"])
def steps(a, b, padded, out, n, HOW: tl.constexpr):
    acc = tl.zeros((64, 64), tl.float32)
    if HOW == "attention":
        query = tile(a, 5)
        for i in range(n):
            acc = attend(query, a, b, i, acc)
        acc = attend(query, a, b, n, acc)
    elif HOW == "outer loop":
        for _ in range(2):
            for i in range(n):
                acc = step(a, b, i, acc)
            acc = step(a, b, n, acc)
    elif HOW == "branch":
        if n > tl.program_id(0):
            acc = step(a, b, 5, acc)
        acc = step(a, b, n, acc)
    else:
        kept = tl.zeros((64, 64), tl.float16)
        for i in range(n):
            kept = tile(a, i)
            acc = tl.dot(kept, tile(b, i), acc)
        last = tile(padded, n, 66) if HOW == "cp.async" else tile(a, n)
        if HOW == "held":
            for i in range(n):
                acc = step(a, b, i, acc)
        acc = tl.dot(last, tile(b, n), acc)
        if HOW == "result of the loop":
            acc += kept
    m = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(out + m[:, None] * 64 + tl.arange(0, 64)[None, :], acc)


def expected_of(how, a, b, n):
    a, b = (x.double().view(PROGRAMS, TILES, 64, 64) for x in (a, b))
    products = a @ b
    total = products[:, : n + 1].sum(1)
    takes_branch = (n > torch.arange(PROGRAMS, device=a.device))[:, None, None]
    return {
        "attention": a[:, 5] @ total,
        "outer loop": 2 * total,
        "branch": products[:, n] + products[:, 5] * takes_branch,
        "held": 2 * total - products[:, n],
        "result of the loop": total + a[:, n - 1] * (n > 0),
    }.get(how, total)


@on_hopper
@pytest.mark.usefixtures("needs_producers")
@pytest.mark.parametrize(
    ("how", "schedule", "rings"),
    [
        ("plain", {}, ["tma depth 2"] * 2),
        ("plain", {"dynamic": 1}, ["tma depth 2"] * 2),
        ("plain", {"stages": 1}, ["tma depth 1"] * 2),
        ("outer loop", {}, ["tma depth 2"] * 2),
        ("result of the loop", {}, ["tma depth 2"] * 2),
        ("branch", {}, ["tma depth 1"] * 2),
        ("cp.async", {}, ["async depth 2", "tma depth 2"]),
        # The query has a slot of its own, and the held tile keeps the second loop out of its ring.
        ("attention", {}, ["tma depth 1", "tma depth 2", "tma depth 2"]),
        ("held", {}, ["tma depth 2"] * 3),
    ],
    ids=str,
)
def test_a_later_load_shares_a_ring(device, how, schedule, rings):
    a, b = (small(device, PROGRAMS * TILES * 64, 64) for _ in range(2))
    padded = torch.nn.functional.pad(a, (0, 2))
    for n in 0, 1, 4:
        out = poison(device, PROGRAMS, 64, 64, dtype=torch.float32)
        kernel = steps[(PROGRAMS,)](a, b, padded, out, n, how, schedule=PERSISTENT | schedule)
        assert_equal(out, expected_of(how, a, b, n))
    assert rings_of(kernel) == rings


@blockdsl.jit(do_not_specialize=["n"])
def steps_after_stores(a, out, n, STORES_FIRST: tl.constexpr):
    square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    if STORES_FIRST:
        tl.store(a + tl.program_id(0) * 6 * 4096 + square, 1)
    acc = tl.zeros((64, 64), tl.float32)
    for i in range(n):
        acc = tl.dot(tile(a, i), tile(a, i + 1), acc)
    tl.store(a + (tl.program_id(0) * 6 + n) * 4096 + square, acc % 3)
    tl.store(out + tl.program_id(0) * 4096 + square, tl.dot(tile(a, n), tile(a, n + 1), acc))


@on_hopper
@pytest.mark.usefixtures("needs_producers")
@pytest.mark.parametrize("meets", [False, True])
def test_the_last_step_loads_what_was_stored_after_the_loop(device, meets):
    """Producers wait at stores only if they could load nothing ahead otherwise."""
    for n in 0, 3:
        a = small(device, PROGRAMS, TILES, 64, 64)
        x, out = a.double(), poison(device, PROGRAMS, 64, 64, dtype=torch.float32)
        if meets:
            x[:, 0] = 1
        total = (x[:, :n] @ x[:, 1 : n + 1]).sum(1)
        kernel = steps_after_stores[(PROGRAMS,)](a, out, n, meets, schedule=PERSISTENT)
        assert_equal(out, total + total.fmod(3) @ x[:, n + 1])
    assert rings_of(kernel) == ["tma depth 2"] * 2
    assert ("block.meet" in kernel.asm["layouts"]) == meets


@blockdsl.jit
def product(a, b, turned, out, K, ROWS: tl.constexpr, HOW: tl.constexpr):
    """Only the step that is outside the loop, or in a second one, has masks."""
    m = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    n, k = tl.arange(0, 64)[None, :], tl.arange(0, 32)
    lhs, rhs = a + m * K + k[None, :], b + k[:, None] * 64 + n
    acc, last = tl.zeros((ROWS, 64), tl.float32), (K - 1) // 32 * 32
    has_column, has_row = k[None, :] < K - last, k[:, None] < K - last
    if HOW == "before":
        acc = tl.dot(tl.load(lhs + last, has_column, 0), tl.load(rhs + last * 64, has_row, 0))
    if HOW == "carried":
        for _ in range(0, last, 32):
            acc = tl.dot(tl.load(lhs), tl.load(rhs), acc)
            lhs += 32
            rhs += 32 * 64
    else:
        for start in range(0, last, 32):
            acc = tl.dot(tl.load(lhs + start), tl.load(rhs + start * 64), acc)
        lhs += last
        rhs += last * 64
    if HOW == "second loop":
        for start in range(last, K, 32):
            x = tl.load(a + m * K + start + k[None, :], k[None, :] < K - start, 0)
            y = tl.load(turned + n * K + start + k[:, None], k[:, None] < K - start, 0)
            acc = tl.dot(x, y, acc)
    elif HOW != "before":
        acc = tl.dot(tl.load(lhs, has_column, 0), tl.load(rhs, has_row, 0), acc)
    tl.store(out + m * 64 + n, acc)


def check_product(device, rows, how, **schedule):
    for depth in 16, 112, 160:  # The loop has no trips, an odd number, and an even one.
        a, b = small(device, 2 * rows, depth), small(device, depth, 64)
        out = poison(device, 2 * rows, 64, dtype=torch.float32)
        kernel = product[(2,)](a, b, b.T.contiguous(), out, depth, rows, how, schedule=schedule)
        assert_equal(out, a.double() @ b.double())
    return kernel


@pytest.mark.parametrize("device", ["sm_90"], indirect=True)
@pytest.mark.parametrize("how", ["after", "before", "carried", "second loop"])
def test_all_steps_of_a_thin_product_are_transposed(device, how):
    kernel = check_product(device, 16, how, warps=4, merge=1)
    assert "wgmma" in kernel.asm["gpu"] and "mma.sync" not in kernel.asm["gpu"]


@pytest.mark.parametrize("how", ["after", "before"])
def test_iterations_merge_beside_a_step_outside_the_loop(device, how):
    kernel = check_product(device, 64, how, iterations=2)
    assert kernel.target == "cpu" or kernel.schedule["iterations"] == 2


def test_iterations_stay_apart_if_the_last_step_needs_their_pointers(device):
    kernel = check_product(device, 64, "carried")
    assert kernel.schedule.get("iterations", 1) == 1
