"""Compiles a kernel from the types of its parameters, as `triton.compile` does, or from MLIR."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..language import _types
from ..runtime.descriptors import TensorDescriptor
from ..runtime.wrappers import MockTensor
from .arguments import ALIGNMENT
from .compiled import CompiledKernel
from .from_ir import compile_ir
from .given import IR
from .jit import JITFunction
from .options import target_for

_DESCRIPTOR = re.compile(r"tensordesc<(\w+)\[([\d, ]+)\]>")
_MakeArray = Callable[[_types.dtype], object]


class ASTSource:
    """A kernel with the types of its parameters, such as {"x": "*fp16", "n": "i32"}.

    `constexprs` has the values of those of the type "constexpr". `attrs` may promise
    `[["tt.divisibility", 16]]`. Both take a parameter's name, or a tuple of its position.
    """

    def __init__(
        self,
        fn: JITFunction,
        signature: Mapping[str, Any],
        constexprs: Mapping[Any, object] | None = None,
        attrs: Mapping[Any, Any] | None = None,
    ) -> None:
        if not isinstance(fn, JITFunction):
            raise TypeError(f"ASTSource takes a @jit function without other decorators, not {fn!r}")
        self.fn, self.name, self.signature = fn, fn.__name__, dict(signature)
        self.constants = self._by_name(constexprs or {})
        self.attrs = self._by_name(attrs or {})

    def _by_name(self, entries: Mapping[Any, Any]) -> dict[str, Any]:
        names = {(index,): name for index, name in enumerate(self.fn.arg_names)}
        return {names.get(key, key): value for key, value in entries.items()}

    def _is_aligned(self, name: str) -> bool:
        promises = dict(map(tuple, self.attrs.get(name, ())))
        return promises.get("tt.divisibility", 1) % ALIGNMENT == 0

    def typed_kernel(self) -> JITFunction:
        """A copy of the function, whose parameters have these types and constants."""
        parameters = []
        for parameter in self.fn.parameters:
            name, written = parameter.name, self.signature.get(parameter.name)
            if name in self.constants or written == "constexpr":
                parameter = dataclasses.replace(parameter, is_constexpr=True)
            elif isinstance(written, str) and not _DESCRIPTOR.fullmatch(written):
                parameter = dataclasses.replace(
                    parameter,
                    dtype=_types.str_to_ty(written),
                    do_not_specialize_on_alignment=not self._is_aligned(name),
                )
            parameters.append(parameter)
        return self.fn.with_parameters(parameters)

    def stand_ins(self, array_of: _MakeArray = MockTensor) -> dict[str, object]:
        """Arguments for `typed_kernel`, with which it compiles what most launches will run."""
        typed = {name: each for name, each in self.signature.items() if each != "constexpr"}
        return {name: _stand_in(each, array_of) for name, each in typed.items()} | self.constants


def _stand_in(written: Any, array_of: _MakeArray) -> object:
    if isinstance(written, tuple):
        return getattr(written, "_make", tuple)([_stand_in(each, array_of) for each in written])
    if descriptor := _DESCRIPTOR.fullmatch(written):
        tile = [int(extent) for extent in descriptor[2].split(",")]
        base, sizes = array_of(_types.str_to_ty(descriptor[1])), [ALIGNMENT] * len(tile)
        return TensorDescriptor(base, sizes, [*sizes[1:], 1], tile)
    dtype = _types.str_to_ty(written)
    if isinstance(dtype, _types.pointer_type):
        return array_of(dtype.element_ty)
    return True if dtype.is_bool() else 1.0 if dtype.is_floating() else ALIGNMENT


def target_named(target: Any) -> str | None:
    """From a target's own name, or from Triton's `GPUTarget`."""
    if target is None or isinstance(target, str):
        return target
    if target.backend not in ("cpu", "cuda"):
        raise ValueError(f"blockdsl compiles for NVIDIA's GPUs and the CPU, not for {target}")
    return "cpu" if target.backend == "cpu" else target_for(int(target.arch))


def compile(
    src: "ASTSource | IR",
    target: object = None,
    options: Mapping[str, object] | None = None,
    **more_options: object,
) -> CompiledKernel:
    """Compiles an `ASTSource`, or MLIR of any stage as text, a path or a module.

    The options are those of a launch. For MLIR, a target or an option that is not given is the one
    that the module records.
    """
    keywords = {**(options or {}), **more_options}
    if not isinstance(src, ASTSource):
        return compile_ir(src, target_named(target), keywords)
    kernel = src.typed_kernel()
    arguments = kernel._bind((), src.stand_ins() | keywords)
    return kernel._dispatcher.compile(*arguments, target_named(target))
