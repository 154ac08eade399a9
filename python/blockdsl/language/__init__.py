"""The kernel language: what `@jit` functions call. It is usually imported as `tl`."""

from . import core, standard
from .core import *  # noqa: F403

__all__ = ["core", "standard"]
__all__ += core.__all__
