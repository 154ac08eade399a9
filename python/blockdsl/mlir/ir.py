"""Contexts, modules, operations, types and attributes."""

import typing

from .._mlir.ir import *  # noqa: F403

if typing.TYPE_CHECKING:
    from .._mlir.ir import DiagnosticInfo

    class MLIRError(Exception):
        """Upstream's stubs lack it."""

        message: str
        error_diagnostics: list[DiagnosticInfo]
