"""A Triton-compatible kernel language for blocks of any shape, compiled through MLIR."""

import importlib
from typing import TYPE_CHECKING, Any

from . import knobs, language, layout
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
from .language.core import aggregate
from .runtime.descriptors import TensorDescriptor
from .runtime.wrappers import MockTensor, TensorWrapper, reinterpret
from .tuning.config import Config

# These bring in the compiler's driver and the launcher, so each is imported when first named.
_MODULE_OF = {
    "ASTSource": ".kernels.signatures",
    "JITFunction": ".kernels.jit",
    "autotune": ".tuning.autotuner",
    "compile": ".kernels.signatures",
    "export": ".aot.export",
    "heuristics": ".tuning.heuristics",
    "jit": ".kernels.jit",
}

if TYPE_CHECKING:
    from . import testing
    from .aot.export import export
    from .kernels.jit import JITFunction, jit
    from .kernels.signatures import ASTSource, compile
    from .tuning.autotuner import autotune
    from .tuning.heuristics import heuristics
else:

    def __getattr__(name: str) -> object:
        if name == "testing":
            return importlib.import_module(".testing", __name__)
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_MODULE_OF[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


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
