"""Kernels on which the fuzzer found a fault of the compiler."""

import numpy as np
import torch
from compiler.fuzz.programs import generate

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


def test_a_narrowing_store_of_one_lane(tmp_path):
    program, expected = generate(1691)
    for name, actual in program.run("cpu", tmp_path / "kernel.py").items():
        np.testing.assert_array_equal(actual, expected[name], err_msg=name)
