"""Runs the passes and pipelines that `blockdsl-opt` has."""

from .._mlir.passmanager import *  # noqa: F403
