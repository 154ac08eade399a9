"""Checked launches: the kernel runs on the CPU, and shows each access to the checker first.

On CPU arrays, that is the launch. For a GPU's arrays it is a rehearsal on a copy, and the ordinary
launch follows, so that the results are the GPU's own.
"""

import dataclasses
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from .._mlir._mlir_libs import _site_initialize_0 as native
from ..errors import CompilationError
from .arrays import HOST
from .compiled import CompiledKernel
from .faults import Pointer, explain
from .grid import MAX_GPU_EXTENT, MAX_PROGRAMS, Grid, resolve
from .host import entry_of, words_of
from .place import Place
from .specialization import Specialization
from .storage import HostCopy, mapping_of, storage_of

if TYPE_CHECKING:
    from .jit import JITFunction

_warnings_shown: dict[Any, Any] = {}


class _Call(NamedTuple):
    """The run-time arguments of a launch."""

    pack: Callable[..., bytes]
    values: list[Any]
    pointers: dict[int, Pointer]  # by their places in `values`
    has_bare_address: bool  # whether a pointer parameter was given an integer


def launch_checked(
    kernel: "JITFunction", arguments: dict[str, Any], keywords: dict[str, Any], grid: Any
) -> CompiledKernel:
    """Launches `kernel`, or raises `CheckError` in place of its first bad access."""
    specialization = Specialization(kernel, arguments, keywords)
    call, place = _read(kernel, specialization, arguments), specialization.place()
    if place.device == HOST:
        checked = _compile(specialization)

        def start(grid: Any, slots: bytes) -> CompiledKernel:
            _run(checked, call, resolve(grid, MAX_PROGRAMS))
            return checked

        return specialization.launcher(checked, start)(grid, call.pack(*call.values))

    from .gpu import gpu_launcher

    launch = gpu_launcher(specialization, place)
    if obstacle := _rehearse(specialization, call, place, resolve(grid, MAX_GPU_EXTENT)):
        source = kernel.position_of(kernel.tree)
        message = f"{kernel.__name__} is launched unchecked: {obstacle}"
        warnings.warn_explicit(
            message, RuntimeWarning, source.filename, source.line, registry=_warnings_shown
        )
    return launch(grid, call.pack(*call.values))


def _flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _flatten(item)
    else:
        yield value


def _read(
    kernel: "JITFunction", specialization: Specialization, arguments: dict[str, Any]
) -> _Call:
    values: list[Any] = []
    pointers: dict[int, Pointer] = {}
    for name, argument in arguments.items():
        if (readers := kernel._readers.get(name)) is None:
            continue
        for value in _flatten(argument):
            number = len(values)
            readers[type(value)](value, values)
            if values[number:] and (leaf := specialization.leaves[number]).argument.dtype.is_ptr():
                storage = storage_of(value) if leaf.array else mapping_of(values[number])
                pointers[number] = Pointer(leaf.name, values[number], storage)
    return _Call(specialization.pack, values, pointers, len(pointers) > len(specialization.arrays))


def _compile(specialization: Specialization) -> CompiledKernel:
    options = specialization.options.for_target("cpu")
    return specialization.compile(dataclasses.replace(options, checked=True))


def _rehearse(specialization: Specialization, call: _Call, place: Place, grid: Grid) -> str | None:
    """Checks a launch on a copy of a GPU's arrays. Returns the reason if that cannot be done."""
    from . import driver

    with driver.device(place.device).current():
        if int(driver.call("cuStreamIsCapturing", place.current_stream())):
            return "its stream is capturing a CUDA graph"
    try:
        checked = _compile(specialization)
    except CompilationError as error:
        return f"it does not compile for the CPU ({error.message})"
    if checked._interface.foreign_pointers or call.has_bare_address:
        return "it makes pointers from integers, and the memory behind those cannot be copied"

    copy = HostCopy((pointer.storage for pointer in call.pointers.values()), place)
    moved = call._replace(values=list(call.values), pointers={})
    for number, (name, address, storage) in call.pointers.items():
        distance = copy.distance(storage)
        moved.values[number] = address + distance
        moved.pointers[number] = Pointer(name, address + distance, storage.moved(distance))
    _run(checked, moved, grid)
    return None


def _run(checked: CompiledKernel, call: _Call, grid: Grid) -> None:
    if not all(grid):
        return
    interface, entry, pointers = checked._interface, entry_of(checked), call.pointers
    # Memory that nothing writes has no races, and costs far less to check.
    roots = {site["argument"] for site in interface.sites if site["kind"] != "load"}
    written = [p.storage for number, p in pointers.items() if number in roots or -1 in roots]
    storages = [
        (number, *pointer.storage, any(map(pointer.storage.meets, written)))
        for number, pointer in pointers.items()
    ]
    slots = words_of(call.pack(*call.values))
    fault = native.launch_checked(entry, slots, grid, interface.stack_bytes, storages)
    if fault is None:
        return
    if fault.kind == "assertion":
        raise RuntimeError(fault.message)
    raise explain(fault, interface.sites, pointers)
