"""Contexts, modules, operations, types and attributes."""

from .._mlir.ir import *  # noqa: F403
