"""Knowing a scalar's value changes no result, and a literal keeps its precision beside fp64."""

import math
import textwrap

import pytest
import torch
from language.harness import assert_matches, check, import_file, normal, poisoned

import blockdsl
import blockdsl.language as tl

TEMPLATE = """
import math
import blockdsl
import blockdsl.language as tl

@blockdsl.jit
def helper(n, K: tl.constexpr):
    return (n - 3) % 4 * 100 + (K - 3) // 2

@blockdsl.constexpr_function
def doubled(n):
    return 2 * n

@blockdsl.jit
def function(x, n):
    byte, half = tl.load(x).to(tl.int8), tl.load(x).to(tl.float16)
{}
    return y

@blockdsl.jit
def kernel(x, out, n, KNOWN: tl.constexpr):
    y = function(x, n if KNOWN is None else tl.full((), KNOWN, tl.int32))
    tl.store(out, y)
    tl.store(out + 1, y.dtype.primitive_bitwidth * (-1 if y.dtype.is_floating() else 1))

unspecialised = blockdsl.jit(kernel.fn, do_not_specialize=["n"])
"""

ANY_VALUE = [
    "y = (n - 3) % 4 * 100 + (n - 4) // 2 + ~n + ~(n > 0) + abs(n - 2)",
    "y = byte * (n + 2) + min(byte, n) + tl.where(n > 0, byte, n)",
    "y = half * (n / 3) + tl.load(x).to(tl.float64) * (1 / (n + 2))",
    "y = (n + 2) ** (n - 2) + byte**n + half ** (n % 3)",
    "y = (n << n + 31) + (-n >> n + 31) + (n << n - 2) + (-n >> n - 2) + (-n >> n.to(tl.uint32))",
    "y = (n or 5) + 2 * (n and 7) + (not n) + (n in (1, 3)) + (n is 1) + ((n > 0) is True)",
    "y = isinstance(n, int) + 2 * isinstance(n, tl.constexpr) + (int(n) - 3) % 4 + float(n) * half",
    "y = (-7 if n else 5) // 2",
    "y = 0.1\nif n > 1: y = half\ny *= half",
    "y = 0\nif n != 1: y = byte\ny += 200 - 100 + y",
    "if n == 1: return 0.1\ny = half",
    "y = 7 // (n - 1) if n != 1 else 0",
    "y = 0\nfor i in range(0, 9, n - 1): y += i + 1",
    "y = helper(n, n) + (blockdsl.cdiv(n, 4) - 3) % 4 + (doubled(n) - 5) // 2",
    "K: tl.constexpr = n\ny = (K - 3) % 4 + (tl.constexpr(n) - 3) // 4",
    "y = tl.arange(5, 6)[n] + (tl.make_view(x, n).shape[0] - 3) % 4",
    "y = tl.sum(tl.local_tile(tl.make_view(x, 4), 4, n).load(9))",
]

ONLY_CONSTANTS = {
    "y = tl.sum(tl.arange(0, n + 3)) + (5, 6)[n] + tl.sum(tl.full((n, 2), 1, tl.int32))": 14,
    "y = 0\nfor i in tl.static_range(n + 2): y += i": 3,
    "y = tl.sum(tl.arange(0, 4 if n == 1 else 8))": 6,
    "y = tl.sum(tl.arange(0, doubled(n) + blockdsl.next_power_of_2(n)))": 3,
    "if n == 1: y = 4\nelse: tl.static_assert(False)": 4,
    "y = tl.sum(tl.make_view(x, (n, n), (n, n)).load()) + math.log2(n)": 100,
}


def kernels(body, tmp_path):
    return import_file(tmp_path / "known.py", TEMPLATE.format(textwrap.indent(body, "    ")))


def result(kernel, n, known=None):
    out = poisoned(2, dtype=torch.float64)
    kernel[(1,)](torch.full((16,), 100, dtype=torch.int32), out, n, known)
    return out.tolist()


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("body", ANY_VALUE)
def test_a_known_value_gives_what_an_unknown_one_does(body, tmp_path):
    module = kernels(body, tmp_path)
    for n in (0, 1, 2, 16):
        expected = result(module["unspecialised"], n)
        assert result(module["kernel"], n) == expected, n
        assert result(module["kernel"], 0, known=n) == expected, n


@pytest.mark.parametrize("body", ONLY_CONSTANTS)
def test_a_known_value_serves_as_a_constant(body, tmp_path):
    kernel = kernels(body, tmp_path)["kernel"]
    assert result(kernel, 1)[0] == result(kernel, 0, known=1)[0] == ONLY_CONSTANTS[body]


@blockdsl.jit
def tenth():
    return 0.1


def test_literals_keep_their_precision_beside_fp64(device):
    @blockdsl.jit
    def function(x, flag):
        named, three = 0.1, 3
        computed = -named * three + 1 / three
        chosen = 0.3
        if flag > 0:
            chosen = tenth()
        bounded = tl.maximum(x * 0, 0.1) + tl.full((), named, tl.float64)
        return (
            x * named,
            x * computed,
            x * (chosen * 2),
            x * tl.sqrt(named),
            bounded,
            x * 0 + 0.1 == 0.1,
        )

    x = normal(8, dtype=torch.float64)
    factors = 0.1, -0.1 * 3 + 1 / 3, 0.2, math.sqrt(0.1)
    expected = [*(x * factor for factor in factors), x * 0 + 0.2, x == x]
    check(device, function, [x, torch.tensor(1)], expected, tolerance=1e-14)


def test_a_literal_that_is_given_a_type_has_that_precision(device):
    @blockdsl.jit
    def function(x, half):
        named = 0.1
        return x * named.to(tl.float32), x * tl.full((), named, tl.float32), half * named

    x, half, rounded = normal(8, dtype=torch.float64), normal(8).half(), torch.tensor(0.1).item()
    check(device, function, [x, half], [x * rounded, x * rounded, half.float() * 0.1])


def test_a_literal_is_stored_and_pads_in_full(device):
    @blockdsl.jit
    def kernel(out):
        tl.store(out, 0.1)
        tl.store(out + 1, tl.load(out, mask=tl.program_id(0) > 0, other=tenth()))

    out = poisoned(2, dtype=torch.float64, device=device)
    kernel[(1,)](out)
    assert_matches(out, torch.tensor([0.1, 0.1], dtype=torch.float64))


@pytest.mark.parametrize(
    "dtype",
    [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e5m2],
    ids=str,
)
def test_negating_and_choosing_keep_zeros_and_infinities(device, dtype):
    @blockdsl.jit
    def function(x):
        largest, _ = tl.max(x, 0, return_indices=True)
        chosen = tl.maximum(x, x[::-1]), tl.sort(x), tl.where(x > 1, x, -math.inf), largest
        return [each.to(tl.float64) for each in (1 / (-x).to(tl.float64), -x, *chosen)]

    x = torch.tensor([0.0, math.inf, -0.0, 2.0, -math.inf, -3.0], dtype=torch.float64)
    chosen = x.maximum(x.flip(0)), x.sort().values, x.where(x > 1, -math.inf), x.max()
    check(device, function, [x.to(dtype)], [1 / -x, -x, *chosen])


@blockdsl.jit
def read_at_a_named_product(x, out):
    rows, stride = 2, 2**30 + 16
    tl.store(out, tl.load(x + rows * stride).to(tl.int32))
    count, factor = 3, 2**30 + 1
    tl.store(out + 1, count * factor)


def test_a_product_of_named_constants_wraps_unless_it_is_an_offset(device):
    """The 2 GiB before `x` keep a wrapped address mapped."""
    x = torch.empty(2**32 + 64, dtype=torch.int8, device=device)[2**31 :]
    x[2**31 + 32], out = 77, torch.zeros(2, dtype=torch.int32, device=device)
    read_at_a_named_product[(1,)](x, out)
    assert out.tolist() == [77, 3 * (2**30 + 1) - 2**32]
