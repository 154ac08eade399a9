"""`tl.math`, libdevice and random numbers."""

import inspect
import math
import re

import numpy
import pytest
import torch
from language.harness import assert_matches, check, i32, integers, normal, run
from torch import special

import blockdsl
import blockdsl.language as tl
from blockdsl.language.extra import libdevice


@blockdsl.jit
def call_each(x, y, FUNCTIONS: tl.constexpr, ARITY: tl.constexpr):
    return [function(*(x, y)[:ARITY]) for function in FUNCTIONS]


def check_functions(device, module, references, x, y=None, ulps=16):
    operands = [x] if y is None else [x, y]
    functions = tuple(getattr(module, name) for name in references)
    like = [x] * len(functions)
    results = run(device, call_each, [x, operands[-1]], like, [functions, len(operands)])
    for got, (name, reference) in zip(results, references.items(), strict=True):
        want = (reference or getattr(torch, name))(*(operand.double() for operand in operands))
        assert_matches(got, want.to(x.dtype), ulps * torch.finfo(x.dtype).eps, name)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_core_functions(device, dtype):
    x = normal(90, dtype=getattr(torch, dtype)) * 3
    x[:4] = torch.tensor([0, math.nan, math.inf, -math.inf])
    names = "exp exp2 log log2 sqrt rsqrt sin cos tanh erf floor ceil sigmoid"
    references = dict.fromkeys(names.split()) | {"sqrt_rn": torch.sqrt}
    check_functions(device, tl, references, x, ulps=1 if x.itemsize == 2 else 16)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_libdevice_functions_of_one_float(device, dtype):
    x = normal(70, dtype=dtype) * 2
    x[:5] = torch.tensor([0.5, 1.5, -2.5, 0.999, 1e-9])
    names = "acos acosh asin asinh atan atanh cosh sinh tan erfc expm1 log10 log1p trunc lgamma"
    references = dict.fromkeys(names.split()) | {
        "rint": torch.round,
        "round": lambda x: (x + 0.5 * x.sign()).trunc(),
        "cbrt": lambda x: x.sign() * x.abs() ** (1 / 3),
        "exp10": lambda x: 10**x,
        "rcp_rn": torch.reciprocal,
        "saturatef": lambda x: x.clamp(0, 1),
        "logb": lambda x: x.abs().log2().floor(),
        "sinpi": lambda x: (x * math.pi).sin(),
        "cospi": lambda x: (x * math.pi).cos(),
        "normcdf": special.ndtr,
    }
    check_functions(device, libdevice, references, x)


def test_libdevice_functions_written_in_the_language(device):
    x = torch.cat([torch.rand(40), 30 * torch.rand(20), -torch.rand(10), torch.tensor([0, 1])])
    references = {
        "erfinv": torch.erfinv,
        "normcdfinv": special.ndtri,
        "erfcx": special.erfcx,
        "cyl_bessel_i0": special.i0,
        "cyl_bessel_i1": special.i1,
    }
    check_functions(device, libdevice, references, x.double(), ulps=1000)


def test_libdevice_functions_of_two_floats(device):
    references = dict.fromkeys(["atan2", "copysign", "pow", "hypot", "fmod", "nextafter"]) | {
        "fdim": lambda x, y: (x - y).clamp(min=0),
        "remainder": lambda x, y: x - y * (x / y).round(),
        "fast_dividef": torch.div,
        "mul_rn": torch.mul,
    }
    check_functions(device, libdevice, references, normal(50), normal(50))


def test_libdevice_classification_and_conversions(device):
    @blockdsl.jit
    def function(x, n):
        return (
            *(libdevice.isnan(x), libdevice.isinf(x), libdevice.finitef(x), libdevice.signbit(x)),
            *(libdevice.float2int_rn(x), libdevice.float2int_rd(x), libdevice.float_as_int(x)),
            *(libdevice.ldexp(x, n), libdevice.ilogb(tl.exp2(n + 0.5)), tl.fma(x, 2.0, 1.0)),
        )

    x, n = normal(40) * 9, integers(40, low=-9, high=9)
    x[:6] = torch.tensor([math.nan, math.inf, -math.inf, 2.5, -0.0, 3e9])
    whole = [
        f(x).double().nan_to_num().clamp(-(2**31), 2**31 - 1) for f in (torch.round, torch.floor)
    ]
    expected = [x.isnan(), x.isinf(), x.isfinite(), i32(x.signbit()), *map(i32, whole)]
    check(device, function, [x, n], [*expected, x.view(torch.int32), x * 2.0**n, n, x * 2 + 1])


def test_libdevice_integer_functions(device):
    @blockdsl.jit
    def function(x, y):
        return (
            *(libdevice.clz(x), libdevice.popc(x), libdevice.ffs(x), libdevice.brev(x)),
            *(libdevice.mulhi(x, y), libdevice.hadd(x, y), libdevice.byte_perm(x, y, 0x4501)),
        )

    x, y = (integers(33, low=-(2**31), high=2**31) >> integers(33, low=0, high=31) for _ in "xy")
    x[0] = 0
    bits = [format(value & 0xFFFFFFFF, "032b") for value in x.tolist()]
    pool = torch.stack([x, y], 1).view(torch.uint8)
    expected = [
        [len(b) - len(b.lstrip("0")) for b in bits],
        [b.count("1") for b in bits],
        [b[::-1].find("1") + 1 for b in bits],
        [int(b[::-1], 2) for b in bits],
        x.long() * y >> 32,
        (x.long() + y) >> 1,
        pool[:, [1, 0, 5, 4]].contiguous().view(torch.int32).flatten(),
    ]
    check(device, function, [x, y], [i32(values) for values in expected])


def test_philox_gives_the_published_answers(device):
    """The known-answer vectors of Random123, whose inputs are digits of pi."""

    @blockdsl.jit
    def function(seed, c, wide):
        long = tl.philox_impl(wide[0], wide[1], wide[2], wide[3], wide[4], wide[5])
        return tl.stack(*tl.philox(seed, c[0], c[1], c[2], c[3])), tl.stack(*long)

    counter = numpy.array([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], "uint32")
    wide = [0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x082EFA98EC4E6C89]
    wide += [0x452821E638D01377, 0xBE5466CF34E90C6C]
    long = [0xA528F45403E61D95, 0x38C72DBD566E9788, 0xA5A1610E72FD18B5, 0x57BD43B5E52B7FE6]
    expected = [
        numpy.array([0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1], "uint32"),
        numpy.array(long, "uint64"),
    ]
    seed = numpy.uint64(0x299F31D0_A4093822)
    check(device, function, [seed, counter, numpy.array(wide, "uint64")], expected)


def test_random_floats(device):
    @blockdsl.jit
    def function(offsets):
        return tl.randint(0, offsets), tl.rand(0, offsets), tl.randn(7, offsets.to(tl.int64) << 32)

    offsets = torch.arange(2000, dtype=torch.int32)
    like = [offsets.to(torch.uint32), offsets.float(), offsets.float()]
    words, uniform, gaussian = run(device, function, [offsets], like)
    assert words[0].item() == 0x6627E8D5
    signed = words.view(torch.int32)
    assert_matches(uniform, torch.where(signed < 0, ~signed, signed) / 2.0**31, 2e-7)
    assert 0 <= uniform.min() and uniform.max() < 1 and abs(uniform.mean() - 0.5) < 0.03
    assert abs(gaussian.mean()) < 0.1 and abs(gaussian.std() - 1) < 0.1


INTEGER_ARITIES = {"clz": 1, "popc": 1, "ffs": 1, "brev": 1, "byte_perm": 3, "sad": 3}
INTEGER_ARITIES |= dict.fromkeys(["mulhi", "mul24", "hadd", "rhadd", "hiloint2double"], 2)
NEEDS_A_GPU = r"(add|sub|mul|div|fma|rcp|sqrt|\w+2float|u?ll2double)_r[zdu]|rcp64h"
MIXED_OPERANDS = {"ldexp": "fi", "scalbn": "fi", "jn": "if", "yn": "if"}


@pytest.mark.parametrize("target", ["cpu", "sm_80"])
@pytest.mark.parametrize("floats,words", [("float32", "int32"), ("float64", "int64")])
def test_every_libdevice_function_compiles(target, floats, words):
    """Emulation never reaches libdevice itself, so this builds a cubin."""

    @blockdsl.jit
    def kernel(x, n, out, CALLS: tl.constexpr):
        for place, (function, operands) in enumerate(CALLS):
            values = [tl.load((x if c == "f" else n) + i) for i, c in enumerate(operands)]
            tl.store(out + place, function(*values))

    calls = [(libdevice.abs, "i")]
    for name in libdevice.__all__:
        function = getattr(libdevice, name)
        if target == "cpu" and re.fullmatch(NEEDS_A_GPU, name):
            continue
        plain = "f" * len(inspect.signature(function).parameters)
        calls.append(
            (function, MIXED_OPERANDS.get(name, "i" * INTEGER_ARITIES.get(name, 0) or plain))
        )
    x, n = numpy.full(4, 0.5, floats), numpy.full(4, 2, words)
    out = numpy.full(len(calls), math.nan)
    if target == "cpu":
        kernel[(1,)](x, n, out, calls)
        assert [f.__name__ for (f, _), y in zip(calls, out, strict=True) if y != y] == ["acosh"]
    else:
        assert kernel.compile(x, n, out, calls, target=target).asm["cubin"].startswith(b"\x7fELF")
