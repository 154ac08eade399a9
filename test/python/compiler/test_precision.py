"""No optimisation takes away precision, a rounding or a special value that the kernel asks for."""

import math

import pytest
import torch
from compiler.tensors import assert_close, assert_equal, poison, small
from compiler.test_program_order import tile_at

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def long_product(a, b, out, K, LIMIT: tl.constexpr):
    i, k = tl.arange(0, 64), tl.arange(0, 128)
    acc = tl.load(tile_at(out, 0))
    for start in range(0, K, 128):
        x = tl.load(a + i[:, None] * K + start + k[None, :])
        y = tl.load(b + i[None, :] * K + start + k[:, None])
        if LIMIT is None:
            acc += tl.dot(x, y)
        else:
            acc = tl.dot(x, y, acc, max_num_imprecise_acc=LIMIT)
    tl.store(tile_at(out, 0), acc)


@pytest.mark.parametrize("limit", [None, 32, 128])
def test_products_of_fp8_are_added_in_fp32(device, limit):
    """Beside 2**20, the 14 bits of Hopper's instruction would keep nothing of a product."""
    a, b = (small(device, 64, 384, dtype=torch.float8_e4m3fn) for _ in range(2))
    out = torch.full((64, 64), 2.0**20, device=device)
    long_product[(1,)](a, b, out, 384, limit)
    assert_equal(out, 2**20 + a.double() @ b.double().T)


@blockdsl.jit
def functions(x, y, out):
    i = tl.arange(0, 512)
    x, y = tl.load(x + i), tl.load(y + i)
    tl.store(out + i, tl.sqrt_rn(x))
    tl.store(out + 512 + i, tl.div_rn(x, y))
    tl.store(out + 1024 + i, tl.exp(-88 - 8 * x))


def test_correct_rounding_and_subnormal_results(device):
    x, y = (torch.rand(512).to(device) + 0.01 for _ in range(2))
    out = poison(device, 3, 512, dtype=torch.float32)
    functions[(1,)](x, y, out)
    assert_equal(out[0], x.double().sqrt().float())
    assert_equal(out[1], (x.double() / y.double()).float())
    assert_close(out[2].double() / (-88 - 8 * x.double()).exp(), torch.ones_like(x), 1e-2)


@blockdsl.jit
def running_sum(a, b, factors, out, n):
    i = tl.arange(0, 64)
    total, lhs = tl.full((64,), 1.0, tl.float32), tl.load(tile_at(a, 0))
    for j in range(n):
        scores = tl.dot(lhs, tl.load(tile_at(b, j)))
        total = total * tl.load(factors + j * 64 + i) + tl.sum(scores, 1)
    tl.store(out + i, total)


def test_a_running_sum_with_an_infinite_factor(device):
    a, b = small(device, 64, 64), small(device, 2, 64, 64)
    factors, out = torch.ones(2, 64, device=device), poison(device, 64, dtype=torch.float32)
    factors[0, ::2] = math.inf
    running_sum[(1,)](a, b, factors, out, 2)
    assert_equal(out, factors[0] + (a.float() @ b.float()).sum((0, 2)))


@blockdsl.jit
def rounded_state(a, b, out, n):
    state = tl.zeros((64, 64), tl.bfloat16)
    for j in range(n):
        lhs, rhs = tl.load(tile_at(a, j)), tl.load(tile_at(b, j))
        state = tl.dot(lhs, rhs, state.to(tl.float32)).to(tl.bfloat16)
    tl.store(tile_at(out, 0), state)


def test_a_cast_of_a_carried_accumulator_rounds(device):
    a, b = 37 * small(device, 4, 64, 64), small(device, 4, 64, 64)
    out, want = poison(device, 64, 64, dtype=torch.float32), 0
    rounded_state[(1,)](a, b, out, 4)
    for product in a.float() @ b.float():
        want = (want + product).bfloat16().float()
    assert_equal(out, want)


@blockdsl.jit
def sort(x, out):
    i = tl.arange(0, 16)
    tl.store(out + i, tl.sort(tl.load(x + i)))


def test_sorting_fp8_keeps_infinities(device):
    x, out = torch.randn(16), poison(device, 16)
    x[3], x[9] = math.inf, -math.inf
    x = x.to(device, torch.float8_e5m2)
    sort[(1,)](x, out)
    assert_equal(out, x.float().sort().values)


@blockdsl.jit
def copy(x, out, SIZE: tl.constexpr):
    i = tl.arange(0, SIZE)
    tl.store(out + i, tl.load(x + i))


@pytest.mark.parametrize("size", [64, 512])
@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_vectors_of_fp8_keep_their_order(device, dtype, size):
    """A GPU makes them in pairs. Each thread stores one pair at a time, or two."""
    x, out = 20 * torch.randn(size), poison(device, size, dtype=dtype)
    copy[(1,)](x.to(device), out, size, schedule={"warps": 1})
    assert_equal(out.view(torch.uint8), x.to(dtype).view(torch.uint8))
