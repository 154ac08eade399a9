"""Finds the memory behind an array, and copies a GPU's to the host."""

import ctypes
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy

from .arrays import _capsule_name, _capsule_pointer, _DLTensor, _DLVersioned, is_torch_tensor
from .place import Place

_ALIGNMENT = 256  # A copy keeps its addresses modulo this.


class Span(NamedTuple):
    """The addresses from `begin` up to `end`."""

    begin: int
    end: int

    def meets(self, other: "Span") -> bool:
        return self.begin < other.end and other.begin < self.end

    def holds(self, other: "Span") -> bool:
        return self.begin <= other.begin and other.end <= self.end

    def moved(self, distance: int) -> "Span":
        return Span(self.begin + distance, self.end + distance)


def storage_of(array: Any) -> Span:
    """The memory of `array`, or for a view that of the array which it looks into."""
    span = _own_span(array)
    assert span is not None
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


def _base(array: Any) -> Any:
    return array.obj if isinstance(array, memoryview) else getattr(array, "base", None)


def _own_span(array: Any) -> Span | None:
    if is_torch_tensor(type(array)):
        storage = array.untyped_storage()
        return Span(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    if isinstance(array, numpy.ndarray):
        return _strided_span(array.ctypes.data, array.itemsize, array.shape, array.strides)
    if hasattr(array, "__cuda_array_interface__"):
        fields = array.__cuda_array_interface__
        size = numpy.dtype(fields["typestr"]).itemsize
        return _strided_span(fields["data"][0], size, fields["shape"], fields.get("strides"))
    if hasattr(array, "__dlpack__"):
        return _dlpack_span(array)
    if hasattr(array, "__array_interface__"):
        return _own_span(numpy.asarray(array))
    try:
        return _own_span(numpy.frombuffer(array, numpy.uint8))
    except (TypeError, ValueError, BufferError):
        return None


def _dlpack_span(array: Any) -> Span:
    try:
        capsule = array.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:
        capsule = array.__dlpack__()
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    versioned = name == b"dltensor_versioned"
    tensor = (
        _DLVersioned.from_address(pointer).tensor if versioned else _DLTensor.from_address(pointer)
    )
    axes = ctypes.c_int64 * tensor.rank
    size = tensor.bits // 8
    shape = list(axes.from_address(tensor.shape)) if tensor.rank else []
    strides = [size * n for n in axes.from_address(tensor.strides)] if tensor.strides else None
    return _strided_span(tensor.data + tensor.byte_offset, size, shape, strides)


def _strided_span(
    address: int, element_bytes: int, shape: Sequence[int], strides: Sequence[int] | None
) -> Span:
    """`strides` count bytes. Without them, the array is contiguous."""
    if strides is None or 0 in shape:
        return Span(address, address + element_bytes * math.prod(shape))
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    below, above = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
    return Span(address + below, address + above + element_bytes)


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

        self._parts: list[tuple[Span, int, Any]] = []  # with the distance to its copy, and that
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
