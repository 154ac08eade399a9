"""Tiles that join a dot's result outside its loop, which producers load into rings of one slot."""

import pytest
import torch
from compiler.tensors import assert_equal, has_tma, poison, small
from compiler.test_peeled_steps import rings_of

import blockdsl
import blockdsl.language as tl

pytestmark = pytest.mark.parametrize("device", ["sm_90", "cuda"], indirect=True)

# Both axes end within a tile, and the emulator's two blocks each get several programs.
M, N, K = 176, 112, 96
PERSISTENT = {"producers": 1, "persistent": 1}


@pytest.fixture(autouse=True)
def needs_producers(device):
    if not has_tma(device):
        pytest.skip("needs TMA")


@blockdsl.jit
def product(a, b, m, n, M, N, K, acc):
    for start in range(0, K, 32):
        k = start + tl.arange(0, 32)
        x = tl.load(a + m * 96 + k[None, :], m < M, 0)
        acc = tl.dot(x, tl.load(b + k[:, None] * N + n, n < N, 0), acc)
    return acc


@blockdsl.jit
def add_tile(a, b, c, out, M, N, K, down, across, row, ROWS: tl.constexpr, HOW: tl.constexpr):
    m = row * ROWS + tl.arange(0, ROWS)[:, None]
    n = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    at, mask = c + m * down + n * across, (m < M) & (n < N)
    acc = tl.zeros((ROWS, 64), tl.float32)
    if HOW == "first" or HOW == "first and last":
        first = tl.load(at, mask, 0.0).to(tl.float32)
        acc = first
    acc = product(a, b, m, n, M, N, K, acc)
    if HOW == "first and last":
        acc += first
    elif HOW == "two":
        acc += tl.load(at, mask, 0.0) + tl.load(at, mask & (m < 70), 0.0)
    elif HOW == "other":
        acc += tl.load(at, mask & (m < 70), 5.0)
    elif HOW == "branch":
        if row == 1:
            acc += tl.load(at, mask, 0.0)
    elif HOW != "first":
        acc += tl.load(at, mask, 0.0).to(tl.float32)
    tl.store(out + m * N + n, acc, mask)


@blockdsl.jit
def add(a, b, c, out, M, N, K, down, across, ROWS: tl.constexpr, HOW: tl.constexpr):
    if HOW == "own loop":
        for row in range(tl.program_id(0), tl.cdiv(M, ROWS), tl.num_programs(0)):
            add_tile(a, b, c, out, M, N, K, down, across, row, ROWS, HOW)
    elif tl.program_id(0) * ROWS < M:
        add_tile(a, b, c, out, M, N, K, down, across, tl.program_id(0), ROWS, HOW)


def addends_of(kernel):
    return kernel.asm["layouts"].count("block.ring tma depth 1 ")


def check(device, how="last", c=None, out=None, depth=K, rows=64, schedule=PERSISTENT):
    a, b = small(device, M, K), small(device, K, N)
    c = small(device, M, N) if c is None else c
    out = poison(device, M, N, dtype=torch.float32) if out is None else out
    m, addend = torch.arange(M, device=device)[:, None], c.double()
    expected = (a[:, :depth].double() @ b[:depth].double()) + {
        "first and last": 2 * addend,
        "two": addend + addend * (m < 70),
        "other": addend.where(m < 70, 5),
        "branch": addend * (m // rows == 1),
    }.get(how, addend)
    # With a row of programs that have nothing to do.
    grid = 2 if how == "own loop" else blockdsl.cdiv(M, rows) + 1, 2
    kernel = add[grid](a, b, c, out, M, N, depth, *c.stride(), rows, how, schedule=schedule)
    assert_equal(out, expected)
    return kernel


@pytest.mark.parametrize(
    ("how", "addends"),
    [
        ("last", 1),
        ("first", 1),
        ("first and last", 1),
        ("own loop", 1),
        ("two", 2),
        ("other", 0),
        ("branch", 0),
    ],
)
def test_where_an_addend_stands(device, how, addends):
    for depth in K, 0:
        assert addends_of(check(device, how, depth=depth)) == addends


@pytest.mark.parametrize(
    "schedule",
    [{"producers": 1, "persistent": 0}, {"dynamic": 1}, PERSISTENT | {"iterations": 2}],
    ids=str,
)
def test_schedules(device, schedule):
    assert addends_of(check(device, schedule=schedule)) == 1


@pytest.mark.parametrize(
    "dtype", [torch.int8, torch.float8_e5m2, torch.float32, torch.float64], ids=str
)
def test_element_types(device, dtype):
    assert addends_of(check(device, c=small(device, M, N, dtype=dtype))) == 1


def test_an_addend_that_lies_by_columns(device):
    assert addends_of(check(device, c=small(device, N, M).T)) == 1


@pytest.mark.parametrize("addends", [0, 1])
def test_addends_are_a_choice(device, addends):
    kernel = check(device, schedule=PERSISTENT | {"addends": addends})
    assert addends_of(kernel) == kernel.schedule["addends"] == addends


@pytest.mark.parametrize("given", [{}, {"addends": 1}], ids=str)
def test_a_bias_whose_rows_have_no_stride(device, given):
    schedule = PERSISTENT | {"stages": 3} | given
    kernel = check(device, c=small(device, 1, N).expand(M, N), schedule=schedule)
    assert rings_of(kernel) == ["tma depth 3"] * 2
    assert addends_of(check(device, schedule=schedule)) == 1


@blockdsl.jit
def add_strided(a, b, c, out, K, a_down, c_down):
    m, n = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        acc = tl.dot(tl.load(a + m * a_down + k + n), tl.load(b + (k + m) * 64 + n), acc)
    tl.store(out + m * 64 + n, acc + tl.load(c + m * c_down + n))


def check_strided(device, a_rows, c_rows, kernel=add_strided, **options):
    a, c = small(device, a_rows, 128).expand(64, 128), small(device, c_rows, 64).expand(64, 64)
    b, out = small(device, 128, 64), poison(device, 64, 64)
    launched = kernel[(1,)](a, b, c, out, 128, a.stride(0), c.stride(0), **options)
    assert_equal(out, a.double() @ b.double() + c)
    return launched


def test_a_launch_gives_up_addends_and_then_tma(device):
    def kinds(a_rows, c_rows):
        kernel = check_strided(device, a_rows, c_rows, schedule=PERSISTENT)
        return [ring.split()[0] for ring in rings_of(kernel)]

    assert kinds(64, 64) == ["tma"] * 3
    assert kinds(64, 1) == ["tma"] * 2
    assert kinds(1, 1) == kinds(1, 64) == ["async"] * 2


def test_autotuning_on_a_bias_whose_rows_have_no_stride(device):
    def run_once(call, quantiles):
        call()
        return [1.0] * len(quantiles)

    configs = [blockdsl.Config({}, num_stages=stages) for stages in (2, 3)]
    tuned = blockdsl.autotune(configs, key=[], do_bench=run_once)(add_strided)
    assert addends_of(check_strided(device, 64, 1, tuned, schedule=PERSISTENT)) == 0
    assert addends_of(check_strided(device, 64, 64, tuned, schedule=PERSISTENT)) == 1


def test_a_result_that_replaces_its_addend(device):
    c = small(device, M, N, dtype=torch.float32)
    check(device, c=c, out=c)


@blockdsl.jit
def add_beside_store(a, b, c, target, out, N, K, STORES_FIRST: tl.constexpr):
    m, n = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    if not STORES_FIRST:
        addend = tl.load(c + m * 128 + n)
    acc = product(a, b, m, n, 320, N, K, tl.zeros((64, 64), tl.float32))
    tl.store(target + m * 128 + n, acc)
    if STORES_FIRST:
        addend = tl.load(c + m * 128 + n)
    tl.store(out + m * 64 + n, acc + addend)


@pytest.mark.parametrize("stores_first", [False, True])
def test_a_store_over_part_of_the_addend(device, stores_first):
    a, b, c = small(device, 320, K), small(device, K, 64), small(device, 320, 128)
    out, result, before = poison(device, 320, 64), a.double() @ b.double(), c.clone()
    add_beside_store[(5,)](a, b, c, c[:, 16:], out, 64, K, stores_first, schedule=PERSISTENT)
    assert_equal(c[:, 16:80], result)
    assert_equal(out, result + (c if stores_first else before)[:, :64])


@blockdsl.jit
def add_plainly(a, b, c, out, M, N, K, ROWS: tl.constexpr, SPLITS: tl.constexpr):
    m = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    n = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    mask, start = (m < M) & (n < N), tl.program_id(2) * K
    acc = product(a + start, b + start * N, m, n, M, N, K, tl.zeros((ROWS, 64), tl.float32))
    if SPLITS == 1:
        tl.store(out + m * N + n, acc + tl.load(c + m * N + n, mask, 0), mask)
    else:
        acc += tl.load(c + m * N + n, mask & (start == 0), 0)
        tl.atomic_add(out + m * N + n, acc, mask, sem="relaxed")


@pytest.mark.parametrize(
    ("rows", "splits", "schedule"),
    [(16, 1, {"merge": 4}), (128, 1, {"warps": 8, "stages": 2}), (64, 3, {})],
    ids=["merged", "multicast", "split along K"],
)
def test_programs_that_work_together(device, rows, splits, schedule):
    a, b, c = small(device, M, K), small(device, K, N), small(device, M, N)
    out = torch.zeros(M, N, device=device) if splits > 1 else poison(device, M, N)
    kernel = add_plainly[blockdsl.cdiv(M, rows), 2, splits](
        a, b, c, out, M, N, K // splits, rows, splits, schedule=PERSISTENT | schedule
    )
    assert_equal(out, a.double() @ b.double() + c)
    assert addends_of(kernel) == 1
    if kernel.target == "sm_90":
        assert ("multicast" in kernel.asm["gpu"]) == (rows == 128)
