"""Reads what an array says of itself through DLPack."""

import ctypes
from typing import Any, NamedTuple, Protocol


class Exporter(Protocol):
    def __dlpack__(self, **options: Any) -> object: ...


class Description(NamedTuple):
    address: int
    element: str
    element_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes; None if the array is contiguous
    gpu: int | None
    read_only: bool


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


def export(array: Exporter, **options: int) -> object:
    """A capsule for the array's own memory."""
    try:
        return array.__dlpack__(max_version=(1, 0), copy=False, **options)
    except TypeError:  # the protocol's way to find a producer from before version 1
        return array.__dlpack__(**options)


def describe(array: Exporter) -> Description:
    """The capsule is only looked at. `array` itself keeps the memory alive during the launch."""
    capsule = export(array)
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
    axes, size = ctypes.c_int64 * tensor.rank, tensor.bits // 8
    return Description(
        address=tensor.data + tensor.byte_offset,
        element=_DL_ELEMENTS[tensor.code].format(tensor.bits),
        element_bytes=size,
        shape=tuple(axes.from_address(tensor.shape)) if tensor.rank else (),
        strides=tuple(size * n for n in axes.from_address(tensor.strides))
        if tensor.strides
        else None,
        gpu=None if tensor.device_type in (_DL_CPU, _DL_CUDA_HOST) else tensor.device_id,
        read_only=bool(flags & _DL_READ_ONLY),
    )
