"""MLIR's Python bindings, built with blockdsl's dialect and passes.

A new `ir.Context` knows every dialect of every stage, and `blockdsl.compile` takes an `ir.Module`.
"""

from . import ir, passmanager, rewrite

__all__ = ["ir", "passmanager", "rewrite"]
