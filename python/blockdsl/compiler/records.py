"""The block dialect's attributes that are flat records, such as `#block.choices<warps = 8>`."""

import json
import re
from collections.abc import Mapping

from .._mlir import ir

Field = int | bool | str

_FIELD = re.compile(r'(\w+) = (-?\d+|true|false|"[^"]*")')


def fields_of(record: ir.Attribute) -> dict[str, Field]:
    """Those that do not have their default."""
    return {name: json.loads(value) for name, value in _FIELD.findall(str(record))}


def make_record(kind: str, fields: Mapping[str, Field], context: ir.Context | None) -> ir.Attribute:
    listed = ", ".join(f"{name} = {json.dumps(value)}" for name, value in fields.items())
    return ir.Attribute.parse(f"#block.{kind}<{listed}>", context)
