"""Matrix products that unpack, convert or rescale their operands at every step along K."""

from matmul_kernels import grouped_tile
from under_test import dsl, tl


@dsl.jit
def int4_matmul(
    a,
    packed,
    scales,
    zeros,
    c,
    M,
    N,
    K,
    GROUP: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """A word holds 8 weights along K, or 8 zero points along N. BK divides GROUP, BN divides N."""
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    m, n, k = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    lhs, rhs = a + m[:, None] * K + k[None, :], packed + (k[:, None] // 8) * N + n[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        x, words = tl.load(lhs, mask=m[:, None] < M, other=0.0), tl.load(rhs)
        group = step * BK // GROUP
        scale = tl.load(scales + group * N + n)
        zero = (tl.load(zeros + group * (N // 8) + n // 8) >> (n % 8 * 4)) & 15
        q = (words >> (k % 8 * 4)[:, None]) & 15
        acc += tl.dot(x, (q - zero[None, :]).to(x.dtype) * scale[None, :])
        lhs += BK
        rhs += BK // 8 * N
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


@dsl.jit
def int8_weight_matmul(
    a, w, scales, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """int8 weights stored as [N, K], with a scale for each column of the result."""
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    m, n, k = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    lhs, rhs = a + (m % M)[:, None] * K + k[None, :], w + k[:, None] + (n % N)[None, :] * K
    acc = tl.zeros((BM, BN), tl.float32)
    for left in range(K, 0, -BK):
        x = tl.load(lhs, mask=k[None, :] < left, other=0.0)
        acc = tl.dot(x, tl.load(rhs, mask=k[:, None] < left, other=0).to(x.dtype), acc)
        lhs += BK
        rhs += BK
    acc *= tl.load(scales + n, mask=n < N, other=0.0)[None, :]
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


@dsl.jit
def block_scaled_matmul(
    a, b, a_scale, b_scale, c, M, N, K, group, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """fp8 operands, with a scale for each [1, group] of `a` and each [group, group] of `b`.

    `b` is stored as [N, K], and BK divides `group`.
    """
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    m, n, k = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    rows, columns, groups = m % M, n % N, tl.cdiv(K, group)
    lhs, rhs = a + rows[:, None] * K + k[None, :], b + k[:, None] + columns[None, :] * K
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        x = tl.load(lhs, mask=k[None, :] < K - step * BK, other=0.0)
        y = tl.load(rhs, mask=k[:, None] < K - step * BK, other=0.0)
        x_scale = tl.load(a_scale + rows * groups + step * BK // group)
        y_scale = tl.load(b_scale + columns // group * groups + step * BK // group)
        acc += tl.dot(x, y) * x_scale[:, None] * y_scale[None, :]
        lhs += BK
        rhs += BK
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))
