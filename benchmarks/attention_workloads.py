"""Attention, forward and backward."""

import contextlib
import itertools
import math
from functools import partial

import attention_kernels
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from under_test import dsl
from workload_parts import ANY_EXTENT, attention_tiles, computing, randn, widths

ATTENTION_TILES = attention_tiles(
    (128, 128, 8, 2), (128, 128, 8, 3), (128, 64, 8, 3), (128, 64, 4, 3), (64, 64, 4, 3)
)


def library_attention(q, k, v, causal=False):
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION) if q.is_cuda else contextlib.nullcontext():
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal)


def attention_scale(d):
    return math.log2(math.e) / math.sqrt(d)


def attention(batch, heads, seq, d, causal):
    q, k, v, out = (randn(batch, heads, seq, d) for _ in range(4))

    def launch(**c):
        kernel = attention_kernels.attention[(seq // c["BM"], batch * heads)]
        return kernel(q, k, v, out, seq, attention_scale(d), d, CAUSAL=causal, **c)

    configs = [dict(BD=width) | tile for width in widths(d) for tile in ATTENTION_TILES]
    multiplies = (1 if causal else 2) * batch * heads * seq * seq * d
    return computing(launch, configs, out, partial(library_attention, q, k, v, causal), multiplies)


def ragged_attention(heads, lengths, d):
    tokens = sum(lengths)
    q, k, v, out = (randn(1, heads, tokens, d) for _ in range(4))
    starts = torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device=q.device)
    sequences = list(zip(*(t.split(lengths, dim=2) for t in (q, k, v)), strict=True))

    def launch(**c):
        grid = dsl.cdiv(max(lengths), c["BM"]), len(lengths), heads
        return attention_kernels.ragged_attention[grid](
            q, k, v, out, starts, tokens, attention_scale(d), d, **c
        )

    def library():
        return [library_attention(*sequence) for sequence in sequences]

    configs = ATTENTION_TILES + attention_tiles((192, 64, 12, 3), (192, 128, 12, 2)) * ANY_EXTENT
    multiplies = 2 * heads * d * sum(length**2 for length in lengths)
    return computing(launch, configs, out, library, multiplies, arrange=partial(torch.cat, dim=2))


def attention_backward(batch, heads, seq, d):
    q, k, v, d_out = (randn(batch, heads, seq, d) for _ in range(4))
    gradients, delta = randn(3, *q.shape), randn(batch, heads, seq, dtype=torch.float32)
    d_q, d_k, d_v = gradients
    pairs = zip(q.flatten(0, 1).float(), k.flatten(0, 1).float(), strict=True)
    lse = torch.stack([(a @ b.T / math.sqrt(d)).logsumexp(1) / math.log(2) for a, b in pairs])
    inputs = [t.detach().requires_grad_() for t in (q, k, v)]
    out = library_attention(*inputs)
    rows = out.detach().contiguous()
    shared, sizes = (q, k, v, d_out, lse, delta), (seq, attention_scale(d), d)

    def launch(**c):
        grid = seq // c["BM"], batch * heads
        attention_kernels.output_weights[(delta.numel() // 64,)](rows, d_out, delta, d, 64)
        attention_kernels.query_gradients[grid](*shared, d_q, *sizes, **c)
        return attention_kernels.key_value_gradients[grid](*shared, d_k, d_v, *sizes, **c)

    def library():
        return torch.autograd.grad(out, inputs, d_out, retain_graph=True)

    configs = attention_tiles(
        (128, 64, 8, 2), (128, 64, 8, 3), (128, 32, 8, 3), (64, 64, 4, 2), (64, 32, 4, 3)
    )
    # By convention five products count, though these kernels compute two of them twice.
    multiplies = 5 * batch * heads * seq * seq * d
    return computing(launch, configs, gradients, library, multiplies, arrange=torch.stack)
