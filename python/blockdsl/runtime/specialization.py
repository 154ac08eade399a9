"""A kernel with what is known of one call's arguments: all that compiling needs but a target."""

import dataclasses
import os
import struct
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..frontend import fingerprint
from .arguments import Leaf, describe_constant
from .arrays import HOST, is_torch_tensor
from .compiled import CompiledKernel
from .compiler import cache_key, compile_kernel
from .options import Options, host_options, parse_options, target_for
from .place import Place, place_of

if TYPE_CHECKING:
    from .jit import JITFunction

# Takes the grid, and each run-time argument in the low bytes of a 64-bit slot.
Launcher = Callable[[Any, bytes], CompiledKernel]
_SLOT_FORMATS = {"fp32": "f4x", "fp64": "d"}


class Specialization:
    """Holds no argument, so a cached launcher keeps no array alive."""

    def __init__(
        self, kernel: "JITFunction", arguments: Mapping[str, Any], keywords: Mapping[str, Any]
    ) -> None:
        self._kernel = kernel
        self.leaves: list[Leaf] = []
        self._arguments = {name: self._describe(name, value) for name, value in arguments.items()}
        self._fingerprint = fingerprint(tuple(self._arguments.values()))
        constants = {k: v for k, v in self._arguments.items() if k not in kernel._readers}
        self.options = parse_options({"debug": kernel.debug, **keywords}, constants, arguments)
        self.arrays = {leaf.name: leaf.array for leaf in self.leaves if leaf.array}
        self.is_all_torch = {is_torch_tensor(type(arguments.get(n))) for n in self.arrays} == {True}
        formats = [_SLOT_FORMATS.get(leaf.argument.dtype.name, "q") for leaf in self.leaves]
        self.pack = struct.Struct("<" + "".join(formats)).pack

    def _describe(self, name: str, value: Any) -> Any:
        readers = self._kernel._readers.get(name)
        try:
            if readers is None:
                return describe_constant(value)
            return readers.describe(name, value, self.leaves)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"argument '{name}' of {self._kernel.__name__}: {error}") from None

    def place(self) -> Place:
        return place_of(self.arrays)

    def options_here(self) -> Options:
        """The options with the target that a launch would use now."""
        device = self.place().device
        if device == HOST:
            return host_options(self.options, os.environ.get("BLOCKDSL_EMULATE"))
        from . import driver

        return self.options.for_target(target_for(driver.device(device).capability))

    def compile(self, options: Options) -> CompiledKernel:
        kernel = self._kernel
        key = cache_key(kernel, self._fingerprint, options)
        if key not in kernel._compiled:
            kernel._compiled.setdefault(key, compile_kernel(kernel, self._arguments, options, key))
        return kernel._compiled[key]

    def compile_variant(self, kernel: CompiledKernel, **changes: Any) -> CompiledKernel:
        return self.compile(dataclasses.replace(kernel._options, **changes))

    def launcher(self, kernel: CompiledKernel, start: Launcher) -> Launcher:
        """`start`, once these arguments are known to suit `kernel`, and with its warnings."""
        for number in kernel._interface.written:
            name, _, array = self.leaves[number]
            if array and array.read_only:
                raise ValueError(
                    f"{self._kernel.__name__} stores to '{name}', which is a read-only array"
                )
        if not kernel._artifact.warnings:
            return start

        def warn_and_start(grid: Any, slots: bytes) -> CompiledKernel:
            kernel._warn()
            return start(grid, slots)

        return warn_and_start
