"""Masks and quotients that become a tile's limits and strides, and their neighbours that cannot."""

import pytest
import torch
from compiler.tensors import assert_close, poison, randn

import blockdsl
import blockdsl.language as tl

MASKS = {
    "lower bound": lambda i, j, n: i >= 16,
    "negative": lambda i, j, n: (i - 32 >= 0) & (j < n),
    "unaligned lower bound": lambda i, j, n: i > 16,
    "stepped": lambda i, j, n: (3 * i < n) & (2 * j + 1 <= n),
    "causal": lambda i, j, n: i >= j,
    "antidiagonal": lambda i, j, n: i + j >= 32,
}


@blockdsl.jit
def masked_copy(x, loaded, stored, n, MASK: tl.constexpr):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    j = tl.program_id(1) * 16 + tl.arange(0, 16)[None, :]
    if MASK == "lower bound":
        mask = i >= 16
    elif MASK == "negative":
        mask = (i - 32 >= 0) & (j < n)
    elif MASK == "unaligned lower bound":
        mask = i > 16
    elif MASK == "stepped":
        mask = (3 * i < n) & (2 * j + 1 <= n)
    elif MASK == "causal":
        mask = i >= j
    else:
        mask = i + j >= 32
    at = i * 48 + j
    tl.store(loaded + at, tl.load(x + at, mask=mask, other=0.0))
    tl.store(stored + at, tl.load(x + at), mask=mask)


@pytest.mark.parametrize("mask", MASKS)
def test_masks_of_tiles(device, mask):
    x, i = randn(device, 48, 48), torch.arange(48, device=device)
    for n in (-5, 2, 37, 200):
        loaded, stored = poison(device, 2, 48, 48)
        masked_copy[(3, 3)](x, loaded, stored, n, mask)
        inside = MASKS[mask](i[:, None], i, n)
        assert torch.equal(loaded, x.where(inside, 0))
        assert torch.equal(stored.nan_to_num(9), x.where(inside, 9))


@blockdsl.jit
def quotients(x, y, start, n, STEP: tl.constexpr, DIVISOR: tl.constexpr, SIZE: tl.constexpr):
    place = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    i = start + place * STEP
    quotient = tl.load(x + i // DIVISOR, mask=i < n, other=2.0)
    tl.store(y + place, quotient - tl.load(x + i % DIVISOR))


def check_quotients(device, start, n, step, divisor, size):
    x, y = randn(device, 8192, dtype=torch.float32), poison(device, 3 * size, dtype=torch.float32)
    quotients[(3,)](x[4096:], y, start, n, step, divisor, size)
    i = start + torch.arange(3 * size, device=device) * step
    quotient = x[4096 + i.div(divisor, rounding_mode="trunc")].where(i < n, 2)
    assert torch.equal(y, quotient - x[4096 + i.fmod(divisor)])


@pytest.mark.parametrize(
    ("start", "n", "step", "divisor"), [(16, 80, 1, 8), (-48, 80, 1, 8), (5, 301, 6, 3)]
)
def test_quotients_and_remainders(device, start, n, step, divisor):
    """A quotient rounds towards zero, so the runs of a negative index are not aligned."""
    check_quotients(device, start, n, step, divisor, 48)


@blockdsl.jit
def shifted_product(a, b, c, M, K, top, left, ALIGN: tl.constexpr):
    at = top * ALIGN, left * ALIGN
    lhs = tl.make_block_ptr(a, (M, K), (K, 1), at, (64, 32), (1, 0))
    rhs = tl.make_block_ptr(b, (K, 32), (32, 1), (at[1], 0), (32, 32), (1, 0))
    acc = tl.zeros((64, 32), tl.float32)
    for _ in range(4):
        x = tl.load(lhs, boundary_check=(0, 1), padding_option="zero")
        acc = tl.dot(x, tl.load(rhs, boundary_check=(0,), padding_option="zero"), acc)
        lhs, rhs = tl.advance(lhs, (0, 32)), tl.advance(rhs, (32, 0))
    out = tl.make_block_ptr(c, (M, 32), (32, 1), (at[0], 0), (64, 32), (1, 0))
    tl.store(out, acc.to(tl.float16), boundary_check=(0,))


@pytest.mark.parametrize("align", [64, 1])
def test_block_pointers_that_start_outside(device, align):
    a, b = randn(device, 80, 96), randn(device, 96, 32)
    for top, left in [(-3, 0), (0, -1), (1, -3), (-1, 1), (3, 3)]:
        c, expected = poison(device, 2, 80, 32)
        shifted_product[(1,)](a, b, c, 80, 96, top, left, align)
        rows = slice(max(top * align, 0), max(top * align + 64, 0))
        inner = slice(max(left * align, 0), max(left * align + 128, 0))
        expected[rows] = (a[rows, inner].double() @ b[inner].double()).half()
        assert_close(c.nan_to_num(99), expected.nan_to_num(99))


@blockdsl.jit
def shallow_tiles(a, b, c, K):
    a = tl.make_tensor_descriptor(a, [32, K], [K, 1], [128, 32])
    b = tl.make_tensor_descriptor(b, [32, K], [K, 1], [128, 32])
    total = tl.zeros((128, 128), tl.float32)
    for k in range(tl.cdiv(K, 32)):
        total = tl.dot(a.load([0, k * 32]), b.load([0, k * 32]).T, total)
    tl.make_tensor_descriptor(c, [32, 32], [32, 1], [128, 128]).store([0, 0], total)


def test_a_partial_last_tile_after_any_number_of_whole_ones(device):
    """Two iterations may run as one, and then the second may be missing."""
    for depth in 16, 32, 48, 80:
        a, b = randn(device, 2, 32, depth)
        shallow_tiles[(1,)](a, b, c := poison(device, 32, 32, dtype=torch.float32), depth)
        assert_close(c, a.float() @ b.float().T)
