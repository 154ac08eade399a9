"""The ops, types and attributes of the block dialect."""

from ..._mlir.dialects.block import *  # noqa: F403
from ._block_attributes import *  # noqa: F403
from ._block_types import *  # noqa: F403
