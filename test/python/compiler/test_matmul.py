"""Loops that feed dots, at the edges of what pipelining and TMA handle."""

import pytest
import torch
from compiler.tensors import assert_close, assert_nothing_else_is_written, randn, window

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


@pytest.mark.parametrize("num_stages", [1, 2, 4])
def test_every_trip_count_around_the_number_of_stages(device, num_stages):
    for k in (0, 16, 64, 128, 192, 256, 320, 592):
        check(device, k=k, num_stages=num_stages)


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
    check(device, 400, 304, 144, tile=tile, num_warps=num_warps)


@pytest.mark.parametrize(("n", "k", "multicasts"), [(384, 192, False), (304, 144, True)])
def test_only_rows_that_straddle_cache_lines_are_multicast(device, n, k, multicasts):
    kernel = check(device, 600, n, k, tile=(128, 128, 64), num_warps=8)
    is_hopper = kernel.metadata.target == "sm_90"
    assert ("block.cluster = 2" in kernel.asm.get("gpu", "")) == (multicasts and is_hopper)


@pytest.mark.parametrize("columns", [16, 64, 256])
def test_ptxas_honours_every_shift_of_registers(columns):
    x = randn("cpu", 256, 256)
    sizes = 256, 256, 256, 256, 1, 256, 1, 256, 128, columns, 64, 0.0
    assert "C75" not in matmul.compile(x, x, x, *sizes, num_warps=8, target="sm_90").ptxas_log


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
        a[M:], b[:, N:], c, first, M, N, K, by_where, num_warps=num_warps
    )
    m, n = first + torch.arange(512), first + torch.arange(256)
    rows = m.where(m < M, 0) if by_where else m.fmod(M)
    assert_close(c, a[M + rows].double() @ b[:, N + n.fmod(N)].double())
    assert ("bulk.tensor.shared" in kernel.asm.get("gpu", "")) == (
        kernel.metadata.target == "sm_90"
    )
