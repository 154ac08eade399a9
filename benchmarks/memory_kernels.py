"""Kernels whose speed is that of memory."""

from under_test import dsl, tl


@dsl.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@dsl.jit
def transpose(src, dst, rows, cols, BM: tl.constexpr, BN: tl.constexpr):
    r = tl.program_id(1) * BM + tl.arange(0, BM)
    c = tl.program_id(0) * BN + tl.arange(0, BN)
    block = tl.load(
        src + r[:, None] * cols + c[None, :], mask=(r[:, None] < rows) & (c[None, :] < cols)
    )
    tl.store(
        dst + c[:, None] * rows + r[None, :],
        tl.trans(block),
        mask=(c[:, None] < cols) & (r[None, :] < rows),
    )


@dsl.jit
def softmax(x, out, cols, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    row = tl.program_id(0) * cols
    v = tl.load(x + row + c, mask=c < cols, other=-float("inf")).to(tl.float32)
    e = tl.exp(v - tl.max(v, axis=0))
    tl.store(out + row + c, e / tl.sum(e, axis=0), mask=c < cols)


@dsl.jit
def layer_norm(x, weight, bias, out, cols, eps, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    inside = c < cols
    row = tl.program_id(0) * cols
    v = tl.load(x + row + c, mask=inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, v - tl.sum(v, axis=0) / cols, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, axis=0) / cols + eps)
    y = centred * scale * tl.load(weight + c, mask=inside) + tl.load(bias + c, mask=inside)
    tl.store(out + row + c, y, mask=inside)


@dsl.jit
def group_quantize(x, q, scales, COLS: tl.constexpr, GROUP: tl.constexpr, BM: tl.constexpr):
    """Symmetric int8 with one scale per group: reshape to 3D, reduce, broadcast, reshape back."""
    r = tl.program_id(0) * BM + tl.arange(0, BM)
    at = r[:, None] * COLS + tl.arange(0, COLS)[None, :]
    groups = tl.reshape(tl.load(x + at).to(tl.float32), (BM, COLS // GROUP, GROUP))
    scale = tl.max(tl.abs(groups), axis=2) / 127.0
    rounded = tl.floor(groups * (1.0 / scale)[:, :, None] + 0.5)
    tl.store(q + at, tl.reshape(rounded, (BM, COLS)).to(tl.int8))
    tl.store(scales + r[:, None] * (COLS // GROUP) + tl.arange(0, COLS // GROUP)[None, :], scale)


@dsl.jit
def layer_norm_backward(
    x, d_y, weight, mean, rstd, d_x, sums, rows, cols, share, BLOCK: tl.constexpr
):
    """Each program takes `share` rows, and puts its part of d_weight and d_bias in `sums`."""
    program, c = tl.program_id(0), tl.arange(0, BLOCK)
    inside = c < cols
    w = tl.load(weight + c, mask=inside, other=0.0).to(tl.float32)
    d_weight, d_bias = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for row in range(program * share, tl.minimum((program + 1) * share, rows)):
        v = tl.load(x + row * cols + c, mask=inside, other=0.0).to(tl.float32)
        d = tl.load(d_y + row * cols + c, mask=inside, other=0.0).to(tl.float32)
        scale = tl.load(rstd + row)
        normed = tl.where(inside, (v - tl.load(mean + row)) * scale, 0.0)
        d_weight += d * normed
        d_bias += d
        g = d * w
        g_mean, along = tl.sum(g, axis=0) / cols, tl.sum(g * normed, axis=0) / cols
        tl.store(d_x + row * cols + c, (g - g_mean - normed * along) * scale, mask=inside)
    tl.store(sums + 2 * program * cols + c, d_weight, mask=inside)
    tl.store(sums + (2 * program + 1) * cols + c, d_bias, mask=inside)


@dsl.jit
def rope(x, cosines, sines, out, seq, width, D: tl.constexpr, BT: tl.constexpr):
    """Rotates neighbouring pairs in each head of [batch, seq, width], by split and join."""
    t = (tl.program_id(1) * BT + tl.arange(0, BT))[:, None]
    angle = t * (D // 2) + tl.arange(0, D // 2)[None, :]
    cos = tl.load(cosines + angle, mask=t < seq, other=1.0)
    sin = tl.load(sines + angle, mask=t < seq, other=0.0)
    head = tl.program_id(2).to(tl.int64) * seq * width + tl.program_id(0) * D
    at = head + t * width + tl.arange(0, D)[None, :]
    v = tl.load(x + at, mask=t < seq, other=0.0).to(tl.float32)
    re, im = tl.split(tl.reshape(v, (BT, D // 2, 2)))
    turned = tl.join(re * cos - im * sin, re * sin + im * cos)
    tl.store(out + at, tl.reshape(turned, (BT, D)), mask=t < seq)


@dsl.jit
def sort_rows(x, weights, ids, rows, COLS: tl.constexpr, TOP: tl.constexpr, BM: tl.constexpr):
    """The softmax of each row's TOP largest, and their columns, kept in the keys' low bits."""
    r, c = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None], tl.arange(0, COLS)[None, :]
    v = tl.load(x + r * COLS + c, mask=r < rows, other=0.0)
    bits = tl.exp(v - tl.max(v, axis=1)[:, None]).to(tl.int32, bitcast=True)
    keys = tl.sort((bits & -COLS) | c, dim=1, descending=True)
    e = tl.where(c < TOP, (keys & -COLS).to(tl.float32, bitcast=True), 0.0)
    kept = (r < rows) & (c < TOP)
    tl.store(weights + r * TOP + c, e / tl.sum(e, axis=1)[:, None], mask=kept)
    tl.store(ids + r * TOP + c, keys & (COLS - 1), mask=kept)


@dsl.jit
def embedding_backward(d_y, ids, d_table, rows, cols, BM: tl.constexpr, BN: tl.constexpr):
    r = tl.program_id(0) * BM + tl.arange(0, BM)
    c = tl.program_id(1) * BN + tl.arange(0, BN)
    inside = (r[:, None] < rows) & (c[None, :] < cols)
    entry = tl.load(ids + r, mask=r < rows, other=0)
    d = tl.load(d_y + r[:, None] * cols + c[None, :], mask=inside, other=0.0)
    tl.atomic_add(d_table + entry[:, None] * cols + c[None, :], d.to(tl.float32), mask=inside)


@dsl.jit
def compose(gain_1, offset_1, gain_2, offset_2):
    return gain_1 * gain_2, offset_1 * gain_2 + offset_2


@dsl.jit
def recurrence(gains, x, out, seq, width, BD: tl.constexpr, BT: tl.constexpr):
    """out[t] = gains[t] * out[t - 1] + x[t] in [batch, seq, width], by scans of BT steps."""
    d, step = (tl.program_id(0) * BD + tl.arange(0, BD))[:, None], tl.arange(0, BT)[None, :]
    first = tl.program_id(1).to(tl.int64) * seq * width
    carry = tl.zeros((BD,), tl.float32)
    for start in range(0, seq, BT):
        at, inside = first + d + (start + step) * width, (d < width) & (start + step < seq)
        gain = tl.load(gains + at, mask=inside, other=1.0).to(tl.float32)
        state = tl.load(x + at, mask=inside, other=0.0).to(tl.float32)
        gain, state = tl.associative_scan((gain, state), 1, compose)
        state += gain * carry[:, None]
        tl.store(out + at, state, mask=inside)
        carry = tl.sum(tl.where(step == BT - 1, state, 0.0), axis=1)
