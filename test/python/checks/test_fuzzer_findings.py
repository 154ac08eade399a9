"""Kernels on which the fuzzer found a fault of the compiler."""

import pytest
import torch

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def single_product(a, b, c, n):
    at = tl.zeros((1, 1), tl.int32)
    lhs = (tl.program_id(0) + at).to(tl.int8)
    rhs = tl.load(b + at, n > 0, tl.load(a + at, n > 2, 2))
    tl.store(c + tl.program_id(0) + at, tl.dot(lhs, rhs))


def test_an_integer_dot_of_one_column(device):
    x = torch.full((4,), 5, dtype=torch.int8, device=device)
    c = torch.zeros(3, dtype=torch.int32, device=device)
    single_product[(3,)](x, x, c, 3)
    assert c.tolist() == [0, 5, 10]


@blockdsl.jit
def gathered_chain(q, k, out, rows):
    m, d, n = tl.arange(0, 64)[:, None], tl.arange(0, 16), tl.arange(0, 32)[None, :]
    query = tl.load(q + (tl.program_id(0) * 64 + m) % rows * 16 + d)
    acc = tl.zeros((64, 32), tl.float32)
    for start in range(0, 256, 32):
        acc = tl.dot(query, tl.load(k + d[:, None] * 256 + start + n), acc)
    tl.store(out + (tl.program_id(0) * 64 + m) * 32 + n, acc)


def test_a_producer_that_feeds_both_cp_async_and_tma(device):
    """Its idle warps once waited on the TMA ring too, and fell a phase behind."""
    q, k = (torch.randint(-3, 4, shape, device=device).half() for shape in [(240, 16), (16, 256)])
    out = torch.zeros(512, 32, device=device)
    gathered_chain[(8,)](q, k, out, 240, num_stages=2)
    rows = torch.arange(512, device=device) % 240
    assert torch.equal(out, (q[rows].float() @ k.float()).view(512, 8, 32).sum(1))


@blockdsl.jit
def narrowed(x, out, stride, n):
    at = tl.arange(0, 16)
    tl.store(out + (15 - at) * stride, tl.load(x + at).to(out.dtype.element_ty), at < n)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16])
def test_a_narrowing_store_of_one_lane(dtype):
    """For AVX-512, LLVM once wrote all the bytes of the wider type."""
    x, out = torch.randint(2**30, (16,), dtype=torch.int32), torch.full((20,), -1, dtype=dtype)
    narrowed[(1,)](x, out, 1, 1)
    assert out.tolist() == [-1] * 15 + [x.to(dtype)[0]] + [-1] * 4
