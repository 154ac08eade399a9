"""Finds the address, element type and device of another library's array.

Each reader appends the address to `values`, and returns the fields of an `ArrayFacts` as a plain
tuple, which is quicker to make.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

HOST = -1
DEFAULT_STREAM = 0


class ArrayFacts(NamedTuple):
    element: Any  # torch's or numpy's dtype, or its name
    device: int  # HOST, or a GPU's number
    stream: int | None  # None for torch's current stream
    misaligned: bool  # the address is no multiple of 16
    read_only: bool


Reader = Callable[[Any, list[Any]], Any]


def _read_torch(tensor: Any, values: list[Any]) -> tuple[Any, ...]:
    try:
        address = tensor.data_ptr()
    except RuntimeError as error:
        raise TypeError(f"a kernel takes only tensors with plain storage ({error})") from None
    values.append(address)
    if tensor.is_cuda:
        return tensor.dtype, tensor.get_device(), None, address & 15 != 0, False
    if not tensor.is_cpu:
        raise TypeError(f"a tensor must be on the CPU or a CUDA device, not on '{tensor.device}'")
    return tensor.dtype, HOST, None, address & 15 != 0, False


def _read_numpy(array: Any, values: list[Any]) -> tuple[Any, ...]:
    address = array.ctypes.data
    values.append(address)
    return array.dtype, HOST, None, address & 15 != 0, not array.flags.writeable


def _read_array_interface(array: Any, values: list[Any]) -> tuple[Any, ...]:
    return _read_numpy(numpy.asarray(array, copy=False), values)


def _read_cuda_interface(array: Any, values: list[Any]) -> tuple[Any, ...]:
    from . import driver

    interface = array.__cuda_array_interface__
    address, read_only = interface["data"]
    values.append(address)
    element = numpy.dtype(interface["typestr"])
    if element.kind == "V":  # the interface has no code for bfloat16 or the fp8 types
        element = getattr(array, "dtype", element)
    # An empty array has no address to ask the driver about.
    if hasattr(array, "__dlpack_device__"):
        device = array.__dlpack_device__()[1]
    else:
        device = driver.device_of(address)
    stream = interface.get("stream") or DEFAULT_STREAM
    return element, device, stream, address & 15 != 0, bool(read_only)


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


class _DLVersioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


_DL_CPU, _DL_CUDA, _DL_CUDA_HOST, _DL_CUDA_MANAGED = 1, 2, 3, 13
_DL_READ_ONLY, _DL_COPIED = 1, 2
_DL_ELEMENTS = {
    0: "int{}",
    1: "uint{}",
    2: "float{}",
    4: "bfloat{}",
    5: "complex{}",
    6: "bool",
    10: "float8_e4m3fn",
    12: "float8_e5m2",
}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _read_dlpack(array: Any, values: list[Any]) -> tuple[Any, ...]:
    """The capsule is only looked at. `array` itself keeps the memory alive during the launch."""
    try:
        capsule = array.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:  # the protocol's way to find a producer from before version 1
        capsule = array.__dlpack__()
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        versioned = _DLVersioned.from_address(pointer)
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor, flags = _DLTensor.from_address(pointer), 0
    if flags & _DL_COPIED:
        raise TypeError("the array exports only a copy of its memory")
    if tensor.device_type not in (_DL_CPU, _DL_CUDA, _DL_CUDA_HOST, _DL_CUDA_MANAGED):
        raise TypeError(f"DLPack device type {tensor.device_type} is neither the CPU nor CUDA")
    if tensor.code not in _DL_ELEMENTS or tensor.lanes != 1:
        raise TypeError(f"kernels lack DLPack's type {tensor.code} with {tensor.lanes} lanes")
    address = tensor.data + tensor.byte_offset
    values.append(address)
    device = HOST if tensor.device_type in (_DL_CPU, _DL_CUDA_HOST) else tensor.device_id
    element = _DL_ELEMENTS[tensor.code].format(tensor.bits)
    return element, device, DEFAULT_STREAM, address & 15 != 0, bool(flags & _DL_READ_ONLY)


def _read_foreign(array: Any, values: list[Any]) -> tuple[Any, ...]:
    # The CUDA interface comes first because it alone names the array's stream.
    if hasattr(array, "__cuda_array_interface__"):
        return _read_cuda_interface(array, values)
    if hasattr(array, "__dlpack__"):
        return _read_dlpack(array, values)
    if hasattr(array, "__array_interface__"):
        return _read_array_interface(array, values)
    raise TypeError(
        f"a kernel cannot take a {type(array).__name__}: pass an array, a number, None or a tuple "
        "of those, or annotate the parameter with tl.constexpr"
    )


def is_torch_tensor(kind: type) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(kind, torch.Tensor)


def reader_for(kind: type) -> Reader:
    if is_torch_tensor(kind):
        return _read_torch
    return _read_numpy if issubclass(kind, numpy.ndarray) else _read_foreign


@functools.cache
def torch_stream_getter() -> Callable[[int], int]:
    """From a GPU's number to torch's current stream on it, without making a Stream object."""
    getter: Callable[[int], int] = sys.modules["torch"]._C._cuda_getCurrentRawStream
    return getter
