"""The ops of the block dialect, its pointer type, and the attributes that steer its passes."""

from typing import ClassVar, Self

from ..._mlir import ir as _ir
from ..._mlir._mlir_libs import _site_initialize_0 as _native
from ..._mlir.dialects.block import *  # noqa: F403
from ...compiler import records as _records


class PointerType(_ir.Type):
    """`!block.ptr<f32>`. `PointerType(type)` casts, as with MLIR's own classes."""

    def __init__(self, type: _ir.Type) -> None:
        if not self.isinstance(type):
            raise ValueError(f"{type} is not a pointer type")
        super().__init__(type)

    @staticmethod
    def isinstance(type: _ir.Type) -> bool:
        return str(type).startswith("!block.ptr<")

    @classmethod
    def get(cls, pointee: _ir.Type) -> Self:
        return cls(_native.pointer_type(pointee))

    @property
    def pointee(self) -> _ir.Type:
        return _ir.Type.parse(str(self).removeprefix("!block.ptr<")[:-1], self.context)


class _Record(_ir.Attribute):
    _kind: ClassVar[str]

    def __init__(self, attribute: _ir.Attribute) -> None:
        if not self.isinstance(attribute):
            raise ValueError(f"{attribute} is not a #block.{self._kind}")
        super().__init__(attribute)

    @classmethod
    def isinstance(cls, attribute: _ir.Attribute) -> bool:
        return str(attribute).startswith(f"#block.{cls._kind}<")

    @classmethod
    def get(cls, context: _ir.Context | None = None, **fields: _records.Field) -> Self:
        return cls(_records.make_record(cls._kind, fields, context))

    @property
    def fields(self) -> dict[str, _records.Field]:
        """Those that do not have their default."""
        return _records.fields_of(self)


class TargetAttr(_Record):
    """`#block.target`: the chip and the author's hints."""

    _kind = "target"


class ChoicesAttr(_Record):
    """`#block.choices`: what the option `schedule` fixes, and after planning all the choices."""

    _kind = "choices"


class ScheduleAttr(_Record):
    """`#block.schedule`: the warps and registers that follow from the choices."""

    _kind = "schedule"
