"""Describes a random kernel's arguments. A plain int is a run-time scalar."""

import enum
from typing import NamedTuple


class Role(enum.Enum):
    """What an array is for, and the range of the integers that it starts with."""

    INPUT = range(-3, 4)
    OUTPUT = range(9, 14)  # larger than the inputs, so that a missing store shows
    WORKSPACE = range(-2, 4)  # read and written, perhaps through several arguments
    COUNTS = range(5)  # a workspace of offsets and trip counts
    NUMBERS = range(1024)  # each element is its own index, so a kernel can load any of them


class Array(NamedTuple):
    """An argument that points `origin` elements into its own memory, or into that of `owner`."""

    dtype: str
    size: int
    origin: int
    role: Role
    owner: str | None = None

    def __repr__(self):
        return f"{self.owner or self.role.name.lower()}({self.dtype} x {self.size})[{self.origin}:]"


class Constant(int):
    """The argument of a `tl.constexpr` parameter."""
