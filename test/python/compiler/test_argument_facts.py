"""What a launch tells the compiler of its integers, beyond multiples of 16."""

import re

import numpy as np
import pytest
import torch
from compiler.tensors import assert_nothing_else_is_written, small, target_of, window

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def scale_rows(x, out, columns, stride, step: tl.int64, factor):
    j = tl.arange(0, 1024)
    at = tl.program_id(0) * stride + j * step
    tl.store(out + at, factor * tl.load(x + at, mask=j < columns), mask=j < columns)


def widths(kernel):
    return {int(width) for width in re.findall(r"width = (\d+)", kernel.asm["linalg"])}


def scale(device, columns, stride, dtype, factor=3):
    x, out = (window(device, 3, columns, padding=stride - columns, dtype=dtype) for _ in range(2))
    x.copy_(small(device, 3, columns))
    kernel = scale_rows[(3,)](x, out, columns, stride, 1, factor)
    assert torch.equal(out, factor * x)
    assert_nothing_else_is_written(out)
    return kernel


@pytest.mark.parametrize(("dtype", "vector"), [(torch.float16, 8), (torch.float32, 4)], ids=str)
def test_sizes_that_are_whole_vectors_move_as_such(device, dtype, vector):
    """The second round takes the launches' shortcuts."""
    sizes = [(1000, 1000), (1001, 1001), (1004, 1004), (1000, 1003), (1001, 1016), (992, 1000)]
    for columns, stride in sizes * 2:
        kernel = scale(device, columns, stride, dtype)
        if target_of(device) != "cpu":
            assert (widths(kernel) == {vector}) == (columns % vector == stride % vector == 0)


def test_an_integer_that_narrows_nothing_compiles_nothing(device):
    kernels = {scale(device, 1000, 1000, torch.float16, factor) for factor in (3, 4, 8, 24)}
    assert len(kernels) == 1


def test_do_not_specialize_leaves_no_divisor():
    kernel = blockdsl.jit(scale_rows.fn, do_not_specialize_on_alignment=["columns"])
    x = small("cpu", 8)
    assert widths(kernel.compile(x, x, 1000, 1024, 1, 3, target="sm_90")) == {1}


@blockdsl.jit
def copy_from(x, out, sizes, back, ahead: tl.int64):
    j = tl.arange(0, 512)
    at = back + ahead + tl.program_id(0) * sizes[1] + j
    tl.store(out + at, tl.load(x + at, j < sizes[0]), j < sizes[0])


def test_divisors_of_negative_wide_numpy_and_nested_integers(device):
    """Each launch follows one whose version would be wrong for it."""
    whole = 504, 520, -8, 24
    others = [(500, 520, -8, 24), (504, 524, -8, 24), (504, 520, -12, 24), (504, 520, -8, 28)]
    for other in [*others, (np.int64(500), np.uint16(520), -8, 24)]:
        for columns, stride, back, ahead in whole, other:
            x, out = (window(device, 1, 2048) for _ in range(2))
            expected = out.clone()
            x.copy_(small(device, 1, 2048))
            for start in back + ahead, back + ahead + int(stride):
                expected[0, start : start + columns] = x[0, start : start + columns]
            kernel = copy_from[(2,)](x, out, (columns, stride), back, ahead)
            torch.testing.assert_close(out, expected, atol=0, rtol=0, equal_nan=True)
            if target_of(device) != "cpu":
                assert (widths(kernel) == {8}) == ((columns, stride, back, ahead) == whole)


def test_a_stage_refuses_a_launch_without_its_divisor(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    given = blockdsl.compile(scale("cpu", 1000, 1000, torch.float16).asm["linalg"])
    x, out = small("cpu", 3, 1004), small("cpu", 3, 1004)
    with pytest.raises(ValueError, match="promises a multiple of 8, but got 1004"):
        given[(3,)](x, out, 1000, 1004, 1, 3)


def test_a_divisor_beyond_what_a_vector_needs_compiles_nothing(device):
    """Four float32 are a whole vector, so to know of 8 is no gain."""
    assert scale(device, 1004, 1004, torch.float32) is scale(device, 1000, 1000, torch.float32)


@pytest.mark.parametrize("dtype", [tl.int32, tl.int64], ids=str)
def test_an_annotated_1_computes_as_any_value_of_its_type(dtype):
    def compute(out, n: dtype, m):
        results = -7 * n // 2, -n % 3, ~n, n << 31, n * 2**30 * 4, tl.cast(127, tl.int8) + n
        for number in tl.static_range(6):
            tl.store(out + number, results[number])
        if m > 9:
            tl.store(out, m // (n - 1))

    wide = dtype == tl.int64
    for names in [], ["n"]:
        out = torch.full((6,), 77)
        blockdsl.jit(compute, do_not_specialize=names)[(1,)](out, 1, 5)
        assert out.tolist() == [-3, -1, -2, 2**31 if wide else -(2**31), 2**32 * wide, 128]


@blockdsl.jit
def compare_neighbours(out, first, bound, DTYPE: tl.constexpr):
    j = tl.arange(0, 1000)
    at, bound = (first + j - 3).to(DTYPE), bound.to(DTYPE)
    tl.store(out + j, (at < bound) + 2 * (bound <= at + 3) + 4 * (at + 3 > bound))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_neighbours_compare_with_an_aligned_bound_where_they_wrap(device, dtype):
    for first, bound in (2**31 - 160, 2**31 - 16), (-160, -32), (-(2**31), -(2**31) + 48):
        out = torch.full((1000,), -1, dtype=torch.int16, device=device)
        compare_neighbours[(1,)](out, first, bound, getattr(tl, dtype))
        at = (first + np.arange(1000) - 3).astype("int32").astype(dtype)
        limit = np.int32(bound).astype(dtype)
        expected = (at < limit) + 2 * (limit <= at + 3) + 4 * (at + 3 > limit)
        np.testing.assert_array_equal(out.cpu(), expected)
