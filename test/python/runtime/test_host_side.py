"""The parts of Triton's host side that libraries use, besides a launch."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from runtime.kernels import copy, fresh

import blockdsl
import blockdsl.language as tl
from blockdsl import knobs

SIGNATURE = {"src": "*fp32", "dst": "*fp32", "n": "i32", "BLOCK": "constexpr"}
needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def arrays(device="cpu", n=50):
    return torch.randn(n, device=device), torch.full((n,), torch.nan, device=device)


def test_a_kernel_compiled_from_types_launches(device):
    source = blockdsl.ASTSource(copy, SIGNATURE, {"BLOCK": 16}, {(0,): [["tt.divisibility", 16]]})
    compiled = blockdsl.compile(source, options={"num_warps": 2})
    for constants in (), (16,):
        x, y = arrays(device)
        assert compiled[(4,)](x, y, 50, *constants).metadata.num_warps == 2
        assert torch.equal(x, y)
    with pytest.raises(TypeError, match=r"takes the arguments \(src, dst, n\), but 2"):
        compiled[(4,)](x, y)


def test_types_compile_for_a_gpu_without_one():
    aligned = {(number,): [["tt.divisibility", 16]] for number in range(3)}
    for promises, is_wide in ({}, False), (aligned, True):
        source = blockdsl.ASTSource(copy, SIGNATURE, {"BLOCK": 1024}, promises)
        assert (".v4." in blockdsl.compile(source, "sm_90").asm["ptx"]) == is_wide
    assert copy.warmup(torch.float32, torch.float32, 8, arch="sm80").target == "sm_80"


def test_a_compiled_kernel_is_right_for_other_arguments(device):
    compiled = copy[(2,)](*arrays(device), 50)
    x, _ = arrays(device)
    want = x[:20].clone()
    compiled[(1,)](x, x[1:], 20)
    assert torch.equal(x[1:21], want)


def test_a_schedule_is_an_option_like_the_others(device):
    x, y = arrays(device)
    assert copy[(2,)](x, y, 50, schedule={"warps": 2}) is copy[(2,)](
        x, y, 50, schedule={"warps": 2}
    )
    assert torch.equal(x, y)


def test_repr_names_the_compiled_kernel():
    def name(of):
        return f"copy {of.signature['src']} {of.constants['BLOCK']} {of.constants.get('n')}"

    kernel = fresh(copy, repr=name)
    for n, words in (50, ["fp32", "32", "None"]), (1, ["fp32", "32", "1"]):
        compiled = kernel.compile(*arrays(), n, target="sm_90")
        assert all(word in compiled.name for word in words)
        assert f".entry {compiled.name}(" in compiled.asm["ptx"]


def test_what_libraries_read_of_a_kernel(monkeypatch):
    tuned = blockdsl.autotune([], [])(blockdsl.heuristics({})(fresh(copy, do_not_specialize=[2])))
    assert tuned.base_fn is copy.fn
    facts = [(p.num, p.name, p.is_constexpr, p.do_not_specialize) for p in tuned.fn.fn.params]
    assert facts[2:] == [(2, "n", False, True), (3, "BLOCK", True, False)]
    before = caller.cache_key
    monkeypatch.setitem(globals(), "STEP", 2)
    assert caller.cache_key != before != copy.cache_key


STEP = 1


@blockdsl.jit
def callee(x):
    return x + STEP


@blockdsl.jit
def caller(x):
    tl.store(x, callee(tl.load(x)))


def test_hooks_see_warm_launches_too(device):
    kernel = fresh(copy, launch_metadata=lambda grid, metadata, named: {"n": named["n"]})
    x, y = arrays(device)
    kernel[(2,)](x, y, 50)
    seen = []
    knobs.runtime.launch_enter_hook = lambda launch: seen.append(launch.get()["n"])
    knobs.runtime.launch_exit_hook.add(after := lambda launch: seen.append(launch.get()["name"]))
    try:
        kernel[(2,)](x, y, 50)
    finally:
        knobs.runtime.launch_enter_hook = None
        knobs.runtime.launch_exit_hook.remove(after)
    kernel[(2,)](x, y, 50)
    assert seen == [50, "copy"]


@blockdsl.jit
def multiply_add(x):
    tl.device_assert(tl.load(x + 3) > 0, "positive")
    tl.store(x, tl.load(x) * tl.load(x + 1) + tl.load(x + 2))


def test_settings_come_from_the_environment_unless_assigned(monkeypatch):
    def code():
        compiled = fresh(multiply_add).compile(torch.ones(4), target="sm_90")
        return "positive" in compiled.asm["block"], compiled.asm["cubin"]

    _, fused = code()
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "0")
    assert code()[1] != fused
    monkeypatch.setenv("TRITON_DEBUG", "1")
    with knobs.runtime.scope():
        knobs.runtime.debug = False
        assert not code()[0]
    assert code()[0]


def test_tuning_prints_its_choice_on_request(monkeypatch, capsys):
    monkeypatch.setenv("TRITON_PRINT_AUTOTUNING", "1")
    configs = [blockdsl.Config({"BLOCK": block}) for block in (64, 128)]
    tuned = blockdsl.autotune(configs, [], warmup=0, rep=1)(copy)
    tuned[(1,)](*arrays(), 50)
    assert f"chose {tuned.best_config}" in capsys.readouterr().out


def test_a_function_that_launches_a_kernel_of_main_survives_cloudpickle(tmp_path):
    pytest.importorskip("cloudpickle")
    script = tmp_path / "script.py"
    script.write_text("""
import cloudpickle, sys
import blockdsl, blockdsl.language as tl

@blockdsl.jit
def twice(x):
    return 2 * x

@blockdsl.autotune([blockdsl.Config({"N": 4}, num_warps=w) for w in (1, 2)], [], rep=1)
@blockdsl.jit
def kernel(x, N: tl.constexpr):
    tl.store(x + tl.arange(0, N), twice(tl.load(x + tl.arange(0, N))))

kernel[(1,)](__import__("numpy").ones(4))
sys.stdout.buffer.write(cloudpickle.dumps(lambda x: kernel[(1,)](x)))
""")
    data = subprocess.run([sys.executable, script], check=True, stdout=subprocess.PIPE).stdout
    script.unlink()
    pickle.loads(data)(x := np.arange(4.0))
    assert x.tolist() == [0, 2, 4, 6]


@blockdsl.jit
def sum_after_a_barrier(values, arrived, out):
    me, count = tl.program_id(0), tl.num_programs(0)
    tl.store(values + me, me + 1)
    tl.atomic_add(arrived, 1)
    tl.atomic_poll(arrived, count)
    at = tl.arange(0, 128)
    tl.store(out + me, tl.sum(tl.load(values + at, at < count)))


def test_a_cooperative_launch_runs_all_its_programs_at_once_or_none(device):
    if device == "cuda":
        count = 100
    else:
        count = 1 if "BLOCKDSL_EMULATE" in os.environ else min(len(os.sched_getaffinity(0)), 4)
    values, arrived, out = torch.zeros(3, 128, dtype=torch.int32, device=device)
    sum_after_a_barrier[(count,)](values, arrived, out, launch_cooperative_grid=True)
    assert out[:count].tolist() == [count * (count + 1) // 2] * count
    with pytest.raises(ValueError, match="all its 1000000 programs at once"):
        sum_after_a_barrier[(10**6,)](values, arrived, out, launch_cooperative_grid=True)


@blockdsl.jit
def increment(x, y):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.extra.cuda.gdc_launch_dependents()
    tl.extra.cuda.gdc_wait()
    tl.store(y + at, tl.load(x + (256 * tl.num_programs(0) - 1 - at)) + 1)


def test_a_chain_of_dependent_launches(device):
    x, y = torch.zeros(2, 256 * (2000 if device == "cuda" else 2), device=device)
    for _ in range(20):
        increment[(len(x) // 256,)](x, y, launch_pdl=True)
        x, y = y, x
    assert x.unique().tolist() == [20]


def test_only_a_dependent_launch_waits_for_the_previous_one():
    for target, early, waits in (
        ("sm_90", True, True),
        ("sm_90", False, False),
        ("sm_80", True, False),
    ):
        compiled = increment.compile(*arrays(), target=target, launch_pdl=early)
        assert ("griddepcontrol.wait" in compiled.asm["ptx"]) == waits


def test_comparing_results():
    x = torch.tensor([1.0, torch.nan], dtype=torch.bfloat16)
    blockdsl.testing.assert_close(x, [1.005, np.nan])
    assert not blockdsl.testing.allclose(x, x + 0.5)
    assert blockdsl.testing.allclose(x, x + 0.5, atol=lambda dtype: dtype == torch.bfloat16)
    with pytest.raises(AssertionError, match="my words"):
        blockdsl.testing.assert_close(1.0, 1.1, rtol=0.01, err_msg="my words")


@needs_a_gpu
def test_peak_rates_are_of_a_gpus_size():
    (megahertz,) = blockdsl.testing.nvsmi(["clocks.max.sm"])
    assert 100 < blockdsl.testing.get_dram_gbps() < 20_000
    plain = blockdsl.testing.get_max_simd_tflops(torch.float32, 1000 * megahertz)
    assert blockdsl.testing.get_max_tensorcore_tflops(torch.float16, 1000 * megahertz) == 16 * plain
