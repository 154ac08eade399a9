"""Each operator and cast over all dtypes, on special values and on random ones."""

import math

import numpy
import pytest
import torch
from language.harness import as_torch, assert_matches, check, i32, integers, normal, run

import blockdsl
import blockdsl.language as tl

INTEGERS = {
    torch.int8: tl.int8,
    torch.int16: tl.int16,
    torch.int32: tl.int32,
    torch.int64: tl.int64,
    torch.uint8: tl.uint8,
    torch.uint16: tl.uint16,
    torch.uint32: tl.uint32,
    torch.uint64: tl.uint64,
}
FLOATS = {
    torch.float8_e4m3fn: tl.float8e4nv,
    torch.float8_e5m2: tl.float8e5,
    torch.float16: tl.float16,
    torch.bfloat16: tl.bfloat16,
    torch.float32: tl.float32,
    torch.float64: tl.float64,
}
DTYPES = {torch.bool: tl.int1} | INTEGERS | FLOATS


def samples(dtype, count=16):
    """The special values of `dtype`, then random ones."""
    if dtype == torch.bool:
        return torch.arange(count) % 3 == 0
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        special = [0.0, -0.0, 1.0, -2.5, math.nan, math.inf, -math.inf, info.max, info.min]
        values = torch.cat([torch.tensor(special, dtype=torch.float64), 20 * torch.randn(count)])
        return narrow(values[:count], dtype)
    info, name = torch.iinfo(dtype), str(dtype).removeprefix("torch.")
    special = [0, 1, 2, 7, info.max, info.max - 1, info.min, info.min + 1]
    special += [-1, -7] if info.min else []
    random = numpy.random.default_rng(0).integers(info.min, info.max, count, dtype=name)
    return as_torch(numpy.concatenate([numpy.array(special, name), random])[:count])


def all_pairs(dtype):
    values = samples(dtype)
    bits = values.view(torch.uint8).reshape(len(values), -1)
    pairs = bits.repeat_interleave(len(values), 0), bits.repeat(len(values), 1)
    return [operand.view(dtype).flatten() for operand in pairs]


def narrow(values, dtype):
    """Rounds to `dtype`. The 8-bit floats saturate."""
    if dtype.itemsize == 1:
        values = values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return values.to(dtype)


@blockdsl.jit
def comparisons(x, y):
    return x == y, x != y, x < y, x <= y, x > y, x >= y


@blockdsl.jit
def integer_operators(x, y, divisor, shift):
    return (
        *(x + y, x - y, x * y, x // divisor, x % divisor, x & y, x | y, x ^ y),
        *(x << shift, x >> shift, -x, ~x, tl.abs(x), x**3, tl.maximum(x, y), tl.minimum(x, y)),
        *comparisons(x, y),
    )


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_operators(device, dtype):
    x, y = (operand.numpy() for operand in all_pairs(dtype))
    overflows = (x == numpy.iinfo(x.dtype).min) & (y.astype(object) == -1)
    divisor = numpy.where((y == 0) | overflows, 3, y).astype(x.dtype)
    shift = (numpy.arange(len(x)) % (8 * x.itemsize)).astype(x.dtype)
    remainder = numpy.fmod(x, divisor)
    expected = [
        *(x + y, x - y, x * y, (x - remainder) // divisor, remainder, x & y, x | y, x ^ y),
        *(x << shift, x >> shift, -x, ~x, abs(x), x**3, numpy.maximum(x, y), numpy.minimum(x, y)),
        *comparisons.fn(x, y),
    ]
    check(device, integer_operators, [x, y, divisor, shift], expected)


@blockdsl.jit
def boolean_operators(x, y):
    return x + y, x * y, x & y, x | y, x ^ y, ~x, not x, x and y, x or y, *comparisons(x, y)


def test_boolean_operators(device):
    x, y = all_pairs(torch.bool)
    expected = [x ^ y, x & y, x & y, x | y, x ^ y, ~x, ~x, x & y, x | y, *comparisons.fn(x, y)]
    check(device, boolean_operators, [x, y], expected)


@blockdsl.jit
def float_operators(x, y):
    return (
        *(x + y, x - y, x * y, -x, tl.abs(x), tl.where(x < y, x, y), tl.div_rn(x, y)),
        *(tl.maximum(x, y), tl.minimum(x, y), tl.maximum(x, y, tl.PropagateNan.ALL)),
        *comparisons(x, y),
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_float_operators(device, dtype):
    inputs = all_pairs(dtype)
    x, y = (
        operand.to(torch.float64 if dtype.itemsize == 8 else torch.float32) for operand in inputs
    )
    extremes = [torch.fmax(x, y), torch.fmin(x, y), torch.maximum(x, y)]
    expected = [
        *(narrow(result, dtype) for result in (x + y, x - y, x * y, -x)),
        *(x.abs().to(dtype), torch.where(x < y, x, y).to(dtype), x / y),
        *(result if dtype == torch.bfloat16 else narrow(result, dtype) for result in extremes),
        *comparisons.fn(x, y),
    ]
    if dtype == torch.float8_e5m2:  # Infinite results saturate too.
        inputs = [narrow(operand, dtype) for operand in (x, y)]
        finite = ~(x.isinf() | y.isinf())
        inputs = [operand.float()[finite].to(dtype) for operand in inputs]
        expected = [result.float()[finite].to(result.dtype) for result in expected]
    check(device, float_operators, inputs, expected)


@blockdsl.jit
def inexact_operators(x, y):
    return x / y, x % y, tl.abs(x) ** y, x**2, 2.0**y


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_division_remainder_and_power(device, dtype):
    inputs = [normal(99, dtype=dtype) * 3, normal(99, dtype=dtype)]
    inputs[0][:4] = torch.tensor([math.nan, math.inf, -math.inf, 0])
    x, y = (operand.double() for operand in inputs)
    wide = torch.promote_types(dtype, torch.float32)
    expected = [r.to(wide) for r in (x / y, x.fmod(y))]
    expected += [r.to(dtype) for r in (x.abs() ** y, x * x, 2**y)]
    check(device, inexact_operators, inputs, expected, tolerance=8 * torch.finfo(dtype).eps)


def test_integer_power_and_true_division(device):
    @blockdsl.jit
    def function(x, y):
        return x**y, x / 4, tl.umulhi(x, y), tl.cdiv(tl.abs(x), 3)

    x, y = integers(80, low=-9, high=10), integers(80, low=-2, high=14)
    power = torch.where((y < 0) & (x.abs() != 1), 0, x ** y.abs())
    high = (x.numpy().view("uint32").astype("uint64") * y.numpy().view("uint32")) >> 32
    check(device, function, [x, y], [power, x / 4, high.astype("int32"), (x.abs() + 2) // 3])


@blockdsl.jit
def casts(x, TARGETS: tl.constexpr):
    return [x.to(target) for target in TARGETS]


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(device, source):
    """A float outside an integer type's range has no defined result, and is not compared."""
    x = samples(source, 64)
    like = [torch.empty(64, dtype=target) for target in DTYPES]
    results = run(device, casts, [x], like, [tuple(DTYPES.values())])
    for got in results:
        target, label = got.dtype, f"to {got.dtype}"
        if target == source:
            assert_matches(got, x, label=label)
        elif target == torch.bool:
            assert_matches(got, x.double() != 0, label=label)
        elif target.is_floating_point:
            assert_matches(got, narrow(x.double(), target), label=label)
        elif source.is_floating_point:
            whole = x.double().trunc().numpy()
            inside = (whole >= torch.iinfo(target).min) & (whole < torch.iinfo(target).max + 1.0)
            numpy.testing.assert_array_equal(got.numpy()[inside], whole[inside], label)
        else:
            assert_matches(got, x.numpy().astype(got.numpy().dtype), label=label)


def test_rounding_of_casts(device):
    @blockdsl.jit
    def function(x, near_tie):
        return (
            x.to(tl.bfloat16, fp_downcast_rounding="rtz"),
            x.to(tl.float16, fp_downcast_rounding="rtz").to(tl.float8e5, "rtz"),
            near_tie.to(tl.float16),
            x.to(tl.int32, bitcast=True),
        )

    x = normal(64) * 100
    x[:3] = torch.tensor([1e30, -1e30, 0])
    half = (x.clamp(-65504, 65504).view(torch.int32) & ~0x1FFF).view(torch.float32).half()
    near_tie = 1 + 2.0**-11 + numpy.array([-(2.0**-40), 0, 2.0**-40])
    expected = [
        (x.view(torch.int32) >> 16).to(torch.int16).view(torch.bfloat16),
        (half.view(torch.int16) >> 8).to(torch.int8).view(torch.float8_e5m2),
        near_tie.astype("float16"),
        x.view(torch.int32),
    ]
    check(device, function, [x, near_tie], expected)


@blockdsl.jit
def typing_rules(_, HALF: tl.constexpr):
    half, brain = tl.zeros((2,), tl.float16), tl.zeros((2,), tl.bfloat16)
    byte, word = tl.zeros((2,), tl.int8), tl.zeros((2,), tl.int32)
    flag, assigned, big, huge, tiny = word > 0, 2.0, 2**31, 2**32, 1e-50
    for value, dtype in (
        *((half + brain, tl.float16), (half + word, tl.float16), (brain + word, tl.float32)),
        *((half / half, tl.float32), (brain % brain, tl.float32), (word / word, tl.float32)),
        *((byte + byte, tl.int8), (byte + word, tl.int32), (word + big, tl.uint32)),
        *((half * 2.0, tl.float16), (half * HALF, tl.float16), (half * assigned, tl.float32)),
        *((byte + 1, tl.int8), (byte + 1.0, tl.float32), (flag + 1, tl.int32)),
        *((flag + flag, tl.int1), (huge, tl.int64), (tiny, tl.float64)),
        *((tl.where(flag, half, 0.0), tl.float16), (tl.maximum(half, 0.0), tl.float32)),
        *((tl.maximum(brain, brain), tl.float32), (tl.exp(half), tl.float16)),
        *((tl.sum(byte), tl.int32), (tl.sum(flag), tl.uint32), (tl.sum(brain), tl.bfloat16)),
        *((tl.cumsum(brain), tl.float32), (tl.max(half), tl.float32), (tl.min(byte), tl.int32)),
    ):
        tl.static_assert(value.dtype == dtype, f"{value.dtype} is not {dtype}")
    minus_seven = -7
    return tl.cast(-7 // 2, tl.int32), minus_seven // 2, minus_seven % 2


def test_typing_rules_and_constant_division(device):
    check(device, typing_rules, [i32(0)], [i32(-4), i32(-3), i32(-1)], [0.5])


def test_pointers_compare_with_pointers_and_with_null(device):
    @blockdsl.jit
    def kernel(x, out):
        i = tl.arange(0, 4)
        tl.store(out + i, ((x + i < x + 2) & (x != 0)) | (x + i == 0))

    out = torch.full((4,), 9, device=device)
    kernel[(1,)](torch.zeros(4, device=device), out)
    assert out.tolist() == [1, 1, 0, 0]
