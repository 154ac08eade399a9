"""The ops and types of the transform dialect."""

from ...._mlir.dialects.transform import *  # noqa: F403
