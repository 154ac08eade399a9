"""A dot that feeds another through a softmax, at the edges of what pipelining and TMA handle."""

import math

import pytest
import torch
from compiler.tensors import (
    assert_close,
    assert_nothing_else_is_written,
    has_tma,
    poison,
    randn,
    window,
)

import blockdsl
import blockdsl.language as tl

HEADS = 2


@blockdsl.jit
def attention(
    q,
    k,
    v,
    out,
    queries,
    keys,
    stride,
    scale,
    D: tl.constexpr,
    BD: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    CAUSAL: tl.constexpr,
    OTHER: tl.constexpr,
):
    m, d = tl.program_id(0) * BM + tl.arange(0, BM)[:, None], tl.arange(0, BD)[None, :]
    rows, wanted = (tl.program_id(1) * queries + m) * stride + d, (m < queries) & (d < D)
    own = tl.load(q + rows, mask=wanted, other=0.0)
    acc = tl.zeros((BM, BD), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    end = tl.minimum((tl.program_id(0) + 1) * BM, keys) if CAUSAL else keys
    for start in range(0, end, BN):
        n = start + tl.arange(0, BN)
        at, inside = (
            (tl.program_id(1) * keys + n[:, None]) * stride + d,
            (n[:, None] < keys) & (d < D),
        )
        scores = tl.dot(own, tl.trans(tl.load(k + at, mask=inside, other=OTHER))) * scale
        visible = (n[None, :] < keys) & ((n[None, :] <= m) if CAUSAL else True)
        scores = tl.where(visible, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        p, decay = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(p, axis=1)
        values = tl.load(v + at, mask=inside, other=OTHER)
        acc = tl.dot(p.to(values.dtype), values, acc * decay[:, None])
        peak = new_peak
    tl.store(out + rows, acc / tl.maximum(total, 1e-30)[:, None], mask=wanted)


def check(
    device,
    queries=100,
    keys=200,
    d=64,
    *,
    width=None,
    tile=(64, 64),
    causal=False,
    other=0.0,
    spare=0,
    offset=0,
    padding=0,
    **options,
):
    q, k, v, out = (
        window(device, HEADS * n, d, offset, padding) for n in (queries, keys, keys, queries)
    )
    for operand in (q, k, v):
        operand.copy_(2 * randn(device, *operand.shape))
    grid, scale = (blockdsl.cdiv(queries, tile[0]) + spare, HEADS), math.log2(math.e) / d**0.5
    attention[grid](
        q,
        k,
        v,
        out,
        queries,
        keys,
        d + padding,
        scale,
        d,
        width or d,
        *tile,
        causal,
        other,
        **options,
    )

    q, k, v = (t.double().reshape(HEADS, len(t) // HEADS, d) for t in (q, k, v))
    scores = q @ k.mT / d**0.5
    if causal:
        scores += torch.full_like(scores, -math.inf).triu(1)
    assert_close(out, (scores.softmax(2) @ v).flatten(0, 1))
    assert_nothing_else_is_written(out)


@pytest.mark.parametrize(("stages", "producers"), [(1, 0), (2, 0), (2, 1), (3, 0), (3, 1)])
def test_every_trip_count_around_the_number_of_stages(device, stages, producers):
    if producers and not has_tma(device):
        pytest.skip("producers need sm_90")
    for keys in (0, 16, 64, 128, 192, 256, 400):
        check(device, keys=keys, schedule={"stages": stages, "producers": producers})


@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (65, 65), (300, 300)])
def test_causal(device, queries, keys):
    check(device, queries, keys, causal=True)


def test_tiles_wholly_outside(device):
    check(device, spare=2)


@pytest.mark.parametrize(("offset", "padding"), [(8, 16), (1, 0), (0, 3)])
def test_offset_and_unaligned_views(device, offset, padding):
    check(device, offset=offset, padding=padding)


def test_other_that_is_not_zero(device):
    check(device, d=48, width=64, other=3.0)


@pytest.mark.parametrize(("d", "width"), [(128, 128), (96, 96), (96, 128), (80, 80), (20, 20)])
def test_head_sizes(device, d, width):
    check(device, d=d, width=width)


@pytest.mark.parametrize(
    ("tile", "num_warps"),
    [((128, 128), 8), ((128, 64), 4), ((192, 80), 12), ((16, 32), 2)],
    ids=str,
)
def test_tile_shapes(device, tile, num_warps):
    check(device, 250, 300, tile=tile, schedule={"warps": num_warps})


@blockdsl.jit
def backward(q, k, v, do, lse, delta, dq, dk, dv, queries, TILE: tl.constexpr):
    """A program has a tile of keys, and its own part of each query's gradient."""
    BM: tl.constexpr = TILE[0]
    BN: tl.constexpr = TILE[1]
    D: tl.constexpr = TILE[2]
    d = tl.arange(0, D)[None, :]
    own = (tl.program_id(0) * BN + tl.arange(0, BN))[:, None] * D + d
    keys, values = tl.load(k + own), tl.load(v + own)
    key_sums, value_sums = tl.zeros((BN, D), tl.float32), tl.zeros((BN, D), tl.float32)
    for start in range(0, queries, BM):
        m = start + tl.arange(0, BM)
        at = m[:, None] * D + d
        rows, incoming = tl.load(q + at), tl.load(do + at)
        p = tl.exp(tl.dot(keys, tl.trans(rows)) - tl.load(lse + m)[None, :])
        value_sums = tl.dot(p.to(tl.float16), incoming, value_sums)
        ds = p * (tl.dot(values, tl.trans(incoming)) - tl.load(delta + m)[None, :])
        key_sums = tl.dot(ds.to(tl.float16), rows, key_sums)
        tl.atomic_add(dq + at, tl.dot(tl.trans(ds).to(tl.float16), keys), sem="relaxed")
    tl.store(dk + own, key_sums)
    tl.store(dv + own, value_sums)


def check_backward(device, tile, **options):
    queries, keys, d = 3 * tile[0], 2 * tile[1], tile[2]
    q, k, v, do = (randn(device, n, d) for n in (queries, keys, keys, queries))
    exact = [t.float().requires_grad_() for t in (q, k, v)]
    scores = exact[0] @ exact[1].T
    out = scores.softmax(1) @ exact[2]
    lse, delta = scores.logsumexp(1).detach(), (out * do).sum(1).detach()
    gradients = torch.zeros_like(q, dtype=torch.float32), *poison(device, 2, keys, d)
    backward[(2,)](q, k, v, do, lse, delta, *gradients, queries, tile, **options)
    for actual, expected in zip(
        gradients, torch.autograd.grad(out, exact, do.float()), strict=True
    ):
        assert_close(actual, expected, 1e-2)


def test_all_three_gradients_from_one_loop(device):
    check_backward(device, (64, 128, 64), schedule={"warps": 8})
