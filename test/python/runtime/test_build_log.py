import subprocess
import sys
from pathlib import Path

PROGRESS = Path(__file__).parents[3] / "scripts" / "progress.py"


def test_a_build_log_has_little_progress_and_every_message():
    steps = [f"[{step}/90] Copying python source {step}.py\n" for step in range(1, 90)]
    failure = "FAILED: a.o\na.cpp:1:1: error: no [1/2] of this\nninja: build stopped.\n"
    log = "".join(["[0/2] Re-checking globbed directories...\n", *steps, failure])
    shown = subprocess.check_output([sys.executable, PROGRESS], input=log, text=True)
    assert shown == "Building blockdsl: step 1 of 90\n" + failure
