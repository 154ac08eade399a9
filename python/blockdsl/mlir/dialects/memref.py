"""The ops of the memref dialect."""

from ..._mlir.dialects.memref import *  # noqa: F403
