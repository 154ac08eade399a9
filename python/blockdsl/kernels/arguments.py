"""Specialises a kernel's arguments.

A *reader* takes one argument, adds what the kernel receives at run time to a `Reading`, and returns
something hashable that differs whenever the translation must. A warm launch runs only readers. A
cold one also calls `describe`, which turns their answers into what the front end takes.

`Reading` in python/bindings/Launches.cpp must tell apart all that these do. test_warm_launches.py
holds the two together.
"""

import ctypes
import functools
import numbers
import operator
import struct
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, SupportsInt

import numpy

from ..frontend import Argument, KernelSource, Known, constant_key
from ..language import _tiles, _types
from ..runtime.arrays import Array, Ordering, is_torch_tensor, reader_for
from ..runtime.descriptors import TensorDescriptor
from ..runtime.spans import EVERYWHERE, Span
from ..runtime.wrappers import MockTensor

ALIGNMENT = 16

_SMALL_DIVISORS = 4, 8
_INDEX_TYPES = _types.int32, _types.int64
_FLOAT32_MAX = float(numpy.finfo(numpy.float32).max)
_ELEMENTS = {"bool": "int1", "float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5"}


class Reading:
    """What one launch passes to its kernel. Pointers are given by their places in `values`."""

    __slots__ = ("arrays", "divisors", "spans", "values")

    def __init__(self) -> None:
        self.values: list[Any] = []  # integers and floats
        self.arrays: dict[int, Array] = {}
        # Also of each pointer that is given as a bare address, which may lead anywhere.
        self.spans: dict[int, Span] = {}
        # 4 or 8, of each integer that is a multiple of that but not of 16.
        self.divisors: dict[int, int] = {}


Reader = Callable[[Any, Reading], Hashable]


class _Scalar:
    """A reader's answer for a run-time scalar. There is one of each, so it hashes by identity."""

    def __init__(self, dtype: _types.dtype, divisible: bool, nonnegative: bool) -> None:
        self.argument = Argument(dtype, ALIGNMENT if divisible else 1, nonnegative)


_scalar = functools.cache(_Scalar)
_INT32 = (_scalar(_types.int32, False, True), _scalar(_types.int32, True, True))
_ONE = Known(_types.int32, 1)
_WIDE_ONE = Known(_types.int64, 1)
_FLOAT32 = _scalar(_types.float32, False, False)


class _Constant(NamedTuple):
    """A reader's answer for a compile-time value."""

    key: Hashable


class _ArrayKind(NamedTuple):
    """A reader's answer for an array."""

    element: Hashable
    is_aligned: bool
    device: int
    is_large: bool
    read_only: bool
    follows_torch: bool
    flaw: str | None


def read_constexpr(value: object, reading: Reading) -> Hashable:
    """The reader of a `tl.constexpr` parameter."""
    if type(value) is int:
        return value
    _refuse_arrays(value)
    return constant_key(value)


def _refuse_arrays(value: object) -> None:
    if isinstance(value, tuple | list):
        for item in value:
            _refuse_arrays(item)
    elif is_torch_tensor(type(value)) or isinstance(value, numpy.ndarray):
        raise TypeError("an array cannot be a compile-time value; remove the tl.constexpr")


def _read_constant(value: object, reading: Reading) -> _Constant:
    return _Constant(constant_key(value))


def _read_array(read: Callable[[Any], Array], value: object, reading: Reading) -> _ArrayKind:
    array, number = read(value), len(reading.values)
    reading.values.append(array.address)
    reading.arrays[number], reading.spans[number] = array, array.span
    is_aligned, follows_torch = array.address % ALIGNMENT == 0, array.stream is Ordering.TORCH
    return _ArrayKind(
        array.element,
        is_aligned,
        array.device,
        array.is_large,
        array.read_only,
        follows_torch,
        array.flaw,
    )


def _read_float32(value: float, reading: Reading) -> _Scalar:
    # A C cast turns what is too large into infinity, where `struct` would raise.
    reading.values.append(
        value if -_FLOAT32_MAX < value < _FLOAT32_MAX else ctypes.c_float(value).value
    )
    return _FLOAT32


def _read_float(dtype: _types.dtype, value: float, reading: Reading) -> _Scalar:
    if dtype.is_fp32():
        return _read_float32(float(value), reading)
    if dtype.is_fp64():
        reading.values.append(float(value))
    elif dtype.is_fp16():
        with numpy.errstate(over="ignore"):
            reading.values.append(int(numpy.float16(value).view(numpy.uint16)))
    elif dtype.is_bf16():
        (bits,) = struct.unpack("I", ctypes.c_float(value))
        reading.values.append(
            0x7FC0 if value != value else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        )
    else:
        raise TypeError(f"a scalar argument cannot be {dtype!r}; pass a float and cast it")
    return _scalar(dtype, False, False)


def _read_bool(value: object, reading: Reading) -> _Scalar:
    reading.values.append(1 if value else 0)
    return _scalar(_types.int1, False, False)


def narrowest_type(value: int) -> _types.dtype:
    if -(2**31) <= value < 2**31:
        return _types.int32
    return _types.int64 if value < 2**63 else _types.uint64


class Readers(dict[type, Reader]):
    """The reader for each type of argument, for one run-time parameter."""

    def __init__(self, dtype: _types.dtype | None, on_value: bool, on_alignment: bool) -> None:
        self._dtype = dtype
        self._on_value = on_value
        self._on_alignment = on_value and on_alignment
        if dtype is None and self._on_alignment:
            self[int] = self._read_plain_int

    def __missing__(self, kind: type) -> Reader:
        self[kind] = self._choose(kind)
        return self[kind]

    def _choose(self, kind: type) -> Reader:
        dtype = self._dtype
        if kind is type(None):
            return lambda value, reading: None
        if issubclass(kind, str | KernelSource | _types.dtype | _types.constexpr):
            return _read_constant
        if issubclass(kind, tuple | list):
            return lambda items, reading: (kind, tuple([self[type(x)](x, reading) for x in items]))
        if issubclass(kind, TensorDescriptor):
            return _read_descriptor
        is_bool = issubclass(kind, bool | numpy.bool_)
        if not is_bool and not issubclass(kind, numbers.Real):
            return functools.partial(_read_array, reader_for(kind))
        if is_bool if dtype is None else dtype.is_bool():
            return _read_bool
        if dtype is not None and dtype.is_floating():
            return functools.partial(_read_float, dtype)
        if is_bool or issubclass(kind, numbers.Integral):
            return self._read_int
        if dtype is not None:
            raise TypeError(f"the parameter is annotated {dtype!r}, but got a {kind.__name__}")
        return _read_float32 if kind is float else functools.partial(_read_float, _types.float32)

    def _read_plain_int(self, value: int, reading: Reading) -> Hashable:
        if 1 < value < 2**31 and value & -value not in _SMALL_DIVISORS:
            reading.values.append(value)
            return _INT32[value & 15 == 0]
        return _ONE if value == 1 else self._read_int(value, reading)

    def _read_int(self, number: SupportsInt, reading: Reading) -> Hashable:
        value = int(number)
        dtype = self._dtype or narrowest_type(value)
        if value == 1 and self._on_value and dtype in _INDEX_TYPES:
            return _ONE if dtype == _types.int32 else _WIDE_ONE
        bounds = _types.uint64 if dtype.is_ptr() else dtype
        if not bounds.get_int_min_value() <= value <= bounds.get_int_max_value():
            raise ValueError(f"{value} does not fit in {dtype!r}")
        if dtype.is_ptr():
            reading.spans[len(reading.values)] = EVERYWHERE
        elif self._on_alignment and value & -value in _SMALL_DIVISORS:
            reading.divisors[len(reading.values)] = value & -value
        reading.values.append(value - 2**64 if value >= 2**63 else value)
        # The IR's integers have no sign, so the promise is about the top bit.
        nonnegative = self._on_value and dtype.is_int() and value >> (dtype.int_bitwidth - 1) == 0
        return _scalar(dtype, self._on_alignment and value % ALIGNMENT == 0, nonnegative)

    def describe(self, name: str, value: object, leaves: list["Leaf"]) -> object:
        """`value` as the front end takes it. Appends each of its run-time parts to `leaves`."""
        if isinstance(value, tuple | list):
            items = [
                self.describe(item_name(name, i), item, leaves) for i, item in enumerate(value)
            ]
            return value._make(items) if hasattr(value, "_make") else tuple(items)
        if isinstance(value, TensorDescriptor):
            return _describe_descriptor(name, value, leaves)
        answer = self[type(value)](value, Reading())
        if isinstance(answer, _Constant):
            return _types.unwrap(value)
        if isinstance(answer, _Scalar):
            leaves.append(Leaf(name, answer.argument))
        elif isinstance(answer, _ArrayKind):
            dtype = self._dtype
            if dtype is None or not dtype.is_ptr():
                dtype = _types.pointer_type(element_type(answer.element))
            aligned = self._on_alignment and answer.is_aligned
            leaves.append(Leaf(name, Argument(dtype, ALIGNMENT if aligned else 1)))
        else:
            return answer
        return leaves[-1].argument


_PLAIN = Readers(None, on_value=True, on_alignment=True)
# The reader of each field of a descriptor. None is for a compile-time value.
DESCRIPTOR_FIELDS = {
    "base": _PLAIN,
    "shape": _PLAIN,
    "strides": Readers(_types.int64, on_value=True, on_alignment=True),
    "block_shape": None,
    "padding": None,
    "round_f32_to_tf32": None,
}


def read_argument(readers: Readers | None, value: object, reading: Reading) -> Hashable:
    return (read_constexpr if readers is None else readers[type(value)])(value, reading)


def _read_descriptor(descriptor: TensorDescriptor, reading: Reading) -> Hashable:
    fields = DESCRIPTOR_FIELDS.items()
    return tuple([read_argument(each, getattr(descriptor, name), reading) for name, each in fields])


def _describe_descriptor(name: str, descriptor: TensorDescriptor, leaves: list["Leaf"]) -> object:
    descriptor.check()
    fields: dict[str, Any] = {}
    for field, readers in DESCRIPTOR_FIELDS.items():
        value = getattr(descriptor, field)
        fields[field] = readers.describe(f"{name}.{field}", value, leaves) if readers else value
    base, sizes = fields["base"], (*fields["shape"], *fields["strides"])
    if not (isinstance(base, Argument) and base.dtype.is_ptr()):
        raise TypeError(f"a descriptor's base must be an array, not {descriptor.base!r}")
    if not all(isinstance(x, Argument | Known) and x.dtype in _INDEX_TYPES for x in sizes):
        raise TypeError(f"a descriptor's shape must be integers, not {descriptor.shape}")
    fields["block_shape"] = tuple(map(operator.index, descriptor.block_shape))
    return _tiles.tensor_descriptor(**fields)


class Leaf(NamedTuple):
    """One run-time argument of the compiled function."""

    name: str
    argument: Argument


def item_name(name: str, number: int) -> str:
    """What messages call an item of a tuple."""
    return f"{name}[{number}]"


def with_mocks(value: object) -> object:
    """A run-time argument of `warmup` or `compile`, where torch's dtypes stand for arrays."""
    if isinstance(value, tuple | list):
        items = [with_mocks(item) for item in value]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    return MockTensor.wrap_dtype(value)


def describe_constant(value: object) -> object:
    """A compile-time argument as the front end takes it."""
    _refuse_arrays(value)
    return value.item() if isinstance(value, numpy.generic) else _types.unwrap(value)


def array_dtype_name(element: _types.dtype) -> str:
    """What torch and numpy call a type of the language."""
    name = element.codegen_name()
    return next((theirs for theirs, ours in _ELEMENTS.items() if ours == name), name)


def element_type(element: object) -> _types.dtype:
    """The type in the language for a dtype of torch, numpy or the language."""
    if isinstance(element, _types.dtype):
        return element
    name = str(element).removeprefix("torch.")
    dtype = _types.dtype_named(_ELEMENTS.get(name, name))
    if dtype is None or dtype.is_void():
        raise TypeError(f"kernels have no element type {name}; view the array as another type")
    return dtype
