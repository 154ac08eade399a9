"""The transform ops that change loops."""

from ...._mlir.dialects.transform.loop import *  # noqa: F403
