"""Programs of the kinds that block compilers have been reported to get silently wrong."""

import pytest
import torch
from language.harness import assert_matches, check, dense, i32, integers, normal, poisoned
from torch.nn.functional import pad

import blockdsl
import blockdsl.language as tl


def small(*shape, dtype=torch.float16):
    return integers(*shape, low=-4, high=5, dtype=dtype)


def test_reshaped_vector_broadcasts_along_the_right_axis(device):
    @blockdsl.jit
    def function(v):
        return v.reshape(16, 1).broadcast_to(16, 16), v.reshape(1, 16).broadcast_to(16, 16)

    v = normal(16)
    check(device, function, [v], [v[:, None].expand(16, 16), v.expand(16, 16)])


def test_rotating_half_rows_by_split_and_join(device):
    @blockdsl.jit
    def function(x):
        low, high = x.reshape(8, 2, 32).permute(0, 2, 1).split()
        return tl.join(-high, low).permute(0, 2, 1).reshape(x.shape) - x

    x = normal(8, 64)
    check(device, function, [x], [torch.cat([-x[:, 32:], x[:, :32]], 1) - x])


def test_two_reductions_of_a_masked_4d_load(device):
    @blockdsl.jit
    def kernel(image, out, size):
        tap, at = tl.arange(0, 2), tl.arange(0, 8)
        y, x = at[:, None, None, None] + tap[:, None], at[:, None, None] + tap
        windows = tl.load(image + y * size + x, (y < size) & (x < size), 0)
        tl.store(out + dense((8, 8)), windows.sum(2).sum(2))

    image, out = integers(8, 8), poisoned(8, 8, dtype=torch.int32, device=device)
    kernel[(1,)](image.to(device), out, 8)
    assert_matches(out, pad(image, (0, 1, 0, 1)).unfold(0, 2, 1).unfold(1, 2, 1).sum((2, 3)))


def test_prefetched_load_keeps_a_nonzero_other(device):
    @blockdsl.jit
    def kernel(a, b, out, depth):
        total = tl.zeros((64, 32), tl.float32)
        for start in range(0, 96, 32):
            k = start + tl.arange(0, 32)
            left = tl.load(a + tl.arange(0, 64)[:, None] * depth + k, k < depth, -2.0)
            total = tl.dot(left, tl.load(b + start * 32 + dense((32, 32))), total)
        tl.store(out + dense((64, 32)), total)

    a, b, out = small(64, 48), small(96, 32), poisoned(64, 32, device=device)
    kernel[(1,)](a.to(device), b.to(device), out, 48, num_stages=3)
    assert_matches(out, pad(a.float(), (0, 48), value=-2) @ b.float())


def test_dot_results_feed_selects_and_further_dots(device):
    @blockdsl.jit
    def function(a, b, keep):
        first = tl.dot(a, b)
        return tl.where(keep, first, 0.5), tl.dot(first.to(tl.float16).T, a)

    a, b, keep = small(64, 32), small(32, 64), normal(64, 64) > 0
    first = a.float() @ b.float()
    check(device, function, [a, b, keep], [first.where(keep, 0.5), first.T @ a.float()])


def test_chained_int8_dots(device):
    @blockdsl.jit
    def function(a, b):
        return tl.dot((tl.dot(a, b.T) >> 2).to(tl.int8), b)

    a, b = small(32, 32, dtype=torch.int8), small(64, 32, dtype=torch.int8)
    check(device, function, [a, b], [i32((a.long() @ b.long().T >> 2) @ b.long())])


def test_batched_accumulator_in_a_loop(device):
    @blockdsl.jit
    def kernel(a, b, out):
        a, b = a + dense((2, 16, 16)), b + dense((2, 16, 32))
        total = tl.zeros((2, 16, 32), tl.float32)
        for _ in range(3):
            total = tl.dot(tl.load(a), tl.load(b), total)
            a, b = a + a.numel, b + b.numel
        tl.store(out + dense(total.shape), total)

    a, b, out = small(3, 2, 16, 16), small(3, 2, 16, 32), poisoned(2, 16, 32, device=device)
    kernel[(1,)](a.to(device), b.to(device), out)
    assert_matches(out, (a.float() @ b.float()).sum(0))


def test_padding_never_joins_a_dot_or_a_reduction(device):
    @blockdsl.jit
    def function(a, b):
        return tl.dot(a + 1, b + 2), tl.sum(a - 9, 1), tl.max(a - 9, 1)

    a, b = small(32, 24), small(24, 16)
    expected = [(a.float() + 1) @ (b.float() + 2), (a - 9).sum(1), (a.float() - 9).amax(1)]
    check(device, function, [a, b], expected)


def test_product_written_by_hand_is_not_rounded_to_tf32(device):
    @blockdsl.jit
    def function(a, b):
        return tl.sum(a[:, :, None] * b, 1)

    a, b = normal(16, 32), normal(32, 16)
    check(device, function, [a, b], [(a.double() @ b.double()).float()], tolerance=1e-5)


@blockdsl.jit
def latest_nonzero(earlier, later):
    return tl.where(later != 0, later, earlier)


@pytest.mark.parametrize("count", [8, 300])
def test_reverse_scan_keeps_its_operand_order(device, count):
    @blockdsl.jit
    def function(x):
        return tl.associative_scan(x, 0, latest_nonzero, reverse=True)

    x = integers(count, low=1) * (torch.arange(count) % 7 == 3)
    expected = [next(filter(None, x[i:].tolist()), 0) for i in range(count)]
    check(device, function, [x], [i32(expected)])


def test_carried_reduction_is_current_inside_the_loop(device):
    @blockdsl.jit
    def kernel(x, log):
        total = tl.zeros((16,), tl.int32)
        for step in range(4):
            total += tl.sum(tl.load(x + step * 2048 + dense((16, 128))), 1)
            tl.store(log + step * 16 + tl.arange(0, 16), total)

    x, log = integers(4, 16, 128), poisoned(4, 16, dtype=torch.int32, device=device)
    kernel[(1,)](x.to(device), log)
    assert_matches(log, x.sum(2).cumsum(0))


def test_division_by_constants_rounds_toward_zero(device):
    @blockdsl.jit
    def function(x):
        return x // 8, x // -4, x % 16, x % -3

    x = integers(128)
    quotients = [x.div(divisor, rounding_mode="trunc") for divisor in (8, -4)]
    check(device, function, [x], [*quotients, x.fmod(16), x.fmod(-3)])


def test_int64_offset_reaches_beyond_2_gib(device):
    @blockdsl.jit
    def kernel(base, out, pitch):
        row, i = tl.program_id(0).to(tl.int64), tl.arange(0, 32)
        tl.store(out + row * 32 + i, tl.load(base + (row * pitch + i)))

    rows, out = integers(3, 32, dtype=torch.int8), poisoned(3, 32, dtype=torch.int8, device=device)
    spread = torch.empty_strided((3, 32), (2**30 + 64, 1), dtype=torch.int8, device=device)
    kernel[(3,)](spread.copy_(rows), out, spread.stride(0))
    assert_matches(out, rows)


def test_every_lane_sees_the_result_of_one_atomic(device):
    @blockdsl.jit
    def kernel(counter, out):
        ticket = tl.atomic_add(counter + tl.arange(0, 1), 1)
        tl.store(out + tl.program_id(0) * 256 + tl.arange(0, 256), ticket)

    counter, out = i32([5]).to(device), poisoned(4, 256, dtype=torch.int32, device=device)
    kernel[(4,)](counter, out)
    assert counter.item() == 9
    assert sorted(out.tolist()) == [[ticket] * 256 for ticket in range(5, 9)]
