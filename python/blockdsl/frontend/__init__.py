"""Turns the Python source of a kernel into a module of the block dialect."""

from .module import Argument, Options, build_module
from .source import MISSING, KernelSource, Parameter, constexpr_function, fingerprint

__all__ = [
    "MISSING",
    "Argument",
    "KernelSource",
    "Options",
    "Parameter",
    "build_module",
    "constexpr_function",
    "fingerprint",
]
