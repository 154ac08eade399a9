"""The benchmark's workloads, at their small sizes."""

import importlib
import re
import sys
from functools import partial
from pathlib import Path

import pytest

import blockdsl

sys.path.append(str(Path(__file__).parents[3] / "benchmarks"))
under_test = importlib.import_module("under_test")
workloads = importlib.import_module("workloads")


def make(name, device, monkeypatch):
    monkeypatch.setattr(under_test, "DEVICE", device)
    return workloads.make(name, small=True)


@pytest.mark.parametrize("name", workloads.WORKLOADS)
def test_result_matches_the_library(device, name, monkeypatch):
    workload = make(name, device, monkeypatch)
    workload.poison()
    workload.launch(**workload.configs[0])
    assert workload.error(workload.expected()) < 1e-2


# The place of the fastest configuration on an H100, for dot workloads where it is not the first.
FASTEST = {
    "matmul-4096": 2,
    "matmul-views": 1,
    "matmul-ragged": 6,
    "matmul-decode": 1,
    "bert-heads": 1,
    "attention-128": 1,
    "attention-64": 1,
    "matmul-fp8": 1,
    "matmul-relu-wrapped": 2,
    "matmul-gathered": 1,
    "attention-ragged": 6,
    "attention-backward": 1,
    "matmul-int4-decode": 1,
    "matmul-int4": 1,
    "matmul-fp8-blocks": 1,
    "matmul-tf32": 1,
    "swiglu": 1,
}


# The words that may be spilled. The first workload sets one aside for each program, outside its
# loops. The second spills so that twice as many blocks fit a multiprocessor.
SPILLS = {"attention-ragged": 1, "recurrence": 2}


def assert_is_clean(kernel, spills=0):
    """ptxas's C75xx notes mean that it serialised wgmma or ignored setmaxnreg."""
    assert not re.search(r"C75\d\d", kernel.ptxas_log), kernel.ptxas_log
    assert kernel.n_regs > 0 and kernel.n_spills <= spills, kernel.ptxas_log


# The unseen workloads judge the compiler, so nothing asks it to do well on them.
TUNED_FOR = [name for name in workloads.WORKLOADS if not name.startswith("unseen-")]


@pytest.mark.parametrize("name", TUNED_FOR)
def test_leading_configurations_have_no_spill_or_ptxas_note(name, monkeypatch):
    compiled = []

    def compile_instead(kernel, grid):
        return lambda *args, **more: compiled.append(kernel.compile(*args, target="sm_90", **more))

    monkeypatch.setattr(blockdsl.JITFunction, "__getitem__", compile_instead)
    workload = make(name, "cpu", monkeypatch)
    for place in {0, FASTEST.get(name, 0)}:
        workload.launch(**workload.configs[place])
    assert compiled
    for kernel in compiled:
        assert_is_clean(kernel, SPILLS.get(name, 0))


def test_the_multicast_variant_has_no_spill_or_ptxas_note(monkeypatch):
    """A launch picks this variant when it sees rows that straddle cache lines."""
    compiled = []

    def compile_variant(kernel, *args, **more):
        plain = kernel.compile(*args, target="sm_90", **more)
        compiled.append(plain.variant(multicast=True))

    monkeypatch.setattr(
        blockdsl.JITFunction, "__getitem__", lambda f, _: partial(compile_variant, f)
    )
    workload = make("matmul-ragged", "cpu", monkeypatch)
    workload.launch(**workload.configs[FASTEST["matmul-ragged"]])
    (kernel,) = compiled
    assert "cluster = 2" in kernel.asm["gpu"]
    assert_is_clean(kernel)
