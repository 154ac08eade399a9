"""More workloads in the style of other libraries, each with one configuration, as for Triton."""

import math

import serving_kernels
import torch
import torch.nn.functional as F
import under_test
from other_workloads import shuffled, starts_of
from under_test import dsl
from workload_parts import attention_tiles, computing, moving, randint, randn, tiles, uniform


def state_update(requests, heads, groups, dim, width):
    """Each request's state moves to another slot of the pool, so that launches can repeat."""
    states = randn(2 * requests, heads, dim, width)
    old_slots, new_slots = shuffled(2 * requests).int().chunk(2)
    x, z, out = randn(3, requests, heads, dim)
    dt, (b, c) = randn(requests, heads), randn(2, requests, groups, width)
    dt_bias, rates, skip = uniform(-4, -2, heads), uniform(-8, -1, heads), uniform(0.5, 1.5, heads)
    args = states, old_slots, new_slots, x, z, dt, dt_bias, rates, b, c, skip, out, dim, width
    strides = [t.stride(0) for t in (states, x, dt, b)]

    def launch(**config):
        kernel = serving_kernels.state_update[dsl.cdiv(dim, config["BM"]), requests, heads]
        return kernel(*args, heads // groups, *strides, **config)

    def library():
        write, read = (t.float().repeat_interleave(heads // groups, 1)[:, :, None] for t in (b, c))
        step = F.softplus(dt + dt_bias)[..., None, None]
        state = states[old_slots] * (rates[:, None, None] * step).exp()
        state += write * step * x[..., None]
        states[new_slots] = state.to(states.dtype)
        return ((state * read).sum(-1) + x * skip[:, None]) * F.silu(z.float())

    configs = [dict(BM=4, BN=dsl.next_power_of_2(width), num_warps=4)]
    return moving(launch, configs, out, library, states, x, z)


def int8_decode(lengths, heads, d):
    """The library attends to a padded cache that was gathered and dequantised beforehand."""
    requests, longest, part = len(lengths), max(lengths), 256
    q, out = randn(2, requests, heads, d)
    pools = randint(-127, 128, 2, sum(lengths), heads, d, dtype=torch.int8)
    scales = uniform(0.01, 0.02, 2, sum(lengths), heads)
    slots = torch.nn.utils.rnn.pad_sequence(shuffled(sum(lengths)).int().split(lengths), True)
    ends, count = starts_of(lengths).diff(), dsl.cdiv(longest, part)
    parts = uniform(0, 1, requests, heads, count, d), uniform(0, 1, requests, heads, count)
    cache = pools[0], scales[0], pools[1], scales[1]

    def launch(**c):
        kernel = serving_kernels.decode_parts[requests, heads, count]
        kernel(q, *cache, slots, ends, *parts, d**-0.5, slots.stride(0), heads, count, part, d, **c)
        kernel = serving_kernels.join_parts[requests, heads]
        return kernel(*parts, ends, out, heads, count, part, d, num_warps=4, num_stages=2)

    k, v = (pools * scales[..., None]).to(q.dtype)[:, slots].transpose(2, 3)
    live = (torch.arange(longest, device=under_test.DEVICE) < ends[:, None])[:, None, None]

    def library():
        return F.scaled_dot_product_attention(q[:, :, None], k, v, live)[:, :, 0]

    configs = [dict(BN=16, num_warps=1, num_stages=2)]
    return moving(launch, configs, out, library, pools, scales)


def int8_attention(heads, length, d):
    """The library takes queries and keys that were dequantised beforehand."""
    (config,) = attention_tiles((128, 64, 8, 3))
    q, k = randint(-127, 128, 2, heads, length, d, dtype=torch.int8)
    v, out = randn(2, heads, length, d)

    def scaled(integers, block):
        scales = uniform(0.01, 0.02, heads, dsl.cdiv(length, block))
        each = scales.repeat_interleave(block, 1)[:, :length, None]
        return scales, (integers * each).to(v.dtype)

    (q_scales, queries), (k_scales, keys) = scaled(q, config["BM"]), scaled(k, config["BN"])
    q_scales *= d**-0.5 * math.log2(math.e)

    def launch(**c):
        kernel = serving_kernels.int8_attention[dsl.cdiv(length, c["BM"]), heads]
        return kernel(q, k, v, q_scales, k_scales, out, length, *q.stride()[:2], d, **c)

    def library():
        return F.scaled_dot_product_attention(queries[None], keys[None], v[None])[0]

    return computing(launch, [config], out, library, 2 * heads * length * length * d)


def block_sparse_matmul(m, n, k, block, density):
    """The library multiplies the dense weights, zeros included."""
    x, out, dense = randn(m, k), randn(m, n), randn(k // block, block, n // block, block)
    kept = uniform(0, 1, n // block, k // block) < density
    by_block = dense.permute(2, 0, 1, 3)
    by_block[~kept] = 0
    blocks, places = by_block[kept].contiguous(), kept.nonzero()[:, 1].int()
    starts = starts_of(kept.sum(1).tolist())

    def launch(**c):
        kernel = serving_kernels.block_sparse_matmul[n // block, dsl.cdiv(m, c["BM"])]
        return kernel(x, blocks, starts, places, out, m, x.stride(0), out.stride(0), **c)

    configs = [dict(BM=128, BLOCK=block, num_warps=4, num_stages=4)]
    return computing(launch, configs, out, lambda: x @ dense.view(k, n), m * blocks.numel())


def linear_log_sum_exp(tokens, vocabulary, k, shares):
    hidden, weights = randn(tokens, k), randn(vocabulary, k) * (4 * k**-0.5)
    out, cap = uniform(0, 1, tokens, shares), 30.0

    def launch(**c):
        kernel = serving_kernels.linear_log_sum_exp[dsl.cdiv(tokens, c["BM"]), shares]
        return kernel(hidden, weights, out, tokens, k, vocabulary // shares, cap, **c)

    def library():
        logits = F.linear(hidden, weights).float()
        return (cap * (logits / cap).tanh()).view(tokens, shares, -1).logsumexp(-1)

    configs = tiles((128, 128, 64, 8, 4))
    return computing(launch, configs, out, library, tokens * vocabulary * k)


def geglu_backward(tokens, width):
    inputs, out = randn(3, tokens, width), randn(3, tokens, width)
    gate, up, d_hidden = inputs

    def launch(**c):
        kernel = serving_kernels.geglu_backward[(dsl.cdiv(gate.numel(), c["BLOCK"]),)]
        return kernel(gate, up, d_hidden, *out, gate.numel(), **c)

    def library():
        active = F.gelu(gate)
        return active * up, torch.ops.aten.gelu_backward(d_hidden * up, gate), d_hidden * active

    configs = [dict(BLOCK=1024, num_warps=4)]
    return moving(launch, configs, out, library, inputs, arrange=torch.stack)
