"""The counters from which the blocks of a dynamic kernel draw their programs.

A launch leaves its counter at 0, so all launches on one stream can share it. A CUDA graph may be
replayed on any stream, and gets none.
"""

import functools
import threading

from . import driver

_MOST_STREAMS = 1024
_BYTES = 4


class Counters:
    """Those of one GPU."""

    def __init__(self, device: driver.Device) -> None:
        self._device, self._lock = device, threading.Lock()
        self._memory = 0
        self._of_stream: dict[int, int] = {}

    def for_stream(self, stream: int) -> int:
        """The address of the stream's counter, or 0 if there can be none."""
        failed, capturing = driver.cuda.cuStreamIsCapturing(stream)
        if failed or int(capturing):
            return 0
        # A handle may be used again, or stand for another stream in each thread. An id never does.
        failed, identity = driver.cuda.cuStreamGetId(stream)
        if failed:
            return 0
        return self._of_stream.get(identity) or self._add(identity, stream)

    def _add(self, identity: int, stream: int) -> int:
        with self._lock, self._device.current():
            if identity not in self._of_stream and len(self._of_stream) < _MOST_STREAMS:
                self._memory = self._memory or _allocate(_MOST_STREAMS * _BYTES)
                address = self._memory + len(self._of_stream) * _BYTES
                driver.call("cuMemsetD32Async", address, 0, 1, stream)
                self._of_stream[identity] = address
            return self._of_stream.get(identity, 0)


def _allocate(size: int) -> int:
    """In the usual mode, an allocation would break a capture on any other stream."""
    relaxed = driver.cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    usual = driver.call("cuThreadExchangeStreamCaptureMode", relaxed)
    try:
        return int(driver.call("cuMemAlloc", size))
    finally:
        driver.call("cuThreadExchangeStreamCaptureMode", usual)


of = functools.cache(Counters)
