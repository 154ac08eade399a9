"""What a module of any stage says of its kernel's parameters.

Types in the IR have no sign, and from the linalg stage on a pointer is an `i64`. So a module lists
the parameters as a launch sees them, in an attribute that every pass leaves alone:

    blockdsl.parameters = ["x: *fp16", "strides[0]: i32", "strides[1] = 1"]

Those with a type are the function's first arguments. The others were compiled in.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._mlir import ir
from ..errors import CompilationError

PARAMETERS = "blockdsl.parameters"
# The attributes of the kernel's function, for the last stage, where that is lowered.
ENTRY = "blockdsl.entry"

_PART = re.compile(r"([^\s:=]+)(?:: (\S+)| = (.*))", re.DOTALL)


class Part(NamedTuple):
    """A parameter, or an item of one that is a tuple or a descriptor."""

    name: str
    type: str | None  # as in "*fp16", if it is passed at run time
    value: str | None  # if not

    def __str__(self) -> str:
        return f"{self.name}: {self.type}" if self.type else f"{self.name} = {self.value}"


def write_parts(module: ir.Module, parts: Iterable[Part]) -> None:
    texts = [ir.StringAttr.get(str(part), module.context) for part in parts]
    module.operation.attributes[PARAMETERS] = ir.ArrayAttr.get(texts, module.context)


def read_parts(module: ir.Module) -> list[Part] | None:
    if PARAMETERS not in module.operation.attributes:
        return None
    listed = module.operation.attributes[PARAMETERS]
    texts = listed if isinstance(listed, ir.ArrayAttr) else [None]
    matches = [isinstance(text, ir.StringAttr) and _PART.fullmatch(text.value) for text in texts]
    if not all(matches):
        message = f'{PARAMETERS} must be a list such as ["x: *fp16", "n: i32"], not {listed}'
        raise CompilationError.from_location(module.operation.location, message)
    return [Part(*match.groups()) for match in matches if match]


def outer_ops(module: ir.Module) -> Iterator[ir.OpView]:
    """Those that stand in the module, or in a `gpu.module` there."""
    for op in module.body.operations:
        yield op
        if op.operation.name == "gpu.module":
            yield from op.regions[0].blocks[0].operations


def kernel_function(module: ir.Module) -> ir.OpView | None:
    """The first function that is public, unless it is lowered to the LLVM dialect."""
    functions = (op for op in outer_ops(module) if op.operation.name in ("func.func", "gpu.func"))
    return next(filter(_is_public, functions), None)


def _is_public(function: ir.OpView) -> bool:
    attributes = function.attributes
    return "sym_visibility" not in attributes or attributes["sym_visibility"].value == "public"


def kernel_attributes(module: ir.Module) -> dict[str, Any]:
    """Its `sym_name`, its `function_type`, and its `arg_attrs` if it has any."""
    function = kernel_function(module)
    found = module.operation.attributes[ENTRY] if function is None else function.attributes
    return {
        name: found[name] for name in ("sym_name", "function_type", "arg_attrs") if name in found
    }


def keep_entry(module: ir.Module) -> None:
    module.operation.attributes[ENTRY] = ir.DictAttr.get(kernel_attributes(module), module.context)


def read_signature(module: ir.Module) -> tuple[str, list[str]]:
    """The kernel's name and the types of its parameters, without those that passes have added."""
    attributes, parts = kernel_attributes(module), read_parts(module)
    types = [str(each) for each in attributes["function_type"].value.inputs]
    count = len(types) if parts is None else sum(bool(part.type) for part in parts)
    return attributes["sym_name"].value, types[:count]
