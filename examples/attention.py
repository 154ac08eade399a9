"""Causal attention with an online softmax: two dots in a loop, at any length and head size."""

import math

import torch

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def attend(q, k, v, out, seq, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * seq * D
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    d = tl.arange(0, D)[None, :]
    queries = tl.load(q + head + m * D + d, mask=m < seq, other=0.0)

    peak = tl.full((BM,), -float("inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for start in range(0, tl.minimum((tl.program_id(0) + 1) * BM, seq), BN):
        n = start + tl.arange(0, BN)
        at, inside = head + n[:, None] * D + d, n[:, None] < seq
        scores = tl.dot(queries, tl.trans(tl.load(k + at, mask=inside, other=0.0))) * scale
        scores = tl.where(n[None, :] <= m, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, axis=1)
        values = tl.load(v + at, mask=inside, other=0.0)
        acc = tl.dot(weights.to(values.dtype), values, acc * decay[:, None])
        peak = new_peak
    tl.store(out + head + m * D + d, acc / total[:, None], mask=m < seq)


def attention(q, k, v):
    """Takes contiguous tensors of shape [batch, heads, seq, d]."""
    batch, heads, seq, d = q.shape
    out = torch.empty_like(q)
    scale = math.log2(math.e) / math.sqrt(d)
    attend[(blockdsl.cdiv(seq, 64), batch * heads)](q, k, v, out, seq, scale, d, BM=64, BN=64)
    return out


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = torch.randn(3, 2, 3, 150, 80, device=device).half()
    expected = torch.nn.functional.scaled_dot_product_attention(
        q.double(), k.double(), v.double(), is_causal=True
    )
    torch.testing.assert_close(attention(q, k, v).double(), expected, atol=3e-3, rtol=2e-3)
    print("attention matches torch")
