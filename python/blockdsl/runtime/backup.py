"""Saves the elements of arrays, and puts them back. The gaps of a strided view are left alone."""

import contextlib
import itertools
import math
import types
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy

from .arrays import HOST, Array
from .place import Place

# The driver's limit on the step between the rows of one copy.
_MAX_PITCH = 2**31 - 1


class Region(NamedTuple):
    """An array's elements as runs of `width` bytes. Each axis is an extent and a stride."""

    address: int
    width: int
    axes: tuple[tuple[int, int], ...]  # by ascending stride

    @property
    def size(self) -> int:
        return self.width * math.prod(extent for extent, _ in self.axes)


def region_of(array: Array) -> Region:
    """With the longest runs and the fewest axes, so views of the same elements give the same."""
    begin, end = array.span
    steps = zip(map(abs, array.strides), array.shape, strict=True)
    axes = [(array.element_bytes, 1)]
    for stride, extent in sorted(step for step in steps if step[1] > 1):
        inner_extent, inner_stride = axes[-1]
        if stride % inner_stride == 0 and stride <= inner_extent * inner_stride:
            axes[-1] = inner_extent + (extent - 1) * stride // inner_stride, inner_stride
        else:
            axes.append((extent, stride))
    region = Region(begin, axes[0][0], tuple(axes[1:]))
    # A view whose elements repeat may have more of them than its memory has room for.
    return region if region.size < end - begin else Region(begin, end - begin, ())


class Backup(Protocol):
    def restore(self) -> None:
        """Puts the elements back, in the order of the stream that the kernels run on."""


@contextlib.contextmanager
def backup_of(region: Region, place: Place) -> Iterator[Backup]:
    """A copy of `region`, which is freed at the end."""
    if place.device == HOST:
        yield _HostBackup(region)
    else:
        with contextlib.closing(_GpuBackup(region, place)) as backup:
            backup.save()
            yield backup


def fill_with_zeros(region: Region, place: Place) -> None:
    if not region.size:
        return
    if place.device == HOST:
        _bytes_of(region)[...] = 0
        return
    from . import driver

    stream = place.current_stream()
    with driver.device(place.device).current():
        for address, pitch, rows in _rectangles(region):
            if rows == 1:
                driver.call("cuMemsetD8Async", address, 0, region.width, stream)
            else:
                driver.call("cuMemsetD2D8Async", address, pitch, 0, region.width, rows, stream)


def _bytes_of(region: Region) -> numpy.ndarray:
    """A view of a region of the host's memory."""
    shape, strides = zip(*reversed(region.axes), (region.width, 1), strict=True)
    fields = {"data": (region.address, False), "typestr": "|u1", "shape": shape, "strides": strides}
    return numpy.asarray(types.SimpleNamespace(__array_interface__=fields))


class _HostBackup:
    def __init__(self, region: Region) -> None:
        self._view = _bytes_of(region)
        self._copy = self._view.copy()

    def restore(self) -> None:
        self._view[...] = self._copy


def _rectangles(region: Region) -> Iterator[tuple[int, int, int]]:
    """The address, the pitch and the rows of each piece that the driver can copy in one call."""
    axes = list(region.axes)
    usable = [axis for axis in axes if region.width <= axis[1] <= _MAX_PITCH]
    rows, pitch = max(usable, default=(1, region.width))
    if usable:
        axes.remove((rows, pitch))
    for offsets in itertools.product(*(range(0, n * stride, stride) for n, stride in axes)):
        yield region.address + sum(offsets), pitch, rows


class _GpuBackup:
    """The copy is on the GPU if that leaves as much free as it takes, or else on the host."""

    def __init__(self, region: Region, place: Place) -> None:
        from . import driver

        self._region, self._place, self._device = region, place, driver.device(place.device)
        self._on_host: numpy.ndarray | None = None
        with self._device.current():
            has_room = 2 * region.size <= driver.call("cuMemGetInfo")
            failed, address = driver.cuda.cuMemAlloc(region.size) if has_room else (True, 0)
        if failed:
            self._on_host = numpy.empty(region.size, numpy.uint8)
            address = self._on_host.ctypes.data
        self._address = int(address)

    def save(self) -> None:
        self._copy(restoring=False)
        self._device.finish(self._place.current_stream())

    def restore(self) -> None:
        self._copy(restoring=True)

    def close(self) -> None:
        from . import driver

        self._device.finish(self._place.current_stream())
        if self._on_host is None:
            with self._device.current():
                driver.call("cuMemFree", self._address)

    def _copy(self, restoring: bool) -> None:
        from . import driver

        width, saved, stream = self._region.width, self._address, self._place.current_stream()
        with self._device.current():
            for address, pitch, rows in _rectangles(self._region):
                own = driver.Rows(address, pitch, on_host=False)
                copy = driver.Rows(saved, width, on_host=self._on_host is not None)
                source, target = (copy, own) if restoring else (own, copy)
                driver.copy_rows(source, target, width, rows, stream)
                saved += width * rows
