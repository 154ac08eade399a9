"""Attention with an online softmax, and its gradients. Each `scale` includes log2(e)."""

from under_test import dsl, tl

LN2 = tl.constexpr(0.6931471805599453)


@dsl.jit
def attend(
    acc,
    total,
    peak,
    q,
    k,
    v,
    m,
    lo,
    hi,
    scale,
    D: tl.constexpr,
    BD: tl.constexpr,
    BN: tl.constexpr,
    DIAGONAL: tl.constexpr,
):
    d = tl.arange(0, BD)
    for start in range(lo, hi, BN):
        n = start + tl.arange(0, BN)
        at = n[:, None] * D + d[None, :]
        scores = tl.dot(q, tl.trans(tl.load(k + at, mask=d[None, :] < D, other=0.0)))
        if DIAGONAL:
            scores = tl.where(m[:, None] >= n[None, :], scores, -1e9)
        new_peak = tl.maximum(peak, tl.max(scores, axis=1) * scale)
        p = tl.exp2(scores * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(p, axis=1)
        acc = tl.dot(
            p.to(q.dtype), tl.load(v + at, mask=d[None, :] < D, other=0.0), acc * decay[:, None]
        )
        peak = new_peak
    return acc, total, peak


@dsl.jit
def attention(
    q,
    k,
    v,
    out,
    seq,
    scale,
    D: tl.constexpr,
    BD: tl.constexpr,
    CAUSAL: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """Online-softmax attention over [batch * head, seq, D]."""
    head = tl.program_id(1) * seq * D
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * BM
    m, d = first + tl.arange(0, BM), tl.arange(0, BD)
    at = head + m[:, None] * D + d[None, :]
    queries = tl.load(q + at, mask=d[None, :] < D, other=0.0)
    acc = tl.zeros((BM, BD), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    end = first if CAUSAL else seq
    acc, total, peak = attend(
        acc, total, peak, queries, k + head, v + head, m, 0, end, scale, D, BD, BN, False
    )
    if CAUSAL:
        acc, total, peak = attend(
            acc,
            total,
            peak,
            queries,
            k + head,
            v + head,
            m,
            first,
            first + BM,
            scale,
            D,
            BD,
            BN,
            True,
        )
    tl.store(out + at, acc / total[:, None], mask=d[None, :] < D)


@dsl.jit
def ragged_attention(
    q, k, v, out, starts, tokens, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    """Sequences of any lengths, packed as [head, tokens, D]. Sequence i begins at starts[i]."""
    begin = tl.load(starts + tl.program_id(1))
    length = tl.load(starts + tl.program_id(1) + 1) - begin
    if tl.program_id(0) * BM >= length:
        return
    base = (tl.program_id(2) * tokens + begin) * D
    m, d = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    rows = base + m[:, None] * D + d[None, :]
    queries = tl.load(q + rows, mask=m[:, None] < length, other=0.0)
    acc = tl.zeros((BM, D), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    for start in range(0, length, BN):
        n = start + tl.arange(0, BN)
        at, inside = base + n[:, None] * D + d[None, :], n[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + at, mask=inside, other=0.0)))
        scores = tl.where(n[None, :] < length, scores, -1e9)
        new_peak = tl.maximum(peak, tl.max(scores, axis=1) * scale)
        p = tl.exp2(scores * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(p, axis=1)
        values = tl.load(v + at, mask=inside, other=0.0)
        acc = tl.dot(p.to(values.dtype), values, acc * decay[:, None])
        peak = new_peak
    tl.store(out + rows, acc / total[:, None], mask=m[:, None] < length)


@dsl.jit
def output_weights(out, d_out, delta, D: tl.constexpr, BM: tl.constexpr):
    """Each row's sum of out * d_out, which the softmax's gradient subtracts."""
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    at = m[:, None] * D + tl.arange(0, D)[None, :]
    product = tl.load(out + at).to(tl.float32) * tl.load(d_out + at).to(tl.float32)
    tl.store(delta + m, tl.sum(product, axis=1))


@dsl.jit
def key_value_gradients(
    q,
    k,
    v,
    d_out,
    lse,
    delta,
    d_k,
    d_v,
    seq,
    scale,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """A program owns BM keys and walks the queries. `lse` is each row's log2 of its softmax sum."""
    first, d = tl.program_id(1) * seq, tl.arange(0, D)
    own = (first + tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * D + d[None, :]
    keys, values = tl.load(k + own), tl.load(v + own)
    key_sum, value_sum = tl.zeros((BM, D), tl.float32), tl.zeros((BM, D), tl.float32)
    for start in range(0, seq, BN):
        n = first + start + tl.arange(0, BN)
        at = n[:, None] * D + d[None, :]
        queries, upstream = tl.load(q + at), tl.load(d_out + at)
        p = tl.exp2(tl.dot(keys, tl.trans(queries)) * scale - tl.load(lse + n)[None, :])
        value_sum = tl.dot(p.to(keys.dtype), upstream, value_sum)
        d_scores = p * (tl.dot(values, tl.trans(upstream)) - tl.load(delta + n)[None, :])
        key_sum = tl.dot(d_scores.to(keys.dtype), queries, key_sum)
    tl.store(d_k + own, key_sum * (scale * LN2))
    tl.store(d_v + own, value_sum)


@dsl.jit
def query_gradients(
    q, k, v, d_out, lse, delta, d_q, seq, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    """A program owns BM queries and walks the keys."""
    first, d = tl.program_id(1) * seq, tl.arange(0, D)
    m = first + tl.program_id(0) * BM + tl.arange(0, BM)
    own = m[:, None] * D + d[None, :]
    queries, upstream = tl.load(q + own), tl.load(d_out + own)
    row_lse, row_delta = tl.load(lse + m)[:, None], tl.load(delta + m)[:, None]
    query_sum = tl.zeros((BM, D), tl.float32)
    for start in range(0, seq, BN):
        at = (first + start + tl.arange(0, BN))[:, None] * D + d[None, :]
        keys = tl.load(k + at)
        p = tl.exp2(tl.dot(queries, tl.trans(keys)) * scale - row_lse)
        d_scores = p * (tl.dot(upstream, tl.trans(tl.load(v + at))) - row_delta)
        query_sum = tl.dot(d_scores.to(keys.dtype), keys, query_sum)
    tl.store(d_q + own, query_sum * (scale * LN2))
