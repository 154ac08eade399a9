"""The compiler under test: BENCHMARK_COMPILER is `blockdsl` (the default) or `triton`."""

import importlib
import os

NAME = os.environ.get("BENCHMARK_COMPILER", "blockdsl")
DEVICE = os.environ.get("BENCHMARK_DEVICE", "cuda")

dsl = importlib.import_module(NAME)
tl = importlib.import_module(f"{NAME}.language")
