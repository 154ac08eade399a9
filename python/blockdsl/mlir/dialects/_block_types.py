"""The types of the block dialect. `PointerType(type)` casts, as with MLIR's own classes."""

from typing import ClassVar, Self

from ..._mlir import ir

__all__ = ["PointerType", "RingType"]


class _Holder(ir.Type):
    """A type whose one parameter is a type."""

    _prefix: ClassVar[str]

    def __init__(self, type: ir.Type) -> None:
        if not self.isinstance(type):
            raise ValueError(f"{type} is not a {self._prefix[:-1]}")
        super().__init__(type)

    @classmethod
    def isinstance(cls, type: ir.Type) -> bool:
        return str(type).startswith(cls._prefix)

    @classmethod
    def get(cls, held: ir.Type) -> Self:
        return cls(ir.Type.parse(f"{cls._prefix}{held}>", held.context))

    def _held(self) -> ir.Type:
        return ir.Type.parse(str(self).removeprefix(self._prefix)[:-1], self.context)


class PointerType(_Holder):
    """`!block.ptr<f32>`."""

    _prefix = "!block.ptr<"

    @property
    def pointee(self) -> ir.Type:
        return self._held()


class RingType(_Holder):
    """`!block.ring<tensor<64x64xf16>>`."""

    _prefix = "!block.ring<"

    @property
    def tile(self) -> ir.RankedTensorType:
        return self._held()
