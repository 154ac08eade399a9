"""A Triton-compatible kernel language for blocks of any shape, compiled through MLIR."""

from typing import Any

from . import knobs, language, layout, testing
from .aot.export import export
from .errors import (
    CheckError,
    CompilationError,
    OutOfResources,
    OutsideViewWarning,
    OverlappingStoreWarning,
    PTXASError,
    TritonError,
)
from .frontend import constexpr_function
from .kernels.jit import JITFunction, jit
from .kernels.signatures import ASTSource, compile
from .language.core import aggregate
from .runtime.descriptors import TensorDescriptor
from .runtime.wrappers import MockTensor, TensorWrapper, reinterpret
from .tuning.autotuner import autotune
from .tuning.config import Config
from .tuning.heuristics import heuristics

__version__ = "0.1.0"

__all__ = [
    "ASTSource",
    "CheckError",
    "CompilationError",
    "Config",
    "JITFunction",
    "MockTensor",
    "OutOfResources",
    "OutsideViewWarning",
    "OverlappingStoreWarning",
    "PTXASError",
    "TensorDescriptor",
    "TensorWrapper",
    "TritonError",
    "aggregate",
    "autotune",
    "cdiv",
    "compile",
    "constexpr_function",
    "export",
    "heuristics",
    "jit",
    "knobs",
    "language",
    "layout",
    "next_power_of_2",
    "reinterpret",
    "set_allocator",
    "testing",
]


@constexpr_function
def cdiv(x: Any, y: Any) -> Any:
    """`x / y`, rounded up."""
    return (x + y - 1) // y


@constexpr_function
def next_power_of_2(n: int) -> int:
    """The least power of two that is at least `n`, or 0 for 0."""
    return 1 << (int(n) - 1).bit_length() if n > 0 else 0


def set_allocator(allocator: object) -> None:
    """Does nothing. Triton asks for scratch memory this way, and blockdsl's kernels need none."""
