"""The types of the language, and `constexpr`. Nothing here builds IR."""

from __future__ import annotations

import enum
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

# Short name: (name in `tl`, bits, bits of the fraction, exponent bias).
_FLOATS = {
    "fp8e4nv": ("float8e4nv", 8, 3, 7),
    "fp8e5": ("float8e5", 8, 2, 15),
    "fp8e4b8": ("float8e4b8", 8, 3, 8),
    "fp8e4b15": ("float8e4b15", 8, 3, 15),
    "fp8e5b16": ("float8e5b16", 8, 2, 16),
    "fp16": ("float16", 16, 10, 15),
    "bf16": ("bfloat16", 16, 7, 127),
    "fp32": ("float32", 32, 23, 127),
    "fp64": ("float64", 64, 52, 1023),
}
_SIGNED = {f"int{bits}": bits for bits in (8, 16, 32, 64)}
_UNSIGNED = {"int1": 1} | {f"uint{bits}": bits for bits in (8, 16, 32, 64)}


def _is_one_of(*names: str) -> Callable[[dtype], bool]:
    def predicate(self: dtype) -> bool:
        return self.name in names

    return predicate


class dtype:
    """The type of a scalar, or of the elements of a block."""

    SINT_TYPES: ClassVar[list[str]] = list(_SIGNED)
    UINT_TYPES: ClassVar[list[str]] = list(_UNSIGNED)
    FP_TYPES: ClassVar[list[str]] = list(_FLOATS)
    STANDARD_FP_TYPES: ClassVar[list[str]] = ["fp16", "bf16", "fp32", "fp64"]
    OTHER_TYPES: ClassVar[list[str]] = ["void"]
    KIND = enum.Enum("KIND", ["BOOLEAN", "INTEGRAL", "FLOATING"], start=0)
    SIGNEDNESS = enum.Enum("SIGNEDNESS", ["SIGNED", "UNSIGNED"], start=0)

    def __init__(self, name: str) -> None:
        self.name = name = unwrap(name)
        if name in _FLOATS:
            _, self.primitive_bitwidth, self.fp_mantissa_width, self.exponent_bias = _FLOATS[name]
        elif name in _SIGNED or name in _UNSIGNED:
            self.primitive_bitwidth = self.int_bitwidth = _SIGNED.get(name) or _UNSIGNED[name]
        elif name == "void":
            self.primitive_bitwidth = 0
        else:
            raise ValueError(f"there is no dtype named {name!r}")

    is_floating = _is_one_of(*_FLOATS)
    is_standard_floating = _is_one_of(*STANDARD_FP_TYPES)
    is_fp8 = _is_one_of(*(name for name in _FLOATS if name.startswith("fp8")))
    is_fp8e4nv = _is_one_of("fp8e4nv")
    is_fp8e4b8 = _is_one_of("fp8e4b8")
    is_fp8e4b15 = _is_one_of("fp8e4b15")
    is_fp8e5 = _is_one_of("fp8e5")
    is_fp8e5b16 = _is_one_of("fp8e5b16")
    is_fp16 = _is_one_of("fp16")
    is_bf16 = _is_one_of("bf16")
    is_fp32 = _is_one_of("fp32")
    is_fp64 = _is_one_of("fp64")
    is_int = _is_one_of(*_SIGNED, *_UNSIGNED)
    is_int_signed = _is_one_of(*_SIGNED)
    is_int_unsigned = _is_one_of(*_UNSIGNED)
    is_bool = is_int1 = _is_one_of("int1")
    is_int8 = _is_one_of("int8")
    is_int16 = _is_one_of("int16")
    is_int32 = _is_one_of("int32")
    is_int64 = _is_one_of("int64")
    is_uint8 = _is_one_of("uint8")
    is_uint16 = _is_one_of("uint16")
    is_uint32 = _is_one_of("uint32")
    is_uint64 = _is_one_of("uint64")
    is_void = _is_one_of("void")

    def is_ptr(self) -> bool:
        """Whether this is a pointer type."""
        return isinstance(self, pointer_type)

    def is_const(self) -> bool:
        """Whether this is the type of a pointer that is only read."""
        return isinstance(self, pointer_type) and self.const

    @staticmethod
    def is_dtype(name: str) -> bool:
        """Whether `dtype(name)` exists."""
        return name in (*_FLOATS, *_SIGNED, *_UNSIGNED, "void")

    def kind(self) -> enum.Enum:
        """A member of `KIND`, whose values are in the order of promotion."""
        return self.KIND(0 if self.is_bool() else 1 if self.is_int() else 2)

    @property
    def int_signedness(self) -> enum.Enum:
        """A member of `SIGNEDNESS`."""
        return self.SIGNEDNESS(0 if self.is_int_signed() else 1)

    def codegen_name(self) -> str:
        """Its name in `tl`."""
        return repr(self).removeprefix("tl.")

    def is_block(self) -> bool:
        """Whether this is the type of a block."""
        return isinstance(self, block_type)

    def get_int_min_value(self) -> int:
        """The smallest value of an integer type."""
        return -(1 << (self.int_bitwidth - 1)) if self.is_int_signed() else 0

    def get_int_max_value(self) -> int:
        """The largest value of an integer type."""
        return self.get_int_min_value() + (1 << self.int_bitwidth) - 1

    def with_element_ty(self, element_ty: dtype) -> dtype:
        """The type with the same shape, and elements of `element_ty`."""
        return block_type(element_ty, self.shape) if isinstance(self, block_type) else element_ty

    @property
    def itemsize(self) -> int:
        """The bytes that one element takes in memory."""
        return (self.primitive_bitwidth + 7) // 8

    @property
    def scalar(self) -> dtype:
        """The type of one element."""
        return self

    def __eq__(self, other: object) -> bool:
        other = unwrap(other)
        return isinstance(other, dtype) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tl.{_FLOATS[self.name][0] if self.name in _FLOATS else self.name}"


class pointer_type(dtype):
    """The type of an address of an `element_ty` in global memory."""

    def __init__(self, element_ty: dtype, address_space: int = 1, const: bool = False) -> None:
        element_ty = unwrap(element_ty)
        if not isinstance(element_ty, dtype) or element_ty.is_block():
            raise TypeError(f"pointer_type takes a dtype such as tl.float32, not {element_ty!r}")
        self.element_ty = element_ty
        self.address_space = address_space
        self.const = const
        self.name = f"pointer<{element_ty}>"
        self.primitive_bitwidth = 64

    def __repr__(self) -> str:
        return f"tl.pointer_type({self.element_ty!r})"


class block_type(dtype):
    """The type of a block: its shape and the type of its elements."""

    def __init__(self, element_ty: dtype, shape: Iterable[int | constexpr]) -> None:
        self.element_ty = element_ty
        self.shape: tuple[int, ...] = tuple(unwrap(extent) for extent in shape)
        self.numel = math.prod(self.shape)
        self.name = f"{element_ty}[{', '.join(map(str, self.shape))}]"

    @property
    def scalar(self) -> dtype:
        """The type of one element."""
        return self.element_ty

    def get_block_shapes(self) -> tuple[int, ...]:
        """The shape."""
        return self.shape

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take in memory."""
        return self.numel * self.element_ty.itemsize

    def __repr__(self) -> str:
        return f"tl.block_type({self.element_ty!r}, {self.shape})"


class const:
    """Annotates a pointer parameter that the kernel only reads. It is a hint."""


class constexpr:
    """Annotates a name whose value is fixed at compile time, or wraps such a value."""

    def __init__(self, value: Any) -> None:
        self.value: Any = unwrap(value)

    def __class_getitem__(cls, _: object) -> type[constexpr]:
        return cls

    def __repr__(self) -> str:
        return f"constexpr[{self.value!r}]"

    def __hash__(self) -> int:
        return hash(self.value)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == unwrap(other))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)


def unwrap(value: Any) -> Any:
    """`value` without its `constexpr` wrapper, if it has one."""
    return value.value if isinstance(value, constexpr) else value


def _forward_operators() -> None:
    """Lets host code compute with a `constexpr` as it would with the value inside."""

    def forward(name: str, reflected: bool = False) -> None:
        function = getattr(operator, f"__{name}__")

        def method(*operands: object) -> constexpr:
            return constexpr(function(*map(unwrap, operands[::-1] if reflected else operands)))

        setattr(constexpr, f"__{'r' * reflected}{name}__", method)

    for name in ("lt", "le", "gt", "ge", "neg", "pos", "invert", "abs", "getitem"):
        forward(name)
    arithmetic = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
    for name in (*arithmetic, "and", "or", "xor", "lshift", "rshift"):
        forward(name)
        forward(name, reflected=True)


_forward_operators()

void = dtype("void")
int1 = dtype("int1")
int8 = dtype("int8")
int16 = dtype("int16")
int32 = dtype("int32")
int64 = dtype("int64")
uint8 = dtype("uint8")
uint16 = dtype("uint16")
uint32 = dtype("uint32")
uint64 = dtype("uint64")
float8e4nv = dtype("fp8e4nv")
float8e5 = dtype("fp8e5")
float8e4b8 = dtype("fp8e4b8")
float8e4b15 = dtype("fp8e4b15")
float8e5b16 = dtype("fp8e5b16")
float16 = dtype("fp16")
bfloat16 = dtype("bf16")
float32 = dtype("fp32")
float64 = dtype("fp64")


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    """The integer type of `bitwidth` bits."""
    return int1 if bitwidth == 1 else dtype(f"{'' if signed else 'u'}int{bitwidth}")


def str_to_ty(name: str, backend: object = None) -> dtype:
    """The type that a signature spells as "i32" or "*fp16"."""
    if name.startswith("*"):
        return pointer_type(str_to_ty(name[1:].removeprefix("k")))
    if integer := re.fullmatch(r"([iu])(\d+)", name):
        return get_int_dtype(int(integer[2]), signed=integer[1] == "i")
    return dtype(name)


def dtype_named(name: str) -> dtype | None:
    """The dtype that `tl` calls `name`, if there is one."""
    value = globals().get(name)
    return value if isinstance(value, dtype) else None
