"""More kernels in the style of other libraries, most of them for serving models."""

from under_test import dsl, tl


@dsl.jit
def state_update(
    states,
    old_slots,
    new_slots,
    x,
    z,
    dt,
    dt_bias,
    rates,
    b,
    c,
    skip,
    out,
    dim,
    width,
    heads_in_group,
    slot_stride,
    x_stride,
    dt_stride,
    bc_stride,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """One decoding step of a state-space layer. Each head's state is [dim, width], in a pool."""
    request, head = tl.program_id(1), tl.program_id(2)
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, BN)
    inside = (m[:, None] < dim) & (n[None, :] < width)
    states += (head * dim + m[:, None]) * width + n[None, :]
    old_slot = tl.load(old_slots + request).to(tl.int64)
    state = tl.load(states + old_slot * slot_stride, mask=inside, other=0.0)

    own = request * x_stride + head * dim + m
    token = tl.load(x + own, mask=m < dim, other=0.0).to(tl.float32)
    step = tl.load(dt + request * dt_stride + head).to(tl.float32) + tl.load(dt_bias + head)
    step = tl.where(step <= 20.0, tl.log(1 + tl.exp(step)), step)
    shared = request * bc_stride + head // heads_in_group * width + n
    write = tl.load(b + shared, mask=n < width, other=0.0).to(tl.float32)
    read = tl.load(c + shared, mask=n < width, other=0.0).to(tl.float32)
    gate = tl.load(z + own, mask=m < dim, other=0.0).to(tl.float32)

    state = state * tl.exp(tl.load(rates + head) * step) + (write * step)[None, :] * token[:, None]
    new_slot = tl.load(new_slots + request).to(tl.int64)
    tl.store(states + new_slot * slot_stride, state, mask=inside)
    result = tl.sum(state * read[None, :], axis=1) + token * tl.load(skip + head)
    tl.store(out + own, result * gate * tl.sigmoid(gate), mask=m < dim)


@dsl.jit
def decode_parts(
    q,
    k_pool,
    k_scales,
    v_pool,
    v_scales,
    slots,
    lengths,
    parts,
    part_sums,
    scale,
    slots_stride,
    heads,
    count,
    PART: tl.constexpr,
    D: tl.constexpr,
    BN: tl.constexpr,
):
    """One query attends to PART tokens of an int8 cache, with a scale for each token and head."""
    request, head, part = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    first = part * PART
    end = tl.minimum(tl.load(lengths + request), first + PART)
    if first < end:
        d = tl.arange(0, D)
        query = tl.load(q + (request * heads + head) * D + d).to(tl.float32)
        top, total, acc = -float("inf"), 0.0, tl.zeros((D,), tl.float32)
        for start in range(first, end, BN):
            n = start + tl.arange(0, BN)
            live = n < end
            slot = tl.load(slots + request * slots_stride + n, mask=live, other=0).to(tl.int64)
            row = slot * heads + head
            keys = tl.load(k_pool + row[:, None] * D + d[None, :], mask=live[:, None], other=0)
            scores = tl.sum(query[None, :] * keys.to(tl.float32), 1)
            scores *= tl.load(k_scales + row, mask=live, other=0.0) * scale
            scores = tl.where(live, scores, -float("inf"))
            values = tl.load(v_pool + row[:, None] * D + d[None, :], mask=live[:, None], other=0)

            new_top = tl.maximum(tl.max(scores, 0), top)
            shrink, weights = tl.exp(top - new_top), tl.exp(scores - new_top)
            total = total * shrink + tl.sum(weights, 0)
            weights *= tl.load(v_scales + row, mask=live, other=0.0)
            acc = acc * shrink + tl.sum(weights[:, None] * values.to(tl.float32), 0)
            top = new_top
        at = (request * heads + head) * count + part
        tl.store(parts + at * D + d, acc / total)
        tl.store(part_sums + at, top + tl.log(total))


@dsl.jit
def join_parts(parts, part_sums, lengths, out, heads, count, PART: tl.constexpr, D: tl.constexpr):
    request, d = tl.program_id(0), tl.arange(0, D)
    row = request * heads + tl.program_id(1)
    top, total, acc = -float("inf"), 0.0, tl.zeros((D,), tl.float32)
    for part in range(tl.cdiv(tl.load(lengths + request), PART)):
        log_sum = tl.load(part_sums + row * count + part)
        new_top = tl.maximum(log_sum, top)
        shrink, weight = tl.exp(top - new_top), tl.exp(log_sum - new_top)
        acc = acc * shrink + weight * tl.load(parts + (row * count + part) * D + d)
        total = total * shrink + weight
        top = new_top
    tl.store(out + row * D + d, acc / total)


@dsl.jit
def int8_attention(
    q,
    k,
    v,
    q_scales,
    k_scales,
    out,
    length,
    head_stride,
    token_stride,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """Queries and keys are int8, with a scale for each block. The queries' includes log2(e)."""
    block, head = tl.program_id(0), tl.program_id(1).to(tl.int64)
    m, n, d = block * BM + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    rows = head * head_stride + m[:, None] * token_stride + d[None, :]
    queries = tl.load(q + rows, mask=m[:, None] < length, other=0)
    q_scale = tl.load(q_scales + head * tl.cdiv(length, BM) + block)
    k += head * head_stride + n[None, :] * token_stride + d[:, None]
    v += head * head_stride + n[:, None] * token_stride + d[None, :]
    k_scales += head * tl.cdiv(length, BN)

    top = tl.full((BM,), -float("inf"), tl.float32)
    total, acc = tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    for start in range(0, length, BN):
        live = n < length - start
        keys = tl.load(k, mask=live[None, :], other=0)
        scores = tl.dot(queries, keys).to(tl.float32) * (q_scale * tl.load(k_scales))
        scores += tl.where(live[None, :], 0.0, -1.0e6)
        new_top = tl.maximum(top, tl.max(scores, 1))
        shrink, weights = tl.exp2(top - new_top), tl.exp2(scores - new_top[:, None])
        total = total * shrink + tl.sum(weights, 1)
        values = tl.load(v, mask=live[:, None], other=0.0)
        acc = acc * shrink[:, None] + tl.dot(weights.to(values.dtype), values)
        top = new_top
        k += BN * token_stride
        v += BN * token_stride
        k_scales += 1
    tl.store(out + rows, acc / total[:, None], mask=m[:, None] < length)


@dsl.jit
def block_sparse_matmul(
    x, blocks, starts, places, out, M, x_stride, out_stride, BM: tl.constexpr, BLOCK: tl.constexpr
):
    """Each column of the weights' blocks lists those that are not zero, with their places in K."""
    column, m = tl.program_id(0), tl.program_id(1) * BM + tl.arange(0, BM)
    i = tl.arange(0, BLOCK)
    first, end = tl.load(starts + column), tl.load(starts + column + 1)
    x += m[:, None] * x_stride + i[None, :]
    blocks += first.to(tl.int64) * BLOCK * BLOCK + i[:, None] * BLOCK + i[None, :]
    acc = tl.zeros((BM, BLOCK), tl.float32)
    for entry in range(first, end):
        rows = tl.load(x + tl.load(places + entry) * BLOCK, mask=m[:, None] < M, other=0.0)
        acc += tl.dot(rows, tl.load(blocks))
        blocks += BLOCK * BLOCK
    out += m[:, None] * out_stride + column * BLOCK + i[None, :]
    tl.store(out, acc.to(out.dtype.element_ty), mask=m[:, None] < M)


@dsl.jit
def linear_log_sum_exp(
    hidden, weights, out, M, K, share, cap, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """A loss's normaliser over one share of the vocabulary. The capped logits are never stored."""
    m, k = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, BK)
    weights += tl.program_id(1).to(tl.int64) * share * K
    top, total = tl.full((BM,), -float("inf"), tl.float32), tl.zeros((BM,), tl.float32)
    for start in range(0, share, BN):
        n = start + tl.arange(0, BN)
        lhs = hidden + m[:, None] * K + k[None, :]
        rhs = weights + n[:, None] * K + k[None, :]
        logits = tl.zeros((BM, BN), tl.float32)
        for _ in range(tl.cdiv(K, BK)):
            rows = tl.load(lhs, mask=m[:, None] < M, other=0.0)
            words = tl.load(rhs, mask=n[:, None] < share, other=0.0)
            logits = tl.dot(rows, tl.trans(words), logits)
            lhs += BK
            rhs += BK
        logits = cap * (2 * tl.sigmoid(logits * (2 / cap)) - 1)
        logits = tl.where(n[None, :] < share, logits, -float("inf"))
        new_top = tl.maximum(top, tl.max(logits, 1))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(logits - new_top[:, None]), 1)
        top = new_top
    tl.store(out + m * tl.num_programs(1) + tl.program_id(1), top + tl.log(total), mask=m < M)


@dsl.jit
def geglu_backward(gate, up, d_hidden, hidden, d_gate, d_up, count, BLOCK: tl.constexpr):
    """Also computes the forward result again, for the gradient of the next layer's weights."""
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = i < count
    g = tl.load(gate + i, mask=inside, other=0.0).to(tl.float32)
    u = tl.load(up + i, mask=inside, other=0.0)
    incoming = tl.load(d_hidden + i, mask=inside, other=0.0)
    below = 0.5 * (1 + tl.erf(g * 0.7071067811865476))
    active = (g * below).to(u.dtype)
    slope = below + 0.3989422804014327 * g * tl.exp(-0.5 * g * g)
    tl.store(hidden + i, active * u, mask=inside)
    tl.store(d_gate + i, (incoming * u).to(tl.float32) * slope, mask=inside)
    tl.store(d_up + i, incoming * active, mask=inside)
