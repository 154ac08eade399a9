"""Seeing what was built, and choosing a schedule by timing."""

import dataclasses
import itertools
import re

import pytest
import torch
from runtime.kernels import fresh

import blockdsl
import blockdsl.language as tl
from blockdsl.compiler import build, occupancy, ptxas, sass
from blockdsl.runtime import timing

X = torch.zeros(16, dtype=torch.float16)
needs_nvdisasm = pytest.mark.skipif(sass.disassembler() is None, reason="needs nvdisasm")


@blockdsl.jit
def product(a, b, c, K):
    rows, k = tl.program_id(0) * 128 + tl.arange(0, 128), tl.arange(0, 64)
    acc = tl.zeros((128, 64), tl.float32)
    for start in range(0, K, 64):
        left = tl.load(a + rows[:, None] * K + start + k)
        acc = tl.dot(left, tl.load(b + (start + k[:, None]) * 64 + k), acc)
    tl.store(c + rows[:, None] * 64 + k, acc)


def line_of(kernel, text):
    number = next(n for n, line in enumerate(kernel.src.splitlines()) if text in line)
    return f"test_schedules.py:{kernel.tree.lineno + number}"


def test_the_report_follows_the_schedule():
    schedule = {"warps": 8, "stages": 5, "producers": 1, "persistent": 1, "merge": 1}
    compiled = product.compile(X, X, X, 4096, target="sm_90", schedule=schedule)
    report, place = compiled.report(), line_of(product, "left = ")
    assert re.search(r"8 compute, with \d+ registers a thread\n  \d load ahead", report)
    assert "each runs one program, and then takes the next" in report
    assert re.search(r"1 on a multiprocessor, limited by .*shared memory", report)
    assert f"{place}: 5 of 128x64xf16, filled by TMA" in report
    begin, end = re.search(rf"(\d+) to +(\d+)  {place}: 5 stages", report).groups()
    assert int(end) - int(begin) == 5 * 128 * 64 * 2
    assert max(map(int, re.findall(r" to +(\d+)", report))) == compiled.metadata.shared
    assert "bytes of stack" in product.compile(X, X, X, 4096, target="cpu").report()


@blockdsl.jit
def holds_too_much(x):
    at = tl.arange(0, 16384)
    values = tl.load(x + at).to(tl.float32)
    tl.store(x + at, values / tl.sum(values))


@needs_nvdisasm
def test_machine_code_and_the_lines_that_spill():
    schedule = {"warps": 4, "registers": 40}
    compiled = holds_too_much.compile(X.float(), target="sm_90", schedule=schedule)
    stores = len(re.findall(r"\bSTL\b", compiled.asm["sass"]))
    spills = compiled.report().partition("Spills")[2]
    assert f"{compiled.n_spills} words" in spills
    assert 0 < stores == sum(map(int, re.findall(r"test_schedules.py:\d+: (\d+) stores", spills)))


def test_without_a_disassembler(monkeypatch):
    monkeypatch.setattr(sass, "disassembler", lambda: None)
    schedule = {"warps": 4, "registers": 40}
    compiled = holds_too_much.compile(X.float(), target="sm_90", schedule=schedule)
    assert "install nvidia-cuda-nvdisasm" in compiled.report()
    with pytest.raises(RuntimeError, match="install nvidia-cuda-nvdisasm"):
        compiled.asm["sass"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("schedule", [{}, {"warps": 4, "stages": 2, "producers": 0}])
def test_occupancy_is_the_drivers(schedule):
    from blockdsl.runtime import driver

    compiled, gpu = product.compile(*[X.cuda()] * 3, 4096, schedule=schedule), driver.device(0)
    threads, shared = compiled.artifact.interface.threads, compiled.metadata.shared
    function = gpu.load(compiled.asm["cubin"], compiled.name, shared)
    limits = occupancy.block_limits(compiled.target, threads, compiled.n_regs, shared)
    assert min(limits.values()) * gpu.multiprocessors == gpu.resident_blocks(
        function, threads, shared
    )


@blockdsl.jit
def add_one(x):
    at = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(x + at, tl.load(x + at) + 1)


def test_hints_that_lead_to_one_schedule_are_assembled_once(monkeypatch):
    calls, assemble = [], ptxas.assemble
    monkeypatch.setattr(ptxas, "assemble", lambda *args: calls.append(1) or assemble(*args))
    configs = [blockdsl.Config({}, num_warps=warps) for warps in (1, 2, 8)]
    schedule = {"warps": 4, "stages": 1, "merge": 1}
    compiled = blockdsl.autotune(configs, [])(add_one).compile(X, target="sm_86", schedule=schedule)
    assert [each.metadata.num_warps for each in compiled] == [1, 2, 8]
    assert len(calls) == 1


@blockdsl.jit
def add_step(x, STEP: tl.constexpr):
    tl.store(x, tl.load(x) + STEP)


def test_configurations_with_the_same_code_are_timed_once():
    """Warps mean nothing to the CPU."""
    configs = [blockdsl.Config({"STEP": s}, num_warps=w) for s in (1, 2) for w in (1, 2, 4)]
    times = iter([2.0, 1.0])
    kernel = blockdsl.autotune(configs, [], do_bench=lambda *_, **__: next(times))(add_step)
    kernel[(1,)](x := torch.zeros(1))
    assert list(kernel.configs_timings.values()) == [2, 2, 2, 1, 1, 1]
    assert x == 2


@pytest.fixture
def timed(device, monkeypatch, tmp_path):
    """Offers four schedules, of which one is illegal, and says that the second is fastest."""
    read, times, calls = build.read_interface, itertools.cycle([2, 1, 3]), []
    alternatives = [{"warps": 1}, {"warps": 1000}, {"warps": 2}]

    def measure(call, place, warmup, rep, prepare):
        for _ in range(2):
            prepare()
            calls.append(call())
        return [next(times)]

    def offer(*args):
        return dataclasses.replace(read(*args), alternatives=alternatives)

    monkeypatch.setattr(build, "read_interface", offer)
    monkeypatch.setattr(timing, "measure", measure)
    monkeypatch.setenv("BLOCKDSL_CACHE_DIR", str(tmp_path))
    return calls


@pytest.mark.parametrize("device", ["sm_90", "cuda"], indirect=True)
def test_schedules_are_timed_only_on_request_and_only_once(device, timed, monkeypatch):
    x = torch.randn(1024, device=device)
    want = x + 1 + 1 + 1 + 1
    fresh(add_one)[(2,)](x)
    assert not timed

    monkeypatch.setenv("BLOCKDSL_TUNE", "1")
    kernel = fresh(add_one)
    kernel[(0,)](x)
    assert not timed
    for each in kernel, kernel, fresh(add_one):
        assert each[(2,)](x).schedule["warps"] == 1
        assert len(timed) == 6
    assert torch.equal(x, want)
