"""Turns a module and options into an artifact: the passes, ptxas and the disk cache."""

from .build import accesses_of, compile_module, key_of, wanted_divisors_of
from .options import GPU_TARGETS, TARGETS, Options

__all__ = [
    "GPU_TARGETS",
    "TARGETS",
    "Options",
    "accesses_of",
    "compile_module",
    "key_of",
    "wanted_divisors_of",
]
