"""The transform ops that match, tile and fuse linalg."""

from ...._mlir.dialects.transform.structured import *  # noqa: F403
