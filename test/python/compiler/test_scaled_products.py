"""Loops of dots that also load a vector or a scalar in each iteration."""

import pytest
import torch
from compiler.tensors import assert_close, poison, randn

import blockdsl
import blockdsl.language as tl


@blockdsl.jit(do_not_specialize=["first", "last"])
def scaled(a, b, scales, table, init, c, first, last, live, TILE: tl.constexpr, HOW: tl.constexpr):
    m, n, k = tl.arange(0, TILE[0]), tl.arange(0, TILE[1]), tl.arange(0, TILE[2])
    at = tl.program_id(0) * TILE[0] * TILE[1] + m[:, None] * TILE[1] + n[None, :]
    acc = tl.load(init + at)
    for step in range(first, last):
        x = tl.load(a + (step * TILE[0] + m[:, None]) * TILE[2] + k[None, :])
        y = tl.load(b + (step * TILE[2] + k[:, None]) * TILE[1] + n[None, :])
        row = scales + step * 1024
        if HOW == "none":
            acc = tl.dot(x, y, acc)
        elif HOW == "operand":
            acc = tl.dot(x, y * tl.load(row + k)[:, None].to(y.dtype), acc)
        else:
            if HOW == "scalar":
                scale = tl.load(row)
            elif HOW == "contiguous":
                scale = tl.load(row + n)[None, :]
            elif HOW == "column":
                scale = tl.load(row + m[:, None])
            elif HOW == "strided":
                scale = tl.load(row + 3 * m)[:, None]
            elif HOW == "gathered":
                scale = tl.load(row + tl.load(table + step * 256 + n))[None, :]
            elif HOW == "masked":
                scale = tl.load(row + n, mask=n < live, other=0.0)[None, :]
            elif HOW == "other":
                scale = tl.load(row + n, mask=n < live - step, other=1.0)[None, :]
            acc += tl.dot(x, y) * scale
    tl.store(c + at, acc)


def check(device, how, tile, live=16, dtype=torch.float32, **options):
    m, n, k = tile
    a, b = randn(device, 6, m, k), randn(device, 6, k, n)
    scales, table = randn(device, 6, 1024, dtype=dtype), torch.randint(1024, (6, 256)).to(device)
    init, columns = randn(device, 3, m, n, dtype=torch.float32), torch.arange(n, device=device)
    steps = torch.arange(6, device=device)[:, None]
    factor = {
        "scalar": scales[:, :1, None],
        "contiguous": scales[:, None, :n],
        "column": scales[:, :m, None],
        "strided": scales[:, : 3 * m : 3, None],
        "gathered": scales.gather(1, table[:, :n])[:, None],
        "masked": scales[:, None, :n] * (columns < live),
        "other": scales[:, :n].where(columns < live - steps, 1)[:, None],
    }.get(how, 1)
    weights = b * scales[:, :k, None].half() if how == "operand" else b
    terms = a.double() @ weights.double() * factor
    for first, last in [(0, 0), (4, 2), (2, 3), (1, 3), (0, 6)]:
        c = poison(device, 3, m, n, dtype=torch.float32)
        scaled[(3,)](a, b, scales, table, init, c, first, last, live, tile, how, **options)
        assert_close(c, init + terms[first:last].sum(0))


@pytest.mark.parametrize(
    "how",
    ["none", "operand", "scalar", "contiguous", "column", "strided", "gathered", "masked", "other"],
)
def test_scales_at_every_short_trip_count(device, how):
    check(device, how, (64, 32, 16))


@pytest.mark.parametrize(("how", "live"), [("contiguous", 0), ("masked", 21)])
def test_vectors_of_odd_length(device, how, live):
    check(device, how, (64, 24, 16), live, torch.float16)


@blockdsl.jit
def squares(a, c, first, last, step):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    acc = tl.zeros((16, 16), tl.float32)
    for _ in range(first, last, step):
        x = tl.load(a + at)
        acc = tl.dot(x, x, acc)
        a += 256
    tl.store(c + at, acc)


def test_a_range_that_spans_more_than_half_of_its_type(device):
    a, c = randn(device, 3, 16, 16), poison(device, 16, 16, dtype=torch.float32)
    squares[(1,)](a, c, 16 - 2**31, 2**30, 2**30)
    assert_close(c, (a.double() @ a.double()).sum(0))
