"""Finds the memory behind an array, and copies a GPU's to the host."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy

from .arrays import is_torch_tensor, reader_for
from .place import Place
from .spans import EVERYWHERE, Span

_ALIGNMENT = 256  # A copy keeps its addresses modulo this.


def storage_of(array: object) -> Span:
    """The memory of `array`, or for a view that of the array which it looks into."""
    span = _own_span(array)
    assert span is not None
    if span is EVERYWHERE:
        return mapping_of(reader_for(type(array))(array).address)
    while (array := _base(array)) is not None:
        # A view that `as_strided` made may claim more than its base has, so the last base counts.
        wider = _own_span(array)
        if wider is not None and (wider.meets(span) or wider.holds(span)):
            span = wider
    return span


def mapping_of(address: int) -> Span:
    """The run of this process's readable memory that holds `address`. It is empty if none does."""
    begin = end = 0
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, *_ = line.split()
        low, high = (int(part, 16) for part in addresses.split(b"-"))
        if permissions.startswith(b"r") and (low == end or low <= address):
            begin, end = begin if low == end else low, high
    return Span(begin, end) if begin <= address < end else Span(address, address)


def _base(array: object) -> object:
    return array.obj if isinstance(array, memoryview) else getattr(array, "base", None)


def _own_span(array: Any) -> Span | None:
    if is_torch_tensor(type(array)):
        storage = array.untyped_storage()
        return Span(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    try:
        return reader_for(type(array))(array).span
    except (TypeError, BufferError):
        pass
    try:
        return _own_span(numpy.frombuffer(array, numpy.uint8))
    except (TypeError, ValueError, BufferError):
        return None


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.begin < merged[-1].end:
            merged[-1] = Span(merged[-1].begin, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


class HostCopy:
    """Some of a GPU's memory, once its stream has finished. Spans that overlap still do here."""

    def __init__(self, spans: Iterable[Span], place: Place) -> None:
        from . import driver

        # Each span, the distance to its copy, and that copy.
        self._parts: list[tuple[Span, int, numpy.ndarray]] = []
        with driver.device(place.device).current():
            driver.call("cuStreamSynchronize", place.current_stream())
            for span in _merged(spans):
                size = span.end - span.begin
                memory = numpy.empty(size + _ALIGNMENT, numpy.uint8)
                begin = memory.ctypes.data + (span.begin - memory.ctypes.data) % _ALIGNMENT
                if size:
                    driver.call("cuMemcpyDtoH", begin, span.begin, size)
                self._parts.append((span, begin - span.begin, memory))

    def distance(self, span: Span) -> int:
        """What to add to an address in `span` to reach its copy."""
        return next(distance for whole, distance, _ in self._parts if whole.holds(span))
