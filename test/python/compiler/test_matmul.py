"""Loops that feed dots, at the edges of what pipelining and TMA handle."""

import pytest
import torch
from compiler.tensors import (
    assert_close,
    assert_nothing_else_is_written,
    has_tma,
    poison,
    randn,
    window,
)

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def matmul(
    a,
    b,
    c,
    M,
    N,
    K,
    a_m,
    a_k,
    b_k,
    b_n,
    c_m,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    OTHER: tl.constexpr,
):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    k = tl.arange(0, BK)
    lhs, rhs = a + m * a_m + k[None, :] * a_k, b + k[:, None] * b_k + n * b_n
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        x = tl.load(lhs, mask=(m < M) & (k[None, :] < K - start), other=OTHER)
        y = tl.load(rhs, mask=(k[:, None] < K - start) & (n < N), other=OTHER)
        acc = tl.dot(x, y, acc)
        lhs += BK * a_k
        rhs += BK * b_k
    tl.store(c + m * c_m + n, acc, mask=(m < M) & (n < N))


def check(
    device,
    m=100,
    n=144,
    k=208,
    *,
    tile=(64, 64, 64),
    transposed=(False, False),
    other=0.0,
    spare=0,
    dtype=torch.float16,
    offset=0,
    padding=0,
    **options,
):
    """The operands lie among NaNs, so a read outside one spoils the result."""

    def operand(rows, columns, flip):
        shape = (columns, rows) if flip else (rows, columns)
        view = window(device, *shape, offset, padding, dtype).copy_(randn(device, *shape))
        return view.T if flip else view

    a, b = operand(m, k, transposed[0]), operand(k, n, transposed[1])
    c = window(device, m, n, offset, padding, dtype)
    grid = blockdsl.cdiv(m, tile[0]) + spare, blockdsl.cdiv(n, tile[1]) + spare
    strides = *a.stride(), *b.stride(), c.stride(0)
    kernel = matmul[grid](a, b, c, m, n, k, *strides, *tile, other, **options)
    expected = a.double() @ b.double() + other**2 * (-k % tile[2])
    assert_close(c, expected, {torch.float16: 3e-3, torch.float32: 2e-2}.get(dtype, 1e-2))
    assert_nothing_else_is_written(c)
    return kernel


@pytest.mark.parametrize(("stages", "producers"), [(1, 0), (2, 0), (2, 1), (4, 0), (4, 1)])
def test_every_trip_count_around_the_number_of_stages(device, stages, producers):
    if producers and not has_tma(device):
        pytest.skip("producers need sm_90")
    for k in (0, 16, 64, 128, 192, 256, 320, 592):
        check(device, k=k, schedule={"stages": stages, "producers": producers})


@pytest.mark.parametrize("transposed", [(False, False), (True, True)], ids=str)
@pytest.mark.parametrize("device", ["sm_80", "sm_90", "cuda"], indirect=True)
def test_short_tiles_run_two_iterations_at_once(device, transposed):
    for k in (0, 16, 32, 48, 80, 464):
        kernel = check(device, 96, k=k, tile=(64, 64, 32), transposed=transposed, padding=16)
        assert kernel.schedule["iterations"] == 2


def test_zero_trips_with_strides_that_tma_accepts(device):
    check(device, k=0, padding=16)


def test_tiles_wholly_outside(device):
    check(device, spare=2)


@pytest.mark.parametrize(("offset", "padding"), [(8, 16), (1, 0), (0, 3), (0, 8), (5, 7)])
def test_offset_and_unaligned_views(device, offset, padding):
    check(device, offset=offset, padding=padding)


@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (3, 70, 65), (129, 7, 100)])
def test_odd_sizes(device, m, n, k):
    check(device, m, n, k)


def test_other_that_is_not_zero(device):
    check(device, other=0.5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "transposed",
    [(False, False), (False, True), (True, False), (True, True)],
    ids=["nn", "nt", "tn", "tt"],
)
def test_operand_orders(device, transposed, dtype):
    check(device, m=112, transposed=transposed, dtype=dtype)


@pytest.mark.parametrize(
    ("tile", "num_warps"),
    [
        ((128, 256, 64), 8),
        ((128, 128, 32), 4),
        ((192, 192, 64), 12),
        ((64, 40, 48), 4),
        ((16, 32, 128), 4),
        ((48, 24, 16), 3),
    ],
    ids=str,
)
def test_tile_shapes(device, tile, num_warps):
    check(device, 400, 304, 144, tile=tile, schedule={"warps": num_warps})


@pytest.mark.parametrize(("n", "k", "multicasts"), [(384, 192, False), (304, 144, True)])
def test_only_rows_that_straddle_cache_lines_are_multicast(device, n, k, multicasts):
    kernel = check(device, 600, n, k, tile=(128, 128, 64), schedule={"warps": 8})
    is_hopper = kernel.metadata.target == "sm_90"
    assert ("cluster = 2" in kernel.asm.get("gpu", "")) == (multicasts and is_hopper)


@pytest.mark.parametrize("columns", [16, 64, 256])
def test_ptxas_honours_every_shift_of_registers(columns):
    x = randn("cpu", 256, 256)
    sizes = 256, 256, 256, 256, 1, 256, 1, 256, 128, columns, 64, 0.0
    assert (
        "C75"
        not in matmul.compile(x, x, x, *sizes, schedule={"warps": 8}, target="sm_90").ptxas_log
    )


@blockdsl.jit
def window_product(a, b, c, first, stride, K, SIDE: tl.constexpr):
    i = tl.arange(0, SIDE)
    acc = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, K, SIDE):
        lhs = tl.load(a + (first + i)[:, None] * stride + (start + i)[None, :])
        acc = tl.dot(lhs, tl.load(b + (start + i)[:, None] * SIDE + i[None, :]), acc)
    tl.store(c + i[:, None] * SIDE + i[None, :], acc)


@pytest.mark.parametrize(("first", "stride"), [(-32, 128), (0, -128), (2, 0), (-3, -128)])
def test_rows_before_the_pointer_and_strides_that_are_not_positive(device, first, stride):
    a, b, c = randn(device, 192, 128), randn(device, 128, 64), window(device, 64, 64)
    window_product[(1,)](a[96:], b, c, first, stride, 128, 64)
    rows = 96 + (first + torch.arange(64)) * stride // 128
    assert_close(c, a[rows].double() @ b.double())


@blockdsl.jit
def scaled_columns_product(a, b, scales, c, N, K, group):
    m, k = tl.arange(0, 64), tl.arange(0, 32)
    n = tl.program_id(0) * 64 + tl.arange(0, 64)
    columns = n % N
    acc = tl.zeros((64, 64), tl.float32)
    for start in range(0, K, 32):
        x = tl.load(a + m[:, None] * K + start + k[None, :])
        y = tl.load(b + (start + k[:, None]) * N + columns[None, :])
        acc += tl.dot(x, y) * tl.load(scales + columns // group + start)[None, :]
    tl.store(c + m[:, None] * 256 + n[None, :], acc)


@pytest.mark.parametrize("group", [5, 48, 64, 128])
def test_scales_of_groups_that_do_and_do_not_cover_a_tile(device, group):
    N, K = 208, 96
    a, b, c = randn(device, 64, K), randn(device, K, N), window(device, 64, 256)
    scales = torch.rand(K + N, device=device)
    scaled_columns_product[(4,)](a, b, scales, c, N, K, group)
    columns = torch.arange(256, device=device) % N
    parts = (
        a[:, k : k + 32].double() @ b[k : k + 32, columns].double() * scales[columns // group + k]
        for k in range(0, K, 32)
    )
    assert_close(c, sum(parts))


@blockdsl.jit
def wrapped_product(a, b, c, first, M, N, K, BY_WHERE: tl.constexpr):
    m = first + tl.program_id(0) * 128 + tl.arange(0, 128)
    n = first + tl.program_id(1) * 64 + tl.arange(0, 64)
    k = tl.arange(0, 32)
    rows = tl.where(m < M, m, 0) if BY_WHERE else m % M
    lhs, rhs = a + rows[:, None] * K + k[None, :], b + k[:, None] * (2 * N) + n[None, :] % N
    acc = tl.zeros((128, 64), tl.float32)
    for _ in range(0, K, 32):
        acc = tl.dot(tl.load(lhs), tl.load(rhs), acc)
        lhs += 32
        rhs += 32 * 2 * N
    tl.store(c + (m - first)[:, None] * 256 + (n - first)[None, :], acc)


@pytest.mark.parametrize(("first", "by_where"), [(0, False), (0, True), (-96, False)])
@pytest.mark.parametrize("num_warps", [4, 8])
def test_tiles_that_wrap_around_beside_tiles_that_do_not(device, first, by_where, num_warps):
    """A negative index keeps its sign, so the operands have room before them."""
    M, N, K = 304, 80, 160
    a, b, c = randn(device, 2 * M, K), randn(device, K, 2 * N), window(device, 512, 256)
    kernel = wrapped_product[(4, 4)](
        a[M:], b[:, N:], c, first, M, N, K, by_where, schedule={"warps": num_warps}
    )
    m, n = first + torch.arange(512), first + torch.arange(256)
    rows = m.where(m < M, 0) if by_where else m.fmod(M)
    assert_close(c, a[M + rows].double() @ b[:, N + n.fmod(N)].double())
    assert ("bulk.tensor.shared" in kernel.asm.get("gpu", "")) == (
        kernel.metadata.target in ("sm_90", "sm_120")
    )


@blockdsl.jit
def batch_of(x, B: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, FLIP: tl.constexpr):
    i, j = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    at = x + (j * ROWS + i if FLIP else i * COLUMNS + j)
    return at[None] + tl.arange(0, B)[:, None, None] * (ROWS * COLUMNS) if B > 1 else at


@blockdsl.jit
def exact_product(a, b, c, SHAPE: tl.constexpr, FLIPS: tl.constexpr):
    lhs = tl.load(batch_of(a, SHAPE[0], SHAPE[1], SHAPE[3], FLIPS[0]))
    rhs = tl.load(batch_of(b, SHAPE[0], SHAPE[3], SHAPE[2], FLIPS[1]))
    product = tl.dot(lhs, rhs, input_precision="ieee", out_dtype=c.dtype.element_ty)
    tl.store(batch_of(c, SHAPE[0], SHAPE[1], SHAPE[2], False), product)


def check_exact(device, dtype, shape, flips, num_warps):
    """The left operand needs more bits than tf32 has, and every sum fits an f32."""
    batch, m, n, k = shape
    a, b = torch.randint(-4096, 4096, (batch, m, k)), torch.randint(-4, 5, (batch, k, n))
    stored = a.mT if flips[0] else a, b.mT if flips[1] else b
    stored = [x.contiguous().to(device, dtype) for x in stored]
    c = torch.full((batch, m, n), 2**30, dtype=dtype, device=device)
    exact_product[(1,)](*stored, c, shape, flips, schedule={"warps": num_warps})
    assert torch.equal(c.cpu().long(), a @ b)


@pytest.mark.parametrize(
    ("dtype", "shape", "flips", "num_warps"),
    [
        (torch.float32, (1, 128, 64, 32), (False, False), 8),
        (torch.float32, (1, 33, 20, 264), (False, True), 4),
        (torch.float64, (1, 24, 40, 18), (True, False), 3),
        (torch.int32, (3, 5, 12, 7), (True, True), 2),
    ],
    ids=str,
)
def test_exact_products(device, dtype, shape, flips, num_warps):
    check_exact(device, dtype, shape, flips, num_warps)


@blockdsl.jit
def product_at(a, b, first, K, M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr = 32):
    m, n, k = first + tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, BK)
    acc = tl.zeros((M, N), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for start in range(0, K, BK):
        lhs, rhs = (
            tl.load(a + m * K + start + k[None, :]),
            tl.load(b + (start + k[:, None]) * N + n),
        )
        acc = tl.dot(lhs, rhs, acc, out_dtype=acc.dtype)
    return acc


def small_integers(device, *shape, dtype=torch.float16):
    return torch.randint(-2, 3, shape).to(device, dtype)


@blockdsl.jit
def half_sums(a, b, c, seen, K, IS_READ: tl.constexpr):
    i, j = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    acc, peak = tl.load(c + i * 64 + j), tl.zeros((64, 64), tl.float16)
    for start in range(0, K, 64):
        if IS_READ:
            peak = tl.maximum(peak, acc)
        lhs, rhs = tl.load(a + i * 192 + start + j), tl.load(b + (start + i) * 64 + j)
        acc = tl.dot(lhs, rhs, acc, out_dtype=tl.float16)
    tl.store(c + i * 64 + j, acc)
    tl.store(seen + i * 64 + j, peak)


@pytest.mark.parametrize("is_read", [False, True])
def test_an_accumulator_of_halves(device, is_read):
    """Beyond 2048 a half holds only even numbers, so each rounding shows."""
    a, b = small_integers(device, 64, 192), small_integers(device, 192, 64)
    for k in (0, 64, 192):
        c, seen = 3000 + 2 * small_integers(device, 64, 64), poison(device, 64, 64)
        total, peak = c.float(), torch.zeros_like(c)
        half_sums[(1,)](a, b, c, seen, k, is_read)
        for start in range(0, k, 64):
            if is_read:
                peak = peak.maximum(total.half())
            total += a[:, start : start + 64].float() @ b[start : start + 64].float()
            total = total.half().float() if is_read else total
        assert torch.equal(c, total.half()) and torch.equal(seen, peak)


@blockdsl.jit
def stored_thrice(a, b, c, K, shift, rounds, M: tl.constexpr, MIDDLE: tl.constexpr):
    m, n = tl.arange(0, M)[:, None], tl.arange(0, 64)[None, :]
    at = c + (tl.program_id(0) * 4 * M + m) * 64 + n
    for turn in range(rounds):
        acc = product_at(a, b, (tl.program_id(0) + turn) * M, K, M, 64)
        tl.store(at + turn * 8 * 64, acc)
        if MIDDLE == "tile":
            tl.store(at + shift * 64, acc + 1)
        elif MIDDLE == "masked":
            tl.store(at + shift * 64, acc + 1, mask=(m + n) % 3 == 0)
        else:
            tl.store(at + (shift + (m ^ 1) - m) * 64, acc + 1)
        tl.store(at + 2 * shift * 64, -acc)


def check_stored_thrice(device, middle, shift, rounds, m=64, dtype=torch.float16, **options):
    a, b = small_integers(device, (3 + rounds) * m, 64), small_integers(device, 64, 64)
    c, expected = poison(device, 2, 3, 4 * m, 64, dtype=dtype)
    kernel = stored_thrice[(3,)](a, b, c, 64, shift, rounds, m, middle, **options)
    products = (a.float() @ b.float()).to(dtype).view(-1, m, 64)
    i, j = torch.arange(m, device=device), torch.arange(64, device=device)
    for turn in range(rounds):
        acc = products[turn : turn + 3]
        expected[:, 8 * turn + i] = acc
        rows = shift + (i ^ 1 if middle == "gathered" else i)
        kept = ((i[:, None] + j) % 3 != 0) & (middle == "masked")
        expected[:, rows] = expected[:, rows].where(kept, acc + 1)
        expected[:, 2 * shift + i] = -acc
    torch.testing.assert_close(c, expected, atol=0, rtol=0, equal_nan=True)
    return kernel


@pytest.mark.parametrize(
    ("middle", "rounds"), [("tile", 1), ("tile", 3), ("masked", 3), ("gathered", 1)]
)
def test_the_later_of_the_stores_through_one_argument_wins(device, middle, rounds):
    for shift in (64, 16, 0):
        schedule = {"producers": int(has_tma(device))}
        kernel = check_stored_thrice(device, middle, shift, rounds, schedule=schedule)
    uses_tma = kernel.metadata.target in ("sm_90", "sm_120")
    assert ("bulk.tensor.global" in kernel.asm.get("gpu", "")) == uses_tma


@blockdsl.jit
def scattered_product(a, b, c, rows, K, width, M: tl.constexpr, N: tl.constexpr, BY: tl.constexpr):
    acc, n = product_at(a, b, 0, K, M, N), tl.arange(0, N)[None, :]
    row = tl.load(rows + tl.arange(0, M))[:, None]
    wanted = (row >= 0) & (acc > 0 if BY == "sign" else n < width)
    tl.store(c + row * 272 + n, acc, mask=wanted)


def check_scattered(device, dtype, m, n, by="width", **options):
    source = torch.int8 if dtype == torch.int8 else torch.float16
    a, b = small_integers(device, m, 64, dtype=source), small_integers(device, 64, n, dtype=source)
    rows, width = torch.randperm(m + 8)[:m].int() - 8, (n - 1) // 16 * 16
    c, expected = torch.full((m, 272), -128, dtype=dtype, device=device), torch.full((m, 272), -128)
    scattered_product[(1,)](a, b, c, rows.to(device), 64, width, m, n, by, **options)
    product = a.cpu().long() @ b.cpu().long()
    product = product.where(product > 0 if by == "sign" else torch.arange(n) < width, -128)
    expected[rows[rows >= 0], :n] = product[rows >= 0]
    assert torch.equal(c.cpu().long(), expected)


@pytest.mark.parametrize(
    ("dtype", "n", "by"),
    [
        (torch.float16, 40, "width"),
        (torch.float16, 256, "width"),
        (torch.float16, 64, "sign"),
        (torch.int8, 96, "width"),
    ],
    ids=str,
)
def test_products_stored_to_gathered_rows(device, dtype, n, by):
    check_scattered(device, dtype, 64, n, by)


@blockdsl.jit
def weighted_squares(a, weights, c, first, last, step):
    i = tl.arange(0, 64)
    at, acc = i[:, None] * 64 + i[None, :], tl.zeros((64, 64), tl.float32)
    for start in range(first, last, step):
        turn = (start >> 29) + 4
        x = tl.load(a + turn * 4096 + at)
        acc += tl.dot(x, x) * tl.load(weights + turn)
    tl.store(c + at, acc)


@pytest.mark.parametrize(
    "span", [(16 - 2**31, 2**30, 2**29), (-(2**31), 2**31 - 32, 2**31 - 16)], ids=["many", "long"]
)
def test_a_prefetched_scalar_in_a_range_that_spans_more_than_an_int32(device, span):
    a, weights = small_integers(device, 8, 64, 64), randn(device, 8, dtype=torch.float32)
    c, turns = poison(device, 64, 64, dtype=torch.float32), [(i >> 29) + 4 for i in range(*span)]
    weighted_squares[(1,)](a, weights, c, *span)
    assert_close(c, (a.float() @ a.float() * weights[:, None, None])[turns].sum(0))
