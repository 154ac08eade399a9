"""Compiles a module that the user gives, and launches it on the arguments that it is right for.

At the block stage it is as general as its source: overlapping and large arrays get versions of
their own. Later stages have already made use of what they were promised, and refuse such a launch.
"""

import dataclasses
import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from ..frontend import Argument
from ..language import _types
from ..runtime.arrays import HOST
from ..runtime.place import default_place, device_of
from ..runtime.spans import Overlap
from . import checked, hooks
from .arguments import Leaf, Readers, Reading, element_type
from .compiled import CompiledKernel, Origin
from .diagnostics import report_warnings, warn_at
from .dispatch import emulated_target
from .exiting import delaying_exit
from .given import IR, Given, Promises, read_given, with_keywords
from .options import Options
from .parts import spelt, taken_apart
from .specialization import Definition, Specialization, options_on
from .translation import Divisors, Translation


@delaying_exit()
def compile_ir(source: IR, target: str | None, keywords: Mapping[str, object]) -> CompiledKernel:
    given = read_given(source)
    options = with_keywords(given, keywords)
    kernel = _GivenKernel(given, options)
    compiled = kernel.as_written(_options_for(given, options, target))
    report_warnings(compiled.artifact.warnings, __name__, {}, is_launch=False)
    return compiled


def leaves_of(given: Given) -> list[Leaf]:
    typed = [(part.name, _types.str_to_ty(part.type)) for part in given.parts if part.type]
    return [
        Leaf(name, Argument(dtype, promises.divisibility, promises.nonnegative))
        for (name, dtype), promises in zip(typed, given.promises, strict=False)
    ]


def _options_for(given: Given, options: Options, target: str | None) -> Options:
    """Without a target, those of the likeliest launch."""
    if target is not None:
        return options.for_target(target)
    if given.chip is None:
        return options_on(default_place().device, options, emulated_target())
    by_stage = {"llvm": given.chip != "cpu", "nvvm": False}
    emulated = by_stage.get(str(options.given_stage), emulated_target() == given.chip)
    return options.for_target(given.chip, emulated)


class _Settled(Translation):
    """A module after the block stage, of which there is only one version."""

    def __init__(
        self, given: Given, options: Options, compiled: dict[str, CompiledKernel], origin: Origin
    ) -> None:
        super().__init__(given.bytecode, options, compiled, origin)
        self._given = given

    def compile(
        self, overlaps: Sequence[Overlap] = (), large: Collection[int] = (), divisors: Divisors = ()
    ) -> CompiledKernel:
        given = self._given
        names, groups = [leaf.name for leaf in leaves_of(given)], _groups(given.promises)
        broken = [
            f"'{names[each.overlaps]}' and '{names[each.number]}' do not overlap"
            for each in overlaps
            if each.number not in groups[each.overlaps]
        ]
        broken += [
            f"'{names[number]}' spans fewer than 2**31 elements"
            for number in large
            if not given.promises[number].large
        ]
        if broken:
            raise ValueError(
                f"the {self.options.given_stage} stage of {given.name} assumes that {broken[0]}. "
                "Compile its block stage, or IR that was dumped from a launch like this one"
            )
        return super().compile()


def _groups(promises: Sequence[Promises]) -> list[set[int]]:
    """For each argument, those that it is allowed to overlap."""
    groups = [{number} for number in range(len(promises))]
    for number, each in enumerate(promises):
        for other in {each.equals, each.overlaps} & set(range(number)):
            joined = groups[number] | groups[other or 0]
            for member in joined:
                groups[member] = joined
    return groups


class _GivenKernel:
    def __init__(self, given: Given, options: Options) -> None:
        self._given, self._options = given, options
        self._is_general = options.given_stage == "block"
        self._leaves = leaves_of(given)
        self._readers = [Readers(leaf.argument.dtype, False, False) for leaf in self._leaves]
        self._definition = Definition(given.name, __name__, *given.location)
        names = (part.name.partition("[")[0].partition(".")[0] for part in given.parts)
        self._origin = Origin(lambda: self._launch, tuple(dict.fromkeys(names)), {}, {})
        self._compiled: dict[str, CompiledKernel] = {}
        self._known: dict[Hashable, Specialization] = {}

    def as_written(self, options: Options) -> CompiledKernel:
        given = self._given
        given.check_suits(options)
        kernel = Translation(given.bytecode, options, self._compiled, self._origin).compile()
        given.check_interface(kernel.artifact.interface)
        return kernel

    def _launch(self, grid: Any, /, **arguments: object) -> Any:
        grid = grid(arguments) if callable(grid) else grid
        kinds, reading = self._read(arguments)
        arrays = {self._leaves[number].name: array for number, array in reading.arrays.items()}
        device = device_of(arrays)

        def find(is_checked: bool = False) -> Specialization:
            key = kinds, device, emulated_target(), is_checked
            if key not in self._known:
                self._known[key] = self._specialize(device, reading, is_checked)
            return self._known[key]

        if os.environ.get("BLOCKDSL_CHECK") == "1":
            if self._is_general and device == HOST:
                return checked.launch_on_host(find(is_checked=True), grid, reading)
            if self._is_general:
                return checked.launch_on_gpu(find(), lambda: find(is_checked=True), grid, reading)
            message = (
                f"{self._given.name} is launched unchecked: only the block stage can be checked"
            )
            warn_at(message, RuntimeWarning, *self._given.location, __name__)
        specialization = find()
        kernel, launcher = specialization.prepare(reading)
        with hooks.around(kernel, specialization.place(reading), grid, arguments, None):
            return specialization.start(launcher, grid, reading)

    @delaying_exit()
    def _specialize(self, device: int, reading: Reading, is_checked: bool) -> Specialization:
        given = self._given
        if is_checked:
            device, options = HOST, dataclasses.replace(self._options, target="cpu", checked=True)
        else:
            options = options_on(device, self._options, emulated_target())
        given.check_suits(options)
        if self._is_general:
            translation = Translation(given.for_any_memory(), options, self._compiled, self._origin)
        else:
            translation = _Settled(given, options, self._compiled, self._origin)
        return Specialization(self._definition, self._leaves, device, translation, reading)

    def _read(self, arguments: Mapping[str, object]) -> tuple[Hashable, Reading]:
        """Refuses arguments that are not as the module says."""
        given, reading, kinds = self._given, Reading(), []
        values = dict(item for argument in arguments.items() for item in taken_apart(*argument))
        if list(values) != [part.name for part in given.parts]:
            expected = ", ".join(part.name for part in given.parts)
            raise TypeError(f"{given.name} takes ({expected}), but got ({', '.join(values)})")
        for name, _, fixed in given.parts:
            try:
                if fixed is None:
                    kinds.append(self._read_next(values[name], reading))
                elif spelt(values[name]) != fixed:
                    raise ValueError(f"the IR is compiled for {fixed}, but got {values[name]!r}")
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"argument '{name}' of {given.name}: {error}") from None
        return tuple(kinds), reading

    def _read_next(self, value: object, reading: Reading) -> Hashable:
        number = len(reading.values)
        dtype, promises = self._leaves[number].argument.dtype, self._given.promises[number]
        kind = self._readers[number][type(value)](value, reading)
        array = reading.arrays.get(number)
        if len(reading.values) != number + 1 or (array and not dtype.is_ptr()):
            raise TypeError(f"the IR takes {dtype!r}, but got a {type(value).__name__}")
        if array and _types.pointer_type(element_type(array.element)) != dtype:
            raise TypeError(f"the IR takes {dtype!r}, but got an array of {array.element}")
        word = reading.values[number]
        got = f"the address {word:#x}" if array else value
        if word % promises.divisibility and promises.divisibility > 1:
            raise ValueError(
                f"the IR promises a multiple of {promises.divisibility}, but got {got}"
            )
        if promises.nonnegative and dtype.is_int() and word >> (dtype.int_bitwidth - 1):
            raise ValueError(f"the IR promises a value whose top bit is clear, but got {got}")
        for earlier, leaf in enumerate(() if self._is_general else self._leaves[:number]):
            if earlier == promises.equals and reading.values[earlier] != word:
                raise ValueError(f"the IR promises the address of '{leaf.name}'")
        return kind
