"""Printing and assertions, at compile time and at run time."""

from __future__ import annotations

from typing import TextIO

from .._mlir.dialects import block
from . import _ir, _types
from ._ir import LanguageError, StaticAssertionError
from ._program import program_id
from ._shapes import coordinates
from ._tensor import (
    Operand,
    append,
    describe,
    known,
    static,
    static_flag,
    tensor,
)
from ._values import as_scalar, bits_of, cast, condition, stretch_all, to_tensor


def static_print(
    *values: object,
    sep: str = " ",
    end: str = "\n",
    file: TextIO | None = None,
    flush: bool = False,
) -> None:
    """Prints at compile time. A run-time value shows as its type."""
    print(*map(known, values), sep=sep, end=end, file=file, flush=flush)


def static_assert(cond: Operand, msg: str = "") -> None:
    """Fails the compilation unless the compile-time value `cond` is true."""
    if not static(cond, "the condition of `static_assert`"):
        raise StaticAssertionError(f"static assertion failed: {msg}".removesuffix(": "))


def _conversion(value: tensor, hex: bool) -> tuple[str, tensor]:
    """The C conversion that prints `value`, and the operand that it takes."""
    if hex or value.dtype.is_ptr():
        digits = value.dtype.itemsize * 2
        return f"0x%0{digits}llx", cast(bits_of(value, signed=False), _types.uint64)
    if value.dtype.is_floating():
        return "%f", cast(value, _types.float64)
    return "%lld" if value.dtype.is_int_signed() else "%llu", cast(value, _types.int64)


def _print_line(text: str, value: tensor | None, hex: bool) -> None:
    format, operands = "pid (%d, %d, %d) ", [program_id(axis) for axis in range(3)]
    shape = () if value is None else value.shape
    if shape:
        format += f"idx ({', '.join(['%d'] * len(shape))}) "
        operands += [coordinates(shape, axis) for axis in range(len(shape))]
    format += text.replace("%", "%%")
    if value is not None:
        conversion, operand = _conversion(value, hex)
        format += conversion
        operands.append(operand)
    line = _ir.text_attribute(format + "\n", "printed text")
    append(block.PrintOp, line, stretch_all(*operands))


def device_print(prefix: object, *args: object, hex: bool = False) -> None:
    """Prints at run time: one line for each element of each value, after `prefix`."""
    _ir.require_side_effects_allowed("`device_print`")
    if not isinstance(prefix, str):
        prefix, args = "", (prefix, *args)
    if not args:
        _print_line(prefix, None, False)
    label = prefix.rstrip(": ") + ": " if prefix else ""
    for place, value in enumerate(args):
        text = label + (f"(operand {place}) " if len(args) > 1 else "")
        if isinstance(value, tensor | int | float):
            _print_line(text, to_tensor(value), static_flag(hex, "`hex`"))
        else:
            _print_line(text + str(value), None, False)


def device_assert(cond: object, msg: str = "", mask: Operand | None = None) -> None:
    """In a kernel compiled with `debug=True`, stops the launch where `cond` is false."""
    if not isinstance(msg, str):
        raise LanguageError(f"the message of an assertion must be a string, not {describe(msg)}")
    if not _ir.builder().options.debug:
        return
    holds = condition(cond if isinstance(cond, tensor) else bool(cond))
    if mask is not None:
        holds |= ~condition(mask)
    builder = _ir.builder()
    if builder.combiner and builder.insertion_point.block == builder.combiner.body:
        builder.combiner.assertions.append((as_scalar(holds, "an assertion in a combiner"), msg))
        return
    _ir.require_side_effects_allowed("an assertion inside a run-time branch or loop")
    message = _ir.text_attribute(msg or "assertion failed", "an assertion's message")
    append(block.AssertOp, holds, message)


def expect_zero(x: tensor, mask: Operand) -> tensor:
    """`x`, and with `debug=True` an assertion that it is zero wherever `mask` is true."""
    device_assert(x == 0, "`expect_zero` found a value that is not zero", mask)
    return x
