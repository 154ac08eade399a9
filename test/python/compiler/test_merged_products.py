"""Iterations and programs that run as one, on wider tiles, compute what they would apart.

Operands are small whole numbers among NaNs, so results are exact and a stray read spoils them.
"""

import pytest
import torch
from compiler.tensors import small, window

import blockdsl
import blockdsl.language as tl
from blockdsl import cdiv

pytestmark = pytest.mark.parametrize("device", ["sm_80", "sm_90", "cuda"], indirect=True)

NAN, SENTINEL = float("nan"), 0.125
T = tl.constexpr(16)  # Every side of a tile.
EACH_WAY = pytest.mark.parametrize(
    "schedule", [{"iterations": 2, "merge": 1}, {"iterations": 2, "merge": 4}], ids=["K", "K and N"]
)


def operand(device, rows, columns, dtype=torch.float16):
    return window(device, rows, columns, padding=16, dtype=dtype).copy_(
        small(device, rows, columns)
    )


def result(device, rows, columns):
    """NaNs among sentinels. A stray store would most likely write a NaN."""
    view = window(device, rows, columns, padding=16, dtype=torch.float32)
    around(view).fill_(SENTINEL)
    return view.fill_(NAN)


def around(view):
    return view.new_empty(0).set_(view.untyped_storage())


def launch(kernel, grid, *arguments, schedule):
    made = kernel[grid](*arguments, schedule=schedule).schedule
    assert {name: made[name] for name in schedule} == schedule


def assert_holds(output, expected):
    expected = expected.float().expand(output.shape)
    torch.testing.assert_close(output, expected, atol=0, rtol=0, equal_nan=True)
    assert int((around(output) == SENTINEL).sum()) == around(output).numel() - output.numel()


@blockdsl.jit
def product(a, b, c, M, N, K, HOW: tl.constexpr):
    """Rows have 16 elements of padding."""
    i = tl.arange(0, T)
    m, n = tl.program_id(1) * T + i[:, None], tl.program_id(0) * T + i[None, :]
    rows, columns = (m % M, n % N) if HOW == "wrapped" else (m, n)
    lhs, rhs = a + rows * (K + 16) + i[None, :], b + i[:, None] * (N + 16) + columns
    acc = tl.zeros((T, T), tl.float32)
    for start in range(0, K, T):
        across, down = i[None, :] < K - start, i[:, None] < K - start
        if HOW == "unmasked":
            x, y = tl.load(lhs), tl.load(rhs)
        elif HOW == "wrapped":
            x, y = tl.load(lhs, across, 0), tl.load(rhs, down, 0)
        else:
            other: tl.constexpr = 2 if HOW == "other" else 0
            x, y = tl.load(lhs, across & (m < M), other), tl.load(rhs, down & (n < N), other)
        acc = tl.dot(x, y, acc)
        lhs += T
        rhs += T * (N + 16)
    tl.store(c + m * (N + 16) + n, acc, (m < M) & (n < N))


@blockdsl.jit
def by_block_pointers(a, b, c, M, N, K):
    m, n = tl.program_id(1) * T, tl.program_id(0) * T
    lhs = tl.make_block_ptr(a, (M, K), (K + 16, 1), (m, 0), (T, T), (1, 0))
    rhs = tl.make_block_ptr(b, (K, N), (N + 16, 1), (0, n), (T, T), (1, 0))
    acc = tl.zeros((T, T), tl.float32)
    for _ in range(tl.cdiv(K, T)):
        x = tl.load(lhs, boundary_check=(0, 1), padding_option="zero")
        acc += tl.dot(x, tl.load(rhs, boundary_check=(0, 1), padding_option="zero"))
        lhs, rhs = tl.advance(lhs, (0, T)), tl.advance(rhs, (T, 0))
    out = tl.make_block_ptr(c, (M, N), (N + 16, 1), (m, n), (T, T), (1, 0))
    tl.store(out, acc, boundary_check=(0, 1))


@blockdsl.jit
def by_descriptors(a, b, c, M, N, K):
    m, n = tl.program_id(1) * T, tl.program_id(0) * T
    lhs = tl.make_tensor_descriptor(a, (M, K), (K + 16, 1), (T, T))
    rhs = tl.make_tensor_descriptor(b, (K, N), (N + 16, 1), (T, T))
    acc = tl.zeros((T, T), tl.float32)
    for k in range(0, K, T):
        acc = tl.dot(lhs.load([m, k]), rhs.load([k, n]), acc)
    tl.make_tensor_descriptor(c, (M, N), (N + 16, 1), (T, T)).store([m, n], acc)


def check(device, kernel, m, n, k, *constants, schedule):
    a, b, c = operand(device, m, k), operand(device, k, n), result(device, m, n)
    launch(kernel, (cdiv(n, 16), cdiv(m, 16)), a, b, c, m, n, k, *constants, schedule=schedule)
    assert_holds(c, a.double() @ b.double() + ("other" in constants) * 4 * (-k % 16))


@pytest.mark.parametrize("iterations", [2, 3])
def test_every_trip_count_with_a_partial_last_tile(device, iterations):
    for k in range(8, 136, 16):
        check(device, product, 20, 24, k, "masked", schedule={"iterations": iterations, "merge": 1})


@pytest.mark.parametrize("merge", [3, 4])
def test_every_length_of_a_row_with_a_partial_last_tile(device, merge):
    for n in range(8, 136, 16):
        check(device, product, 20, n, 40, "masked", schedule={"iterations": 1, "merge": merge})


@EACH_WAY
def test_loads_without_masks(device, schedule):
    for n, k in (16, 0), (80, 16), (32, 32), (48, 48), (64, 96):
        check(device, product, 32, n, k, "unmasked", schedule=schedule)


@EACH_WAY
@pytest.mark.parametrize("how", ["other", "wrapped"])
def test_padding_of_real_iterations_only(device, how, schedule):
    for n, k in (83, 35), (7, 5), (70, 61):
        check(device, product, 19, n, k, how, schedule=schedule)


@EACH_WAY
@pytest.mark.parametrize("kernel", [by_block_pointers, by_descriptors], ids=["blocks", "tma"])
def test_block_pointers_and_descriptors(device, kernel, schedule):
    for n, k in (72, 40), (8, 8), (56, 56):
        check(device, kernel, 20, n, k, schedule=schedule)


@blockdsl.jit
def gathered(a, b, c, picks, M, N, K):
    """The grid is flat, as in a mixture of experts, and programs past the last row return."""
    across = tl.cdiv(N, T)
    row, column = tl.program_id(0) // across, tl.program_id(0) % across
    if row * T >= M:
        return
    i = tl.arange(0, T)
    rows, n = tl.load(picks + row * T + i)[:, None], column * T + i[None, :]
    acc = tl.zeros((T, T), tl.float32)
    for start in range(0, K, T):
        k = start + i
        x = tl.load(a + rows * (K + 16) + k[None, :], (rows < M) & (k[None, :] < K), 0)
        y = tl.load(b + k[:, None] * (N + 16) + n, (k[:, None] < K) & (n < N), 0)
        acc = tl.dot(x, y, acc)
    tl.store(c + rows * (N + 16) + n, acc, (rows < M) & (n < N))


@EACH_WAY
@pytest.mark.parametrize(("n", "programs"), [(88, 18), (88, 11), (88, 3), (8, 4), (56, 5)])
def test_gathered_rows_in_a_flat_grid_that_ends_anywhere(device, n, programs, schedule):
    m, k = 27, 40
    a, b, c = operand(device, m, k), operand(device, k, n), result(device, m, n)
    picks = torch.randperm(32)
    launch(gathered, (programs,), a, b, c, picks.to(device), m, n, k, schedule=schedule)
    writer = picks.argsort()[:m, None] // 16 * cdiv(n, 16) + torch.arange(n) // 16
    assert_holds(c, (a.double() @ b.double()).where(writer.to(device) < programs, NAN))


@blockdsl.jit
def dequantised(a, packed, scales, c, N, K, HOW: tl.constexpr):
    """Two weights in a byte. A group along K shares a scale, which has no mask along K."""
    i = tl.arange(0, T)
    n = tl.program_id(0) * T + i[None, :]
    acc = tl.zeros((T, T), tl.float32)
    for step in range(K // T):
        k = step * T + i
        x = tl.load(a + i[:, None] * (K + 16) + k[None, :])
        both = tl.load(packed + k[:, None] // 2 * N + n, n < N, 0)
        weights = ((both >> (k[:, None] % 2 * 4)) & 15).to(tl.float16) - 8
        if HOW == "block":
            scale = tl.load(scales + k[:, None] // T * (N + 16) + n, n < N, 0)
        elif HOW == "row":
            scale = tl.load(scales + step * (N + 16) + n, n < N, 0)
        else:
            scale = tl.load(scales + step * (N + 16) + tl.program_id(0) * T)
        acc = tl.dot(x, weights * scale, acc)
    tl.store(c + i[:, None] * (N + 16) + n, acc, n < N)


def check_dequantised(device, how, k, schedule, last_scale=None):
    n = 72
    a, scales, c = operand(device, 16, k), operand(device, k // 16, n), result(device, 16, n)
    weights = torch.randint(0, 16, (k, n), dtype=torch.uint8).to(device)
    if last_scale:
        a[:, -16:], weights[-16:], scales[-1] = 1, 9, last_scale
    packed = weights[::2] | weights[1::2] << 4
    launch(dequantised, (cdiv(n, 16),), a, packed, scales, c, n, k, how, schedule=schedule)
    if how == "scalar":
        scales = scales[:, torch.arange(n) // 16 * 16]
    assert_holds(c, a.double() @ ((weights.double() - 8) * scales.repeat_interleave(16, 0)))


@EACH_WAY
@pytest.mark.parametrize("how", ["block", "row", "scalar"])
def test_scales_of_spare_iterations_do_not_count(device, how, schedule):
    for k in 16, 48, 64:
        check_dequantised(device, how, k, schedule)
    # A spare iteration repeats this scale, and zero times that would be NaN.
    check_dequantised(device, how, 48, schedule, last_scale=float("inf"))


@blockdsl.jit
def gated(a, b, bias, c, sums, N, K):
    """Two dots share their left operand. The right ones are the halves of `b`, transposed."""
    i = tl.arange(0, T)
    n = tl.program_id(0) * T + i
    gate, value = tl.zeros((T, T), tl.float32), tl.full((T, T), 1, tl.float32)
    for start in range(0, K, T):
        k = start + i[None, :]
        x = tl.load(a + i[:, None] * (K + 16) + k, k < K, 0)
        at, inside = b + n[:, None] * (K + 16) + k, (n[:, None] < N) & (k < K)
        gate = tl.dot(x, tl.load(at, inside, 0).T, gate)
        value = tl.dot(x, tl.load(at + N * (K + 16), inside, 0).T, value)
    out = tl.maximum(gate + tl.load(bias + n, n < N)[None, :], 0) * value + tl.program_id(0)
    tl.store(c + i[:, None] * (N + 16) + n[None, :], out, n[None, :] < N)
    tl.store(sums + n, tl.sum(out, 0), n < N)


@EACH_WAY
def test_two_dots_and_an_epilogue(device, schedule):
    for n, k in (72, 40), (24, 56):
        a, b, bias = operand(device, 16, k), operand(device, 2 * n, k), operand(device, 1, n)
        c, sums = result(device, 16, n), result(device, 1, n)
        launch(gated, (cdiv(n, 16),), a, b, bias, c, sums, n, k, schedule=schedule)
        gate, value = (a.double() @ b.double().T).split(n, 1)
        expected = (gate + bias).relu() * (value + 1) + torch.arange(n, device=device) // 16
        assert_holds(c, expected)
        assert_holds(sums, expected.sum(0))


@blockdsl.jit
def split(a, b, c, N, K, share):
    """A program's share of K ends before the masks do."""
    i = tl.arange(0, T)
    n, first = tl.program_id(0) * T + i[None, :], tl.program_id(1) * share
    acc = tl.zeros((T, T), tl.float32)
    for start in range(first, tl.minimum(first + share, K), T):
        k = start + i
        x = tl.load(a + i[:, None] * (K + 16) + k[None, :], k[None, :] < K, 0)
        acc += tl.dot(x, tl.load(b + k[:, None] * (N + 16) + n, (k[:, None] < K) & (n < N), 0))
    tl.atomic_add(c + i[:, None] * (N + 16) + n, acc, n < N, sem="relaxed")


@EACH_WAY
def test_shares_of_k_are_added_once(device, schedule):
    n, k = 72, 104
    for share in 16, 32, 48:
        a, b, c = operand(device, 16, k), operand(device, k, n), result(device, 16, n).fill_(1)
        launch(split, (cdiv(n, 16), cdiv(k, share) + 1), a, b, c, n, k, share, schedule=schedule)
        assert_holds(c, a.double() @ b.double() + 1)


@blockdsl.jit
def varied(a, b, c, d, N, K, HOW: tl.constexpr):
    """`a` has rows of 256. `c` gets the product, and `d` whatever else there is to store."""
    i, program = tl.arange(0, T), tl.program_id(0)
    if HOW == "programs in reverse":
        program = N // T - 1 - program
    rows, n = i[:, None], program * T + i[None, :]
    acc = tl.zeros((T, T), tl.float32) + (program if HOW == "starts from its id" else 0)
    narrow = tl.full((), 96, tl.int8)
    for start in range(0, K, T):
        k = start + i
        if HOW == "a counter that wraps":
            k = narrow.to(tl.int32) + 128 + i
            narrow += T
        elif HOW == "every other tile":
            k += start
        elif HOW == "backwards":
            k = K - T - start + i
        at, y = a + rows * 256 + k[None, :], tl.load(b + k[:, None] * N + n)
        if HOW == "causal":
            x = tl.load(at, k[None, :] <= 3 * rows, 0)
        elif HOW == "half of each tile":
            x = tl.load(at, i[None, :] < 8, 0)
        elif HOW == "computed":
            x = ((k[None, :] + rows) % 3).to(tl.float16)
        elif HOW == "turned rows":
            x = tl.gather(tl.load(at), tl.broadcast_to((rows + start // T) % T, (T, T)), 0)
        elif HOW == "maximum along K":
            x = tl.load(at) - tl.max(tl.load(at), 1)[:, None].to(tl.float16)
        else:
            x = tl.load(at)
        acc = tl.dot(x, y, acc)
        if HOW == "stores in the loop":
            tl.store(d + rows * N + n, acc)
        elif HOW == "rescales":
            acc *= 2
    if HOW == "returns by its id" and program == 1:
        return
    tl.store(c + rows * N + n, acc)
    if HOW == "flipped":
        tl.store(d + rows * N + n, tl.flip(acc, 0))
    elif HOW == "sums of rows":
        tl.store(d + program * T + i, tl.sum(acc, 1))
    elif HOW == "counts":
        tl.atomic_add(d + n % 5, 1)


def run_varied(device, how, schedule):
    """Compares with the CPU, which merges nothing."""
    a, b = small("cpu", 16, 256), small("cpu", 256, 80)
    outputs = torch.full((2, 17, 80), SENTINEL)
    merged = outputs.to(device, copy=True)
    launch(varied, (5,), a.to(device), b.to(device), *merged, 80, 80, how, schedule=schedule)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("BLOCKDSL_EMULATE", raising=False)
        varied[(5,)](a, b, *outputs, 80, 80, how)
    assert torch.equal(merged.cpu(), outputs)


@pytest.mark.parametrize(
    "how", ["starts from its id", "causal", "computed", "turned rows", "flipped", "counts"]
)
def test_each_instance_keeps_its_own_coordinates(device, how):
    run_varied(device, how, {"iterations": 3, "merge": 2})


@pytest.mark.parametrize(
    "how",
    [
        "a counter that wraps",
        "every other tile",
        "backwards",
        "half of each tile",
        "maximum along K",
        "stores in the loop",
        "rescales",
    ],
)
def test_only_the_programs_can_merge(device, how):
    with pytest.raises(blockdsl.CompilationError, match="cannot merge iterations: each dot must"):
        run_varied(device, how, {"iterations": 2, "merge": 1})
    run_varied(device, how, {"iterations": 1, "merge": 4})


@pytest.mark.parametrize("how", ["programs in reverse", "returns by its id", "sums of rows"])
def test_only_the_iterations_can_merge(device, how):
    with pytest.raises(blockdsl.CompilationError, match="cannot merge programs: it has a dot"):
        run_varied(device, how, {"iterations": 1, "merge": 4})
    run_varied(device, how, {"iterations": 2, "merge": 1})


@pytest.mark.parametrize("asked", [{}, {"persistent": 1}], ids=str)
def test_the_planner_merges_programs_with_small_tiles(device, asked):
    m, n, k = 20, 80, 80
    a, b, c = operand(device, m, k), operand(device, k, n), result(device, m, n)
    schedule = product[5, 2](a, b, c, m, n, k, "masked", schedule=asked).schedule
    assert schedule["merge"] == 4
    assert_holds(c, a.double() @ b.double())
