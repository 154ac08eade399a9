"""The ops of the builtin dialect."""

from ..._mlir.dialects.builtin import *  # noqa: F403
