"""Orders a launch on a GPU with the work on the streams of all its arrays."""

import contextlib
from collections.abc import Collection, Iterator

from . import dlpack, driver
from .arrays import LEGACY_STREAM, Array, Ordering
from .place import Place


@contextlib.contextmanager
def joined(arrays: Collection[Array], place: Place) -> Iterator[None]:
    """Puts the enclosed work after all that is pending on `arrays`, and before what follows.

    That work must go to the stream of `place`.
    """
    stream, device = place.current_stream(), driver.device(place.device)
    others = {array.stream for array in arrays if isinstance(array.stream, int)} - {stream}
    silent = [array.owner for array in arrays if array.stream is Ordering.DLPACK]
    for owner in silent:
        dlpack.export(owner, stream=stream or LEGACY_STREAM)
    for other in others:
        _wait(device, stream, other)
    try:
        yield
    finally:
        for other in others:
            _wait(device, other, stream)
        # DLPack has no way to tell a library of our work. Only once that has finished may the
        # library read the array, or reuse its memory.
        if silent and not is_capturing(place):
            device.finish(stream)


def is_capturing(place: Place) -> bool:
    """Whether work goes into a CUDA graph, and does not run."""
    with driver.device(place.device).current():
        return bool(int(driver.call("cuStreamIsCapturing", place.current_stream())))


def _wait(device: driver.Device, waiting: int, working: int) -> None:
    """Holds back later work on one stream until the other has done what it has now."""
    with device.current():
        event = driver.call("cuEventCreate", driver.cuda.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        try:
            driver.call("cuEventRecord", event, working)
            driver.call("cuStreamWaitEvent", waiting, event, 0)
        finally:
            driver.call("cuEventDestroy", event)
