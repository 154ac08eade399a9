"""The targets after sm_90, which have TMA and producers but no wgmma."""

import re

import pytest
import torch
from compiler import test_attention as attention
from compiler import test_matmul as matmul
from compiler.test_benchmarks import TUNED_FOR, assert_is_clean, make

import blockdsl
from blockdsl.compiler import ptxas
from blockdsl.kernels import specialization
from blockdsl.kernels.options import target_for

LATER = ["sm_100", "sm_103", "sm_110", "sm_120", "sm_121"]


@pytest.mark.parametrize(
    ("capability", "target"),
    [
        (87, "sm_86"),
        (90, "sm_90"),
        (100, "sm_100"),
        (107, "sm_103"),
        (110, "sm_110"),
        (130, "sm_89"),
    ],
)
def test_a_gpu_gets_the_nearest_target_that_it_runs(capability, target):
    assert target_for(capability) == target


@pytest.mark.parametrize("target", LATER)
def test_results_in_the_emulator(target, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_EMULATE", target)
    schedule = {"warps": 8, "producers": 1, "persistent": 1}
    kernel = matmul.check("cpu", 300, 304, 144, tile=(128, 128, 64), schedule=schedule)
    assert "bulk.tensor" in kernel.asm["gpu"] and "wgmma" not in kernel.asm["gpu"]
    if target.startswith("sm_12"):
        assert kernel.metadata.shared <= 99 * 1024 and "cluster = 2" not in kernel.asm["gpu"]
    assert "Warps" in kernel.report()
    attention.check("cpu", schedule={"producers": 1})


def compile_workload(name, target, monkeypatch):
    compiled = []

    def compile_instead(kernel, grid):
        return lambda *args, **more: compiled.append(kernel.compile(*args, target=target, **more))

    monkeypatch.setattr(blockdsl.JITFunction, "__getitem__", compile_instead)
    workload = make(name, "cpu", monkeypatch)
    workload.launch(**workload.configs[0])
    assert compiled
    return compiled


@pytest.mark.parametrize("target", LATER)
@pytest.mark.parametrize("name", ["matmul-4096", "attention-64", "softmax-4096"])
def test_each_target_assembles_cleanly(name, target, monkeypatch):
    (kernel,) = compile_workload(name, target, monkeypatch)
    assert_is_clean(kernel)
    assert "on a multiprocessor" in kernel.report()
    if target in ("sm_100", "sm_120"):  # An H100 can run every instruction.
        ptxas._run(kernel.asm["ptx"].replace(f".target {target}f", ".target sm_90a"), "sm_90a", [])


# The words that may be spilled. The dots' tiles were sized for wgmma, which needs no registers for
# its operands.
SPILLS = {("attention-backward", "sm_120"): 4}


@pytest.mark.parametrize("target", ["sm_100", "sm_120"])  # The others share their schedules.
@pytest.mark.parametrize("name", TUNED_FOR)
def test_benchmarks_assemble(name, target, monkeypatch):
    for kernel in compile_workload(name, target, monkeypatch):
        assert_is_clean(kernel, SPILLS.get((name, target), 0))
        assert not re.search("wgmma|tcgen05", kernel.asm["ptx"])
        assert b"__cuda_syscall" not in kernel.asm["cubin"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_through_the_drivers_compiler(monkeypatch):
    monkeypatch.setattr(specialization, "target_for", lambda capability: "sm_80")
    monkeypatch.setattr(specialization, "runs_cubins_of", lambda target, capability: False)
    monkeypatch.setattr(matmul, "matmul", blockdsl.jit(matmul.matmul.fn))
    assert matmul.check("cuda").target == "sm_80"
