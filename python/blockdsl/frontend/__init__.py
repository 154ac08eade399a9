"""Turns the Python source of a kernel into a module of the block dialect."""

from .constants import constant_key
from .dependencies import Dependencies, Guard, all_hold
from .module import Argument, Known, Options, build_module, describe_integer, describe_pointer
from .source import MISSING, KernelSource, Parameter, constexpr_function, observed_by

__all__ = [
    "MISSING",
    "Argument",
    "Dependencies",
    "Guard",
    "KernelSource",
    "Known",
    "Options",
    "Parameter",
    "all_hold",
    "build_module",
    "constant_key",
    "constexpr_function",
    "describe_integer",
    "describe_pointer",
    "observed_by",
]
