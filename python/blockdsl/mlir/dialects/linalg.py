"""The ops of the linalg dialect."""

from ..._mlir.dialects.linalg import *  # noqa: F403
