"""Reductions, scans, sorting and histograms, at extents that are not powers of two."""

import math

import pytest
import torch
from language.harness import check, i32, integers, normal

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def statistics(x, AXIS: tl.constexpr):
    return (
        *(tl.sum(x, AXIS), tl.max(x, AXIS), x.min(AXIS, keep_dims=True)),
        *(tl.argmax(x, AXIS), *tl.min(x, AXIS, return_indices=True)),
    )


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_sum_and_extremes(device, axis):
    x = integers(5, 3, 37, low=-20, high=-1)
    flat, dim = (x.flatten(), 0) if axis is None else (x, axis)
    expected = [flat.sum(dim), flat.amax(dim), x.amin(axis, keepdim=True), flat.argmax(dim)]
    expected += [flat.amin(dim), flat.argmin(dim)]
    check(device, statistics, [x], [i32(result) for result in expected], [axis])


def test_extremes_skip_nan(device):
    @blockdsl.jit
    def function(x):
        return tl.max(x, 1), tl.argmin(x, 1)

    x = normal(4, 21)
    x[0, 0] = x[1, 20] = x[2] = math.nan
    peak = x.nan_to_num(-math.inf).amax(1)
    peak[2] = math.nan
    check(device, function, [x], [peak, i32(x.nan_to_num(math.inf).argmin(1))])


def test_narrow_types(device):
    @blockdsl.jit
    def function(half, byte):
        return (
            *(tl.sum(half), tl.max(half), tl.sum(byte), tl.sum(byte > 0), tl.cumsum(byte)),
            *(tl.sum(byte, dtype=tl.float32), tl.xor_sum(byte), tl.reduce_or(byte & 21)),
        )

    half, byte = integers(3000, low=0, high=9).half(), integers(70, dtype=torch.int8)
    parity = any_bits = torch.tensor(0, dtype=torch.int8)
    for value in byte:
        parity, any_bits = parity ^ value, any_bits | value & 21
    expected = [
        *(half.double().sum().half(), half.max().float(), i32(byte.sum())),
        *((byte > 0).sum().to(torch.uint32), i32(byte.cumsum(0)), byte.float().sum()),
    ]
    check(device, function, [half, byte], [*expected, parity, any_bits])


@blockdsl.jit
def merge_moments(count_a, mean_a, spread_a, count_b, mean_b, spread_b):
    count, gap = count_a + count_b, mean_b - mean_a
    share = count_b / count
    return count, mean_a + gap * share, spread_a + spread_b + gap * gap * count_a * share


@blockdsl.jit
def larger_magnitude(a, b):
    if tl.abs(a) > tl.abs(b):
        return a
    return b


def test_reduce_with_user_functions(device):
    @blockdsl.jit
    def function(x):
        moments = tl.reduce(
            (tl.full(x.shape, 1, tl.float32), x, tl.zeros_like(x)), 1, merge_moments
        )
        return *moments, tl.reduce(x, None, larger_magnitude)

    x = normal(6, 45)
    expected = [torch.full((6,), 45.0), x.mean(1), x.var(1) * 44, x.flatten()[x.abs().argmax()]]
    check(device, function, [x], expected, tolerance=1e-5)


@pytest.mark.parametrize("axis", [0, 1])
def test_scans_and_softmax(device, axis):
    @blockdsl.jit
    def function(x, AXIS: tl.constexpr):
        backward = tl.cumsum(x, AXIS, reverse=True)
        return tl.cumsum(x, AXIS), backward, tl.cumprod(x, AXIS), tl.softmax(x, AXIS)

    x = normal(11, 70)
    expected = [x.cumsum(axis), x.flip(axis).cumsum(axis).flip(axis), x.cumprod(axis)]
    check(device, function, [x], [*expected, x.softmax(axis)], [axis], tolerance=2e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.int64], ids=str)
def test_sort_and_topk(device, dtype):
    @blockdsl.jit
    def function(x):
        return tl.sort(x), tl.sort(x, 0, descending=True), tl.topk(x[:, :8], 3)

    x = (normal(5, 21) * 30).to(dtype)
    if dtype.is_floating_point:
        x[0, :3] = torch.tensor([math.inf, -math.nan, -math.inf])
    expected = [x.sort().values, x.sort(0, descending=True).values, x[:, :8].topk(3).values]
    check(device, function, [x], expected)


@pytest.mark.parametrize("count,bins", [(100, 12), (120, 300)])
def test_histogram(device, count, bins):
    @blockdsl.jit
    def function(x, keep, BINS: tl.constexpr):
        return tl.histogram(x, BINS, keep)

    x, keep = integers(count, low=-3, high=bins + 3), normal(count) > -1
    counted = x[keep & (x >= 0) & (x < bins)]
    check(device, function, [x, keep], [i32(counted.bincount(minlength=bins))], [bins])
