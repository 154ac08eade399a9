"""A kernel's module for one target and one kind of arguments, and what is compiled from it."""

from collections.abc import Collection, Mapping, MutableMapping, Sequence

from .._mlir import ir
from .._once import once
from ..artifact import Accesses
from ..compiler import accesses_of, compile_module, key_of, wanted_divisors_of
from ..compiler.pipeline import bytecode_of, thread_context
from ..frontend import (
    Dependencies,
    Guard,
    KernelSource,
    build_module,
    describe_integer,
    describe_pointer,
    observed_by,
)
from ..runtime.spans import Overlap
from .compiled import CompiledKernel, Origin
from .exiting import delaying_exit
from .options import Options
from .overrides import overriding
from .parts import record_launch

# The numbers of some integer parameters, each with a divisor of its value.
Divisors = tuple[tuple[int, int], ...]


class Translation:
    """It is what the front end would emit now, for as long as all its `guards` hold.

    Translations that have the same module share its code through `compiled`.
    """

    def __init__(
        self,
        bytecode: bytes,
        options: Options,
        compiled: MutableMapping[str, CompiledKernel],
        origin: Origin | None = None,
        guards: tuple[Guard, ...] = (),
    ) -> None:
        self.options, self.guards = options, guards
        self._bytecode, self._compiled, self._origin = bytecode, compiled, origin

    @property
    def key(self) -> str:
        """Names the module and its options, in any process."""
        return key_of(self._bytecode, self.options)

    @once
    @delaying_exit()
    def accesses(self) -> Accesses:
        return accesses_of(self._bytecode, self.options)

    @once
    @delaying_exit()
    def wanted_divisors(self) -> dict[int, int]:
        return wanted_divisors_of(self._bytecode, self.options)

    @delaying_exit()
    def compile(
        self, overlaps: Sequence[Overlap] = (), large: Collection[int] = (), divisors: Divisors = ()
    ) -> CompiledKernel:
        """For pointers that lie as `overlaps` say. `large` numbers those with large arrays."""
        bytecode = self._bytecode
        if overlaps or large or divisors:
            module = ir.Module.parse(bytecode, thread_context())
            for overlap in overlaps:
                describe_pointer(module, overlap.number, overlap.overlaps, overlap.equals)
            for number in large:
                describe_pointer(module, number, is_large=True)
            for number, divisor in divisors:
                describe_integer(module, number, divisor)
            bytecode = bytecode_of(module)
        key = key_of(bytecode, self.options)
        if key not in self._compiled:
            # An exported header holds several versions, and an override replaces only one.
            edited = overriding(bytecode, self.options) if self._origin else None
            artifact, options = edited or (compile_module(bytecode, self.options), self.options)
            self._compiled.setdefault(key, CompiledKernel(artifact, options, self._origin))
        return self._compiled[key]


@delaying_exit()
def translate(
    source: KernelSource,
    arguments: Mapping[str, object],
    options: Options,
    compiled: MutableMapping[str, CompiledKernel],
    origin: Origin | None = None,
    name: str | None = None,
) -> Translation:
    """`arguments` are as `build_module` takes them."""
    dependencies = Dependencies()
    with observed_by(dependencies):
        module = build_module(source, arguments, thread_context(), options, name)
    passed = {p.name: arguments[p.name] for p in source.parameters if not p.is_constexpr}
    record_launch(module, passed, options)
    guards = dependencies.guards(arguments.values())
    return Translation(bytecode_of(module), options, compiled, origin, guards)
