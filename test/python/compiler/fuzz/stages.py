"""Damages a kernel at any stage, and gives it to `blockdsl.compile`.

`python -m compiler.fuzz.stages FIRST END FOLDER` prints a line of JSON for each seed, and leaves
each mutant in FOLDER. No mutant is one that the verifiers refuse, and none is launched.
"""

import contextlib
import functools
import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import warnings
from pathlib import Path

from compiler.fuzz import seeds
from compiler.fuzz.damage import damaged
from compiler.fuzz.linalg import seeds as linalg_seeds

import blockdsl
from blockdsl.compiler.apart import OPT
from blockdsl.mlir import ir
from blockdsl.mlir.passmanager import PassManager

CPU_SECONDS = 60  # A mutant that takes more hangs.
SEEDS_FOR_A_KERNEL = 50
STAGES = ["ordinary"] * 4 + ["linalg", "plan", "layouts", "gpu", "nvvm", "llvm"]


@functools.lru_cache(maxsize=1)
def stages_of(number, folder):
    """Of a random kernel in Python."""
    program, _ = seeds.generate(number)
    asm = dict(program.assemble(folder / f"kernel_{number}.py").asm)
    with ir.Context():
        module = ir.Module.parse(asm["linalg"])
        PassManager.parse("builtin.module(block-plan-schedule)").run(module.operation)
    return asm | {"plan": str(module), "llvm": blockdsl.compile(asm["linalg"], "cpu").asm["llvm"]}


def original(seed, folder):
    """A stage's text, and the target if it may have another than its own."""
    stage, target = (
        STAGES[seed % len(STAGES)],
        random.Random(seed).choice(["cpu", "sm_80", "sm_90"]),
    )
    if stage != "ordinary":
        with contextlib.suppress(blockdsl.TritonError):
            text = stages_of(seed // SEEDS_FOR_A_KERNEL, folder)[stage]
            return text, target if stage == "linalg" else None
    return str(linalg_seeds.generate(seed)[0].rewritten(folder / "script")), target


def try_mutant(seed, text, target, path, connection):
    """Sends one of "compiled", "refused" and "fault", and the message."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    rng = random.Random(seed)
    while True:
        path.write_text(mutant := damaged(rng, text))
        if mutant != text and subprocess.run([OPT, path], capture_output=True).returncode != 1:
            break
    try:
        blockdsl.compile(path, target)
        connection.send(("compiled", ""))
    except blockdsl.TritonError as error:
        connection.send(("fault" if "without a message" in str(error) else "refused", str(error)))
    except Exception as error:
        connection.send(("fault", repr(error)))


def outcome(seed, path):
    """Each mutant has a process of its own."""
    ours, theirs = multiprocessing.Pipe()
    arguments = seed, *original(seed, path.parent), path, theirs
    process = multiprocessing.get_context("fork").Process(target=try_mutant, args=arguments)
    process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        process.join()
        return "fault", f"it ended with status {process.exitcode}, for the target {arguments[2]}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["BLOCKDSL_CACHE_DIR"] = os.devnull
    first, end, folder = sys.argv[1:]
    for seed in range(int(first), int(end)):
        path = Path(folder, f"mutant_{seed}.mlir")
        print(json.dumps([str(path), *outcome(seed, path)]), flush=True)
