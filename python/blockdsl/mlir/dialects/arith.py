"""The ops of the arith dialect."""

from ..._mlir.dialects.arith import *  # noqa: F403
