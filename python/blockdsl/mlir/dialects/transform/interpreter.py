"""Applies a transform script to a module."""

from ...._mlir.dialects.transform.interpreter import *  # noqa: F403
