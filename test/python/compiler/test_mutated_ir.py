"""Damaged IR must compile or get a diagnostic: no signal, no assertion and no hang.

The originals are the kernels of test/lit for `blockdsl-opt`, and every stage of some others for
`blockdsl.compile`. BLOCKDSL_TEST_IR=0:2000 chooses the range of seeds.
"""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from compiler.fuzz.damage import damaged

from blockdsl.compiler.apart import OPT

LIT = Path(__file__).parents[2] / "lit"
SEEDS = range(*map(int, os.environ.get("BLOCKDSL_TEST_IR", "100").split(":")))
BATCH = 25
SECONDS_FOR_A_BATCH = 180
SEPARATOR = "// -----"
FOLLOW_THE_SCHEDULE = (
    "--pass-pipeline=builtin.module(block-to-linalg,block-linalg-to-gpu,block-gpu-to-nvvm)"
)


def kernels(scheduled=False):
    """The tests' whole kernels, without comments: in the source language, or with a schedule."""
    for path in sorted(LIT.rglob("*.mlir")):
        text = path.read_text()
        if re.search(r"RUN:.*%s.*--block-to-(linalg|nvvm)", text):
            for part in text.split(SEPARATOR):
                if ("linalg.contract" in part) == scheduled:
                    yield re.sub(r"(?m)^ *(//.*)?\n", "", part)


def mutate(originals, seed):
    rng = random.Random(seed)
    return damaged(rng, rng.choice(originals))


def pipelines(seed):
    rng = random.Random(seed)
    options = (
        f"target={rng.choice(['sm_80', 'sm_86', 'sm_90', 'sm_90'])} "
        f"num-warps={rng.choice([1, 3, 4, 4, 8, 8, 12, 32])} num-stages={rng.randint(0, 4)}"
    )
    host = rng.choice(["block-to-cpu", "block-set-target{target=cpu},block-to-checked-cpu"])
    return [f"--pass-pipeline=builtin.module({p})" for p in (f"block-to-nvvm{{{options}}}", host)]


def compile_all(modules, pipeline):
    """How many of the modules compiled, and what went wrong if the tool itself did."""
    command = [OPT, pipeline, "--split-input-file", "--mlir-diagnostic-verbosity-level=errors"]
    try:
        run = subprocess.run(
            command,
            input=f"\n{SEPARATOR}\n".join(modules),
            capture_output=True,
            text=True,
            timeout=SECONDS_FOR_A_BATCH,
        )
    except subprocess.TimeoutExpired:
        return 0, "it hung"
    compiled = sum(bool(part.strip()) for part in run.stdout.split(SEPARATOR))
    if run.returncode not in (0, 1) or "LLVM ERROR" in run.stderr:
        return compiled, f"it crashed with status {run.returncode}:\n{run.stderr[-8000:]}"
    if run.stderr.count("error: ") < len(modules) - compiled:
        return compiled, "it failed without a message"
    return compiled, None


@pytest.mark.parametrize("scheduled", [False, True], ids=["source", "scheduled"])
@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_mutants_compile_or_get_a_diagnostic(first, scheduled, tmp_path):
    originals = list(kernels(scheduled))
    mutants = [mutate(originals, seed) for seed in range(first, first + BATCH)]
    for pipeline in [FOLLOW_THE_SCHEDULE] if scheduled else pipelines(first):
        compiled, fault = compile_all(mutants, pipeline)
        print(f"{compiled} of {BATCH} compiled by {pipeline}")
        if fault:
            culprits = (m for m in mutants if compile_all([m], pipeline)[1])
            path = tmp_path / "mutant.mlir"
            path.write_text(next(culprits, f"\n{SEPARATOR}\n".join(mutants)))
            pytest.fail(f"blockdsl-opt {path} --split-input-file '{pipeline}'\n{fault}")
        assert compiled > 0, "no mutant got past the parser, so nothing was tested"


def test_mutants_of_any_stage_compile_or_get_an_error(tmp_path):
    seeds = SEEDS[: len(SEEDS) // 3]  # Each takes about a second.
    command = [sys.executable, "-m", "compiler.fuzz.stages", str(seeds.start), str(seeds.stop)]
    printed = subprocess.check_output([*command, tmp_path], cwd=Path(__file__).parents[1])
    results = [json.loads(line) for line in printed.splitlines()]
    faults = [f"{path}: {message}" for path, kind, message in results if kind == "fault"]
    assert not faults, "\n\n".join(faults)
    assert {kind for _, kind, _ in results} == {"compiled", "refused"}
