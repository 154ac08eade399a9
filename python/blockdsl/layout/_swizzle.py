"""The permutation of offsets that spreads a tile's columns over shared memory's banks."""

from __future__ import annotations

from dataclasses import dataclass

from .._mlir._mlir_libs import _site_initialize_0 as native
from ._nested import integer

_MAX_BITS = 31


@dataclass(frozen=True)
class Swizzle:
    """XORs the `bits` bits above an offset's lowest `base` with those `shift` places higher.

    With a negative `shift`, it is the higher bits that change.
    """

    bits: int
    base: int
    shift: int

    def __post_init__(self) -> None:
        for name in ("bits", "base", "shift"):
            object.__setattr__(self, name, integer(getattr(self, name), f"a swizzle's `{name}`"))
        if self.bits < 0 or self.base < 0:
            raise ValueError(f"{self!r} has a negative `bits` or `base`")
        if abs(self.shift) < self.bits:
            raise ValueError(f"the two fields of {self!r} overlap; shift by at least {self.bits}")
        if self._width > _MAX_BITS:
            raise ValueError(f"{self!r} spans {self._width} bits, and the limit is {_MAX_BITS}")

    @property
    def _width(self) -> int:
        return self.base + abs(self.shift) + self.bits

    def __call__(self, offset: int) -> int:
        offset = integer(offset, "an offset")
        mask = (2**self.bits - 1) << (self.base + max(-self.shift, 0))
        low = offset % 2**self._width
        return offset - low + native.layout.swizzle(low, mask, self.shift)

    def __str__(self) -> str:
        return f"Sw<{self.bits},{self.base},{self.shift}>"
