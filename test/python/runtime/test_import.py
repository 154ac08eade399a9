"""`import blockdsl` leaves the launcher for later, and any name may be the first to need it."""

import subprocess
import sys

import pytest

import blockdsl


def output_of(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True).strip()


def test_importing_loads_neither_the_launcher_nor_the_toolkit():
    loaded = output_of("import blockdsl, sys; print(*sys.modules)").split()
    assert not {"blockdsl.kernels", "blockdsl.compiler", "blockdsl.mlir", "torch"} & set(loaded)


@pytest.mark.parametrize("name", ["autotune", "compile", "export", "heuristics", "jit", "testing"])
def test_a_name_can_be_the_first(name):
    assert output_of(f"from blockdsl import {name}; print({name}.__name__)").endswith(name)


def test_every_public_name_is_there_and_no_other():
    assert all(hasattr(blockdsl, name) and name in dir(blockdsl) for name in blockdsl.__all__)
    with pytest.raises(AttributeError, match="has no attribute 'jitt'"):
        _ = blockdsl.jitt
