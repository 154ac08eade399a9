"""Workloads that the compiler was never tuned for. Each has one configuration, as for Triton."""

import torch
import torch.nn.functional as F
import under_test
import unseen_kernels
from other_workloads import starts_of
from under_test import dsl
from workload_parts import (
    attention_tiles,
    computing,
    moving,
    over_tiles,
    randn,
    tiles,
    uniform,
)


def selected_attention(length, kv_heads, group, d, choices):
    """Tokens choose their own block and earlier ones at random. The library masks dense scores."""
    (q, out), (k, v) = randn(2, length, kv_heads, group, d), randn(2, length, kv_heads, d)
    block, tokens = 64, torch.arange(length, device=under_test.DEVICE)
    behind = (tokens[:, None] // block - tokens[: length // block])[:, None, :]
    worth = uniform(0, 1, length, kv_heads, length // block) + (behind == 0) - 2 * (behind < 0)
    best = worth.topk(choices)
    chosen = best.indices.where(best.values >= 0, -1).int()
    args = q, k, v, chosen, out, d**-0.5, kv_heads, group, d, choices, block

    def launch(**c):
        return unseen_kernels.selected_attention[length, kv_heads](*args, **c)

    blocks = torch.zeros_like(worth, dtype=torch.bool).scatter(2, best.indices, best.values >= 0)
    seen = blocks.repeat_interleave(block, 2).transpose(0, 1) & (tokens[:, None] >= tokens)
    keys, values = (t.transpose(0, 1)[:, None].expand(-1, group, -1, -1) for t in (k, v))

    def library():
        queries = q.permute(1, 2, 0, 3)
        heads = F.scaled_dot_product_attention(queries, keys, values, seen[:, None])
        return heads.permute(2, 0, 1, 3)

    multiplies = 2 * group * d * seen.sum().item()
    return computing(launch, [dict(num_warps=4, num_stages=2)], out, library, multiplies)


def jagged_attention(lengths, heads, d):
    q, k, v, out = randn(4, sum(lengths), heads, d)
    longest, scale = max(lengths), d**-0.5
    args = q, k, v, starts_of(lengths), out, scale, longest, heads, q.stride(0), d

    def launch(**c):
        grid = dsl.cdiv(longest, c["BM"]), len(lengths) * heads
        return unseen_kernels.jagged_attention[grid](*args, **c)

    def library():
        users = zip(*(t.transpose(0, 1).split(lengths, 1) for t in (q, k, v)), strict=True)
        results = [F.silu(a @ b.mT * scale).tril() @ c / longest for a, b, c in users]
        return torch.cat(results, 1).transpose(0, 1)

    multiplies = heads * d * sum(length**2 for length in lengths)
    return computing(launch, attention_tiles((64, 64, 4, 2)), out, library, multiplies)


def gram(batch, m, k):
    """The library multiplies both triangles, and the rates count one."""
    x, out = randn(batch, m, k), randn(batch, m, m)

    def launch(**c):
        grid = dsl.cdiv(m, c["BM"]), dsl.cdiv(m, c["BN"]), batch
        return unseen_kernels.gram[grid](x, out, m, k, **c)

    configs = tiles((128, 128, 64, 4, 3))
    return computing(launch, configs, out, lambda: x @ x.mT, batch * m * m * k // 2)


def linear_gelu(m, n, k):
    x, weight, bias, out = randn(m, k), randn(n, k) * k**-0.5, randn(n), randn(2, m, n)
    launch = over_tiles(unseen_kernels.linear_gelu, m, n, x, weight, bias, *out, m, n, k)

    def library():
        before = F.linear(x, weight, bias)
        return before, F.gelu(before)

    configs = tiles((128, 128, 64, 8, 3))
    return computing(launch, configs, out, library, m * n * k, arrange=torch.stack)


def nearest_centroid(m, n, d):
    x, centroids = randn(m, d), randn(n, d)
    norms, out = centroids.float().square().sum(1), randn(m).float()
    labels = torch.empty_like(out, dtype=torch.int32)

    def launch(**c):
        grid = (dsl.cdiv(m, c["BM"]),)
        return unseen_kernels.nearest_centroid[grid](x, centroids, norms, labels, out, m, n, d, **c)

    def library():
        return (norms - 2 * (x @ centroids.T)).min(1).values + x.float().square().sum(1)

    return computing(launch, attention_tiles((128, 64, 4, 3)), out, library, m * n * d)


def route(tokens, experts, top):
    logits, out = randn(tokens, experts), randn(tokens, top)
    choices = torch.empty_like(out, dtype=torch.int32)

    def launch(**c):
        grid = (dsl.cdiv(tokens, c["BM"]),)
        return unseen_kernels.route[grid](logits, out, choices, tokens, experts, top, **c)

    def library():
        return logits.topk(top).values.softmax(1)

    return moving(launch, [dict(BM=16, num_warps=4)], out, library, logits, choices)
