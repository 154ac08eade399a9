"""Rewrite patterns, and the drivers that apply them."""

from .._mlir.rewrite import *  # noqa: F403
