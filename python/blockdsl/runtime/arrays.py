"""Finds the memory, element type, device and stream of another library's array."""

import ctypes
import enum
import functools
import math
import os
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy

from . import dlpack
from .spans import EVERYWHERE, Span, strided_span
from .wrappers import MockTensor, TensorWrapper

HOST = -1
ANYWHERE = -2  # the device of what only stands for an array
DEFAULT_STREAM = 0
# The protocols' number for the default stream. They forbid 0, which is ambiguous.
LEGACY_STREAM = 1
# From this many elements on, an offset into an array may not fit in an int32.
LARGE_ELEMENTS = 2**31


class Ordering(enum.Enum):
    """How a launch is ordered after the work that is pending on an array that names no stream."""

    READY = "nothing is pending"
    TORCH = "the work is on torch's current stream"
    DLPACK = "the array's library makes a stream wait, when it is given one"


class Array(NamedTuple):
    owner: Any  # what the launch was given
    address: int  # of the first element
    element: Hashable  # torch's or numpy's dtype, or its name
    element_bytes: int
    shape: Sequence[int]
    byte_strides: Sequence[int] | None  # None if it is contiguous
    span: Span
    device: int  # HOST, or a GPU's number
    stream: int | Ordering
    read_only: bool = False
    flaw: str | None = None  # why no kernel can be launched on it

    @property
    def is_large(self) -> bool:
        begin, end = self.span
        return end - begin >= LARGE_ELEMENTS * self.element_bytes

    @property
    def is_bounded(self) -> bool:
        """Whether it is known where its memory ends."""
        return self.span is not EVERYWHERE

    @property
    def strides(self) -> Sequence[int]:
        """In bytes."""
        if self.byte_strides is not None:
            return self.byte_strides
        axes = range(len(self.shape))
        return [self.element_bytes * math.prod(self.shape[axis + 1 :]) for axis in axes]


def _stand_in(owner: Any, address: int) -> Array:
    flaw = "has no memory: a meta tensor or a mock serves only `warmup` and `compile`"
    span, stream = Span(address, address), Ordering.READY
    return Array(owner, address, owner.dtype, 1, (0,), None, span, ANYWHERE, stream, False, flaw)


def _read_torch(tensor: Any) -> Array:
    if tensor.is_meta:
        return _stand_in(tensor, tensor.itemsize * tensor.storage_offset())
    if not (tensor.is_cuda or tensor.is_cpu):
        raise TypeError(f"a tensor must be on the CPU or a CUDA device, not on '{tensor.device}'")
    try:
        storage, shape, size = tensor.untyped_storage(), tensor.shape, tensor.itemsize
        strides = None if tensor.is_contiguous() else [size * step for step in tensor.stride()]
    except RuntimeError as error:
        raise TypeError(f"a kernel takes only tensors with plain storage ({error})") from None
    base = _address_of(tensor, storage)
    address = base + tensor.storage_offset() * size
    span, flaw = strided_span(address, size, shape, strides), None
    if span.end > address and (not base or span.end > base + storage.nbytes()):
        flaw = "has no memory for its elements: it is fake, freed, or a wrapper of other tensors"
    elif tensor.is_neg():
        flaw = "is lazily negated, so its memory has the other sign; pass its `resolve_neg()`"
    device, stream = (
        (tensor.get_device(), Ordering.TORCH) if tensor.is_cuda else (HOST, Ordering.READY)
    )
    return Array(
        tensor, address, tensor.dtype, size, shape, strides, span, device, stream, False, flaw
    )


def _address_of(tensor: Any, storage: Any) -> int:
    """Of a torch tensor's storage, or 0 if that has no memory."""
    try:
        is_fake = hasattr(tensor, "fake_device")  # torch warns if it is asked for that address
        return 0 if is_fake else int(storage.data_ptr())
    except RuntimeError:
        return 0


def _read_numpy(array: numpy.ndarray) -> Array:
    address, size, shape, strides = array.ctypes.data, array.itemsize, array.shape, array.strides
    span, frozen = strided_span(address, size, shape, strides), not array.flags.writeable
    return Array(
        array, address, array.dtype, size, shape, strides, span, HOST, Ordering.READY, frozen
    )


def _read_cuda_interface(array: Any, interface: dict[str, Any]) -> Array:
    from . import driver

    address, read_only = interface["data"]
    element = numpy.dtype(interface["typestr"])
    size, shape, strides = element.itemsize, interface.get("shape", ()), interface.get("strides")
    if element.kind == "V":  # the interface has no code for bfloat16 or the fp8 types
        element = getattr(array, "dtype", element)
    # An empty array has no address to ask the driver about.
    if hasattr(array, "__dlpack_device__"):
        device = array.__dlpack_device__()[1]
    else:
        device = driver.device_of(address)
    stream = interface.get("stream")
    if stream is None:
        # JAX has the interface from before it had streams.
        is_silent = "stream" not in interface and hasattr(array, "__dlpack__")
        stream = Ordering.DLPACK if is_silent else Ordering.READY
    elif stream == LEGACY_STREAM:
        stream = DEFAULT_STREAM
    span = strided_span(address, size, shape, strides)
    return Array(
        array, address, element, size, shape, strides, span, device, stream, bool(read_only)
    )


def _read_dlpack(array: dlpack.Exporter) -> Array:
    address, element, size, shape, strides, gpu, read_only = dlpack.describe(array)
    span = strided_span(address, size, shape, strides)
    device, stream = (HOST, Ordering.READY) if gpu is None else (gpu, Ordering.DLPACK)
    return Array(array, address, element, size, shape, strides, span, device, stream, read_only)


def _bytes_of(element: Any) -> int:
    """Of one element, given the dtype of any library."""
    return int(getattr(element, "itemsize", None) or numpy.dtype(element).itemsize)


def _read_wrapper(wrapper: TensorWrapper) -> Array:
    array, size = reader_for(type(wrapper.base))(wrapper.base), _bytes_of(wrapper.dtype)
    if size != array.element_bytes:
        count = (array.span.end - array.span.begin) // size
        array = array._replace(element_bytes=size, shape=(count,), byte_strides=None)
    return array._replace(element=wrapper.dtype)


def _read_pointer(owner: Any) -> Array:
    """An object with `data_ptr()` and `dtype`. Unless it has strides, it may lead anywhere."""
    address, size = int(owner.data_ptr()), _bytes_of(owner.dtype)
    shape, strides, span = (), None, EVERYWHERE
    if hasattr(owner, "shape") and callable(getattr(owner, "stride", None)):
        shape, strides = owner.shape, [size * step for step in owner.stride()]
        span = strided_span(address, size, shape, strides)
    device = _device_of_pointer(getattr(owner, "device", None), address)
    is_torchs = device != HOST and "torch" in sys.modules
    stream = Ordering.TORCH if is_torchs else Ordering.READY
    return Array(owner, address, owner.dtype, size, shape, strides, span, device, stream)


def _device_of_pointer(named: object, address: int) -> int:
    """`named` is spelt as torch does, or is None."""
    kind, _, number = str(named).partition(":")
    if kind == "cuda" and number:
        return int(number)
    if kind == "cpu" or not _has_loaded_cuda():
        return HOST
    from . import driver

    return driver.device_of(address) if driver.is_on_a_gpu(address) else HOST


def _has_loaded_cuda() -> bool:
    """Otherwise no address is a GPU's."""
    try:
        ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def is_pinned(array: Array) -> bool:
    """Whether a GPU can reach an array of the host."""
    return is_torch_tensor(type(array.owner)) and bool(array.owner.is_pinned())


def _read_foreign(owner: Any) -> Array:
    # The CUDA interface comes first because it alone names the array's stream.
    if (interface := getattr(owner, "__cuda_array_interface__", None)) is not None:
        array = _read_cuda_interface(owner, interface)
    elif hasattr(owner, "__dlpack__"):
        array = _read_dlpack(owner)
    elif hasattr(owner, "__array_interface__"):
        array = _read_numpy(numpy.asarray(owner, copy=False))
    elif hasattr(owner, "data_ptr") and hasattr(owner, "dtype"):
        array = _read_pointer(owner)
    else:
        raise TypeError(
            f"a kernel cannot take a {type(owner).__name__}: pass an array, a number, None or a "
            "tuple of those, or annotate the parameter with tl.constexpr"
        )
    if not array.address and array.span.end > array.span.begin:
        return array._replace(flaw="has no memory for its elements")
    return array


def is_torch_tensor(kind: type) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(kind, torch.Tensor)


def reader_for(kind: type) -> Callable[[Any], Array]:
    """The function that reads arrays of this type. It raises TypeError for what is no array."""
    if is_torch_tensor(kind):
        return _read_torch
    if issubclass(kind, TensorWrapper):
        return _read_wrapper
    if issubclass(kind, MockTensor):
        return lambda mock: _stand_in(mock, mock.data_ptr())
    return _read_numpy if issubclass(kind, numpy.ndarray) else _read_foreign


@functools.cache
def torch_stream_getter() -> Callable[[int], int]:
    """From a GPU's number to torch's current stream on it, without making a Stream object."""
    getter: Callable[[int], int] = sys.modules["torch"]._C._cuda_getCurrentRawStream
    return getter
