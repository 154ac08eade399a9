"""Blocks that are filled before the op that will own them exists.

The results of an `scf.if`, and even whether a loop is an `scf.for`, are known only once the body
has been translated. So bodies are built inside a temporary op, and then moved.
"""

from __future__ import annotations

from collections.abc import Sequence

from .._mlir import ir
from ..language import _ir
from ..language._tensor import tensor
from .structure import LeafType


class Draft:
    """A temporary op that holds `count` blocks."""

    def __init__(self, count: int) -> None:
        builder = _ir.builder()
        self._op = ir.Operation.create(
            "scf.execute_region", regions=count, loc=builder.location, ip=builder.insertion_point
        )
        self.blocks = [_ir.append_block(region, []) for region in self._op.regions]

    def discard(self) -> None:
        self._op.erase()

    def finish(
        self,
        name: str,
        operands: Sequence[tensor],
        results: Sequence[LeafType],
        attributes: dict[str, ir.Attribute] | None = None,
    ) -> list[tensor]:
        """Creates the op `name`, with one of the blocks in each region."""
        types = [_ir.ir_type(*type) for type in results]
        op = _ir.create(name, handles(operands), types, attributes, len(self.blocks))
        for block, region in zip(self.blocks, op.regions, strict=True):
            block.append_to(region)
        self.discard()
        return [tensor(value, *type) for value, type in zip(op.results, results, strict=True)]


def add_argument(block: ir.Block, type: LeafType) -> tensor:
    return tensor(block.add_argument(_ir.ir_type(*type), _ir.builder().location), *type)


def handles(values: Sequence[tensor]) -> list[ir.Value]:
    return [value.handle for value in values]


def emit_yield(values: Sequence[tensor]) -> None:
    _ir.create("scf.yield", handles(values))
