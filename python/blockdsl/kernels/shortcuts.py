"""Leaves a shortcut in python/bindings/Launches.cpp for the launches that are like a first one.

A shortcut reads plain numbers, torch's tensors, and sequences and descriptors of those.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .._dynamo import never_compiled
from .._mlir._mlir_libs import _site_initialize_0 as native
from ..frontend import Guard, KernelSource
from ..language import _types
from ..runtime.descriptors import TensorDescriptor
from ..runtime.launcher import Launcher
from ..runtime.torch_access import torch_access
from .arguments import DESCRIPTOR_FIELDS, Leaf, item_name

# What a shortcut can compare without Python: by value, or else by identity.
_SIMPLE = (int, float, bool, str, type(None), _types.dtype)
_FIELDS = [(sys.intern(name), readers is None) for name, readers in DESCRIPTOR_FIELDS.items()]


class _Part(NamedTuple):
    name: str  # as a `Leaf` has it
    value: object
    is_constant: bool


class Shortcuts:
    """Those of one kernel. `launch` calls `general` where there is none."""

    def __init__(self, source: KernelSource, general: Callable[..., object]) -> None:
        self._parameters = source.parameters
        defaults = [each.default for each in source.signature.parameters.values()]
        self._native = native.Shortcuts(
            [(sys.intern(p.name), p.is_constexpr, defaults[p.index]) for p in source.parameters],
            source.function.__code__.co_argcount,
            general,
            TensorDescriptor,
            _FIELDS,
        )
        self.launch = self._native.launch

    def add(
        self,
        arguments: tuple[object, ...],
        keywords: Mapping[str, object],
        leaves: Sequence[Leaf],
        guards: tuple[Guard, ...],
        launcher: Launcher,
    ) -> None:
        """Unless an argument is one that only Python can read."""
        if (torch := sys.modules.get("torch")) is None or (access := torch_access()) is None:
            return
        kept: list[object] = [*keywords]
        parts = [
            part
            for parameter, value in zip(self._parameters, arguments, strict=True)
            for part in _parts(_Part(parameter.name, value, parameter.is_constexpr), kept)
        ]
        values = [*(part.value for part in parts), *keywords.values()]
        others = [x for x in values if type(x) not in (torch.Tensor, torch.nn.Parameter)]
        if not all(type(x) in _SIMPLE or isinstance(x, KernelSource) for x in others):
            return
        run_time = {part.name: part.value for part in parts if not part.is_constant}
        if not all(_passes_as_given(run_time[name], argument.dtype) for name, argument in leaves):
            return
        numbers = {name: number for number, name in enumerate(run_time)}
        never_compiled(type(launcher).__call__)
        self._native.add(
            access,
            arguments,
            keywords,
            guards=guards,
            kept=(*kept, *others),
            sources=[numbers[leaf.name] for leaf in leaves],
            launcher=launcher,
            direct=getattr(launcher, "direct", None),
        )


def _parts(whole: _Part, types: list[object], depth: int = 4) -> Iterator[_Part]:
    """An argument's values, in the order in which a shortcut reads them. Notes sequences' types."""
    name, value, is_constant = whole
    if depth and isinstance(value, tuple | list) and not hasattr(value, "__dict__"):
        types.append(type(value))
        for number, item in enumerate(value):
            yield from _parts(_Part(item_name(name, number), item, is_constant), types, depth - 1)
    elif depth and type(value) is TensorDescriptor and not is_constant:
        for field, is_fixed in _FIELDS:
            part = _Part(f"{name}.{field}", getattr(value, field), is_fixed)
            yield from _parts(part, types, depth - 1)
    else:
        yield whole


def _passes_as_given(value: object, dtype: _types.dtype) -> bool:
    """Whether a shortcut can pass a value without converting it, or checking its range."""
    if isinstance(value, float):
        return dtype == _types.float32
    if isinstance(value, bool):
        return dtype == _types.int1
    if isinstance(value, int):
        return dtype == _types.int64 or dtype == _types.int32
    return True
