"""Triton's names for the types of a kernel's parameters, such as "*fp16", "i32" and "constexpr"."""

from ..frontend import Argument, Known
from ..language import _tiles, _types


def _name_of(dtype: _types.dtype) -> str:
    if isinstance(dtype, _types.pointer_type):
        return "*" + _name_of(dtype.element_ty)
    return dtype.name.replace("uint", "u").replace("int", "i")


def type_name(described: object) -> object:
    """Of an argument as the front end takes it. A tuple gives a tuple."""
    if isinstance(described, tuple):
        return tuple(map(type_name, described))
    if isinstance(described, _tiles.tensor_descriptor):
        return f"tensordesc<{_name_of(described.dtype)}{list(described.block_shape)}>"
    return _name_of(described.dtype) if isinstance(described, Argument | Known) else "constexpr"
