"""Recipes for TMA descriptors, which the compiler writes and each launch evaluates."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

# A sum of terms. A term is a coefficient, then the numbers of the arguments that it multiplies.
Polynomial = list[list[int]]

ALIGNMENT = 16
FIRST_STRIDE_LIMIT = 2**32
STRIDE_LIMIT = 2**40


class Recipe(TypedDict):
    """A `TensorMap` whose address and strides depend on the kernel's arguments."""

    element_bytes: int
    swizzle_bytes: int
    extents: list[int]
    box: list[int]
    address: Polynomial
    strides: list[Polynomial]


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


def driver_names(element_bytes: int, swizzle_bytes: int) -> tuple[str, str]:
    """The last words of the driver's names for a map's data type and its swizzle."""
    return f"UINT{8 * element_bytes}", f"{swizzle_bytes}B" if swizzle_bytes else "NONE"
