"""Builds the module of one specialisation of a kernel."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .._mlir import ir
from .._mlir.dialects import func
from ..errors import CompilationError
from ..language._interface import (
    Options,
    append,
    append_block,
    constant,
    dtype,
    i64_attribute,
    ir_type,
    kernel_argument,
)
from . import structure
from .source import KernelSource
from .translator import Translator

__all__ = ["Argument", "Known", "Options", "build_module", "describe_integer", "describe_pointer"]

_IR_VERSION = 2
# What ptxas refuses as the name of a kernel, and the C library's functions that kernels call.
_RESERVED = re.compile(r"_|__.*|\d.*|function_name|inlined_at|WARP_SZ|A7|vprintf|malloc|free")


@dataclass(frozen=True)
class Argument:
    """A run-time argument, and what the launcher promises about it.

    `dtype` is a scalar type or a `pointer_type`. A pointer's `divisibility` is in bytes.
    """

    dtype: dtype
    divisibility: int = 1
    nonnegative: bool = False


@dataclass(frozen=True)
class Known:
    """The value of a run-time parameter that is fixed. It computes as an `Argument` would."""

    dtype: dtype
    value: int | float


def build_module(
    source: KernelSource,
    arguments: Mapping[str, object],
    context: ir.Context,
    options: Options,
    name: str | None = None,
) -> ir.Module:
    """The verified module for `source`, or a `CompilationError` without compiler frames.

    `arguments` maps each parameter's name to an `Argument`, a `Known`, a compile-time value, or a
    tuple of those. The module holds one function, whose arguments are the `Argument` leaves in the
    order of `arguments`. An `int1` argument is an `i1`; a pointer to `int1` is a pointer to `i8`.
    The function is called `name`, by default as in the source.
    """
    try:
        place = source.position_of(source.tree)
        location = ir.Location.file(place.filename, place.line, place.column, context)
        with context, location:
            module = ir.Module.create()
            module.operation.attributes["block.version"] = i64_attribute(_IR_VERSION)
            translator = Translator(options, module.body, location)
            with translator.translating(source):
                _build_function(translator, source, arguments, name or source.__name__)
            _verify(module)
        return module
    except CompilationError as error:
        failure = type(error)(error.message, error.positions)
    raise failure


def describe_pointer(
    module: ir.Module,
    number: int,
    overlaps: int | None = None,
    equals: int | None = None,
    is_large: bool = False,
) -> None:
    """Adds to a built module what a launch knows of the memory behind one argument.

    `overlaps` and `equals` are the numbers of earlier arguments. None of this bears on translating,
    so one translation serves all launches.
    """
    with module.context:
        facts: dict[str, ir.Attribute] = {"block.large": ir.UnitAttr.get()} if is_large else {}
        for name, earlier in ("block.overlaps", overlaps), ("block.equals", equals):
            if earlier is not None:
                facts[name] = i64_attribute(earlier)
        _add_facts(module, number, facts)


def describe_integer(module: ir.Module, number: int, divisor: int) -> None:
    """As `describe_pointer`."""
    with module.context:
        _add_facts(module, number, {"block.divisibility": i64_attribute(divisor)})


def _add_facts(module: ir.Module, number: int, facts: dict[str, ir.Attribute]) -> None:
    attributes = module.body.operations[0].attributes
    arguments = list(attributes["arg_attrs"])
    arguments[number] = ir.DictAttr.get(
        {each.name: each.attr for each in arguments[number]} | facts
    )
    attributes["arg_attrs"] = ir.ArrayAttr.get(arguments)


def _build_function(
    translator: Translator, source: KernelSource, arguments: Mapping[str, object], name: str
) -> None:
    values = structure.normalise(tuple(arguments.values()))
    leaves = [leaf for leaf in structure.leaves(values) if isinstance(leaf, Argument)]
    types = [ir_type(leaf.dtype) for leaf in leaves]
    function = append(func.FuncOp, _symbol_name(name), (types, []))
    if leaves:
        function.arg_attrs = ir.ArrayAttr.get([_promises(leaf) for leaf in leaves])
    body = append_block(function.regions[0], types)
    handles = iter(body.arguments)

    def bind(leaf: object) -> object:
        if isinstance(leaf, Known):
            return constant(leaf.value, leaf.dtype)
        if isinstance(leaf, Argument):
            return kernel_argument(next(handles), leaf.dtype, leaf.nonnegative)
        return leaf

    with translator.inside(body):
        bound = dict(zip(arguments, structure.map_leaves(bind, values), strict=True))
        for parameter, value in bound.items():
            structure.name_leaves(value, parameter)
        translator.run_function(source, bound)
        append(func.ReturnOp, [])


def _symbol_name(name: str) -> str:
    symbol = re.sub(r"[^A-Za-z0-9_]", lambda match: f"_u{ord(match[0]):04x}", name)
    return f"kernel_{symbol}" if _RESERVED.fullmatch(symbol) else symbol


def _promises(argument: Argument) -> ir.DictAttr:
    promises: dict[str, ir.Attribute] = {}
    if argument.divisibility > 1:
        promises["block.divisibility"] = i64_attribute(argument.divisibility)
    if argument.nonnegative:
        promises["block.nonnegative"] = ir.UnitAttr.get()
    return ir.DictAttr.get(promises)


def _verify(module: ir.Module) -> None:
    try:
        module.operation.verify()
    except ir.MLIRError as error:
        first = error.error_diagnostics[0]
        raise CompilationError.from_location(first.location, first.message) from None
