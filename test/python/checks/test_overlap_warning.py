"""OverlappingStoreWarning: what it names is true, and correct kernels never get it."""

import itertools
import json
import re
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch

import blockdsl
import blockdsl.language as tl

X, OUT = np.zeros((2, 4096), np.float32)
pytestmark = pytest.mark.filterwarnings("error")


@blockdsl.jit
def store_rows(x, out, ROW: tl.constexpr, COLUMN: tl.constexpr, STORED: tl.constexpr):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 6)[None, :]
    tl.store(out + 64 + i * ROW + j * COLUMN, tl.load(x + i * 6 + j), mask=j < STORED)


def messages(kernel, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kernel.compile(X, OUT, *arguments, target="cpu")
    assert all(warning.category is blockdsl.OverlappingStoreWarning for warning in caught)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("row", "column", "stored"),
    [*itertools.product([0, 1, -2, 5, 6], [1, 4], [6]), (3, 1, 3), (3, 1, 4), (6, 0, 1), (6, 0, 2)],
)
def test_against_brute_force(row, column, stored):
    strides = [row, column]
    addresses = {i * row + j * column for i in range(4) for j in range(stored)}
    found = messages(store_rows, *strides, stored)
    assert len(found) == (len(addresses) < 4 * stored)
    for message in found:
        first, second = map(json.loads, re.findall(r"\[.*?\]", message))
        assert first != second and np.dot(first, strides) == np.dot(second, strides)
        assert max(first[0], second[0]) < 4 and max(first[1], second[1]) < stored
        axis, stride = map(
            int, re.search(r"axis (\d) a stride of at least (\d+)", message).groups()
        )
        strides[axis] = stride
        assert not messages(store_rows, *strides, stored)


@blockdsl.jit
def store_correctly(x, out, n, CASE: tl.constexpr):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 6)[None, :]
    block = tl.load(x + i * 6 + j)
    if CASE == "one value":
        tl.store(out + i + j, tl.load(x))
    elif CASE == "a broadcast row":
        tl.store(out + i * 0 + j, tl.load(x + j) * 2)
    elif CASE == "a broadcast sum":
        tl.store(out + i + j * 0, tl.sum(block, 1, keep_dims=True))
    elif CASE == "a copy of the same overlap":
        tl.store(out + i + j, tl.load(x + i + j))
    elif CASE == "a copy with a run-time stride":
        tl.store(out + i * 2 + j, tl.load(x + i * n + j))
    elif CASE == "a function of the address":
        tl.store(out + i + j, (i + j) * 3)
    elif CASE == "a mask that picks a column":
        tl.store(out + i + j, block, mask=j == 3)
    elif CASE == "a mask that picks the diagonal":
        tl.store(out + i + j, block, mask=i == j)
    elif CASE == "a run-time bound":
        tl.store(out + i * 2 + j, block, mask=j < n)
    elif CASE == "a run-time stride":
        tl.store(out + i * (n + 4) + j, block)
    elif CASE == "a quotient that the store repeats":
        tl.store(out + i + j * 0, (i * 6 + j) // 6)
    elif CASE == "a branch that is not taken":
        if n >= 6:
            tl.store(out + i * n + j, block)
    else:
        tl.static_assert(CASE == "an atomic")
        tl.atomic_add(out + i + j, block)


@pytest.mark.parametrize("case", re.findall(r'CASE == "(.*?)"', store_correctly.src))
def test_no_false_alarm(case, monkeypatch):
    assert not messages(store_correctly, 2, case)
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")
    store_correctly[(1,)](np.arange(64, dtype=np.float32), OUT, 2, case)


SCRIPT = """
import warnings
import numpy as np
import blockdsl
import blockdsl.language as tl

warnings.simplefilter("default", blockdsl.OverlappingStoreWarning)

@blockdsl.jit
def kernel(out):
    i = tl.arange(0, 4)
    tl.store(out + i * 0, i)

for _ in range(3):
    kernel[(1,)](np.zeros(4, np.int32))
"""


def test_a_process_that_allows_it_is_warned_once_even_from_the_cache(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    for _ in range(2):
        run = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        assert run.stderr.count(f"{script}:12: OverlappingStoreWarning: overlapping store") == 1


@pytest.mark.parametrize("blanket", [None, "default", "ignore", "error"])
def test_it_stops_every_launch(blanket, device):
    x, out = torch.ones(128, device=device), torch.zeros(128, device=device)
    with warnings.catch_warnings():
        warnings.resetwarnings()
        if blanket:
            warnings.simplefilter(blanket)
        for _ in range(3):
            with pytest.raises(blockdsl.OverlappingStoreWarning, match=re.escape(__file__)):
                store_rows[(1,)](x, out, 1, 1, 6)
    assert not out.any()


@pytest.mark.parametrize(
    "choice", [{"category": blockdsl.OverlappingStoreWarning}, {"message": "overlapping store"}]
)
def test_a_filter_lets_it_through_only_while_it_stands(choice):
    x, out = torch.ones(128), torch.zeros(128)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", **choice)
        for _ in range(2):
            store_rows[(1,)](x, out, 1, 1, 6)
    assert out.sum() == 9
    with pytest.raises(blockdsl.OverlappingStoreWarning):
        store_rows[(1,)](x, out, 1, 1, 6)


def test_it_stops_tuning_before_any_configuration_runs():
    configs = [blockdsl.Config({"ROW": row}) for row in (6, 1)]
    tuned, out = blockdsl.autotune(configs, [])(store_rows), np.zeros(128, np.float32)
    with pytest.raises(blockdsl.OverlappingStoreWarning):
        tuned[(1,)](X + 1, out, COLUMN=1, STORED=6)
    assert not out.any()


@pytest.mark.parametrize(
    ("shape", "advice"),
    [((16, 16), "row stride is 16, and the kernel uses 1"), ((256, 1), "the mask that is missing")],
)
def test_the_advice_looks_at_the_array(shape, advice):
    with pytest.raises(blockdsl.OverlappingStoreWarning, match=advice):
        store_rows[(1,)](X, np.zeros(shape, np.float32), 1, 1, 6)
