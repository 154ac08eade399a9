"""Takes arguments apart as `compiler.signature` lists them, and records that on a module."""

import numbers
from collections.abc import Iterator, Mapping

from .._mlir import ir
from ..compiler.signature import Part, write_parts
from ..frontend import Argument, Known
from ..language import _tiles, _types
from ..runtime.descriptors import TensorDescriptor
from .arguments import DESCRIPTOR_FIELDS, item_name
from .options import Options
from .type_names import type_name

OPTIONS = "blockdsl.options"
# The options that `#block.target` lacks, with their defaults. A module lists those that differ.
FLAGS = {"enable_fp_fusion": True, "launch_cooperative_grid": False, "launch_pdl": False}


def taken_apart(name: str, value: object) -> Iterator[tuple[str, object]]:
    """For an argument of a launch, and alike for one as the front end takes it."""
    value = _types.unwrap(value)
    if isinstance(value, tuple | list) and value:
        for number, item in enumerate(value):
            yield from taken_apart(item_name(name, number), item)
    elif isinstance(value, TensorDescriptor | _tiles.tensor_descriptor):
        for field in DESCRIPTOR_FIELDS:
            yield from taken_apart(f"{name}.{field}", getattr(value, field))
    else:
        yield name, value


def spelt(value: object) -> str:
    """A value that is compiled in. It reads the same in every process, as a cache's key must."""
    value = value.value if isinstance(value, Known) else value
    if value is None or isinstance(value, str | _types.dtype):
        return ascii(value)
    if isinstance(value, numbers.Real):
        return str(value)
    return "()" if isinstance(value, tuple | list) else getattr(value, "__name__", "an object")


def record_launch(module: ir.Module, arguments: Mapping[str, object], options: Options) -> None:
    """`arguments` are those that are not `constexpr`, as the front end takes them."""
    parts = [
        Part(name, str(type_name(x)), None)
        if isinstance(x, Argument)
        else Part(name, None, spelt(x))
        for argument in arguments.items()
        for name, x in taken_apart(*argument)
    ]
    write_parts(module, parts)
    flags = {name: not usual for name, usual in FLAGS.items() if getattr(options, name) != usual}
    if flags:
        with module.context:
            fields = {name: ir.BoolAttr.get(value) for name, value in flags.items()}
            module.operation.attributes[OPTIONS] = ir.DictAttr.get(fields)
