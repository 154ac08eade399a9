"""Makes a module smaller while it keeps some property, such as that a pass fails on it.

There are two kinds of step. One removes ops, and gives their users a zero or another value of the
same type. The other puts the body of a loop or a branch in its place. Each is tried on all ops at
once, then on halves, quarters and so on, and only candidates that verify are put to the test.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from .._mlir import ir
from ..errors import CompilationError
from .apart import check_parser_survives
from .pipeline import bytecode_of, new_context, text_of

_Step = Callable[[ir.Operation], None]


def read_module(path: Path) -> ir.Module:
    check_parser_survives(path.read_bytes())
    try:
        return ir.Module.parseFile(str(path), new_context())
    except ir.MLIRError as error:
        first = error.error_diagnostics[0]
        raise CompilationError.from_location(first.location, first.message) from None


def count_ops(module: ir.Module) -> int:
    return len(_ops(module))


def shrink(module: ir.Module, keeps_property: Callable[[str], bool]) -> Iterator[ir.Module]:
    """Yields ever smaller modules. No single step makes the last one smaller."""
    tried, previous = {text_of(module)}, None
    while module is not previous:
        previous = module
        for step in (_remove, _unwrap):
            width = count_ops(module)
            while width:
                # From the end, since removing a user frees what it uses.
                for end in range(count_ops(module), 0, -width):
                    candidate = _after(step, module, slice(max(end - width, 0), end))
                    if candidate and (text := text_of(candidate)) not in tried:
                        tried.add(text)
                        if keeps_property(text):
                            yield (module := candidate)
                width //= 2


def _after(step: _Step, original: ir.Module, chosen: slice) -> ir.Module | None:
    """None unless the result is valid and smaller."""
    module = ir.Module.parse(bytecode_of(original), new_context())
    before = _size(module)
    with module.context, ir.Location.unknown():
        for op in reversed(_ops(module)[chosen]):
            step(op)
    try:
        module.operation.verify()
    except ir.MLIRError:
        return None
    return module if _size(module) < before else None


def _ops(module: ir.Module) -> list[ir.Operation]:
    """Each before those that it holds."""
    found = []

    def note(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(note, ir.WalkOrder.PRE_ORDER)
    return found[1:]


def _size(module: ir.Module) -> tuple[int, int]:
    ops = _ops(module)
    return sum(op.name != "arith.constant" for op in ops), len(ops)


def _remove(op: ir.Operation) -> None:
    is_last = op.block.operations[-1] == op
    if is_last and not op.parent.name.endswith(".module"):  # a terminator
        return
    used = [result for result in op.results if any(True for _ in result.uses)]
    if used and op.name == "arith.constant":
        return
    for result in used:
        if (other := _stand_in(result.type, op)) is None:
            return
        result.replace_all_uses_with(other)
    op.erase()


def _stand_in(type: ir.Type, op: ir.Operation) -> ir.Value | None:
    """A value that `op` could use: its own operand, a new zero, or an argument around it."""
    if operands := [each for each in op.operands if each.type == type]:
        return operands[0]
    if (zero := _zero(type)) is not None:
        place = ir.InsertionPoint(op)
        return ir.Operation.create("arith.constant", [type], [], {"value": zero}, ip=place).result
    while op.parent is not None:
        if arguments := [each for each in op.block.arguments if each.type == type]:
            return arguments[0]
        op = op.parent
    return None


def _zero(type: ir.Type) -> ir.Attribute | None:
    if isinstance(type, ir.IntegerType | ir.IndexType):
        return ir.IntegerAttr.get(type, 0)
    if isinstance(type, ir.FloatType):
        return ir.FloatAttr.get(type, 0)
    if isinstance(type, ir.RankedTensorType | ir.VectorType) and type.has_static_shape:
        element = _zero(type.element_type)
        return None if element is None else ir.DenseElementsAttr.get_splat(type, element)
    return None


def _unwrap(op: ir.Operation) -> None:
    """A loop becomes its first iteration, and a branch its longer side."""
    if op.name == "scf.for":
        body = op.regions[0].blocks[0]
        lower, _, _, *initial = op.operands
        for argument, value in zip(body.arguments, [lower, *initial], strict=True):
            argument.replace_all_uses_with(value)
    elif op.name == "scf.if":
        sides = [block for region in op.regions for block in region.blocks]
        body = max(sides, key=lambda block: len(block.operations))
    else:
        return
    *inner, terminator = body.operations
    for each in inner:
        each.move_before(op)
    for result, value in zip(op.results, terminator.operands, strict=True):
        result.replace_all_uses_with(value)
    op.erase()
