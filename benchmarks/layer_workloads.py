"""The workloads of layer_kernels.py, each with one configuration, as for Triton."""

import layer_kernels
import torch
import torch.nn.functional as F
import under_test
from other_workloads import starts_of
from under_test import dsl
from workload_parts import attention_tiles, computing, moving, randint, randn, tiles, uniform


def distances(length):
    """How far each key lies behind each query."""
    places = torch.arange(length, device=under_test.DEVICE)
    return places[:, None] - places


def weight_gradient(tokens, m, n):
    """`out` has the gradient of the weights, and then that of the bias."""
    d_out, x, out = randn(tokens, m), randn(tokens, n), randn(m * n + m)

    def launch(**c):
        kernel = layer_kernels.weight_gradient[dsl.cdiv(m, c["BM"]), dsl.cdiv(n, c["BN"])]
        return kernel(d_out, x, out, out[m * n :], tokens, m, n, d_out.stride(0), x.stride(0), **c)

    def library():
        return (d_out.T @ x).flatten(), d_out.sum(0)

    configs = tiles((128, 128, 32, 4, 4))
    return computing(launch, configs, out, library, tokens * m * n, arrange=torch.cat)


def window_attention(heads, kv_heads, length, d, window):
    """The library attends to every token under a bias, with keys and values repeated beforehand."""
    (q, out), (k, v) = randn(2, length, heads, d), randn(2, length, kv_heads, d)
    slopes = 2 ** torch.linspace(-8 / heads, -8, heads, device=under_test.DEVICE)
    args = q, k, v, slopes, out, d**-0.5, length, window, q.stride(0), k.stride(0)

    def launch(**c):
        kernel = layer_kernels.window_attention[dsl.cdiv(length, c["BM"]), heads]
        return kernel(*args, heads // kv_heads, d, **c)

    behind = distances(length)
    seen = (behind >= 0) & (behind < window)
    bias = -slopes.to(q.dtype)[:, None, None] * behind.to(q.dtype).where(seen, torch.inf)
    inputs = [t.repeat_interleave(heads // t.shape[1], 1).transpose(0, 1)[None] for t in (q, k, v)]

    def library():
        return F.scaled_dot_product_attention(*inputs, bias[None])[0].transpose(0, 1)

    configs = attention_tiles((64, 64, 4, 2))
    return computing(launch, configs, out, library, 2 * heads * d * seen.sum().item())


def linear_attention(batch, length, heads, d):
    """The library uses the quadratic form, one sequence at a time."""
    q, k, v, out = randn(4, batch, length, heads, d)
    rates = torch.log1p(-(2 ** torch.linspace(-5, -9, heads, device=under_test.DEVICE)))

    def launch(**c):
        kernel = layer_kernels.linear_attention[d // c["BV"], batch * heads]
        return kernel(q, k, v, rates, out, d**-0.5, length, heads, d, **c)

    decays = ((rates[:, None, None] * distances(length)).exp().tril() * d**-0.5).to(q.dtype)

    def library():
        sequences = zip(*(t.transpose(1, 2) for t in (q, k, v)), strict=True)
        return [((a @ b.mT * decays) @ c).transpose(0, 1) for a, b, c in sequences]

    config = dict(BT=64, BV=64, num_warps=4, num_stages=2)
    multiplies = 2 * q.numel() * (config["BT"] + d)
    return computing(launch, [config], out, library, multiplies, arrange=torch.stack)


def adamw(count):
    """The new state goes to other tensors, so that launches can repeat."""
    state, out = uniform(0.01, 0.1, 3, count), uniform(0, 1, 3, count)
    (weights, means, squares), (gradients, rounded) = state, randn(2, count)
    clip, rate, beta1, beta2, decay, step = uniform(0.4, 0.6, 1), 0.01, 0.9, 0.95, 0.1, 20
    correction1, correction2 = 1 - beta1**step, 1 - beta2**step
    tensors = weights, gradients, means, squares, clip, *out, rounded

    def launch(**c):
        kernel = layer_kernels.adamw[(dsl.cdiv(count, c["BLOCK"]),)]
        return kernel(*tensors, count, rate, beta1, beta2, decay, correction1, correction2, **c)

    def library():
        gradient = gradients * clip
        mean, square = means.lerp(gradient, 1 - beta1), squares.lerp(gradient**2, 1 - beta2)
        spread = (square / correction2).sqrt() + 1e-8
        weight = (weights * (1 - rate * decay)).addcdiv(mean, spread, value=-rate / correction1)
        rounded.copy_(weight)
        return weight, mean, square

    configs = [dict(BLOCK=2048, num_warps=8)]
    return moving(launch, configs, out, library, state, gradients, rounded, arrange=torch.stack)


def distillation(tokens, vocabulary):
    logits, out = 3 * randn(2, tokens, vocabulary), uniform(0, 1, tokens)
    temperature, z_weight = 2.0, 1e-2

    def launch(**c):
        kernel = layer_kernels.distillation[(tokens,)]
        return kernel(*logits, out, vocabulary, temperature, z_weight, **c)

    def library():
        s, t = logits.float() / temperature
        terms = F.kl_div(s.log_softmax(1), t.log_softmax(1), reduction="none", log_target=True)
        return terms.sum(1) + z_weight * s.logsumexp(1) ** 2

    return moving(launch, [dict(BLOCK=4096, num_warps=8)], out, library, logits)


def group_norm(images, channels, pixels, groups):
    (x, out), (weight, bias) = randn(2, images, channels, pixels), randn(2, channels)
    in_group = channels // groups

    def launch(**c):
        kernel = layer_kernels.group_norm[images, groups]
        return kernel(x, weight, bias, out, channels, pixels, in_group, **c)

    configs = [dict(BC=dsl.next_power_of_2(in_group), BP=128, num_warps=8)]
    return moving(launch, configs, out, lambda: F.silu(F.group_norm(x, groups, weight, bias)), x)


def embedding_bag(rows, width, bags, largest):
    """The rates count each row once for every bag that it is in."""
    sizes = [bag * 37 % (largest + 1) for bag in range(bags)]
    table, out, starts = randn(rows, width), randn(bags, width), starts_of(sizes)
    indices, weights = randint(0, rows, sum(sizes)), randn(sum(sizes))
    args = table, indices, weights, starts, out, width

    def launch(**c):
        return layer_kernels.embedding_bag[(bags,)](*args, **c)

    def library():
        return F.embedding_bag(indices, table, starts[:-1], mode="sum", per_sample_weights=weights)

    configs = [dict(BLOCK=dsl.next_power_of_2(width), num_warps=1)]
    return moving(launch, configs, out, library, table[:1].expand(sum(sizes), width))


def depthwise_conv(images, side, channels, size):
    (x, out), weight = randn(2, images, side, side, channels), randn(size, size, channels)
    filters = weight.permute(2, 0, 1)[:, None].contiguous()

    def launch(**c):
        grid = dsl.cdiv(side * side, c["BP"]), dsl.cdiv(channels, c["BC"]), images
        return layer_kernels.depthwise_conv[grid](x, weight, out, side, side, channels, size, **c)

    def library():
        planes = F.conv2d(x.permute(0, 3, 1, 2), filters, padding=size // 2, groups=channels)
        return planes.permute(0, 2, 3, 1)

    return moving(launch, [dict(BP=64, BC=64, num_warps=4)], out, library, x)
