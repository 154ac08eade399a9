"""Runs code that imports Triton, unchanged."""

import sys

from ._imports import watch
from ._modules import triton_modules

__all__ = ["install"]


def install() -> None:
    """Makes `import triton` and its submodules resolve to blockdsl in this process.

    Call it before anything imports Triton. It works whether or not Triton is installed.
    """
    modules = triton_modules()
    if sys.modules.get("triton") not in (None, modules["triton"]):
        raise RuntimeError(
            "Triton is already imported: call blockdsl.compat.install() before importing what "
            "uses it, or run the program with `python -m blockdsl.compat`"
        )
    sys.modules.update(modules)
    watch()
