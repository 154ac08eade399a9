"""Finds the layout that `block-assign-layouts` gave to a variable of a compiled kernel.

The front end puts a variable's name in the location of the op that computes it, and passes give an
op's location to whatever replaces it.
"""

from __future__ import annotations

from collections.abc import Iterator

from .._mlir import ir
from ..compiler import Options
from ..compiler.pipeline import Lowering
from ..errors import source_positions
from ..language._ir import variable_names
from ..layout._threads import Variable


def _blocks(
    operation: ir.Operation, around: ir.RankedTensorType | None = None
) -> Iterator[tuple[ir.Operation, ir.RankedTensorType]]:
    """Each op that computes a block, with the block's type, in program order.

    An op that was fused into a generic computes its elements in the layout of that generic.
    """
    types = [x.type for x in operation.results if isinstance(x.type, ir.RankedTensorType)]
    inner = types[0] if operation.name == "linalg.generic" and types else around
    for region in operation.regions:
        for block in region.blocks:
            for child in block.operations:
                yield from _blocks(child.operation, inner)
    if (types or around is not None) and operation.name != "tensor.empty":
        yield operation, types[0] if types else around


def _lines(operation: ir.Operation) -> list[int]:
    return [place.line for place in source_positions(operation.location)]


def _assignments(
    module: ir.Module, name: str, line: int | None
) -> list[tuple[int, list[int], list[ir.Location]]]:
    """The line and the shape of each value of `name`, and the locations that it can end up at."""
    named = [
        (op, type, variable_names(op.location))
        for op, type in _blocks(module.operation)
        if op.name not in ("scf.for", "scf.while")  # which only pass on what their bodies compute
    ]
    chosen = [(op, type) for op, type, names in named if name in names]
    if not chosen:
        listed = ", ".join(sorted({each for _, _, names in named for each in names})) or "none"
        raise ValueError(f"no block is assigned to `{name}`; the variables with blocks: {listed}")
    if line is not None and not any(line in _lines(op) for op, _ in chosen):
        listed = ", ".join(map(str, sorted({_lines(op)[0] for op, _ in chosen})))
        raise ValueError(f"`{name}` is not computed on line {line}; its lines: {listed}")
    found = []
    for op, type in chosen:
        if line is None or line in _lines(op):
            # A sum with a product becomes that product's accumulator.
            terms = [x.owner for x in op.operands if op.name in ("arith.addf", "arith.addi")]
            dots = [term for term in terms if getattr(term, "name", None) == "block.dot"]
            found.append((line or _lines(op)[0], type.shape, [x.location for x in (op, *dots)]))
    return found


def find_variable(bytecode: bytes, options: Options, name: str, line: int | None) -> Variable:
    """The last value of `name`, among those computed on `line` if there is one."""
    lowering = Lowering(bytecode, options)
    assignments = _assignments(lowering.module, name, line)
    blocks = list(_blocks(lowering.up_to("layouts").operation))
    line, shape, locations = assignments[-1]
    for location in locations:
        # Merged programs give a block that differs between them a first axis over the programs.
        placed = [(op, type) for op, type in blocks if op.location == location]
        own = [(op, type) for op, type in placed if shape in (type.shape, type.shape[1:])]
        # An asynchronous copy bypasses the registers, unless a conversion then reads it.
        copied = any(op.name == "block.pop" for op, _ in placed)
        for op, type in reversed(own):
            if (op.name == "block.convert") == copied and "block.layout" in str(type.encoding):
                return Variable(line, tuple(type.shape), str(type.encoding))
        if copied:
            raise ValueError(
                f"no thread holds `{name}` of line {line}: it is copied straight to shared memory"
            )
    raise ValueError(
        f"`{name}` of line {line} has no layout of its own: it is unused, or became part of an "
        "address or of another value"
    )
