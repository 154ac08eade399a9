"""Blocks that are filled before the op that will own them exists.

The results of an `scf.if`, and even whether a loop is an `scf.for`, are known only once the body
has been translated. So bodies are built inside a temporary op, and then moved.
"""

from __future__ import annotations

from collections.abc import Sequence

from .._mlir import ir
from .._mlir.dialects import scf
from ..language._interface import (
    STEPS_OF_A_BODY,
    TensorType,
    builder,
    tensor,
)


class Draft:
    """A temporary op that holds `count` blocks."""

    def __init__(self, count: int) -> None:
        state = builder()
        self._op = scf.ExecuteRegionOp([], loc=state.location, ip=state.insertion_point)
        self.blocks = [self._op.region.blocks.append() for _ in range(count)]

    def discard(self) -> None:
        self._op.erase()

    def finish(self, op: ir.OpView, results: Sequence[TensorType]) -> list[tensor]:
        """Makes one of the blocks the body of each region of `op`, and gives the op's results."""
        builder().spend(STEPS_OF_A_BODY * len(self.blocks))
        for block, region in zip(self.blocks, op.regions, strict=True):
            for empty in list(region.blocks):  # The op's class made it.
                empty.append_to(self._op.region)
            block.append_to(region)
        self.discard()
        return [tensor(value, *type) for value, type in zip(op.results, results, strict=True)]


def add_argument(block: ir.Block, type: TensorType) -> tensor:
    return tensor(block.add_argument(type.in_ir(), builder().location), *type)
