"""The ops of the llvm dialect."""

from ..._mlir.dialects.llvm import *  # noqa: F403
