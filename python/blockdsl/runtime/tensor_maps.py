"""Recipes for TMA descriptors, which the compiler writes and each launch evaluates."""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..artifact import Interface, Polynomial, Recipe

ALIGNMENT = 16
FIRST_STRIDE_LIMIT = 2**32
STRIDE_LIMIT = 2**40
LINE_BYTES = 128


class TensorMap(NamedTuple):
    """The arguments of `cuTensorMapEncodeTiled`, innermost dimension first."""

    element_bytes: int
    swizzle_bytes: int
    extents: tuple[int, ...]
    box: tuple[int, ...]
    address: int
    strides: tuple[int, ...]


def arguments_used(recipes: Sequence[Recipe]) -> list[int]:
    polynomials = [p for recipe in recipes for p in (recipe["address"], *recipe["strides"])]
    return sorted({number for p in polynomials for term in p for number in term[1:]})


def slot_reader(recipes: Sequence[Recipe], count: int) -> Callable[[bytes], tuple[int, ...]]:
    """Reads the `arguments_used` from a launch's `count` slots."""
    used = arguments_used(recipes)
    return struct.Struct("<" + "".join("q" if n in used else "8x" for n in range(count))).unpack


def evaluate(recipe: Recipe, values: Mapping[int, int] | Sequence[int]) -> TensorMap | None:
    """The map for these argument values, or None if TMA cannot address such a tensor."""

    def value_of(polynomial: Polynomial) -> int:
        return sum(math.prod((values[n] for n in term[1:]), start=term[0]) for term in polynomial)

    address = value_of(recipe["address"]) % 2**64
    strides = tuple(map(value_of, recipe["strides"]))
    if not address or address % ALIGNMENT or (strides and strides[0] >= FIRST_STRIDE_LIMIT):
        return None
    if any(stride % ALIGNMENT or not 0 < stride < STRIDE_LIMIT for stride in strides):
        return None
    extents, box = tuple(recipe["extents"]), tuple(recipe["box"])
    return TensorMap(
        recipe["element_bytes"], recipe["swizzle_bytes"], extents, box, address, strides
    )


def variant_for(maps: Sequence[TensorMap | None], interface: Interface) -> dict[str, bool]:
    """The changes of options, if any, that give the kernel for these maps.

    A row that straddles the cache's lines costs twice the requests, which multicast wins back.
    With other rows, tying blocks together only costs time.
    """
    if None in maps:
        # An addend is often a bias with a stride of 0, which need not cost the operands their maps.
        return {"addends": False} if interface.schedule.get("addends") == 1 else {"tma": False}
    if interface.could_multicast and any(each.strides[0] % LINE_BYTES for each in maps if each):
        return {"multicast": True}
    return {}


def driver_names(element_bytes: int, swizzle_bytes: int) -> tuple[str, str]:
    """The last words of the driver's names for a map's data type and its swizzle."""
    return f"UINT{8 * element_bytes}", f"{swizzle_bytes}B" if swizzle_bytes else "NONE"
