"""Finds the specialisation for a call's arguments, and makes it when there is none."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence

from ..frontend import all_hold
from ..runtime.arrays import HOST
from ..runtime.launcher import Executable
from ..runtime.place import default_place
from . import checked, footprint, hooks, schedules
from .arguments import Reading, read_constexpr
from .binder import make_binder
from .compiled import CompiledKernel
from .shortcuts import Shortcuts
from .specialization import Kernel, Mode, Specialization, specialize

Arguments = tuple[object, ...]  # in the order of the parameters
Keywords = Mapping[str, object]  # the options of a launch

# Bounds the memory of a kernel that is given new objects at each launch.
_MOST_SPECIALIZATIONS = 4096
_CHECKED = Mode(target="cpu", checked=True)


def emulated_target() -> str | None:
    return os.environ.get("BLOCKDSL_EMULATE") or None


def _mode_of_launches() -> Mode:
    return Mode(None, emulated_target())


def _frozen(option: object) -> object:
    return tuple(option.items()) if isinstance(option, dict) else option


class Dispatcher:
    def __init__(self, kernel: Kernel, describe_launch: hooks.Describe | None) -> None:
        source, readers = kernel.source, kernel.readers
        self._kernel, self._describe_launch = kernel, describe_launch
        self._names = list(source.signature.parameters)
        self._readers = [readers.get(name) for name in self._names]
        self._known: dict[Hashable, Specialization] = {}
        self._shortcuts = Shortcuts(source, make_binder(source, self._dispatch))
        # Takes the grid, then the kernel's arguments and the options.
        self.launch: Callable[..., CompiledKernel] = self._shortcuts.launch

    def compile(
        self, arguments: Arguments, keywords: Keywords, target: str | None
    ) -> CompiledKernel:
        """For separate arrays of the same kinds as these."""
        mode = _mode_of_launches() if target is None else Mode(target)
        specialization, reading = self._find(arguments, keywords, mode)
        kernel = specialization.translation.compile(
            large=specialization.large, divisors=specialization.divisors(reading)
        )
        specialization.warn(kernel, reading, is_launch=False)
        return kernel

    def written_arrays(
        self, arguments: Arguments, keywords: Keywords, target: str
    ) -> list[object] | None:
        """The arrays that a launch may write, or None if it may write elsewhere."""
        specialization, reading = self._find(arguments, keywords, Mode(target))
        accesses, arrays = specialization.translation.accesses, reading.arrays
        if accesses.writes_elsewhere or not arrays.keys() >= set(accesses.written):
            return None
        return [arrays[number].owner for number in accesses.written]

    def warm_up(self, arguments: Arguments, keywords: Keywords) -> CompiledKernel:
        """Compiles what a launch would run. Triton's option `arch` asks for another target."""
        if arch := keywords.get("arch"):
            others = {name: value for name, value in keywords.items() if name != "arch"}
            return self.compile(arguments, others, str(arch).replace("sm", "sm_"))
        specialization, reading = self._find(arguments, keywords, _mode_of_launches())
        kernel = specialization.compile(reading)
        if (footprints := footprint.collector()) is None:
            specialization.warn(kernel, reading, is_launch=False)
            return kernel
        specialization.check_memory(reading.arrays, kernel.artifact.interface.accesses)
        specialization.warn(kernel, reading, is_launch=True)
        footprints.append(specialization.footprint(kernel, reading))
        return kernel

    def _dispatch(
        self, grid: Sequence[int], keywords: Keywords, arguments: Arguments
    ) -> Executable:
        if os.environ.get("BLOCKDSL_CHECK") == "1":
            return self._launch_checked(grid, keywords, arguments)
        mode = _mode_of_launches()
        specialization, reading = self._find(arguments, keywords, mode)
        kernel, launcher = specialization.prepare(reading)
        is_final = kernel in specialization.tuned or not schedules.is_wanted(kernel)
        if not is_final and (best := schedules.fastest(specialization, kernel, grid, reading)):
            specialization.prefer(best, reading)
            (kernel, launcher), is_final = specialization.prepare(reading), True
        if hooks.are_set():
            named = dict(zip(self._names, arguments, strict=True))
            place = specialization.place(reading)
            with hooks.around(kernel, place, grid, named, self._describe_launch):
                return specialization.start(launcher, grid, reading)
        needs_python = kernel.artifact.warnings or specialization.reaches_the_host
        if is_final and reading.arrays and not needs_python:
            guards = specialization.translation.guards + hooks.NONE_ARE_SET
            if specialization.device == HOST:
                guards += ((lambda: emulated_target() == mode.emulate, True),)
            self._shortcuts.add(arguments, keywords, specialization.leaves, guards, launcher)
        return specialization.start(launcher, grid, reading)

    def _launch_checked(
        self, grid: Sequence[int], keywords: Keywords, arguments: Arguments
    ) -> Executable:
        _, reading = self._read(arguments, keywords)
        devices = {array.device for array in reading.arrays.values()} or {default_place().device}
        if devices == {HOST}:
            specialization, reading = self._find(arguments, keywords, _CHECKED)
            return checked.launch_on_host(specialization, grid, reading)
        plain, reading = self._find(arguments, keywords, _mode_of_launches())
        return checked.launch_on_gpu(
            plain, lambda: self._find(arguments, keywords, _CHECKED)[0], grid, reading
        )

    def _read(self, arguments: Arguments, keywords: Keywords) -> tuple[Hashable, Reading]:
        """The key is None if an argument is refused. Making a `Specialization` then says why."""
        reading = Reading()
        try:
            answers = [
                (read_constexpr if readers is None else readers[type(value)])(value, reading)
                for readers, value in zip(self._readers, arguments, strict=True)
            ]
        except (TypeError, ValueError):
            return None, reading
        # Without an array, the place may differ at the next launch.
        place = None if reading.arrays else default_place()
        options = [(name, _frozen(value)) for name, value in keywords.items()]
        return (place, *answers, *options), reading

    def _find(
        self, arguments: Arguments, keywords: Keywords, mode: Mode
    ) -> tuple[Specialization, Reading]:
        answers, reading = self._read(arguments, keywords)
        try:
            known = self._known.get((mode, answers))
        except TypeError:
            known = answers = None
        if known is not None and all_hold(known.translation.guards):
            return known, reading
        named = dict(zip(self._names, arguments, strict=True))
        specialization = specialize(self._kernel, named, keywords, mode)
        if answers is None:
            raise TypeError(f"the options of a launch must be hashable, but got {keywords!r}")
        if len(self._known) >= _MOST_SPECIALIZATIONS:
            self._known.clear()
        self._known[mode, answers] = specialization
        return specialization, reading
