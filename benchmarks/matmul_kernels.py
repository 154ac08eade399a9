"""Matrix products. All but two are written with plain pointers."""

from under_test import dsl, tl


@dsl.jit
def grouped_tile(M, N, BM: tl.constexpr, BN: tl.constexpr):
    """This program's output tile, in an order that keeps 8 tile rows hot in L2."""
    per_group = 8 * tl.cdiv(N, BN)
    first = tl.program_id(0) // per_group * 8
    height = tl.minimum(tl.cdiv(M, BM) - first, 8)
    within = tl.program_id(0) % per_group
    return first + within % height, within // height


@dsl.jit
def matmul(a, b, c, M, N, K, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    m, n, k = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    lhs = a + m[:, None] * K + k[None, :]
    rhs = b + k[:, None] * b_k + n[None, :] * b_n
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        x = tl.load(lhs, mask=(m[:, None] < M) & (k[None, :] < K - start), other=0.0)
        y = tl.load(rhs, mask=(k[:, None] < K - start) & (n[None, :] < N), other=0.0)
        acc = tl.dot(x, y, acc)
        lhs += BK
        rhs += BK * b_k
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


@dsl.jit
def matmul_views(a, b, c, M, N, K, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """`matmul`, written with views."""
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    lhs = tl.local_tile(tl.make_view(a, (M, K), (K, 1)), (BM, BK), (tile_m, None))
    rhs = tl.local_tile(tl.make_view(b, (K, N), (b_k, b_n)), (BK, BN), (None, tile_n))
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, BK)):
        acc = tl.dot(lhs[:, :, k].load(), rhs[:, :, k].load(), acc)
    tl.local_tile(tl.make_view(c, (M, N), (N, 1)), (BM, BN), (tile_m, tile_n)).store(acc)


@dsl.jit
def project_heads(
    x,
    w,
    bias,
    out,
    M,
    N,
    K,
    SEQ: tl.constexpr,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """(x @ w + bias) split into heads and stored as [batch, head, SEQ, D]."""
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    m, n, k = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        lhs = tl.load(x + m[:, None] * K + (start + k)[None, :])
        acc += tl.dot(lhs, tl.load(w + (start + k)[:, None] * N + n[None, :]))
    y = (acc + tl.load(bias + n)[None, :]).to(out.dtype.element_ty)
    heads = tl.permute(tl.reshape(y, (BM, BN // D, D)), (1, 0, 2))
    h = tile_n * (BN // D) + tl.arange(0, BN // D)
    row = m // SEQ * (N * SEQ) + m % SEQ * D
    tl.store(
        out + h[:, None, None] * (SEQ * D) + row[None, :, None] + tl.arange(0, D)[None, None, :],
        heads,
    )


@dsl.jit
def scaled_matmul(
    a, b, a_scale, b_scale, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """fp8 operands, `b` stored as [N, K], with a scale for each row and each column."""
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    m, n, k = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        inside = start + k < K
        x = tl.load(
            a + m[:, None] * K + (start + k)[None, :],
            mask=(m < M)[:, None] & inside[None, :],
            other=0.0,
        )
        y = tl.load(
            b + n[None, :] * K + (start + k)[:, None],
            mask=(n < N)[None, :] & inside[:, None],
            other=0.0,
        )
        acc = tl.dot(x, y, acc)
    acc *= tl.load(a_scale + m, mask=m < M)[:, None] * tl.load(b_scale + n, mask=n < N)[None, :]
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


@dsl.jit
def rows_times_columns(
    a, b, rows, columns, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    k = tl.arange(0, BK)
    lhs, rhs = a + rows[:, None] * K + k[None, :], b + k[:, None] * N + columns[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        x = tl.load(lhs, mask=k[None, :] < K - start, other=0.0)
        acc = tl.dot(x, tl.load(rhs, mask=k[:, None] < K - start, other=0.0), acc)
        lhs += BK
        rhs += BK * N
    return acc


@dsl.jit
def matmul_relu(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A fused activation. Offsets wrap around, so the loads need no mask along M and N."""
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    m, n = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)
    acc = tl.maximum(rows_times_columns(a, b, m % M, n % N, N, K, BM, BN, BK), 0.0)
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


@dsl.jit
def gathered_matmul(a, index, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """a[index] @ b, as in a mixture of experts. N is a multiple of BN."""
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    m, n = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)
    acc = rows_times_columns(a, b, tl.load(index + m, mask=m < M, other=0), n, N, K, BM, BN, BK)
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=m[:, None] < M)


@dsl.jit
def swiglu(x, w_gate, w_up, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """silu(x @ w_gate.T) * (x @ w_up.T), written with block pointers."""
    tile_m, tile_n = grouped_tile(M, N, BM, BN)
    lhs = tl.make_block_ptr(x, (M, K), (K, 1), (tile_m * BM, 0), (BM, BK), (1, 0))
    gates = tl.make_block_ptr(w_gate, (N, K), (K, 1), (tile_n * BN, 0), (BN, BK), (1, 0))
    ups = tl.make_block_ptr(w_up, (N, K), (K, 1), (tile_n * BN, 0), (BN, BK), (1, 0))
    gate, up = tl.zeros((BM, BN), tl.float32), tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        rows = tl.load(lhs, boundary_check=(0, 1), padding_option="zero")
        g = tl.load(gates, boundary_check=(0, 1), padding_option="zero")
        u = tl.load(ups, boundary_check=(0, 1), padding_option="zero")
        gate += tl.dot(rows, tl.trans(g))
        up += tl.dot(rows, tl.trans(u))
        lhs = tl.advance(lhs, (0, BK))
        gates = tl.advance(gates, (0, BK))
        ups = tl.advance(ups, (0, BK))
    tile = tl.make_block_ptr(out, (M, N), (N, 1), (tile_m * BM, tile_n * BN), (BM, BN), (1, 0))
    tl.store(tile, (gate * tl.sigmoid(gate) * up).to(out.dtype.element_ty), boundary_check=(0, 1))
