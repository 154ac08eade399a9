"""Each stated limit is refused early, and long kernels within the limits are not."""

import textwrap

import pytest
from language.harness import import_file, translate

import blockdsl
import blockdsl.language as tl
from blockdsl.language import _ir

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
    "for i in tl.static_range(8): x = work(x, 16000)": "more than 50000 steps",
    "for i in tl.static_range(1000): x = work(x, i)": "more than 50000 steps",
    "[x + i + j for i in range(1000) for j in range(1000)]": "more than 50000 steps",
    "for i in tl.static_range(9999):\n    if work(x, 4) == i: break": "more than 50000 steps",
    "tree(x, 25, 25, 1)": "more than 50000 steps",
    "for i in tl.static_range(40): x = (x, x)": "more than 100000 items",
    "x = 'ab'\nfor i in tl.static_range(40): x += x": "more than 100000 items",
}

# Each starts at a rate that would pass the limit, and keeps it up beyond the sample.
ACCEPTED = [
    "for i in tl.static_range(1000):\n    if i < 10: x = work(x, 500)",
    "for i in tl.static_range(1000):\n    x = work(x, 500)\n    if i == 10: break",
    "[work(x, 500) for i in range(1000) if i < 10]",
    "tree(x, 24, 0, 200)",
]


def kernel_with(body, tmp_path):
    text = TEMPLATE.format(textwrap.indent(body, "    "))
    return import_file(tmp_path / "limits.py", text)["kernel"]


@pytest.mark.parametrize("body", REFUSED)
def test_refused_early(body, tmp_path, monkeypatch):
    """Counts work in place of seconds, which depend on the machine."""
    spend, work = _ir.Builder.spend, []
    monkeypatch.setattr(_ir.Builder, "spend", lambda *steps: work.append(spend(*steps)))
    with pytest.raises(blockdsl.CompilationError, match=REFUSED[body]):
        translate(kernel_with(body, tmp_path), tl.int32)
    assert len(work) < 20_000


@pytest.mark.parametrize("body", ACCEPTED)
def test_a_kernel_that_stops_working_is_accepted(body, tmp_path):
    assert str(translate(kernel_with(body, tmp_path), tl.int32)).count("arith.addi") >= 5000


def test_the_limit_holds_where_there_is_no_rate(tmp_path, monkeypatch):
    monkeypatch.setattr(_ir, "MAX_UNROLLED_SIZE", 1000)
    with pytest.raises(blockdsl.CompilationError, match="the kernel unrolls to more than 1000 "):
        translate(kernel_with("work(x, 600)", tmp_path), tl.int32)
