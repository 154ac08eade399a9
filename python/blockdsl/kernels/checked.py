"""A launch with BLOCKDSL_CHECK=1.

On CPU arrays, the checked code is the launch. For a GPU's arrays it is a rehearsal on a copy, and
the ordinary launch follows, so that the results are the GPU's own.
"""

from collections.abc import Callable, Sequence

from ..artifact import Artifact
from ..errors import CompilationError, OutsideViewWarning
from ..runtime.checked import Checker
from ..runtime.faults import Pointer, Stray
from ..runtime.grid import MAX_GPU_EXTENT, MAX_PROGRAMS, Grid, resolve
from ..runtime.launcher import Executable
from ..runtime.place import Place
from ..runtime.spans import EVERYWHERE
from ..runtime.storage import mapping_of, storage_of
from ..runtime.views import view_of
from .arguments import Reading
from .diagnostics import warn_at
from .specialization import Specialization


def launch_on_host(checked: Specialization, grid: Sequence[int], reading: Reading) -> Executable:
    """Raises `CheckError` in place of the first bad access."""
    kernel, _ = checked.prepare(reading)
    slots, pointers = checked.pack(*reading.values), _pointers(checked, reading)
    _checker(checked, kernel.artifact).run(resolve(grid, MAX_PROGRAMS), slots, pointers)
    return kernel


def launch_on_gpu(
    plain: Specialization,
    find_checked: Callable[[], Specialization],
    grid: Sequence[int],
    reading: Reading,
) -> Executable:
    """Raises `CheckError` before the GPU starts, or warns that the launch cannot be checked."""
    from ..runtime import streams

    _, launcher = plain.prepare(reading)
    place = plain.place(reading)
    with streams.joined(reading.arrays.values(), place):
        if streams.is_capturing(place):
            obstacle: str | None = "its stream is capturing a CUDA graph"
        else:
            obstacle = _rehearse(find_checked, resolve(grid, MAX_GPU_EXTENT), reading, place)
    if obstacle:
        name, module, filename, line = plain.definition
        warn_at(f"{name} is launched unchecked: {obstacle}", RuntimeWarning, filename, line, module)
    return plain.start(launcher, grid, reading)


def _rehearse(
    find_checked: Callable[[], Specialization], grid: Grid, reading: Reading, place: Place
) -> str | None:
    """Returns the reason if the launch cannot be checked."""
    try:
        checked = find_checked()
        artifact = checked.compile(reading).artifact
    except CompilationError as error:
        return f"it does not compile for the CPU ({error.message})"
    if artifact.interface.foreign_pointers or EVERYWHERE in reading.spans.values():
        return "it makes pointers from integers, and the memory behind those cannot be copied"
    slots, pointers = checked.pack(*reading.values), _pointers(checked, reading)
    _checker(checked, artifact).rehearse(grid, slots, pointers, place)
    return None


def _checker(checked: Specialization, artifact: Artifact) -> Checker:
    def warn(stray: Stray) -> None:
        module = checked.definition.module
        warn_at(stray.message, OutsideViewWarning, stray.filename, stray.line, module)

    return Checker(artifact, warn)


def _pointers(checked: Specialization, reading: Reading) -> dict[int, Pointer]:
    pointers = {}
    for number in reading.spans:
        address, array = reading.values[number] % 2**64, reading.arrays.get(number)
        storage = storage_of(array.owner) if array else mapping_of(address)
        name = checked.leaves[number].name
        pointers[number] = Pointer(name, address, storage, view_of(array, storage))
    return pointers
