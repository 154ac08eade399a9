"""A damaged kernel must compile or get a message at its line: no internal error, signal or hang.

BLOCKDSL_TEST_MUTANTS=0:2000 chooses the range of seeds.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from compiler.fuzz import originals

SEEDS = range(*map(int, os.environ.get("BLOCKDSL_TEST_MUTANTS", "150").split(":")))


@pytest.mark.parametrize("name", [name for name in vars(originals) if name.startswith("kernel_")])
def test_the_original_compiles(name):
    assert getattr(originals, name).compile(*originals.ARGUMENTS, target="cpu").name == name


def test_mutants_compile_or_get_a_message(tmp_path):
    command = [sys.executable, "-m", "compiler.fuzz.mutants", str(SEEDS.start), str(SEEDS.stop)]
    run = subprocess.run(
        [*command, tmp_path], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    results = [json.loads(line) for line in run.stdout.splitlines()]
    last = tmp_path / f"mutant_{SEEDS.start + len(results)}.py"
    assert run.returncode == 0, f"{last} ended the process:\n{run.stderr[-3000:]}"
    faults = [f"seed {seed}: {message}" for seed, kind, message in results if kind == "fault"]
    assert not faults, "\n\n".join(faults)
    assert {kind for _, kind, _ in results} == {"compiled", "refused"}
