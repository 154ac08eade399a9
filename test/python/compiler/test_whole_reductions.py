"""Reductions whose last step is among warps: of whole blocks, and of columns."""

import pytest
import torch
from compiler.tensors import assert_equal, poison, small

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def peak_and_total(a, b, c, d):
    return tl.maximum(a, c), b + d


@blockdsl.jit
def reduce_matrix(x, out, M: tl.constexpr, N: tl.constexpr, HOW: tl.constexpr):
    i, j, k = tl.arange(0, M)[:, None], tl.arange(0, N), tl.arange(0, 16)
    if HOW == "dot":
        v = tl.dot(tl.load(x + i * 16 + k[None, :]), tl.load(x + k[:, None] * N + j[None, :]))
    else:
        v = tl.load(x + i + j[None, :] * M if HOW == "turned" else x + i * N + j[None, :])
    peaks, totals = tl.reduce((v.to(tl.int8), v.to(tl.float64)), 0, peak_and_total)
    tl.store(out + j, peaks + 100 * totals)
    tl.store(out + N, tl.sum(v.to(tl.float32)))


@pytest.mark.parametrize(("how", "warps"), [("rows", 32), ("rows", 12), ("turned", 6), ("dot", 8)])
def test_columns_and_the_whole(device, how, warps):
    x, out = small(device, 128 * 32), poison(device, 33, dtype=torch.float64)
    reduce_matrix[(1,)](x, out, 128, 32, how, schedule={"warps": warps})
    x = x.double()
    product = x[:2048].view(128, 16) @ x[:512].view(16, 32)
    v = {"rows": x.view(128, 32), "turned": x.view(32, 128).T, "dot": product}[how]
    assert_equal(out, torch.cat([v.amax(0) + 100 * v.sum(0), v.sum()[None]]))


@blockdsl.jit
def peak_of_turned(x, out):
    i = tl.arange(0, 256)
    tl.store(out, tl.max(tl.load(x + i[:, None] + i[None, :] * 256)))


@pytest.mark.parametrize(
    "options", [{"num_warps": 16}, {"num_warps": 12}, {"schedule": {"warps": 12}}], ids=str
)
def test_a_whole_block_is_reduced_where_it_lies(options):
    x = torch.zeros(256 * 256)
    assert peak_of_turned.compile(x, x, target="sm_90", **options).metadata.shared <= 4096
