"""Printed stages call values by the names of their Python variables."""

import inspect
import re

import numpy as np
import pytest

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def helper(v):
    größe = tl.exp(v)
    return größe + 1


@blockdsl.jit
def kernel(x, out, count, sizes):
    i = tl.arange(0, 32)
    limit = count * sizes[1]
    alias = limit
    total = tl.zeros((32,), tl.float32)
    for step in range(alias):
        total += helper(tl.load(x + step * 32 + i))
    left = sizes[0]
    while left > 3:
        left //= 2
    tl.store(out + i, total * left)


X = np.random.default_rng(0).standard_normal((6, 32), np.float32)


@pytest.fixture(scope="module")
def asm():
    return kernel.compile(X, X.copy(), 3, (9, 2), target="sm_90").asm


@pytest.mark.parametrize("stage", ["block", "linalg", "layouts", "gpu"])
def test_arguments_assigned_values_and_carried_values(asm, stage):
    text = asm[stage]
    assert re.search(r"\(%x: .*%out: .*%count: .*%sizes.0: .*%sizes.1: ", text)
    assert "%limit = arith.muli %count, %sizes.1" in text
    assert re.search(r"scf.for .* to %limit .*iter_args\(%total", text)
    assert re.search(r"scf.while \(%left\w* = %sizes.0\)", text)


def test_the_variable_of_a_loop(asm):
    assert "scf.for %step = " in asm["block"]


@pytest.mark.parametrize("stage", ["block", "linalg"])
def test_a_stage_with_a_name_beyond_ascii_parses_and_runs(asm, stage):
    assert re.search(r"%gr\w+e = math.exp", asm[stage])
    out = np.full(32, np.nan, np.float32)
    blockdsl.compile(asm[stage])[(1,)](X, out, 3, (9, 2))
    np.testing.assert_allclose(out, (np.exp(X) + 1).sum(0) * 2, rtol=1e-5)


def test_a_name_does_not_hide_a_called_function_from_the_line_table(asm):
    lines, first = inspect.getsourcelines(helper.fn)
    line = first + next(number for number, text in enumerate(lines) if "tl.exp" in text)
    assert re.search(rf"\.loc\s+1 {line} \d", asm["ptx"])
