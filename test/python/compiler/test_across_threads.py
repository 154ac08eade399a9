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
    rearranged[(1,)](x, y, *shape, how, schedule={"warps": num_warps})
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
    recurrence[(1,)](
        a.to(device), b.to(device), y, shape, axis, reverse, schedule={"warps": num_warps}
    )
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
    totals[(1,)](x, sums, places, shape, axis, schedule={"warps": num_warps})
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


@blockdsl.jit
def count(x, keep, counts, rounds, SHAPE: tl.constexpr, BINS: tl.constexpr):
    at = offsets(SHAPE[0], SHAPE[1]) if SHAPE else 0
    for turn in range(rounds):
        found = tl.histogram(tl.load(x + at), BINS, tl.load(keep + at))
        tl.store(counts + turn * BINS + tl.arange(0, BINS), found)
        at += SHAPE[0] * SHAPE[1] if SHAPE else 1


def check_histogram(device, dtype, shape, bins, num_warps, rounds=3):
    x = torch.randint(-1 - bins // 4, 2 + bins + bins // 4, (rounds, *shape))
    # These would land in a bin if they were cut to 32 bits.
    x = (x + 2**32 * (torch.rand(x.shape) < 0.2)).to(dtype)
    keep, counts = torch.rand(x.shape) < 0.8, torch.full((rounds, bins), -1, device=device).int()
    count[(1,)](
        x.to(device), keep.to(device), counts, rounds, shape, bins, schedule={"warps": num_warps}
    )
    hits = (x.long()[..., None] == torch.arange(bins)) & keep[..., None]
    assert torch.equal(counts.cpu(), hits.view(rounds, -1, bins).sum(1).int())


@pytest.mark.parametrize(
    ("dtype", "shape", "bins", "num_warps"),
    [
        (torch.int32, (12, 70), 37, 3),
        (torch.int32, (1, 5), 1, 4),
        (torch.int64, (8, 64), 10, 8),
        (torch.uint8, (3, 333), 300, 4),
        (torch.int32, (), 4, 2),
    ],
    ids=str,
)
def test_histograms_in_a_loop(device, dtype, shape, bins, num_warps):
    check_histogram(device, dtype, shape, bins, num_warps, rounds=3 if shape else 20)


@blockdsl.jit
def merge(odd, peak, total, other_odd, other_peak, other_total):
    return odd ^ other_odd, tl.maximum(peak, other_peak).to(peak.dtype), total + other_total


@blockdsl.jit
def merged(inputs, outputs, SHAPE: tl.constexpr, AXIS: tl.constexpr, SCANS: tl.constexpr):
    at = offsets(SHAPE[0], SHAPE[1])
    blocks = tl.load(inputs[0] + at), tl.load(inputs[1] + at), tl.load(inputs[2] + at)
    if SCANS:
        results = tl.associative_scan(blocks, AXIS, merge)
    else:
        results, at = tl.reduce(blocks, AXIS, merge), tl.arange(0, SHAPE[1 - AXIS])
    for i in tl.static_range(3):
        tl.store(outputs[i] + at, results[i])


def check_merged(device, shape, axis, scans, num_warps, types=(torch.float16, torch.int64)):
    odd, peak = torch.rand(shape) < 0.5, (10 * torch.randn(shape)).to(types[0])
    total = torch.randint(-(2**50), 2**50, shape).to(types[1])
    expected = odd.cumsum(axis) % 2 == 1, peak.cummax(axis).values, total.cumsum(axis).to(types[1])
    expected = [t if scans else t.select(axis, -1).contiguous() for t in expected]
    outputs = tuple((t == 0).to(device, t.dtype) for t in expected)
    inputs = tuple(t.to(device) for t in (odd, peak, total))
    merged[(1,)](inputs, outputs, shape, axis, scans, schedule={"warps": num_warps})
    for actual, wanted in zip(outputs, expected, strict=True):
        assert torch.equal(actual.cpu(), wanted)


@pytest.mark.parametrize("scans", [False, True], ids=["reduce", "scan"])
@pytest.mark.parametrize(
    ("shape", "axis", "num_warps"), [((2, 500), 1, 8), ((37, 12), 0, 3)], ids=str
)
def test_tuples_of_mixed_widths_cross_warps(device, shape, axis, scans, num_warps):
    check_merged(device, shape, axis, scans, num_warps)
