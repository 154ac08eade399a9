"""The attributes of the block dialect. `FeedAttr(attribute)` casts, as with MLIR's own classes."""

import enum
import json
import re
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

from ..._mlir import ir
from ..._mlir.dialects.block import CacheMode, Eviction, MmaKind, RingKind

__all__ = [
    "ArraysAttr",
    "CacheModeAttr",
    "ChoicesAttr",
    "Digit",
    "DotPlanAttr",
    "EvictionAttr",
    "FeedAttr",
    "HostLaunchAttr",
    "LaunchAttr",
    "LayoutAttr",
    "LoopPlanAttr",
    "ScheduleAttr",
    "SharedAttr",
    "SiteAttr",
    "TargetAttr",
    "TensorMapAttr",
]

_PUNCTUATION = re.compile(r'"(?:\\.|[^"\\])*"|[][<>(),]')
_PLAIN = re.compile(r'-?\d+|true|false|"\w*"|\[[-\d, ]*\]')


class _Attribute(ir.Attribute):
    _mnemonic: ClassVar[str]

    def __init__(self, attribute: ir.Attribute) -> None:
        if not self.isinstance(attribute):
            raise ValueError(f"{attribute} is not a #block.{self._mnemonic}")
        super().__init__(attribute)

    @classmethod
    def isinstance(cls, attribute: ir.Attribute) -> bool:
        return str(attribute).startswith(f"#block.{cls._mnemonic}<")

    @classmethod
    def _of(cls, parameters: str, context: ir.Context | None) -> Self:
        return cls(ir.Attribute.parse(f"#block.{cls._mnemonic}<{parameters}>", context))

    def _parameters(self) -> dict[str, str]:
        """The text of each, by its name, which may be empty."""
        text = str(self).partition("<")[2][:-1] + ","
        found: dict[str, str] = {}
        start = depth = 0
        for token in _PUNCTUATION.finditer(text):
            depth += (token[0] in "[<(") - (token[0] in "]>)")
            if token[0] == "," and depth == 0:
                parameter, start = text[start : token.start()].strip(), token.end()
                name, value = parameter.split(" = ", 1) if " = " in parameter else ("", parameter)
                found |= {name: value} if value else {}
        return found


class _Record(_Attribute):
    """A field is a number, a bool, a string, a list of numbers, an enum or an attribute."""

    _kinds: ClassVar[type[enum.Enum] | None] = None  # of the field `kind`

    @classmethod
    def get(cls, context: ir.Context | None = None, **fields: Any) -> Self:
        def spelt(value: Any) -> str:
            return str(value) if isinstance(value, enum.Enum | ir.Attribute) else json.dumps(value)

        return cls._of(", ".join(f"{name} = {spelt(x)}" for name, x in fields.items()), context)

    @property
    def fields(self) -> dict[str, Any]:
        """Those that do not have their default."""

        def read(name: str, text: str) -> Any:
            if name == "kind" and self._kinds:
                return _case(self._kinds, text)
            if _PLAIN.fullmatch(text):
                return json.loads(text)
            return ir.Attribute.parse(text, self.context)

        return {name: read(name, text) for name, text in self._parameters().items()}

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for some fields."""
        return self.get(self.context, **self.fields | changes)


def _case(cases: type[enum.Enum], keyword: str) -> Any:
    return next(case for case in cases if str(case) == keyword)


class TargetAttr(_Record):
    """`#block.target`: the chip and the author's hints."""

    _mnemonic = "target"


class ChoicesAttr(_Record):
    """`#block.choices`: what the option `schedule` fixes, and after planning all the choices."""

    _mnemonic = "choices"


class ScheduleAttr(_Record):
    """`#block.schedule`: the warps and registers that follow from the choices."""

    _mnemonic = "schedule"


class DotPlanAttr(_Record):
    """`#block.dot_plan`: how one product is computed. Its `kind` is an `MmaKind`."""

    _mnemonic, _kinds = "dot_plan", MmaKind


class FeedAttr(_Record):
    """`#block.feed`: the ring that a load fills. Its `kind` is a `RingKind`."""

    _mnemonic, _kinds = "feed", RingKind


class LoopPlanAttr(_Record):
    """`#block.loop_plan`: what a loop may spend to hide latency."""

    _mnemonic = "loop_plan"


class ArraysAttr(_Record):
    """`#block.arrays`: the arguments that a kernel may read and write through."""

    _mnemonic = "arrays"


class TensorMapAttr(_Record):
    """`#block.tensor_map`: how the launcher encodes one tensor map."""

    _mnemonic = "tensor_map"


class LaunchAttr(_Record):
    """`#block.launch`: how a kernel is launched on a GPU."""

    _mnemonic = "launch"


class SiteAttr(_Record):
    """`#block.site`: an access that a checked launch may have to describe."""

    _mnemonic = "site"


class HostLaunchAttr(_Record):
    """`#block.host_launch`: how a kernel is launched on the CPU."""

    _mnemonic = "host_launch"


class Digit(NamedTuple):
    """A digit of a register's, lane's or warp's number. Without an axis, it makes copies."""

    extent: int
    stride: int = 0
    axis: int | None = None

    def __str__(self) -> str:
        return f"{self.extent}:{self.stride}" + f" d{self.axis}" * (self.axis is not None)


class LayoutAttr(_Attribute):
    """`#block.layout`: which register of which thread holds each element of a block."""

    _mnemonic = "layout"

    @classmethod
    def get(
        cls,
        reg: Sequence[Digit],
        lane: Sequence[Digit],
        warp: Sequence[Digit],
        context: ir.Context | None = None,
    ) -> Self:
        levels = (", ".join(str(Digit(*digit)) for digit in level) for level in (reg, lane, warp))
        return cls._of("reg = [{}], lane = [{}], warp = [{}]".format(*levels), context)

    @property
    def fields(self) -> dict[str, list[Digit]]:
        """The digits of `reg`, `lane` and `warp`, least significant first."""
        return {
            level: [Digit(*map(int, re.findall(r"\d+", x))) for x in text[1:-1].split(",") if x]
            for level, text in self._parameters().items()
        }


class SharedAttr(_Attribute):
    """`#block.shared`: a block's arrangement in shared memory."""

    _mnemonic = "shared"

    @classmethod
    def get(
        cls, shape: Sequence[int], axis: int, panel: int, context: ir.Context | None = None
    ) -> Self:
        return cls._of(f"{list(shape)}, axis = {axis}, panel = {panel}", context)

    @property
    def fields(self) -> dict[str, Any]:
        return {name or "shape": json.loads(text) for name, text in self._parameters().items()}


class _Keyword(_Attribute):
    _cases: ClassVar[type[enum.Enum]]

    @classmethod
    def get(cls, value: enum.Enum, context: ir.Context | None = None) -> Self:
        return cls._of(str(value), context)

    @property
    def fields(self) -> dict[str, Any]:
        return {"value": _case(self._cases, self._parameters()[""])}


class CacheModeAttr(_Keyword):
    """`#block.cache`, whose `value` is a `CacheMode`."""

    _mnemonic, _cases = "cache", CacheMode


class EvictionAttr(_Keyword):
    """`#block.evict`, whose `value` is an `Eviction`."""

    _mnemonic, _cases = "evict", Eviction
