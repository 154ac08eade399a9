"""Workloads in the style of other libraries. Each has one configuration, chosen as for Triton."""

import itertools

import other_kernels
import torch
import torch.nn.functional as F
import under_test
from under_test import dsl
from workload_parts import attention_tiles, computing, moving, randint, randn, tiles, uniform


def starts_of(lengths):
    starts = [0, *itertools.accumulate(lengths)]
    return torch.tensor(starts, dtype=torch.int32, device=under_test.DEVICE)


def shuffled(count):
    return torch.randperm(count, device=under_test.DEVICE)


def extend_attention(heads, kv_heads, new, cached, d):
    q, out = randn(2, sum(new), heads, d)
    k, v = randn(2, sum(new), kv_heads, d)
    k_pool, v_pool = randn(2, sum(cached), kv_heads, d)
    slots = shuffled(sum(cached))
    args = q, k, v, k_pool, v_pool, out, starts_of(new), starts_of(cached), slots, d**-0.5

    def launch(**c):
        kernel = other_kernels.extend_attention[len(new), heads, dsl.cdiv(max(new), c["BM"])]
        return kernel(*args, heads * d, kv_heads * d, heads // kv_heads, d, **c)

    def attend(q, k, v, slots):
        k, v = torch.cat([k_pool[slots], k]), torch.cat([v_pool[slots], v])
        seen = torch.ones(len(q), len(k), dtype=torch.bool, device=q.device).tril(len(slots))
        by_head = (t.transpose(0, 1)[None] for t in (q, k, v))
        return F.scaled_dot_product_attention(*by_head, seen, enable_gqa=True)[0].transpose(0, 1)

    def library():
        return list(map(attend, q.split(new), k.split(new), v.split(new), slots.split(cached)))

    pairs = sum(n * (before + n / 2) for n, before in zip(new, cached, strict=True))
    configs = attention_tiles((128, 64, 8, 2))
    return computing(launch, configs, out, library, 2 * heads * d * pairs, arrange=torch.cat)


def chunk_scan(chunks, chunk, heads, p, n):
    x, out = randn(2, chunks, chunk, heads, p)
    c, states = randn(chunks, chunk, n), randn(chunks, heads, p, n)
    cb = c.float() @ randn(chunks, n, chunk).float()
    dt, skip = uniform(0.001, 0.1, chunks, heads, chunk), uniform(0.5, 1.5, heads)
    log_decay = -(dt * uniform(0.1, 1, heads, 1)).cumsum(-1)

    def launch(**config):
        kernel = other_kernels.chunk_scan[dsl.cdiv(chunk, config["BM"]), chunks, heads]
        return kernel(x, c, cb, dt, log_decay, states, skip, out, heads, chunk, p, n, **config)

    def library():
        decay = (log_decay[..., None] - log_decay[..., None, :]).exp().tril()
        weights = (cb[:, None] * decay * dt[..., None, :]).to(x.dtype)
        before = (c[:, None] @ states.mT) * log_decay.exp()[..., None]
        return (before + weights @ x.transpose(1, 2)).transpose(1, 2) + x * skip[:, None]

    configs = [dict(BM=64, BK=64, num_warps=4, num_stages=3)]
    return computing(launch, configs, out, library, x.numel() * (n + chunk / 2))


def add_norm_quantize(rows, width):
    x, residual, summed = randn(3, rows, width)
    weight, scales = uniform(0.5, 1.5, width).to(x.dtype), uniform(0, 1, rows)
    out = torch.empty_like(x, dtype=torch.int8)

    def launch(**c):
        kernel = other_kernels.add_norm_quantize[(rows,)]
        return kernel(x, residual, weight, summed, out, scales, width, 1e-6, **c)

    def library():
        normed = F.rms_norm(x.float() + residual, (width,), weight.float(), 1e-6)
        return (normed * (127 / normed.abs().amax(1, keepdim=True))).round().to(torch.int8)

    configs = [dict(BLOCK=dsl.next_power_of_2(width), num_warps=8)]
    return moving(launch, configs, out, library, x, residual, summed)


def codebook_gemv(n, k, group):
    """The library multiplies weights that were dequantised beforehand."""
    x, out, packed = randn(k), randn(n), randint(0, 256, n, k // 2, dtype=torch.uint8)
    codebook, absmax = uniform(-1, 1, 16), uniform(0.01, 0.03, n, k // group, 1)
    codes = torch.stack([packed >> 4, packed & 15], -1).view(n, -1, group)
    dense = (codebook[codes.int()] * absmax).view(n, k).to(x.dtype)

    def launch(**c):
        kernel = other_kernels.codebook_gemv[(dsl.cdiv(n, c["BN"]),)]
        return kernel(x, packed, codebook, absmax, out, n, k, group, **c)

    configs = [dict(BN=8, BK=512, num_warps=4, num_stages=2)]
    return moving(launch, configs, out, lambda: dense @ x, packed, absmax)


def segment_matmul(lengths, n, k):
    a, out, starts = randn(sum(lengths), k), randn(sum(lengths), n), starts_of(lengths)
    weights, bias, owners = (
        randn(len(lengths), n, k),
        randn(len(lengths), n),
        shuffled(len(lengths)),
    )
    segments = list(zip(a.split(lengths), owners.tolist(), strict=True))

    def launch(**c):
        grid = dsl.cdiv(max(lengths), c["BM"]) * dsl.cdiv(n, c["BN"]), len(lengths)
        return other_kernels.segment_matmul[grid](a, weights, bias, out, starts, owners, n, k, **c)

    def library():
        return [F.linear(rows, weights[owner], bias[owner]) for rows, owner in segments]

    configs = tiles((128, 128, 64, 8, 3))
    return computing(launch, configs, out, library, len(a) * n * k, arrange=torch.cat)


def rotate_and_cache(tokens, q_heads, kv_heads, d, page):
    """The tokens fill the caches. Sixteen more are padding, and have no slot."""
    qkv = randn(tokens + 16, q_heads + 2 * kv_heads, d)
    slots = F.pad(shuffled(tokens), (0, 16), value=-1)
    positions, turns = randint(0, 4096, len(qkv), dtype=torch.int64), uniform(0, 7, 4096, d // 2)
    angles = torch.cat([turns.cos(), turns.sin()], 1)
    caches = randn(2, tokens // page, kv_heads, page, d)
    k, v = qkv[:tokens, q_heads:].chunk(2, 1)

    def launch(**c):
        kernel = other_kernels.rotate_and_cache[(len(qkv),)]
        sizes = qkv.stride(0), q_heads, kv_heads, d, page
        return kernel(qkv, angles, positions, slots, *caches, *sizes, **c)

    def library():
        (low, high), (cos, sin) = k.chunk(2, -1), angles[positions[:tokens], None].chunk(2, -1)
        rotated = torch.cat([low * cos - high * sin, high * cos + low * sin], -1).to(k.dtype)
        filled, live = torch.empty_like(caches), slots[:tokens]
        for cache, rows in zip(filled, (rotated, v), strict=True):
            cache[live // page, :, live % page] = rows
        return filled

    return moving(launch, [dict(num_warps=4)], caches, library, k, v)
