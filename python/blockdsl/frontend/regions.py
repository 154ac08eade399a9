"""Blocks that are filled before the op that will own them exists.

The results of an `scf.if`, and even whether a loop is an `scf.for`, are known only once the body
has been translated. So bodies are built inside a temporary op, and then moved.
"""

from __future__ import annotations

from collections.abc import Sequence

from .._mlir import ir
from .._mlir.dialects import scf
from ..language import _ir
from ..language._tensor import append, tensor
from .structure import LeafType


class Draft:
    """A temporary op that holds `count` blocks."""

    def __init__(self, count: int) -> None:
        builder = _ir.builder()
        self._op = scf.ExecuteRegionOp([], loc=builder.location, ip=builder.insertion_point)
        self.blocks = [self._op.region.blocks.append() for _ in range(count)]

    def discard(self) -> None:
        self._op.erase()

    def finish(self, op: ir.OpView, results: Sequence[LeafType]) -> list[tensor]:
        """Makes one of the blocks the body of each region of `op`, and gives the op's results."""
        _ir.builder().spend(_ir.STEPS_OF_A_BODY * len(self.blocks))
        for block, region in zip(self.blocks, op.regions, strict=True):
            for empty in list(region.blocks):  # The op's class made it.
                empty.append_to(self._op.region)
            block.append_to(region)
        self.discard()
        return [tensor(value, *type) for value, type in zip(op.results, results, strict=True)]


def add_argument(block: ir.Block, type: LeafType) -> tensor:
    return tensor(block.add_argument(_ir.ir_type(*type), _ir.builder().location), *type)


def ir_types(types: Sequence[LeafType]) -> list[ir.Type]:
    return [_ir.ir_type(*type) for type in types]


def emit_yield(values: list[tensor]) -> None:
    append(scf.YieldOp, values)
