"""The ops of the tensor dialect."""

from ..._mlir.dialects.tensor import *  # noqa: F403
