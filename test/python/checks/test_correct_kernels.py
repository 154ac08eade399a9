"""Correct kernels pass a checked launch, and give the same results."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from compiler.fuzz.seeds import generate

EXAMPLES = Path(__file__).parents[3] / "examples"
pytestmark = pytest.mark.filterwarnings("error", "ignore::blockdsl.OutsideViewWarning")


@pytest.fixture(autouse=True)
def checking(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")


@pytest.mark.parametrize("name", ["vector_add", "softmax", "matmul_views", "attention"])
def test_example(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert "match" in capsys.readouterr().out


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("seed", range(6))
def test_random_kernel(device, seed, tmp_path):
    program, expected = generate(seed)
    for name, actual in program.run(device, tmp_path / "kernel.py").items():
        np.testing.assert_array_equal(actual, expected[name], err_msg=name)
