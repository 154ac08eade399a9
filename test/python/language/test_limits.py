"""Each stated limit is enforced, and long kernels within the limits are not."""

import textwrap

import pytest
from language.harness import import_file, translate

import blockdsl
import blockdsl.language as tl

TEMPLATE = """
import blockdsl
import blockdsl.language as tl

@blockdsl.jit
def work(x, N: tl.constexpr):
    for _ in tl.static_range(N):
        x += x
    return x

@blockdsl.jit
def tree(x, LEFT: tl.constexpr, RIGHT: tl.constexpr, LEAF: tl.constexpr):
    if LEFT <= 0:
        return work(x, LEAF)
    return tree(x, LEFT - 1, RIGHT - 1, LEAF) + tree(x, RIGHT - 1, RIGHT - 1, LEAF)

@blockdsl.jit
def kernel(x):
{}
"""

REFUSED = {
    "tl.arange(0, 2**20)[:, None] + tl.arange(0, 2**20)": "the limit is 1048576",
    "for i in tl.static_range(16385): pass": "the limit is 16384",
    "kernel(x + 1)": "more than 32 deep",
    "for i in tl.static_range(1000): x = work(x, i)": "more than 100000 steps",
    "for i in tl.static_range(9999):\n    for j in tl.static_range(9999): pass": "100000 steps",
    "[x + i + j for i in range(1000) for j in range(1000)]": "more than 100000 steps",
    "tree(x, 25, 25, 1)": "more than 100000 steps",
    "for i in tl.static_range(40): x = (x, x)": "more than 100000 items",
    "x = 'ab'\nfor i in tl.static_range(40): x += x": "more than 100000 items",
}


def kernel_with(body, tmp_path):
    text = TEMPLATE.format(textwrap.indent(body, "    "))
    return import_file(tmp_path / "limits.py", text)["kernel"]


@pytest.mark.parametrize("body", REFUSED)
def test_refused(body, tmp_path):
    with pytest.raises(blockdsl.CompilationError, match=REFUSED[body]):
        translate(kernel_with(body, tmp_path), tl.int32)


def test_a_long_kernel_within_the_limits_is_accepted(tmp_path):
    kernel = kernel_with(
        "for i in tl.static_range(1000):\n    if i < 10: x = work(x, 500)", tmp_path
    )
    assert str(translate(kernel, tl.int32)).count("arith.addi") == 5000
