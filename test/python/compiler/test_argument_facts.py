"""What a launch tells the compiler of its integers, beyond multiples of 16."""

import re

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
