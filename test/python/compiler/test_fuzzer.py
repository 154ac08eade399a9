"""The kernel fuzzer's own parts: what its model of the language says, and how it reports."""

import itertools
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from compiler.fuzz import workers
from compiler.fuzz.arguments import Array, Role
from compiler.fuzz.numpy_values import Unsuitable
from compiler.fuzz.programs import Launch, Program
from compiler.fuzz.seeds import THEMES, generate
from compiler.test_chained_dots import REGROUPING, REORDERING

from blockdsl.compiler import compile_module
from blockdsl.compiler.pipeline import Lowering, new_context, text_of
from blockdsl.kernels import compiled, translation
from blockdsl.mlir import ir
from blockdsl.mlir.passmanager import PassManager

INT_MAX, INT_MIN = 2**31 - 1, -(2**31)


def model(body, n=0, programs=1):
    """What numpy leaves in `x`. The argument `y` starts one element after it."""
    x = Array("int32", 64, 0, Role.WORKSPACE)
    launch = Launch({"x": x, "y": x._replace(origin=1, owner="x"), "n": n})
    source = "def kernel(x, y, n):\n" + textwrap.indent(body, "    ")
    [result] = Program(0, "", source, (programs, 1), {}, [launch]).expected().values()
    return result


@pytest.mark.parametrize(
    ("expression", "n", "value"),
    [
        ("(n - 3) % 4", 1, -2),
        ("(n - 4) // 2", 1, -1),
        ("n + 1", INT_MAX, INT_MIN),
        ("n // -1", INT_MIN, INT_MIN),
        ("n % -1", INT_MIN, 0),
        ("(tl.cast(127, tl.int8) + n) >> 2", 1, 32),
        ("tl.cast(127, tl.int8) + 1", 0, -128),
        ("n.to(tl.uint32) < -1", 5, 1),
        ("n < 2**31", -1, 0),
        ("5 << n", 32, 0),
        ("5 << n", -1, 0),
        ("-5 >> n", 40, -1),
        ("tl.cast(-5, tl.uint32) >> n", 32, 0),
    ],
)
def test_model_of_integers(expression, n, value):
    assert model(f"tl.store(x, {expression})", n)[0] == value


@pytest.mark.parametrize(
    "offset", ["n + n + 2", "(n + 1) % 4", "tl.maximum(n + 1, 0)", "tl.where(n > 0, n * 2, 0) + 2"]
)
def test_model_refuses_an_offset_that_overflowed(offset):
    with pytest.raises(Unsuitable):
        model(f"tl.store(x + ({offset}), 9)", INT_MAX)


@pytest.mark.parametrize(
    "offset", ["(n + 2) & 3", "((n + 1) >> 31) + 2", "n + 1 < 0", "(n + n).to(tl.uint32) + 3"]
)
def test_model_lets_an_offset_come_from_bits_that_wrapped(offset):
    assert model(f"tl.store(x + ({offset}), 9)", INT_MAX)[1] == 9


def test_model_refuses_programs_that_depend_on_each_other():
    body = "at = tl.program_id(0) * n\ntl.store(y + at, tl.load(x + at) + 9)"
    result = model(body, n=2, programs=2)
    np.testing.assert_array_equal(result[[1, 3]], result[[0, 2]] + 9)
    with pytest.raises(Unsuitable):
        model(body, n=1, programs=2)


def test_the_merging_theme_reaches_both_kinds_of_merging(tmp_path):
    first, missing = THEMES.index((True, "merging")), {"merge", "iterations"}
    for seed in range(first, first + 8 * len(THEMES), len(THEMES)):
        schedule = generate(seed)[0].assemble(tmp_path / f"kernel{seed}.py").schedule
        if not (missing := {name for name in missing if schedule[name] == 1}):
            break
    assert not missing


def test_the_peeled_theme_reaches_a_ring_that_is_shared_with_a_loop(tmp_path):
    def is_shared(seed):
        text = generate(seed)[0].assemble(tmp_path / f"kernel{seed}.py").asm["layouts"]
        pushes = re.findall(r"( +)block\.push (%\w+)", text)
        # The same ring again, less deeply nested.
        return any(a[1] == b[1] and a[0] > b[0] for a, b in itertools.combinations(pushes, 2))

    first = THEMES.index((True, "peeled"))
    assert any(map(is_shared, range(first, first + 8 * len(THEMES), len(THEMES))))


@pytest.mark.parametrize(
    ("seed", "mechanism"),
    [
        (54, "block.cut"),
        (27, "block.next_turn"),
        (79, "block.meet"),
        (143, "derive_map"),
        (170, "nvvm.vote.sync"),
        (183, " padding %"),
        (14, "block.divisibility = [48] "),
        (280, r"reshape .*\n.* = block.reduce "),
        (27, r"block.ring tma depth 1 .*xf64"),  # an addend, since no operand has that type
        (28, REORDERING),
        (144, REGROUPING),
    ],
)
def test_the_fuzzer_reaches_rare_mechanisms(seed, mechanism, tmp_path, monkeypatch):
    """A change to the generator moves these seeds. Others that reach the same will do."""
    lowered = []

    def compile_and_note(bytecode, options):
        lowering = Lowering(bytecode, options)
        lowered.extend(text_of(lowering.module) for _ in lowering)
        return compile_module(bytecode, options)

    for module in (compiled, translation):
        monkeypatch.setattr(module, "compile_module", compile_and_note)
    for name in ("BLOCKDSL_EMULATE", "BLOCKDSL_VERIFY", "BLOCKDSL_CACHE_DIR"):
        monkeypatch.setenv(name, "")
    assert workers.attempt(*generate(seed), "sm_90", tmp_path) == (workers.PASSED, "")
    assert any(re.search(mechanism, text) for text in lowered)


def test_the_fuzzer_reaches_shared_comparisons(tmp_path):
    def run(name):
        PassManager.parse(f"builtin.module({name})", module.context).run(module.operation)
        return str(module)

    kernel = generate(62)[0].assemble(tmp_path / "kernel.py")
    module = ir.Module.parse(kernel.asm["layouts"], new_context())
    assert run("block-distribute") != run("block-share-comparisons")


def test_the_fuzzer_reaches_shared_reciprocals(tmp_path):
    kernels = (generate(seed)[0].assemble(tmp_path / f"kernel{seed}.py") for seed in range(30))
    assert any(re.search(r"div\.u32\s+%r\d+, -1,", kernel.asm["ptx"]) for kernel in kernels)


def test_a_wrong_result_is_named(tmp_path, monkeypatch):
    for name in ("BLOCKDSL_EMULATE", "BLOCKDSL_CACHE_DIR"):
        monkeypatch.setenv(name, "")  # so that what `attempt` sets is undone
    program, expected = generate(5)
    name = list(expected)[-1]
    expected[name][3] += 1
    verdict, detail = workers.attempt(program, expected, "cpu", tmp_path)
    assert verdict == workers.WRONG
    assert detail.startswith(f"{name}: 1 differ, and [3] is")


@pytest.mark.parametrize("verdict", [workers.CRASHED, workers.HUNG])
def test_a_worker_goes_on_after_a_crash_or_a_hang(verdict):
    class Harmed(workers.Worker):
        def receive(self, step):
            self.timeout = 0 if (step, verdict) == ("cpu", workers.HUNG) else 60
            if step == "cpu":
                os.kill(self.process.pid, signal.SIGSTOP)
                while self.connection.poll(0.1):  # whatever it had finished by then
                    self.connection.recv()
                if verdict == workers.CRASHED:
                    self.process.kill()
            return super().receive(step)

    worker = Harmed(timeout=60)
    outcomes = worker.outcomes(0, ["cpu", "sm_80"])
    worker.close()
    assert [outcomes[route].verdict for route in ("cpu", "sm_80")] == [verdict, workers.PASSED]


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ("4:7 --routes assemble --jobs 2", ["3 of 3 programs, seeds 4:7", "3 passed", "0 failed"]),
        ("0:1000 --seconds -1", ["0 of 1000 programs"]),
    ],
)
def test_command_line(arguments, lines):
    command = [sys.executable, "-m", "compiler.fuzz", *arguments.split()]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert all(line in output for line in lines), output
