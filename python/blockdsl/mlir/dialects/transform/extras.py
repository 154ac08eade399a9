"""A shorter way to build transform scripts."""

from ...._mlir.dialects.transform.extras import *  # noqa: F403
