"""A true promise changes no result, and a checked launch reports a false one."""

import pytest
import torch
from compiler.tensors import assert_equal, poison, randn

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def pick(x, indices, out, PROMISE: tl.constexpr):
    i = tl.arange(0, 1024)
    at, first = tl.load(indices + i), tl.load(indices)
    if PROMISE == "contiguous":
        at = tl.max_contiguous(at, 8)
    elif PROMISE == "aligned":
        at = tl.max_contiguous(tl.multiple_of(at, 8), 8)
    elif PROMISE == "constant":
        at = tl.max_constancy(at, 8)
    elif PROMISE == "scalar":
        tl.multiple_of(first, 8)
        at = first + i
    else:
        tl.assume(first % 8 == 0)
        at = first + i
    tl.store(out + i, tl.load(x + at))


def indices_for(promise):
    starts, run = torch.randint(128, (128, 1), dtype=torch.int32), torch.arange(8).int()
    special = {"contiguous": starts + run, "constant": starts + 0 * run}
    if promise in ("scalar", "assumed"):
        return 24 + torch.arange(1024).int()
    return special.get(promise, 8 * starts + run).flatten()


@pytest.mark.parametrize("promise", ["contiguous", "aligned", "constant", "scalar", "assumed"])
def test_a_true_promise(device, promise):
    x, indices, out = randn(device, 2048), indices_for(promise).to(device), poison(device, 1024)
    pick[(1,)](x, indices, out, promise)
    assert_equal(out, x[indices])


@pytest.mark.parametrize(
    ("promise", "spoilt", "message"),
    [
        ("contiguous", slice(13, 14), "`max_contiguous` promises runs that count up"),
        ("aligned", slice(8, 16), "`multiple_of` promises a multiple of 8"),
        ("constant", slice(1023, 1024), "`max_constancy` promises runs of equal elements"),
        ("scalar", slice(0, 1), "`multiple_of` promises a multiple of 8"),
        ("assumed", slice(0, 1), "the condition of `assume` is false"),
    ],
)
def test_a_checked_launch_reports_a_false_promise(promise, spoilt, message, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")
    x, indices, out = randn("cpu", 2048), indices_for(promise), poison("cpu", 1024)
    pick[(1,)](x, indices, out, promise)
    assert_equal(out, x[indices])
    indices[spoilt] += 1
    with pytest.raises(RuntimeError, match=message):
        pick[(1,)](x, indices, out, promise)
