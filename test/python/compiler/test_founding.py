"""Reshapes that change rank, and small or padded dots."""

import linecache

import pytest
import torch
from compiler.tensors import assert_close, poison, randn

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def fold(src, dst, src_stride, dst_p, dst_q, P: tl.constexpr, Q: tl.constexpr):
    folded = tl.reshape(tl.load(src + tl.arange(0, P * Q) * src_stride), (P, Q))
    tl.store(dst + tl.arange(0, P)[:, None] * dst_p + tl.arange(0, Q)[None, :] * dst_q, folded)


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize(("p", "q"), [(2, 16), (3, 7)])
def test_reshape_1d_to_2d(device, p, q, step):
    x, y = randn(device, p * q * step)[::step], poison(device, p, q)
    fold[(1,)](x, y, x.stride(0), *y.stride(), p, q)
    assert torch.equal(y, x.reshape(p, q))


@blockdsl.jit
def fold_rows(
    src, dst, src_strides, dst_strides, M: tl.constexpr, P: tl.constexpr, Q: tl.constexpr
):
    m, n, p, q = tl.arange(0, M), tl.arange(0, P * Q), tl.arange(0, P), tl.arange(0, Q)
    rows = tl.load(src + m[:, None] * src_strides[0] + n[None, :] * src_strides[1])
    at = m[:, None, None] * dst_strides[0] + p[:, None] * dst_strides[1] + q * dst_strides[2]
    tl.store(dst + at, tl.reshape(rows, (M, P, Q)))


@pytest.mark.parametrize("num_warps", [1, 4, 8])
@pytest.mark.parametrize(("m", "p", "q"), [(4, 2, 16), (64, 4, 32), (5, 3, 7), (12, 12, 80)])
def test_reshape_2d_to_3d(device, m, p, q, num_warps):
    x, y = randn(device, m, p * q), poison(device, m, p, q)
    fold_rows[(1,)](x, y, x.stride(), y.stride(), m, p, q, schedule={"warps": num_warps})
    assert torch.equal(y, x.reshape(m, p, q))


@blockdsl.jit
def project(x, w, bias, out, S: tl.constexpr, K: tl.constexpr, H: tl.constexpr, D: tl.constexpr):
    s, k, n = tl.arange(0, S), tl.arange(0, K), tl.arange(0, H * D)
    y = tl.dot(tl.load(x + s[:, None] * K + k), tl.load(w + k[:, None] * (H * D) + n))
    heads = tl.permute(tl.reshape(y + tl.load(bias + n), (S, H, D)), (1, 0, 2))
    at = tl.arange(0, H)[:, None, None] * (S * D) + s[:, None] * D + tl.arange(0, D)
    tl.store(out + at, heads)


@pytest.mark.parametrize(("s", "k", "h", "d"), [(32, 64, 2, 32), (64, 64, 4, 64), (20, 48, 3, 40)])
def test_dot_then_split_heads(device, s, k, h, d):
    x, w, bias = randn(device, s, k), randn(device, k, h * d), randn(device, h * d)
    out = poison(device, h, s, d)
    project[(1,)](x, w, bias, out, s, k, h, d)
    assert_close(out, (x.double() @ w.double() + bias).reshape(s, h, d).permute(1, 0, 2))


@blockdsl.jit
def padded_dot(
    a,
    b,
    c,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    WIDTH: tl.constexpr,
    STRIDE: tl.constexpr,
    MASKED: tl.constexpr,
):
    m, k, n = tl.arange(0, M)[:, None], tl.arange(0, K), tl.arange(0, WIDTH)[None, :]
    product = tl.dot(tl.load(a + m * K + k), tl.load(b + n * K + k[:, None], mask=n < N, other=0))
    tl.store(c + m * STRIDE + n, product, mask=(n < N) if MASKED else None)


def test_padded_dot_keeps_its_padding_zero(device):
    a, b, c = randn(device, 16, 128), randn(device, 1, 128), poison(device, 16, 16)
    padded_dot[(1,)](a, b, c, 16, 1, 128, WIDTH=16, STRIDE=16, MASKED=False, num_warps=2)
    assert_close(c[:, :1], a.double() @ b.double().T)
    assert not c[:, 1:].any()


@pytest.mark.filterwarnings("error")
def test_padded_dot_with_a_masked_store(device):
    a, b, c = randn(device, 16, 128), randn(device, 1, 128), poison(device, 16, 1)
    padded_dot[(1,)](a, b, c, 16, 1, 128, WIDTH=16, STRIDE=1, MASKED=True, num_warps=2)
    assert_close(c, a.double() @ b.double().T)


def test_overlapping_store_is_reported_at_its_line(device):
    a, b, c = randn(device, 16, 128), randn(device, 1, 128), poison(device, 16, 16)
    # The second launch is warm, and the third finds the kernel in the disk cache.
    for kernel in (padded_dot, padded_dot, blockdsl.jit(padded_dot.fn)):
        with pytest.warns(blockdsl.OverlappingStoreWarning) as caught:
            kernel[(1,)](a, b, c, 16, 1, 128, WIDTH=16, STRIDE=1, MASKED=False)
        (warning,) = caught
        assert warning.filename == __file__
        assert "tl.store" in linecache.getline(__file__, warning.lineno)


@pytest.mark.parametrize(
    ("m", "n", "k"), [(16, 1, 128), (1, 1, 1), (1, 64, 64), (3, 5, 7), (17, 9, 33), (48, 80, 96)]
)
def test_dot_needs_no_padding(device, m, n, k):
    a, b, c = randn(device, m, k), randn(device, n, k), poison(device, m, n)
    padded_dot[(1,)](a, b, c, m, n, k, WIDTH=n, STRIDE=n, MASKED=False)
    assert_close(c, a.double() @ b.double().T)
