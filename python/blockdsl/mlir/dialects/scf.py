"""The ops of the scf dialect."""

from ..._mlir.dialects.scf import *  # noqa: F403
