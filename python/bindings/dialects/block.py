"""Python classes for the ops of the block dialect."""

from ._block_enum_gen import *  # noqa: F403
from ._block_ops_gen import *  # noqa: F403
