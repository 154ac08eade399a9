"""The ops of the affine dialect."""

from ..._mlir.dialects.affine import *  # noqa: F403
