"""The compiler, device and element type under test, which run.py gives each of its processes."""

import importlib
import os

NAME = os.environ.get("BENCHMARK_COMPILER", "blockdsl")
DEVICE = os.environ.get("BENCHMARK_DEVICE", "cuda")
DTYPE = os.environ.get("BENCHMARK_DTYPE", "bfloat16")

dsl = importlib.import_module(NAME)
tl = importlib.import_module(f"{NAME}.language")
