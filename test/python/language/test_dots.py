"""Matrix products. Small whole numbers make every result exact."""

import math

import pytest
import torch
from language.harness import check, integers, normal

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def product(a, b):
    return a @ b


@pytest.mark.parametrize(
    "dtype,result",
    [
        ("float8_e4m3fn", "float32"),
        ("float16", "float32"),
        ("bfloat16", "float32"),
        ("float32", "float32"),
        ("float64", "float64"),
        ("int8", "int32"),
        ("uint8", "int32"),
    ],
)
def test_element_types(device, dtype, result):
    a, b = (integers(*s, low=-8, high=8).to(getattr(torch, dtype)) for s in ((17, 33), (33, 9)))
    check(device, product, [a, b], [(a.double() @ b.double()).to(getattr(torch, result))])


@pytest.mark.parametrize(
    "left,right",
    [((7,), (7, 5)), ((3, 7), (7,)), ((7,), (7,)), ((2, 3, 5, 4), (3, 4, 6)), ((2, 5, 1), (1, 3))],
)
def test_vectors_and_batches(device, left, right):
    a, b = integers(*left, low=-8, high=8).half(), integers(*right, low=-8, high=8).half()
    check(device, product, [a, b], [a.float() @ b.float()])


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.bfloat16, torch.int8], ids=str)
def test_many_tiny_matrices(device, dtype):
    a, b = (integers(150, 3, 3, low=-8, high=8).to(dtype) for _ in "ab")
    expected = a.float() @ b.float()
    check(device, product, [a, b], [expected if dtype.is_floating_point else expected.int()])


def test_accumulator_and_out_dtype(device):
    @blockdsl.jit
    def function(a, b, c):
        return tl.dot(a, b, c), tl.dot(a, b, out_dtype=tl.float16), tl.dot(a, b, c.to(tl.float16))

    a, b, c = (integers(16, 16, low=-8, high=8).float() for _ in "abc")
    check(
        device, function, [a.half(), b.half(), c], [a @ b + c, (a @ b).half(), (a @ b + c).half()]
    )


@pytest.mark.parametrize(
    "precision,tolerance",
    [("ieee", 1e-5), ("tf32", 3e-2), ("tf32x3", 2e-5), ("bf16x3", 3e-4), ("bf16x6", 1e-5)],
)
def test_input_precision(device, precision, tolerance):
    @blockdsl.jit
    def function(a, b, PRECISION: tl.constexpr):
        return tl.dot(a, b, input_precision=PRECISION)

    a, b = normal(16, 32), normal(32, 16)
    a[0, 0], a[1, 0] = math.inf, math.nan
    expected = (a.double() @ b.double()).float()
    check(device, function, [a, b], [expected], [precision], tolerance)


def test_dot_scaled(device):
    @blockdsl.jit
    def function(a, a_scale, b, b_scale):
        return tl.dot_scaled(a, a_scale, "e2m1", b, b_scale, "e4m3")

    codes = integers(16, 64, low=0, high=16, dtype=torch.uint8)
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    a, b = torch.cat([magnitudes, -magnitudes])[codes.long()], integers(64, 8, low=-8, high=8)
    scales = [integers(rows, 2, low=125, high=130, dtype=torch.uint8) for rows in (16, 8)]
    left, right = (2.0 ** (scale.repeat_interleave(32, 1) - 127.0) for scale in scales)
    inputs = [codes[:, ::2] | codes[:, 1::2] << 4, scales[0], b.to(torch.float8_e4m3fn), scales[1]]
    check(device, function, inputs, [(a * left) @ (b * right.T)])
