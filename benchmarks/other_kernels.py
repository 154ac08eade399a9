"""Kernels in the style of other libraries, which the compiler's cost model was not fitted on."""

from under_test import dsl, tl


@dsl.jit
def absorb(scores, values, top, total, acc):
    """One step of an online softmax."""
    new_top = tl.maximum(top, tl.max(scores, 1))
    shrink, weights = tl.exp(top - new_top), tl.exp(scores - new_top[:, None])
    acc = acc * shrink[:, None] + tl.dot(weights.to(values.dtype), values)
    return new_top, total * shrink + tl.sum(weights, 1), acc


@dsl.jit
def extend_attention(
    q,
    k,
    v,
    k_pool,
    v_pool,
    out,
    new_starts,
    cached_starts,
    slots,
    scale,
    q_stride,
    kv_stride,
    GROUP: tl.constexpr,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """New tokens attend to a prefix that is scattered over a pool, then causally to each other."""
    request, head, block = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    first = tl.load(new_starts + request)
    length = tl.load(new_starts + request + 1) - first
    if block * BM >= length:
        return
    first_slot = tl.load(cached_starts + request)
    cached = tl.load(cached_starts + request + 1) - first_slot

    m, n, d = block * BM + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    rows = (first + m)[:, None] * q_stride + head * D + d[None, :]
    queries = tl.load(q + rows, mask=m[:, None] < length, other=0.0)
    kv_d = head // GROUP * D + d
    top = tl.full((BM,), float("-inf"), tl.float32)
    total, acc = tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)

    for start in range(0, cached, BN):
        live = start + n < cached
        at = tl.load(slots + first_slot + start + n, mask=live, other=0) * kv_stride
        keys = tl.load(k_pool + at[None, :] + kv_d[:, None], mask=live[None, :], other=0.0)
        scores = tl.where(live[None, :], tl.dot(queries, keys) * scale, float("-inf"))
        values = tl.load(v_pool + at[:, None] + kv_d[None, :], mask=live[:, None], other=0.0)
        top, total, acc = absorb(scores, values, top, total, acc)

    end = tl.minimum(length, (block + 1) * BM)
    for start in range(0, end, BN):
        live = start + n < end
        token = (first + start + n) * kv_stride
        keys = tl.load(k + token[None, :] + kv_d[:, None], mask=live[None, :], other=0.0)
        seen = live[None, :] & (m[:, None] >= start + n[None, :])
        scores = tl.where(seen, tl.dot(queries, keys) * scale, float("-inf"))
        values = tl.load(v + token[:, None] + kv_d[None, :], mask=live[:, None], other=0.0)
        top, total, acc = absorb(scores, values, top, total, acc)

    tl.store(out + rows, acc / total[:, None], mask=m[:, None] < length)


@dsl.jit
def chunk_scan(
    x,
    c,
    cb,
    dt,
    log_decay,
    states,
    skip,
    out,
    heads,
    chunk,
    P: tl.constexpr,
    N: tl.constexpr,
    BM: tl.constexpr,
    BK: tl.constexpr,
):
    """A state-space layer's output in one chunk: from the state before it, and from its own tokens.

    `cb` holds the products of C and B within each chunk, and `log_decay` is summed along the chunk.
    """
    block, which, head = tl.program_id(0), tl.program_id(1).to(tl.int64), tl.program_id(2)
    m, k = block * BM + tl.arange(0, BM), tl.arange(0, BK)
    p, n = tl.arange(0, P), tl.arange(0, N)
    x += (which * chunk * heads + head) * P
    out += (which * chunk * heads + head) * P
    dt += (which * heads + head) * chunk
    log_decay += (which * heads + head) * chunk
    inside = m < chunk

    row_decay = tl.load(log_decay + m, mask=inside, other=0.0)
    readout = tl.load(c + (which * chunk + m[:, None]) * N + n, mask=inside[:, None], other=0.0)
    state = tl.load(states + (which * heads + head) * P * N + p[None, :] * N + n[:, None])
    acc = tl.dot(readout, state) * tl.exp(row_decay)[:, None]

    products = cb + (which * chunk + m[:, None]) * chunk + k[None, :]
    inputs = x + k[:, None] * heads * P + p[None, :]
    for start in range(0, tl.minimum((block + 1) * BM, chunk), BK):
        live = k < chunk - start
        weights = tl.load(products, mask=inside[:, None] & live[None, :], other=0.0)
        column_decay = tl.load(log_decay + start + k, mask=live, other=0.0)
        weights *= tl.exp(tl.minimum(row_decay[:, None] - column_decay[None, :], 0.0))
        weights *= tl.load(dt + start + k, mask=live, other=0.0)[None, :]
        weights = tl.where(m[:, None] >= start + k[None, :], weights, 0.0)
        tokens = tl.load(inputs, mask=live[:, None], other=0.0)
        acc += tl.dot(weights.to(tokens.dtype), tokens)
        products += BK
        inputs += BK * heads * P

    own = m[:, None] * heads * P + p[None, :]
    acc += tl.load(x + own, mask=inside[:, None], other=0.0).to(tl.float32) * tl.load(skip + head)
    tl.store(out + own, acc, mask=inside[:, None])


@dsl.jit
def add_norm_quantize(x, residual, weight, summed, out, scales, width, eps, BLOCK: tl.constexpr):
    """Adds the residual, takes the RMS norm, and rounds to int8 with a scale for each row."""
    row, i = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    at, inside = row * width + i, i < width
    hidden = tl.load(x + at, mask=inside, other=0.0).to(tl.float32)
    hidden += tl.load(residual + at, mask=inside, other=0.0).to(tl.float32)
    tl.store(summed + at, hidden, mask=inside)
    normed = hidden * tl.rsqrt(tl.sum(hidden * hidden) / width + eps)
    normed *= tl.load(weight + i, mask=inside, other=0.0).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(normed)), 1e-10) / 127
    tl.store(scales + row, scale)
    tl.store(out + at, tl.floor(normed * (1 / scale) + 0.5).to(tl.int8), mask=inside)


@dsl.jit
def codebook_gemv(
    x, packed, codebook, absmax, out, N, K, GROUP: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """A byte holds two indices into 16 levels, and GROUP weights share a scale. BK divides K."""
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    pair, group = tl.arange(0, BK // 2), tl.arange(0, BK // GROUP)
    inside = n[:, None] < N
    acc = tl.zeros((BN, BK // GROUP), tl.float32)
    for start in range(0, K, BK):
        codes = tl.load(packed + n[:, None] * (K // 2) + start // 2 + pair, mask=inside, other=0)
        even, odd = tl.split(tl.load(x + start + tl.arange(0, BK)).reshape(BK // 2, 2))
        terms = tl.load(codebook + (codes >> 4)) * even.to(tl.float32)[None, :]
        terms += tl.load(codebook + (codes & 15)) * odd.to(tl.float32)[None, :]
        scales = absmax + n[:, None] * (K // GROUP) + start // GROUP + group
        sums = tl.sum(terms.reshape(BN, BK // GROUP, GROUP // 2), 2)
        acc += sums * tl.load(scales, mask=inside, other=0.0)
    tl.store(out + n, tl.sum(acc, 1), mask=n < N)


@dsl.jit
def segment_matmul(
    a,
    weights,
    bias,
    out,
    starts,
    owners,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """Each segment of rows has its owner's [N, K] weights and bias. The grid fits the longest."""
    segment = tl.program_id(1)
    first = tl.load(starts + segment)
    length = tl.load(starts + segment + 1) - first
    tile_m, tile_n = tl.program_id(0) // tl.cdiv(N, BN), tl.program_id(0) % tl.cdiv(N, BN)
    if tile_m * BM >= length:
        return
    owner = tl.load(owners + segment).to(tl.int64)
    m, n, k = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    lhs = a + (first + m)[:, None] * K + k[None, :]
    rhs = weights + owner * N * K + n[None, :] * K + k[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        left = K - step * BK
        rows = tl.load(lhs, mask=(m[:, None] < length) & (k[None, :] < left), other=0.0)
        acc += tl.dot(rows, tl.load(rhs, mask=(k[:, None] < left) & (n[None, :] < N), other=0.0))
        lhs += BK
        rhs += BK
    acc += tl.load(bias + owner * N + n, mask=n < N, other=0.0)[None, :]
    inside = (m[:, None] < length) & (n[None, :] < N)
    tl.store(out + (first + m)[:, None] * N + n[None, :], acc, mask=inside)


@dsl.jit
def rotate_and_cache(
    qkv,
    angles,
    positions,
    slots,
    k_cache,
    v_cache,
    qkv_stride,
    Q_HEADS: tl.constexpr,
    KV_HEADS: tl.constexpr,
    D: tl.constexpr,
    PAGE: tl.constexpr,
):
    """Rotates a token's keys, and writes them and its values to [page, head, PAGE, D] caches."""
    token = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + token)
    if slot < 0:
        return
    head, half, d = tl.arange(0, KV_HEADS)[:, None], tl.arange(0, D // 2), tl.arange(0, D)
    angles += tl.load(positions + token) * D
    cos, sin = tl.load(angles + half)[None, :], tl.load(angles + D // 2 + half)[None, :]
    keys = qkv + token * qkv_stride + (Q_HEADS + head) * D
    low, high = tl.load(keys + half).to(tl.float32), tl.load(keys + D // 2 + half).to(tl.float32)
    place = ((slot // PAGE * KV_HEADS + head) * PAGE + slot % PAGE) * D
    tl.store(k_cache + place + half, low * cos - high * sin)
    tl.store(k_cache + place + D // 2 + half, high * cos + low * sin)
    tl.store(v_cache + place + d, tl.load(keys + KV_HEADS * D + d))
