"""The ops of the math dialect."""

from ..._mlir.dialects.math import *  # noqa: F403
