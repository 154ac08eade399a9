"""Runs the `RUN:` lines of each .mlir file. `blockdsl-opt` and `filecheck` come from the PATH."""

# ruff: noqa: F821 (lit defines `config`)

from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
config.name = "blockdsl"
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(here)
config.test_exec_root = str(here.parents[1] / "build" / "lit")
config.substitutions.append((r"\bFileCheck\b", "filecheck"))
