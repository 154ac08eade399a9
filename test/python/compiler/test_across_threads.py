"""Ops whose elements come from other registers, lanes or warps."""

import pytest
import torch
from compiler.tensors import assert_close, poison, randn

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def offsets(ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@blockdsl.jit
def rearranged(x, y, ROWS: tl.constexpr, COLUMNS: tl.constexpr, HOW: tl.constexpr):
    block = tl.load(x + offsets(ROWS, COLUMNS))
    if HOW == "pairs":
        even, odd = tl.split(tl.reshape(block, (ROWS, COLUMNS // 2, 2)))
        block = tl.reshape(tl.join(odd, even - odd), (ROWS, COLUMNS))
    elif HOW == "join":
        block = tl.reshape(tl.join(block, -block), (ROWS, 2 * COLUMNS))
    elif HOW == "halves":
        block = block[:, : COLUMNS // 2] - block[:, COLUMNS // 2 :]
    elif HOW == "steps":
        block = block[1:, 1::3]
    elif HOW == "flips":
        block = tl.flip(block, 0) - tl.flip(block, 1)
    else:
        block = tl.sort(block, 1)
    tl.store(y + offsets(block.shape[0], block.shape[1]), block)


REARRANGEMENTS = {
    "pairs": lambda x: torch.stack([x[:, 1::2], x[:, ::2] - x[:, 1::2]], 2).flatten(1),
    "join": lambda x: torch.stack([x, -x], 2).flatten(1),
    "halves": lambda x: torch.sub(*x.chunk(2, 1)),
    "steps": lambda x: x[1:, 1::3],
    "flips": lambda x: x.flip(0) - x.flip(1),
    "sort": lambda x: x.sort(1).values,
}


def check_rearranged(device, how, shape, num_warps, dtype=torch.float32):
    x = randn(device, *shape, dtype=dtype)
    expected = REARRANGEMENTS[how](x)
    y = poison(device, *expected.shape, dtype=dtype)
    rearranged[(1,)](x, y, *shape, how, num_warps=num_warps)
    assert torch.equal(y, expected)


# The CPU has no layouts, and compiles a sort slowly.
@pytest.mark.parametrize("device", ["sm_90", "cuda"], indirect=True)
@pytest.mark.parametrize("how", REARRANGEMENTS)
@pytest.mark.parametrize(
    ("shape", "num_warps"), [((8, 32), 1), ((5, 22), 3), ((4, 64), 8)], ids=str
)
def test_rearrangements(device, how, shape, num_warps):
    check_rearranged(device, how, shape, num_warps)


@blockdsl.jit
def compose(a, b, c, d):
    return a * c, b * c + d


@blockdsl.jit
def recurrence(a, b, y, SHAPE: tl.constexpr, AXIS: tl.constexpr, REVERSE: tl.constexpr):
    at = offsets(SHAPE[0], SHAPE[1])
    _, sums = tl.associative_scan((tl.load(a + at), tl.load(b + at)), AXIS, compose, REVERSE)
    tl.store(y + at, sums)


def check_scan(device, shape, axis, reverse, num_warps):
    """Odd factors lose no bits, so each result depends on all that comes before, and its order."""
    a, b = torch.randint(2**20, (2, *shape), dtype=torch.int32)
    a |= 1
    y, expected, total = torch.full_like(b, -1, device=device), torch.empty_like(b), 0
    recurrence[(1,)](a.to(device), b.to(device), y, shape, axis, reverse, num_warps=num_warps)
    for i in range(shape[axis])[:: -1 if reverse else 1]:
        total = expected.select(axis, i).copy_(total * a.select(axis, i) + b.select(axis, i))
    assert torch.equal(y.cpu(), expected)


@pytest.mark.parametrize(
    ("shape", "axis", "reverse", "num_warps"),
    [
        ((1, 2048), 1, False, 4),
        ((3, 200), 1, True, 2),
        ((37, 12), 0, False, 3),
        ((64, 16), 0, True, 4),
        ((7, 13), 1, False, 1),
    ],
    ids=str,
)
def test_scans_that_do_not_commute(device, shape, axis, reverse, num_warps):
    check_scan(device, shape, axis, reverse, num_warps)


@blockdsl.jit
def totals(x, sums, places, SHAPE: tl.constexpr, AXIS: tl.constexpr):
    block, i = tl.load(x + offsets(SHAPE[0], SHAPE[1])), tl.arange(0, SHAPE[1 - AXIS])
    tl.store(sums + i, tl.sum(block, AXIS))
    tl.store(places + i, tl.argmax(block, AXIS))


def check_reduction(device, shape, axis, num_warps):
    x = torch.randint(-50, 50, shape).float().to(device)
    sums, places = poison(device, 2, shape[1 - axis], dtype=torch.float32)
    totals[(1,)](x, sums, places, shape, axis, num_warps=num_warps)
    assert_close(sums, x.sum(axis), 0)
    assert_close(places, x.argmax(axis), 0)


@pytest.mark.parametrize(
    ("shape", "axis", "num_warps"),
    [((2, 1024), 1, 8), ((1, 2048), 1, 16), ((1, 1000), 1, 32), ((512, 8), 0, 32)],
    ids=str,
)
def test_reductions_over_many_warps(device, shape, axis, num_warps):
    check_reduction(device, shape, axis, num_warps)


@blockdsl.jit
def convert(x, y, STRIDE: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + i, tl.load(x + i * STRIDE).to(y.dtype.element_ty))


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("source", [torch.int8, torch.uint8, torch.int16, torch.uint16], ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_every_narrow_integer_converts_exactly(device, source, dtype):
    """A GPU takes a byte straight from its word if it is loaded with its neighbours."""
    for stride in (1, 3) if device == "cuda" else (1,):
        x = torch.randperm(2**16).repeat_interleave(stride).to(source)
        y = poison(device, 2**16, dtype=dtype)
        convert[(64,)](x.to(device), y, stride)
        assert torch.equal(
            y.cpu().view(torch.uint8), x[::stride].double().to(dtype).view(torch.uint8)
        )
