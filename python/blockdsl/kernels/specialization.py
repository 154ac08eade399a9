"""A kernel for all the launches whose arguments give its readers the same answers."""

import dataclasses
import struct
import types
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

from ..artifact import Accesses
from ..compiler import ptxas
from ..frontend import KernelSource, Known
from ..runtime.arrays import HOST, Array, Ordering
from ..runtime.host import CpuLauncher, EmulatedLauncher
from ..runtime.launcher import Executable, Launcher, Manner
from ..runtime.place import Place, device_of, stream_of
from ..runtime.spans import Overlap, meeting_pairs, overlaps_with_writes
from .arguments import Leaf, Readers, Reading, describe_constant
from .compiled import CompiledKernel, Origin
from .diagnostics import report_warnings
from .footprint import Footprint
from .options import Options, host_options, parse_options, runs_cubins_of, target_for
from .translation import Divisors, Translation, translate
from .type_names import type_name

_SLOT_FORMATS = {"fp32": "f4x", "fp64": "d"}


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A `@jit` function, and what has been compiled of it."""

    source: KernelSource
    readers: Mapping[str, Readers]  # of the run-time parameters
    debug: bool | None
    compiled: MutableMapping[str, CompiledKernel]
    # Gives the launch function of an equal kernel. It must not keep this one alive.
    make_launch: Callable[[], Callable[..., CompiledKernel]]
    choose_name: Callable[[Any], str] | None  # the `repr` of `@jit`


class Mode(NamedTuple):
    """What decides a target, besides where the arrays live."""

    target: str | None = None  # that the caller chose
    emulate: str | None = None  # the value of BLOCKDSL_EMULATE
    checked: bool = False


class Definition(NamedTuple):
    """Where a kernel is written, for messages."""

    name: str
    module: str
    filename: str
    line: int


class Specialization:
    """Holds no array, so that it keeps none alive. Its methods take each launch's `Reading`."""

    def __init__(
        self,
        definition: Definition,
        leaves: list[Leaf],
        device: int,
        translation: Translation,
        reading: Reading,
    ) -> None:
        self.definition, self.leaves = definition, leaves
        self.device, self.translation = device, translation
        arrays = reading.arrays
        self.large = [
            n for n in reading.spans if n not in reading.arrays or reading.arrays[n].is_large
        ]
        self.reaches_the_host = self.device != HOST and any(
            array.device == HOST for array in arrays.values()
        )
        self._has_foreign_streams = self.device != HOST and any(
            array.stream is not Ordering.TORCH for array in arrays.values()
        )
        formats = [_SLOT_FORMATS.get(leaf.argument.dtype.name, "q") for leaf in self.leaves]
        self.pack = struct.Struct("<" + "".join(formats)).pack
        self.tuned: set[CompiledKernel] = set()  # those whose schedule was chosen by timing
        self._ready: dict[
            tuple[tuple[Overlap, ...], Divisors], tuple[CompiledKernel, Launcher]
        ] = {}

    def overlaps(self, reading: Reading) -> tuple[Overlap, ...]:
        if len(reading.spans) < 2 or not (pairs := meeting_pairs(reading.spans)):
            return ()
        addresses = {number: reading.values[number] for number in reading.spans}
        return overlaps_with_writes(pairs, addresses, self.translation.accesses.written)

    def divisors(self, reading: Reading) -> Divisors:
        """Only those that the kernel gains by, so that other sizes do not compile it again."""
        wanted = self.translation.wanted_divisors if reading.divisors else {}
        # Of the wanted powers of two, those up to the value's own divisor divide it.
        usable = {n: wanted.get(n, 0) % (2 * divisor) for n, divisor in reading.divisors.items()}
        return tuple((n, 1 << (bits.bit_length() - 1)) for n, bits in usable.items() if bits)

    def compile(self, reading: Reading) -> CompiledKernel:
        """What a launch would run."""
        return self.translation.compile(self.overlaps(reading), self.large, self.divisors(reading))

    def place(self, reading: Reading) -> Place:
        return Place(self.device, stream_of(reading.arrays.values()))

    def footprint(self, kernel: CompiledKernel, reading: Reading) -> Footprint:
        accesses, arrays = kernel.artifact.interface.accesses, reading.arrays
        written = [arrays[n] for n in accesses.written if n in arrays and arrays[n].is_bounded]
        return Footprint(
            self.translation.key,
            kernel.artifact.binary,
            self.place(reading),
            list(arrays.values()),
            written,
            [arrays[number] for number in accesses.read if number in arrays],
            accesses.writes_elsewhere or len(written) < len(accesses.written),
        )

    def check_memory(self, arrays: Mapping[int, Array], accesses: Accesses) -> None:
        """Refuses arrays that the kernel cannot access as it would."""
        for number, array in arrays.items():
            name, kernel = self.leaves[number].name, self.definition.name
            if array.flaw:
                raise TypeError(f"argument '{name}' of {kernel}: the array {array.flaw}")
            if array.read_only and number in accesses.written:
                raise ValueError(f"{kernel} stores to '{name}', which is a read-only array")

    def warn(self, kernel: CompiledKernel, reading: Reading, is_launch: bool) -> None:
        arrays = {n: (self.leaves[n].name, array) for n, array in reading.arrays.items()}
        report_warnings(kernel.artifact.warnings, self.definition.module, arrays, is_launch)

    def prepare(self, reading: Reading) -> tuple[CompiledKernel, Launcher]:
        """The kernel for a launch, once its arguments are known to suit it."""
        if self.reaches_the_host:  # which an array's kind does not show to be pinned
            device_of({self.leaves[n].name: array for n, array in reading.arrays.items()})
        case = self.overlaps(reading), self.divisors(reading)
        if (ready := self._ready.get(case)) is None:
            kernel = self.compile(reading)
            self.check_memory(reading.arrays, kernel.artifact.interface.accesses)
            ready = self._ready[case] = kernel, self.launcher_of(kernel)
        if ready[0].artifact.warnings:
            self.warn(ready[0], reading, is_launch=True)
        return ready

    def prefer(self, kernel: CompiledKernel, reading: Reading) -> None:
        """Makes `prepare` give this variant from now on."""
        case = self.overlaps(reading), self.divisors(reading)
        self._ready[case] = kernel, self.launcher_of(kernel)
        self.tuned.add(kernel)

    def start(self, launcher: Launcher, grid: Sequence[int], reading: Reading) -> Executable:
        slots = self.pack(*reading.values)
        if not self._has_foreign_streams:
            return launcher(grid, slots)
        from ..runtime import streams

        place = self.place(reading)
        with streams.joined(reading.arrays.values(), place):
            return launcher(grid, slots, place.stream)

    def launcher_of(self, kernel: CompiledKernel) -> Launcher:
        options = self.translation.options
        manner = Manner(options.launch_cooperative_grid, options.launch_pdl)
        if self.device == HOST:
            return (EmulatedLauncher if options.emulated else CpuLauncher)(kernel, manner)
        from ..runtime import driver, gpu

        from_ptx = not runs_cubins_of(options.target, driver.device(self.device).capability)
        return gpu.GpuLauncher(kernel, self.device, manner._replace(from_ptx=from_ptx))


def specialize(
    kernel: Kernel, arguments: Mapping[str, object], keywords: Mapping[str, object], mode: Mode
) -> Specialization:
    leaves: list[Leaf] = []
    described = {name: _describe(kernel, name, value, leaves) for name, value in arguments.items()}
    constants = {name: value for name, value in described.items() if name not in kernel.readers}
    options = parse_options({"debug": kernel.debug, **keywords}, constants, arguments)

    reading = Reading()
    for name, readers in kernel.readers.items():
        readers[type(arguments[name])](arguments[name], reading)
    arrays = {leaves[number].name: array for number, array in reading.arrays.items()}
    if mode.target is None:
        device = device_of(arrays)
        options = options_on(device, options, mode.emulate)
    else:
        device, options = HOST, options.for_target(mode.target)
    options = dataclasses.replace(options, checked=mode.checked)

    origin = Origin(kernel.make_launch, tuple(arguments), constants, dict(keywords))
    chosen = kernel.choose_name(_summary(described, constants)) if kernel.choose_name else None
    translation = translate(kernel.source, described, options, kernel.compiled, origin, chosen)
    source = kernel.source
    definition = Definition(source.__name__, source.__module__, source.filename, source.tree.lineno)
    return Specialization(definition, leaves, device, translation, reading)


def _describe(kernel: Kernel, name: str, value: object, leaves: list[Leaf]) -> object:
    try:
        if name not in kernel.readers:
            return describe_constant(value)
        return kernel.readers[name].describe(name, value, leaves)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"argument '{name}' of {kernel.source.__name__}: {error}") from None


def _summary(described: Mapping[str, object], constants: Mapping[str, object]) -> object:
    """What the `repr` of `@jit` is given."""
    signature = {name: type_name(value) for name, value in described.items()}
    known = {name: each.value for name, each in described.items() if isinstance(each, Known)}
    signature |= dict.fromkeys([*constants, *known], "constexpr")
    fixed = {name: described[name] for name in signature if signature[name] == "constexpr"} | known
    return types.SimpleNamespace(signature=signature, constants=fixed)


def options_on(device: int, options: Options, emulate: str | None) -> Options:
    if device == HOST:
        return host_options(options, emulate)
    from ..runtime import driver

    driver.require_for(*ptxas.release())
    return options.for_target(target_for(driver.device(device).capability))
