"""The ops of the nvvm dialect."""

from ..._mlir.dialects.nvvm import *  # noqa: F403
