"""Finds the launcher for a launch's arguments, and compiles when there is none.

Launches with plain numbers and torch's tensors then get a shortcut in python/bindings/Launches.cpp,
if torch is new enough to have DLPack's exchange functions.
"""

import os
import sys
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from .._mlir._mlir_libs import _site_initialize_0 as native
from ..language import _types
from .arguments import Leaf, constant_key
from .arrays import HOST
from .binder import make_binder
from .compiled import CompiledKernel
from .host import host_launcher
from .specialization import Launcher, Specialization

if TYPE_CHECKING:
    from .jit import JITFunction

# What a shortcut can compare without Python: each is immutable.
_SIMPLE = (int, float, bool, str, type(None), _types.dtype)
# What a shortcut can pass without converting it, or checking its range.
_AS_GIVEN = {int: (_types.int32, _types.int64), float: (_types.float32,), bool: (_types.int1,)}


class Dispatcher:
    def __init__(self, kernel: "JITFunction") -> None:
        self._kernel = kernel
        self._readers = [kernel._readers.get(name) for name in kernel.arg_names]
        self._known: dict[Hashable, tuple[Specialization, Launcher]] = {}
        described = kernel.signature.parameters.values()
        self._shortcuts = native.Shortcuts(
            [(sys.intern(p.name), p.name not in kernel._readers, p.default) for p in described],
            kernel._function.__code__.co_argcount,
            make_binder(kernel, self._dispatch),
        )
        # Takes the grid, then the kernel's arguments and the options.
        self.launch: Callable[..., CompiledKernel] = self._shortcuts.launch

    def _dispatch(
        self, grid: Any, keywords: dict[str, Any], arguments: tuple[Any, ...]
    ) -> CompiledKernel:
        if os.environ.get("BLOCKDSL_CHECK") == "1":
            from .checked import launch_checked

            return launch_checked(self._kernel, self._by_name(arguments), keywords, grid)
        digest = self._kernel._current_digest()
        values: list[Any] = []
        key: Hashable
        try:
            facts = [
                constant_key(value) if readers is None else readers[type(value)](value, values)
                for readers, value in zip(self._readers, arguments, strict=True)
            ]
            key = digest.value, *facts, *keywords.items()
            known = self._known.get(key)
        except (TypeError, ValueError):
            key = known = None
        specialization, launcher = known or self._prepare(key, arguments, keywords)
        if specialization.is_all_torch:
            self._add_shortcut(digest.reads, keywords, arguments, specialization.leaves, launcher)
        return launcher(grid, specialization.pack(*values))

    def _by_name(self, arguments: tuple[Any, ...]) -> dict[str, Any]:
        return dict(zip(self._kernel.arg_names, arguments, strict=True))

    def _prepare(
        self, key: Hashable, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Specialization, Launcher]:
        specialization = Specialization(self._kernel, self._by_name(arguments), keywords)
        if key is None:
            raise TypeError(f"the options of a launch must be hashable, but got {keywords!r}")
        place = specialization.place()
        if place.device == HOST:
            launcher = host_launcher(specialization)
        else:
            from .gpu import gpu_launcher

            launcher = gpu_launcher(specialization, place)
        if specialization.arrays:  # Without one, the place may differ at the next launch.
            self._known[key] = specialization, launcher
        return specialization, launcher

    def _add_shortcut(
        self,
        bindings: tuple[Any, ...],
        keywords: dict[str, Any],
        arguments: tuple[Any, ...],
        leaves: list[Leaf],
        launcher: Launcher,
    ) -> None:
        torch = sys.modules["torch"]
        if not (exchange := getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)):
            return
        tensors = torch.Tensor, torch.nn.Parameter
        others = [x for x in (*arguments, *keywords.values()) if type(x) not in tensors]
        if not all(type(x) in _SIMPLE for x in others):
            return
        named, run_time = self._by_name(arguments), list(self._kernel._readers)
        for name, argument, array in leaves:
            if not array and (
                argument.dtype not in _AS_GIVEN[type(named[name])] or named[name] >= 2**63
            ):
                return
        self._shortcuts.depend(bindings, tensors, exchange)
        self._shortcuts.add(
            arguments,
            keywords,
            kept=(*keywords, *others),
            sources=[run_time.index(leaf.name) for leaf in leaves],
            launcher=launcher,
            direct=getattr(launcher, "direct", None),
        )
