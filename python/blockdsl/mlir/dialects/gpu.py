"""The ops of the gpu dialect."""

from ..._mlir.dialects.gpu import *  # noqa: F403
