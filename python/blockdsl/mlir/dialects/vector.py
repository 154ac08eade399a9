"""The ops of the vector dialect."""

from ..._mlir.dialects.vector import *  # noqa: F403
