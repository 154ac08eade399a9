"""Inline PTX."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._mlir.dialects import block
from . import _ir, _types
from ._ir import LanguageError
from ._shapes import cat, ravel, reshape, stack
from ._tensor import (
    Operand,
    append,
    as_tuple,
    static_dtype,
    static_flag,
    static_int,
    tensor,
)
from ._types import get_int_dtype
from ._values import bits_of, cast, stretch_all, to_tensor, zero


def inline_asm_elementwise(
    asm: str,
    constraints: str,
    args: Operand | Sequence[Operand],
    dtype: _types.dtype | tuple[_types.dtype, ...],
    is_pure: bool,
    pack: int,
) -> tensor | tuple[tensor, ...]:
    """Runs PTX on `pack` elements of each argument at a time. It needs a GPU.

    Elements of under 32 bits share registers, the first in the low bits. Results are numbered
    before arguments. A tuple of dtypes gives a tuple of results.
    """
    dtypes = [static_dtype(each, "`inline_asm_elementwise`") for each in as_tuple(dtype)]
    values = run_ptx(asm, constraints, as_tuple(args), dtypes, is_pure, static_int(pack, "`pack`"))
    return tuple(values) if isinstance(dtype, tuple) else values[0]


def require_a_gpu(what: str) -> None:
    if _ir.builder().options.target == "cpu":
        raise LanguageError(f"{what} runs PTX, and is not supported on the CPU")


def run_ptx(
    asm: str,
    constraints: str,
    args: Sequence[object],
    dtypes: list[_types.dtype],
    is_pure: bool,
    pack: int,
) -> list[tensor]:
    """`inline_asm_elementwise`, with one result for each of `dtypes`."""
    require_a_gpu("`inline_asm_elementwise`")
    if not isinstance(asm, str) or not isinstance(constraints, str):
        raise LanguageError("the PTX and its constraints must be strings")
    if pack < 1 or not dtypes:
        raise LanguageError("inline PTX needs at least one result, and a positive `pack`")
    inputs = stretch_all(*map(to_tensor, args))
    shape = inputs[0].shape if inputs else ()
    groups = [group(value, pack) for value in inputs]
    registers = [register for each in groups for register in _pack(each)]
    layouts = [_registers(each, pack) for each in dtypes]
    result_dtypes = [register for register, count in layouts for _ in range(count)]
    results = iter(
        _emit(asm, constraints, registers, result_dtypes, static_flag(is_pure, "`is_pure`"))
    )
    return [
        ungroup(_unpack([next(results) for _ in range(count)], each, pack), shape)
        for each, (_, count) in zip(dtypes, layouts, strict=True)
    ]


def _registers(dtype: _types.dtype, pack: int) -> tuple[_types.dtype, int]:
    """The type and the number of the registers that hold `pack` elements."""
    bits = dtype.primitive_bitwidth
    if bits >= 32 or dtype.is_bool():
        return _types.uint64 if dtype.is_ptr() else dtype, pack
    each = min(32 // bits, pack)
    if pack % each or each == 3:
        raise LanguageError(f"{pack} elements of {dtype} do not fill whole registers")
    return get_int_dtype(bits * each, False), pack // each


def group(value: tensor, pack: int) -> list[tensor]:
    """For each place in a group of `pack` neighbours, the elements at that place."""
    if pack == 1:
        return [value]
    flat = ravel(value)
    if flat.numel % pack:
        flat = cat(flat, zero(flat.dtype, (-flat.numel % pack,)))
    return [flat[place::pack] for place in range(pack)]


def ungroup(places: list[tensor], shape: tuple[int, ...]) -> tensor:
    """The block of `shape` for which `group` gives `places`."""
    if len(places) == 1:
        return places[0]
    count = _types.block_type(places[0].dtype, shape).numel
    return reshape(ravel(stack(*places, axis=-1))[:count], shape)


def _pack(group: list[tensor]) -> list[tensor]:
    register, count = _registers(group[0].dtype, len(group))
    if count == len(group):
        return [cast(element, register, bitcast=True) for element in group]
    each, bits = len(group) // count, group[0].dtype.primitive_bitwidth
    registers = [zero(register)] * count
    for place, element in enumerate(group):
        registers[place // each] |= cast(bits_of(element, False), register) << place % each * bits
    return registers


def _unpack(registers: list[tensor], dtype: _types.dtype, pack: int) -> list[tensor]:
    each, bits = pack // len(registers), dtype.primitive_bitwidth
    if each > 1:
        narrow = get_int_dtype(bits, False)
        registers = [cast(r >> place * bits, narrow) for r in registers for place in range(each)]
    return [cast(register, dtype, bitcast=True) for register in registers]


def _emit(
    asm: str, constraints: str, inputs: list[tensor], dtypes: list[_types.dtype], pure: bool
) -> list[tensor]:
    entries = [entry.strip() for entry in constraints.split(",") if entry.strip()]
    operands = [entry for entry in entries if not entry.startswith("~")]
    expected = [True] * len(dtypes) + [False] * len(inputs)
    if [entry.startswith("=") for entry in operands] != expected:
        raise LanguageError(
            f"the constraints {constraints!r} must name {len(dtypes)} result register(s), each "
            f"with `=`, and then {len(inputs)} argument register(s)"
        )
    for entry in operands:
        if not re.fullmatch(r"(=&?)?[bchrlfdn]|\d+", entry):
            raise LanguageError(f"{entry!r} is not a constraint of PTX; use h, r, l, f or d")
    for number in re.findall(r"\$\{?(\d+)", asm.replace("$$", "")):
        if int(number) >= len(operands):
            raise LanguageError(f"the PTX uses ${number}, but has only {len(operands)} operands")
    if not pure:
        _ir.require_side_effects_allowed("impure PTX")
    text = _ir.text_attribute(asm, "inline PTX")
    listed = _ir.text_attribute(",".join(entries), "a constraint")
    shape = inputs[0].shape if inputs else ()
    types = [_ir.ir_type(dtype, shape) for dtype in dtypes]
    op = append(block.InlinePtxOp, types, text, listed, inputs, pure=pure)
    return [tensor(*pair, shape) for pair in zip(op.results, dtypes, strict=True)]
