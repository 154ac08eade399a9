"""Each Python under scripts/as-target imports this as it starts."""

import os
import re

from blockdsl.compiler import ptxas
from blockdsl.compiler.options import PORTABLE_TARGETS
from blockdsl.kernels import specialization

TARGET = os.environ["BLOCKDSL_TEST_TARGET"]
run, version = ptxas._run, ptxas.version


def run_for_sm_90(ptx, architecture, flags):
    return run(re.sub(r"(?m)^\.target \w+", ".target sm_90a", ptx), "sm_90a", flags)


specialization.target_for = lambda capability: TARGET
if TARGET not in PORTABLE_TARGETS:
    specialization.runs_cubins_of = lambda target, capability: True
    ptxas._run = run_for_sm_90
    ptxas.version = lambda: f"{version()} for sm_90"  # keeps these cubins apart in the cache
