"""Integers wrap, offsets into large arrays do not, and an unspecified value harms nothing else."""

import numpy as np
import pytest
import torch
from compiler.tensors import assert_equal, poison, randn

import blockdsl
import blockdsl.language as tl

MOST = 2**31 - 1


@blockdsl.jit
def masked_copy(x, out, start, bound, MASK: tl.constexpr):
    i = tl.arange(0, 128)
    if MASK == "hash":
        mask = i * 1103515245 + start < bound
    elif MASK == "sum":
        mask = start + i < bound
    elif MASK == "sign":
        mask = start + i >= 0
    else:
        mask = start + i.to(tl.int64) <= bound
    tl.store(out + i, tl.load(x + i, mask=mask, other=0.0))


MASKS = {
    "hash": lambda i, start, bound: i * 1103515245 + start < bound,
    "sum": lambda i, start, bound: start + i < bound,
    "sign": lambda i, start, bound: start + i >= 0,
    "int64": lambda i, start, bound: start + i.astype(np.int64) <= bound,
}


@pytest.mark.parametrize(
    ("mask", "start", "bound"),
    [
        ("hash", 12345, 5),
        ("sum", MOST - 47, 16),
        ("sign", MOST - 47, 0),
        ("int64", 0, 2**63 - 1),
        ("int64", 2**63 - 48, 0),
    ],
)
def test_masks_near_the_ends_of_their_type(device, mask, start, bound):
    x, out = randn(device, 128), poison(device, 128)
    masked_copy[(1,)](x, out, start, bound, mask)
    kept = MASKS[mask](np.arange(128, dtype=np.int32), start, bound)
    assert_equal(out, x.cpu() * torch.from_numpy(kept))


@blockdsl.jit
def last_of_range(out, start, end, step):
    trips, last = 0, 0
    for i in range(start, end, step):
        trips, last = trips + 1, i
        # A loop that missed its end would otherwise go on for ever.
        if trips > 5000:
            break
    tl.store(out, trips)
    tl.store(out + 1, last)


def test_ranges_whose_last_step_overflows(device):
    out = poison(device, 2, dtype=torch.float64)
    for bounds in (MOST, 5, -(10**6)), (5, MOST, 10**6), (-MOST, MOST, MOST), (5, -MOST, -(10**9)):
        last_of_range[(1,)](out, *bounds)
        assert out.tolist() == [len(range(*bounds)), range(*bounds)[-1]]


@blockdsl.jit
def discard(a, b, out):
    i = tl.arange(0, 128)
    x, d = tl.load(a + i), tl.load(b + i)
    tl.store(out + i, tl.where(d != 0, x // d, 12345))
    tl.store(out + 128 + i, x % d, mask=d != 0)
    tl.store(out + 256 + i, tl.where(d != 0, (x / d).to(tl.int8), 0), mask=tl.abs(d) != 1)
    tl.store(out + 384, tl.sum(((tl.load(a) >> i) & 1) * (i < 32)))


def test_unspecified_values_can_be_discarded(device):
    x = torch.randint(0, 100, (128,), dtype=torch.int32)
    d = torch.randint(-2, 3, (128,), dtype=torch.int32)
    out = torch.full((385,), -7, dtype=torch.int32, device=device)
    discard[(1,)](x.to(device), d.to(device), out)
    quotient = (x / d).trunc()
    assert_equal(out[:128], quotient.where(d != 0, 12345))
    assert_equal(out[128:256], (x - quotient * d).where(d != 0, -7))
    assert_equal(out[256:384], quotient.where(d != 0, 0).where(d.abs() != 1, -7))
    assert out[384] == int(x[0]).bit_count()


@blockdsl.jit
def divide(a, b, out, n, HOW: tl.constexpr):
    """Each program divides all `n` numbers by one divisor, whose type the results have."""
    d = tl.load(b + tl.program_id(0))
    out += tl.program_id(0) * 2 * n
    if HOW == "block":
        i = tl.arange(0, 1024)
        x = tl.load(a + i, i < n).to(d.dtype)
        tl.store(out + i, x // d, i < n)
        tl.store(out + n + i, x % d, i < n)
    else:
        for i in range(n):
            x = tl.load(a + i).to(d.dtype)
            tl.store(out + i, x // d)
            tl.store(out + n + i, x % d)


def awkward_numbers(dtype):
    """Those around 0 and the powers of two, and some of every magnitude."""
    bits = np.iinfo(dtype).bits
    near = [
        2**power + by for power in (1, 2, 15, 16, 30, 31, 32, bits - 1) for by in (-2, -1, 0, 1)
    ]
    drawn = np.random.default_rng(0).integers(2**62, size=16) >> np.arange(0, 64, 4)
    numbers = [*near, *drawn.tolist()]
    return np.array([sign * x % 2**bits for x in numbers for sign in (1, -1)], "u8").astype(dtype)


@pytest.mark.parametrize("how", ["block", "loop"])
@pytest.mark.parametrize("types", ["int32 int32", "uint32 uint32", "int32 int64", "uint32 int64"])
def test_division_by_one_number_is_exact(device, types, how):
    x, d = map(awkward_numbers, types.split())
    out = np.full((len(d), 2, len(x)), 77, d.dtype)
    tensors = [torch.from_numpy(array).to(device) for array in (x, d, out)]
    divide[(len(d),)](*tensors, len(x), how)
    # Python's own integers, which round down and never wrap. A divisor of 0 counts as 1.
    x, by = x.astype(object), np.where(d == 0, 1, d).astype(object)[:, None]
    quotient = abs(x) // abs(by) * np.where((x < 0) == (by < 0), 1, -1)
    expected = np.stack([quotient, x - quotient * by], 1) % 2**64
    np.testing.assert_array_equal(tensors[2].cpu().numpy(), expected.astype("u8").astype(d.dtype))


@blockdsl.jit
def near_the_ends(a, b, out):
    """LLVM would fold each of these to something else, if it took overflow to be impossible."""
    i = tl.arange(0, 64)
    x, y = tl.load(a + i), tl.load(b + i)
    results = x + 1 > x, tl.abs(x) < 0, x - y < 0, (x << 3) >> 3, (x * 2) // 2
    for number in tl.static_range(len(results)):
        tl.store(out + number * 64 + i, results[number])


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64], ids=str)
def test_signed_arithmetic_wraps(device, dtype):
    least, most = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    values = torch.tensor([least, least + 1, -7, -1, 0, 5, most // 2 + 1, most], dtype=dtype)
    x, y = values.repeat(8), values.repeat_interleave(8)
    out = torch.full((5, 64), 99, dtype=dtype, device=device)
    near_the_ends[(1,)](x.to(device), y.to(device), out)
    want = x + 1 > x, x.abs() < 0, x - y < 0, (x << 3) >> 3, (x * 2) // 2
    assert out.tolist() == torch.stack(want).tolist()


@blockdsl.jit
def read_far(x, out, row, stride, n, HOW: tl.constexpr):
    """Each way reads 64 elements from `row * stride` on, of which those below `n` exist."""
    i = tl.arange(0, 64)
    if HOW == "named":
        at = row * stride + i
        got = tl.load(x + at, mask=at < n, other=0)
    elif HOW == "scalar start":
        start = row * stride
        got = tl.load(x + start + i, mask=start + i < n, other=0)
    elif HOW == "written twice":
        got = tl.load(x + row * stride + i, mask=row * stride + i < n, other=0)
    elif HOW == "length":
        start = row * stride
        got = tl.load(x + start + i, mask=i < tl.minimum(start + 64, n) - start, other=0)
    elif HOW == "unsigned":
        at = row.to(tl.uint32) * stride.to(tl.uint32) + i.to(tl.uint32)
        got = tl.load(x + at, mask=at < n, other=0)
    elif HOW == "carried":
        at = i
        for _ in range(row):
            at += stride
        got = tl.load(x + at, mask=at < n, other=0)
    else:
        at = tl.minimum(row * stride + i, n - 1)
        got = tl.where(row * stride + i < n, tl.load(x + at // 16 * 16 + at % 16), 0)
    tl.store(out + i, got)


@pytest.mark.parametrize(
    "how", ["named", "scalar start", "written twice", "length", "unsigned", "carried", "divided"]
)
def test_offsets_beyond_2_to_the_31(device, how):
    # The pages stay untouched. Those before `x` keep a wrapped address from ending the process.
    stride = 2**30 + 16
    x = torch.empty(2**31 + 2 * stride + 64, dtype=torch.int8, device=device)[2**31 :]
    x[-64:] = torch.randint(1, 100, (64,))
    out = poison(device, 64)
    read_far[(1,)](x, out, 2, stride, 2 * stride + 40, how)
    assert_equal(out, x[-64:].cpu() * (torch.arange(64) < 40))


@blockdsl.jit
def hash_beside_an_offset(unused, out, factor):
    i, start = tl.arange(0, 64), tl.program_id(0) * 64
    tl.store(out + start + i, i * factor + start < 5)


def test_a_hash_wraps_although_an_array_is_large(device):
    large, out = torch.empty(2**31, dtype=torch.int8, device=device), poison(device, 64)
    hash_beside_an_offset[(1,)](large, out, 1103515245)
    assert_equal(out, torch.arange(64, dtype=torch.int32) * 1103515245 < 5)


@blockdsl.jit
def less_high_words(out, m, n, end, step):
    for x in tl.range(tl.program_id(0), end, step, loop_unroll_factor=1):
        tl.store(out + x, x - tl.umulhi(m, x) * n)


def test_a_product_with_the_high_word_of_another(device):
    """ptxas would multiply the two factors that the loop does not change first."""
    m, n, out = 1234567891, 3, torch.full((100,), -1, dtype=torch.int32, device=device)
    less_high_words[(2,)](out, m, n, 100, 2)
    assert out.tolist() == [x - (m * x >> 32) * n for x in range(100)]


def test_ptxas_gets_high_words_by_shifts():
    ptx = less_high_words.compile(torch.zeros(1).int(), 5, 3, 100, 2, target="sm_90").asm["ptx"]
    assert "mul.lo.s64" in ptx and "shr.u64 shifted" in ptx and "{_," not in ptx
