"""More kernels in the style of other libraries, each a layer of a model or a step of training."""

from under_test import dsl, tl


@dsl.jit
def weight_gradient(
    d_out,
    x,
    d_weight,
    d_bias,
    tokens,
    M,
    N,
    d_out_stride,
    x_stride,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """A linear layer's gradients. The first column of programs also writes the bias's."""
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    acc, bias = tl.zeros((BM, BN), tl.float32), tl.zeros((BM,), tl.float32)
    for start in range(0, tokens, BK):
        t = start + tl.arange(0, BK)[:, None]
        incoming = tl.load(d_out + t * d_out_stride + m, mask=(t < tokens) & (m < M), other=0.0)
        inputs = tl.load(x + t * x_stride + n, mask=(t < tokens) & (n < N), other=0.0)
        acc += tl.dot(tl.trans(incoming), inputs)
        bias += tl.sum(incoming.to(tl.float32), axis=0)
    inside = (m[:, None] < M) & (n[None, :] < N)
    tl.store(d_weight + m[:, None] * N + n[None, :], acc.to(d_weight.dtype.element_ty), mask=inside)
    if tl.program_id(1) == 0:
        tl.store(d_bias + m, bias, mask=m < M)


@dsl.jit
def window_attention(
    q,
    k,
    v,
    slopes,
    out,
    scale,
    length,
    window,
    q_stride,
    kv_stride,
    GROUP: tl.constexpr,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """Each query sees the last `window` tokens, less an ALiBi penalty for their distance."""
    first, head = tl.program_id(0) * BM, tl.program_id(1)
    m, d = first + tl.arange(0, BM), tl.arange(0, D)
    rows = m[:, None] * q_stride + head * D + d[None, :]
    queries = tl.load(q + rows, mask=m[:, None] < length, other=0.0)
    slope = tl.load(slopes + head)
    k += head // GROUP * D
    v += head // GROUP * D

    top = tl.full((BM,), -1.0e30, tl.float32)
    total, acc = tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    low = tl.maximum(first - window + 1, 0) // BN * BN
    for start in range(low, tl.minimum(first + BM, length), BN):
        n = start + tl.arange(0, BN)
        keys = tl.load(k + n[None, :] * kv_stride + d[:, None], mask=n[None, :] < length, other=0.0)
        distance = m[:, None] - n[None, :]
        scores = tl.dot(queries, keys) * scale - slope * distance
        scores = tl.where((distance >= 0) & (distance < window), scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        shrink, weights = tl.exp(top - new_top), tl.exp(scores - new_top[:, None])
        total = total * shrink + tl.sum(weights, 1)
        at = n[:, None] * kv_stride + d[None, :]
        values = tl.load(v + at, mask=n[:, None] < length, other=0.0)
        acc = tl.dot(weights.to(values.dtype), values, acc * shrink[:, None])
        top = new_top
    tl.store(out + rows, acc / total[:, None], mask=m[:, None] < length)


@dsl.jit
def linear_attention(
    q, k, v, rates, out, scale, length, heads, D: tl.constexpr, BT: tl.constexpr, BV: tl.constexpr
):
    """Retention, a chunk at a time. A program carries BV columns of one head's decaying state."""
    column, batch, head = tl.program_id(0) * BV, tl.program_id(1) // heads, tl.program_id(1) % heads
    base = (batch.to(tl.int64) * length * heads + head) * D
    shape, strides = (length, D), (heads * D, 1)
    t, rate = tl.arange(0, BT), tl.load(rates + head)
    distance = t[:, None] - t[None, :]
    within = tl.where(distance >= 0, tl.exp(rate * distance), 0.0)
    since_start, until_end = tl.exp(rate * (t + 1)), tl.exp(rate * (BT - 1 - t))

    state = tl.zeros((D, BV), tl.float32)
    for start in range(0, length, BT):
        q_block = tl.make_block_ptr(q + base, shape, strides, (start, 0), (BT, D), (1, 0))
        k_block = tl.make_block_ptr(
            k + base, (D, length), (1, heads * D), (0, start), (D, BT), (0, 1)
        )
        v_block = tl.make_block_ptr(v + base, shape, strides, (start, column), (BT, BV), (1, 0))
        out_block = tl.make_block_ptr(out + base, shape, strides, (start, column), (BT, BV), (1, 0))
        queries = tl.load(q_block, boundary_check=(0,), padding_option="zero")
        keys = tl.load(k_block, boundary_check=(1,), padding_option="zero")
        values = tl.load(v_block, boundary_check=(0,), padding_option="zero")

        scores = (tl.dot(queries, keys) * within).to(values.dtype)
        result = tl.dot(queries, state.to(queries.dtype)) * since_start[:, None]
        result += tl.dot(scores, values)
        tl.store(out_block, (result * scale).to(out.dtype.element_ty), boundary_check=(0,))
        decayed = (values * until_end[:, None]).to(keys.dtype)
        state = state * tl.exp(rate * BT) + tl.dot(keys, decayed)


@dsl.jit
def adamw(
    weights,
    gradients,
    means,
    squares,
    clip,
    new_weights,
    new_means,
    new_squares,
    rounded,
    count,
    rate,
    beta1,
    beta2,
    decay,
    correction1,
    correction2,
    BLOCK: tl.constexpr,
):
    """One step on float32 master weights, which also writes the model's rounded copy."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < count
    gradient = tl.load(gradients + i, mask=inside).to(tl.float32) * tl.load(clip)
    mean = beta1 * tl.load(means + i, mask=inside) + (1 - beta1) * gradient
    square = beta2 * tl.load(squares + i, mask=inside) + (1 - beta2) * gradient * gradient
    weight = tl.load(weights + i, mask=inside) * (1 - rate * decay)
    weight -= rate * (mean / correction1) / (tl.sqrt(square / correction2) + 1e-8)
    tl.store(new_means + i, mean, mask=inside)
    tl.store(new_squares + i, square, mask=inside)
    tl.store(new_weights + i, weight, mask=inside)
    tl.store(rounded + i, weight.to(rounded.dtype.element_ty), mask=inside)


@dsl.jit
def distillation(student, teacher, losses, vocabulary, temperature, z_weight, BLOCK: tl.constexpr):
    """The KL divergence of a token's two rows of logits, plus the student's z-loss, in one pass."""
    row = tl.program_id(0).to(tl.int64)
    student += row * vocabulary
    teacher += row * vocabulary
    s_top, t_top = -float("inf"), -float("inf")
    s_total, t_total, gap = 0.0, 0.0, 0.0
    for start in range(0, vocabulary, BLOCK):
        i = start + tl.arange(0, BLOCK)
        inside = i < vocabulary
        s = tl.load(student + i, mask=inside, other=-float("inf")).to(tl.float32) / temperature
        t = tl.load(teacher + i, mask=inside, other=-float("inf")).to(tl.float32) / temperature
        new_s_top, new_t_top = tl.maximum(s_top, tl.max(s)), tl.maximum(t_top, tl.max(t))
        s_total = s_total * tl.exp(s_top - new_s_top) + tl.sum(tl.exp(s - new_s_top))
        shrink, weights = tl.exp(t_top - new_t_top), tl.exp(t - new_t_top)
        t_total = t_total * shrink + tl.sum(weights)
        gap = gap * shrink + tl.sum(tl.where(inside, weights * (t - s), 0.0))
        s_top, t_top = new_s_top, new_t_top
    s_log_sum, t_log_sum = s_top + tl.log(s_total), t_top + tl.log(t_total)
    divergence = gap / t_total - t_log_sum + s_log_sum
    tl.store(losses + row, divergence + z_weight * s_log_sum * s_log_sum)


@dsl.jit
def group_norm(
    x, weight, bias, out, channels, pixels, in_group, BC: tl.constexpr, BP: tl.constexpr
):
    """Group norm and SiLU of [images, channels, pixels], as in a diffusion model."""
    image, c = tl.program_id(0).to(tl.int64), tl.arange(0, BC)
    channel = tl.program_id(1) * in_group + c
    rows = (image * channels + channel[:, None]) * pixels
    sums, squares = tl.zeros((BC, BP), tl.float32), tl.zeros((BC, BP), tl.float32)
    for start in range(0, pixels, BP):
        p = start + tl.arange(0, BP)[None, :]
        inside = (c[:, None] < in_group) & (p < pixels)
        values = tl.load(x + rows + p, mask=inside, other=0.0).to(tl.float32)
        sums += values
        squares += values * values
    mean = tl.sum(sums) / (in_group * pixels)
    variance = tl.sum(squares) / (in_group * pixels) - mean * mean

    gain = tl.load(weight + channel, mask=c < in_group, other=0.0) * tl.rsqrt(variance + 1e-5)
    shift = tl.load(bias + channel, mask=c < in_group, other=0.0) - mean * gain
    for start in range(0, pixels, BP):
        p = start + tl.arange(0, BP)[None, :]
        inside = (c[:, None] < in_group) & (p < pixels)
        y = tl.load(x + rows + p, mask=inside, other=0.0) * gain[:, None] + shift[:, None]
        tl.store(out + rows + p, y * tl.sigmoid(y), mask=inside)


@dsl.jit
def embedding_bag(table, indices, weights, starts, out, width, BLOCK: tl.constexpr):
    """The weighted sum of each bag's rows of a table."""
    bag, d = tl.program_id(0), tl.arange(0, BLOCK)
    acc = tl.zeros((BLOCK,), tl.float32)
    for item in range(tl.load(starts + bag), tl.load(starts + bag + 1)):
        row = tl.load(indices + item).to(tl.int64)
        values = tl.load(table + row * width + d, mask=d < width, other=0.0)
        acc += values.to(tl.float32) * tl.load(weights + item).to(tl.float32)
    tl.store(out + bag * width + d, acc, mask=d < width)


@dsl.jit
def depthwise_conv(
    x, weight, out, height, width, channels, SIZE: tl.constexpr, BP: tl.constexpr, BC: tl.constexpr
):
    """A convolution of each channel by itself, with channels last and zeros around the image."""
    pixel = tl.program_id(0) * BP + tl.arange(0, BP)
    c = tl.program_id(1) * BC + tl.arange(0, BC)
    image = tl.program_id(2) * height * width * channels
    acc = tl.zeros((BP, BC), tl.float32)
    for i in range(SIZE):
        for j in tl.static_range(SIZE):
            row, column = pixel // width + i - SIZE // 2, pixel % width + j - SIZE // 2
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            at = image + (row * width + column)[:, None] * channels + c[None, :]
            values = tl.load(x + at, mask=inside[:, None] & (c < channels), other=0.0)
            taps = tl.load(weight + (i * SIZE + j) * channels + c, mask=c < channels, other=0.0)
            acc += values.to(tl.float32) * taps.to(tl.float32)[None, :]
    stored = (pixel[:, None] < height * width) & (c < channels)
    tl.store(out + image + pixel[:, None] * channels + c[None, :], acc, mask=stored)
