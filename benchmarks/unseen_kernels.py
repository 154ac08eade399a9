"""Kernels in the style of other libraries, written after the compiler and never tuned for."""

from under_test import dsl, tl


@dsl.jit
def selected_attention(
    q,
    k,
    v,
    chosen,
    out,
    scale,
    KV_HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    D: tl.constexpr,
    CHOICES: tl.constexpr,
    BN: tl.constexpr,
):
    """A token's heads see only the blocks of keys that were chosen for it. -1 chooses none."""
    token, kv_head = tl.program_id(0), tl.program_id(1)
    d, place = tl.arange(0, D), token * KV_HEADS + kv_head
    rows = (place * GROUP + tl.arange(0, GROUP))[:, None] * D + d[None, :]
    queries = tl.load(q + rows)
    top, total = tl.full((GROUP,), float("-inf"), tl.float32), tl.zeros((GROUP,), tl.float32)
    acc = tl.zeros((GROUP, D), tl.float32)
    for choice in range(CHOICES):
        first = tl.load(chosen + place * CHOICES + choice) * BN
        if first >= 0:
            n = first + tl.arange(0, BN)
            at = (n[:, None] * KV_HEADS + kv_head) * D + d[None, :]
            scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
            scores = tl.where(n[None, :] <= token, scores, float("-inf"))
            higher = tl.maximum(top, tl.max(scores, 1))
            weights, shrink = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
            total = total * shrink + tl.sum(weights, 1)
            acc = acc * shrink[:, None] + tl.dot(weights.to(queries.dtype), tl.load(v + at))
            top = higher
    tl.store(out + rows, (acc / total[:, None]).to(out.dtype.element_ty))


@dsl.jit
def jagged_attention(
    q,
    k,
    v,
    starts,
    out,
    scale,
    longest,
    heads,
    token_stride,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """A recommender's causal attention over users' histories, with SiLU in place of softmax."""
    first, user, head = tl.program_id(0) * BM, tl.program_id(1) // heads, tl.program_id(1) % heads
    start = tl.load(starts + user).to(tl.int64)
    length = (tl.load(starts + user + 1) - start).to(tl.int32)
    if first >= length:
        return
    base = start * token_stride + head * D
    m, d = first + tl.arange(0, BM), tl.arange(0, D)
    rows = base + m[:, None] * token_stride + d[None, :]
    queries = tl.load(q + rows, mask=m[:, None] < length, other=0.0)
    acc = tl.zeros((BM, D), tl.float32)
    for column in range(0, tl.minimum(first + BM, length), BN):
        n = column + tl.arange(0, BN)
        at = base + n[:, None] * token_stride + d[None, :]
        keys = tl.load(k + at, mask=n[:, None] < length, other=0.0)
        scores = tl.dot(queries, tl.trans(keys)) * scale
        weights = scores * tl.sigmoid(scores) * (1.0 / longest)
        weights = tl.where(m[:, None] >= n[None, :], weights, 0.0)
        values = tl.load(v + at, mask=n[:, None] < length, other=0.0)
        acc += tl.dot(weights.to(values.dtype), values)
    tl.store(out + rows, acc.to(out.dtype.element_ty), mask=m[:, None] < length)


@dsl.jit
def gram(x, out, M, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Matrices times their transposes. Tiles above the diagonal are mirrors of those below."""
    top, left = tl.program_id(0) * BM, tl.program_id(1) * BN
    if left >= top + BM:
        return
    x += tl.program_id(2) * M * K
    out += tl.program_id(2) * M * M
    m, n, k = top + tl.arange(0, BM), left + tl.arange(0, BN), tl.arange(0, BK)
    a, b = x + (m % M)[:, None] * K + k[None, :], x + (n % M)[None, :] * K + k[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        inside = k < K - step * BK
        rows = tl.load(a, mask=inside[None, :], other=0.0)
        acc = tl.dot(rows, tl.load(b, mask=inside[:, None], other=0.0), acc)
        a += BK
        b += BK
    tile = acc.to(out.dtype.element_ty)
    tl.store(out + m[:, None] * M + n[None, :], tile, mask=(m[:, None] < M) & (n[None, :] < M))
    tl.store(out + n[:, None] * M + m[None, :], tile.T, mask=(n[:, None] < M) & (m[None, :] < M))


@dsl.jit
def linear_gelu(
    x, weight, bias, before, after, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """A linear layer and its activation, whose input is kept for the backward pass."""
    across = tl.cdiv(N, BN)
    m = tl.program_id(0) // across * BM + tl.arange(0, BM)
    n = tl.program_id(0) % across * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32) + tl.load(bias + n, mask=n < N).to(tl.float32)[None, :]
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        a = tl.load(x + m[:, None] * K + k, mask=(m[:, None] < M) & (k < K), other=0.0)
        b = tl.load(weight + n * K + k[:, None], mask=(n < N) & (k[:, None] < K), other=0.0)
        acc += tl.dot(a, b)
    at, inside = m[:, None] * N + n[None, :], (m[:, None] < M) & (n[None, :] < N)
    tl.store(before + at, acc, mask=inside)
    tl.store(after + at, 0.5 * acc * (1 + tl.erf(acc * 0.7071067811865476)), mask=inside)


@dsl.jit
def nearest_centroid(
    x,
    centroids,
    norms,
    labels,
    distances,
    M,
    N,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """The assignment step of k-means. `norms` has the centroids' squared lengths."""
    m, d = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    points = tl.load(x + m[:, None] * D + d[None, :], mask=m[:, None] < M, other=0.0)
    least, nearest = tl.full((BM,), float("inf"), tl.float32), tl.zeros((BM,), tl.int32)
    for start in range(0, N, BN):
        n = start + tl.arange(0, BN)
        tile = tl.load(centroids + n[None, :] * D + d[:, None], mask=n[None, :] < N, other=0.0)
        scores = tl.load(norms + n, mask=n < N, other=float("inf")) - 2 * tl.dot(points, tile)
        here, place = tl.min(scores, axis=1, return_indices=True)
        nearest = tl.where(here < least, start + place, nearest)
        least = tl.minimum(least, here)
    wide = points.to(tl.float32)
    tl.store(labels + m, nearest, mask=m < M)
    tl.store(distances + m, least + tl.sum(wide * wide, axis=1), mask=m < M)


@dsl.jit
def route(logits, weights, choices, M, EXPERTS: tl.constexpr, TOP: tl.constexpr, BM: tl.constexpr):
    """Each token's best experts, and a softmax over those."""
    m, e, t = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, EXPERTS), tl.arange(0, TOP)
    left = tl.load(logits + m[:, None] * EXPERTS + e[None, :], mask=m[:, None] < M).to(tl.float32)
    best, chosen = tl.zeros((BM, TOP), tl.float32), tl.zeros((BM, TOP), tl.int32)
    for rank in tl.static_range(TOP):
        value, expert = tl.max(left, axis=1, return_indices=True)
        best = tl.where(t[None, :] == rank, value[:, None], best)
        chosen = tl.where(t[None, :] == rank, expert[:, None], chosen)
        left = tl.where(e[None, :] == expert[:, None], -float("inf"), left)
    shares = tl.exp(best - tl.max(best, axis=1)[:, None])
    at, inside = m[:, None] * TOP + t[None, :], m[:, None] < M
    tl.store(weights + at, shares / tl.sum(shares, axis=1)[:, None], mask=inside)
    tl.store(choices + at, chosen, mask=inside)
