"""Runs the README's example with the installed blockdsl, and checks what it computes.

Arguments name modules to import first, in that order.
"""

import contextlib
import importlib
import io
import re
import sys
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import numpy as np

for module in sys.argv[1:]:
    importlib.import_module(module)

readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
with TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as printed:
    example = Path(folder, "example.py")
    example.write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    names = run_path(str(example))

weights = np.exp(names["x"])
np.testing.assert_allclose(names["out"], weights / weights.sum(axis=1, keepdims=True), rtol=1e-5)
assert ".entry softmax" in printed.getvalue()

# MLIR's bindings throw this from one of our libraries, and another turns it into Python's.
ir = importlib.import_module("blockdsl.mlir.ir")
with np.testing.assert_raises(ir.MLIRError):
    ir.Module.parse("no module", ir.Context())
