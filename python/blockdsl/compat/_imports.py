"""Watches imports: explains what is absent, and meets torch's compiler when that is loaded."""

import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Sequence
from typing import Any

from ..inductor import STAND_IN_HOOKS


def absence_of(name: str) -> str:
    return (
        f"there is no {name}, because blockdsl stands in for Triton in this process; its "
        "docs/compatibility.md lists what it has"
    )


class _Finder:
    def __init__(self) -> None:
        self._is_asking = False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        # A library that only probes, with `importlib.util.find_spec`, expects None.
        if name.startswith("triton.") and sys._getframe(2).f_code.co_name != "find_spec":
            raise ModuleNotFoundError(absence_of(name), name="triton")
        if name not in STAND_IN_HOOKS or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_asking = False
        execute = spec.loader.exec_module

        def execute_and_meet(module: types.ModuleType) -> None:
            execute(module)
            STAND_IN_HOOKS[name]()

        spec.loader.exec_module = execute_and_meet
        return spec


def watch() -> None:
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Finder())
    for name, hook in STAND_IN_HOOKS.items():
        if name in sys.modules:
            hook()
