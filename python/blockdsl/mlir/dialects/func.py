"""The ops of the func dialect."""

from ..._mlir.dialects.func import *  # noqa: F403
