"""Reads a module that the user gives: its stage, its options, and what it asks of a launch."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

from .._mlir import ir
from ..artifact import Interface
from ..compiler import signature
from ..compiler.apart import check_parser_survives
from ..compiler.pipeline import bytecode_of, new_context
from ..compiler.records import fields_of
from ..compiler.signature import ENTRY, PARAMETERS, Part
from ..errors import CompilationError
from ..language import _types
from .options import Options, parse_options
from .parts import FLAGS, OPTIONS

IR: TypeAlias = "str | bytes | os.PathLike[str] | ir.Module"

_FACTS_OF_MEMORY = ("block.equals", "block.overlaps", "block.large")
_FLOATS = {
    "f8E4M3FN": "fp8e4nv",
    "f8E5M2": "fp8e5",
    "f16": "fp16",
    "f32": "fp32",
    "f64": "fp64",
}


class Promises(NamedTuple):
    """The attributes of one argument, which the dialect's description explains."""

    divisibility: int = 1
    nonnegative: bool = False
    equals: int | None = None
    overlaps: int | None = None
    large: bool = False


@dataclasses.dataclass(frozen=True)
class Given:
    """Until the schedule is planned, `options` have taken the place of the module's own target."""

    bytecode: bytes
    options: Options
    chip: str | None  # of its `block.target`
    name: str
    location: tuple[str, int]  # a file and a line
    parts: list[Part]
    promises: list[Promises]  # of each argument of the function

    def check_suits(self, options: Options) -> None:
        """Raises unless the stages that remain lead to this target."""
        stage, chip = options.given_stage, self.chip
        is_stuck = stage == ("llvm" if options.makes_cubin else "nvvm")
        if options.is_planned and (options.target != chip or is_stuck):
            emulator = f"CPU arrays with BLOCKDSL_EMULATE={chip}"
            places = {"nvvm": f"an {chip} GPU", "llvm": "the CPU" if chip == "cpu" else emulator}
            place = places.get(str(stage), f"an {chip} GPU, or on {emulator}")
            raise ValueError(
                f"{self.name} was given at the {stage} stage, so it runs only on {place}. For "
                "other targets, compile its block or linalg stage"
            )

    def check_interface(self, interface: Interface) -> None:
        """Raises unless a launch would pass what the function takes."""
        if interface.sites:
            raise ValueError(
                f"this {self.name} is compiled for checked launches; compile its block stage"
            )
        added = {"plan": 0, "layouts": 3 * interface.takes_grid}.get(
            str(self.options.given_stage), interface.added_slots + len(interface.tensor_maps)
        )
        passed = len(interface.parameters) + added
        if self.options.is_planned and passed != len(self.promises):
            raise CompilationError(
                f"the attributes of the module give {self.name} {passed} arguments, but the "
                f"function takes {len(self.promises)}"
            )

    def for_any_memory(self) -> bytes:
        """The block stage, without what one launch knew of where its arrays lay."""
        module = ir.Module.parse(self.bytecode, new_context())
        attributes = module.body.operations[0].attributes
        with module.context:
            kept = [
                {each.name: each.attr for each in facts if each.name not in _FACTS_OF_MEMORY}
                for facts in attributes["arg_attrs"]
            ]
            attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(each) for each in kept])
        return bytecode_of(module)


def read_given(source: IR) -> Given:
    """Raises `CompilationError` for anything but the valid module of one kernel."""
    module = _parse(source)
    stage, attributes = _stage_of(module), module.operation.attributes
    function = signature.kernel_function(module)
    if function is not None:
        _bring_to_the_front(module, function)
    elif stage not in ("llvm", "nvvm"):
        raise _error(module, "expected one public function, with scalar arguments and no results")
    elif not _has_entry(module):
        raise _error(
            module,
            f"this module of the {stage} stage lacks a valid {ENTRY}, which says what it assumes "
            "of its arguments. Take it from `asm` or a dump, or compile the stage before it",
        )
    kernel = signature.kernel_attributes(module)
    types = [str(each) for each in kernel["function_type"].value.inputs]
    if stage == "nvvm":
        _check_lowered_kernel(module, kernel["sym_name"].value, types)
    parts = _parts_of(module, stage, types)
    signature.write_parts(module, parts)

    chip = fields_of(attributes["block.target"])["chip"] if "block.target" in attributes else None
    options = _recorded_options(module, stage)
    if options.is_planned and chip is None:
        raise _error(module, f"a module of the {stage} stage needs its block.target")
    for name in ("block.target", "block.choices"):
        if name in attributes and not options.is_planned:
            del attributes[name]
    facts = list(kernel.get("arg_attrs", [[]] * len(types)))
    if any("block.positive" in each for each in facts[: sum(bool(part.type) for part in parts)]):
        raise _error(module, "block.positive is only for the arguments that passes add")
    place = _error(function or module, "")
    return Given(
        bytecode_of(module),
        options,
        None if chip is None else str(chip),
        kernel["sym_name"].value,
        (place.filename or "<unknown>", place.lineno or 0),
        parts,
        [_promises(module, each) for each in facts],
    )


def with_keywords(given: Given, keywords: Mapping[str, object]) -> Options:
    """The module's options, changed as a caller asks."""
    options = given.options
    changeable = () if options.is_planned else ("num_warps", "num_stages", "schedule", "maxnreg")
    if refused := [name for name in keywords if name not in changeable]:
        raise ValueError(
            f"{refused[0]!r} cannot be set for a module of the {options.given_stage} stage. The "
            "block and linalg stages take num_warps, num_stages, schedule and maxnreg"
        )
    recorded = {
        "num_warps": options.num_warps,
        "num_stages": options.num_stages,
        "schedule": {
            name: value
            for name, value in options.schedule
            if name != "registers" or "maxnreg" not in keywords
        },
    }
    asked = parse_options(recorded | dict(keywords), {}, ())
    return dataclasses.replace(
        options, num_warps=asked.num_warps, num_stages=asked.num_stages, schedule=asked.schedule
    )


def _error(op: ir.Module | ir.OpView, message: str) -> CompilationError:
    return CompilationError.from_location(op.operation.location, message)


def _parse(source: IR) -> ir.Module:
    """A copy, in a context of its own."""
    try:
        if isinstance(source, ir.Module):
            source.operation.verify()
            return ir.Module.parse(bytecode_of(source), new_context())
        is_path = isinstance(source, str) and source.endswith((".mlir", ".mlirbc"))
        if isinstance(source, os.PathLike) or (is_path and "\n" not in source):
            path = os.fsdecode(source)
            check_parser_survives(Path(path).read_bytes())
            return ir.Module.parseFile(path, new_context())
        if not isinstance(source, str | bytes):
            raise TypeError(f"expected MLIR as text, a path or a module, but got {source!r}")
        check_parser_survives(source.encode() if isinstance(source, str) else source)
        return ir.Module.parse(source, new_context())
    except ir.MLIRError as error:
        if not error.error_diagnostics:
            raise CompilationError(error.message) from None
        first = error.error_diagnostics[0]
        raise CompilationError.from_location(first.location, first.message) from None


def _stage_of(module: ir.Module) -> str:
    """Each stage is the first to have some op or attribute."""
    found = {op.operation.name for op in signature.outer_ops(module)}
    found.update(module.operation.attributes)
    signs = {
        "llvm.func": "nvvm" if "gpu.module" in found else "llvm",
        "block.launch": "gpu",
        "block.schedule": "layouts",
        "block.arrays": "linalg",
    }
    stage = next((stage for sign, stage in signs.items() if sign in found), "block")
    if stage == "layouts" and "tensor<" in str(module) and "#block.layout<" not in str(module):
        stage = "plan"
    if stage in ("llvm", "nvvm") and signature.kernel_function(module) is not None:
        raise _error(module, f"this module is only partly lowered to the {stage} stage")
    if stage != "block" and "block.arrays" not in found:
        raise _error(module, f"a module of the {stage} stage needs its block.arrays")
    if stage in ("llvm", "nvvm") and not found & {"block.launch", "block.host_launch"}:
        raise _error(module, f"a module of the {stage} stage needs its launch interface")
    return stage


def _has_entry(module: ir.Module) -> bool:
    """No verifier knows this attribute."""
    attributes = module.operation.attributes
    entry = attributes[ENTRY] if ENTRY in attributes else None
    fields = {each.name: each.attr for each in entry} if isinstance(entry, ir.DictAttr) else {}
    type = fields.get("function_type")
    if not (isinstance(type, ir.TypeAttr) and isinstance(type.value, ir.FunctionType)):
        return False
    facts = fields.get("arg_attrs")
    has_facts = facts is None or (
        isinstance(facts, ir.ArrayAttr)
        and len(facts) == len(type.value.inputs)
        and all(isinstance(each, ir.DictAttr) for each in facts)
    )
    return has_facts and isinstance(fields.get("sym_name"), ir.StringAttr)


def _check_lowered_kernel(module: ir.Module, name: str, types: list[str]) -> None:
    """The driver reads as many arguments as the function takes, whatever the launch passes."""
    lowered = ["i8" if type.startswith("f8") else type for type in types]
    for op in signature.outer_ops(module):
        if "nvvm.kernel" in op.attributes and op.operation.name == "llvm.func":
            taken = [str(x.type) for body in list(op.regions[0])[:1] for x in body.arguments]
            if op.attributes["sym_name"].value == name and taken == lowered:
                return
    raise _error(module, f"no kernel is @{name}({', '.join(lowered)}), as {ENTRY} says")


def _bring_to_the_front(module: ir.Module, function: ir.OpView) -> None:
    """As the front end writes it: first, and with a dictionary for each argument."""
    if (first := function.operation.block.operations[0]) != function:
        function.move_before(first)
    if "arg_attrs" not in function.attributes:
        with module.context:
            function.attributes["arg_attrs"] = ir.ArrayAttr.get(
                [ir.DictAttr.get({}) for _ in function.attributes["function_type"].value.inputs]
            )


def _type_name(mlir_type: str) -> str:
    """Integers count as signed."""
    if mlir_type.startswith("!block.ptr<"):
        return "*" + _type_name(mlir_type.removeprefix("!block.ptr<").removesuffix(">"))
    return _FLOATS.get(mlir_type, mlir_type)


def _in_ir(type_name: str, stage: str) -> str:
    """What `_type_name` gives for the argument that stands for a parameter of this type."""
    if type_name.startswith("*") and stage != "block":
        return "i64"
    signless = type_name.replace("u", "i")
    return "*i64" if signless.startswith("**") else {"*i1": "*i8"}.get(signless, signless)


def _parts_of(module: ir.Module, stage: str, types: list[str]) -> list[Part]:
    names, parts = list(map(_type_name, types)), signature.read_parts(module)
    if parts is None and stage != "block":
        raise _error(
            module,
            f"at the {stage} stage pointers are integers, so the module needs an attribute such as "
            f'{PARAMETERS} = ["x: *fp16", "n: i32"]',
        )
    if parts is None:
        parts = [Part(f"arg{number}", name, None) for number, name in enumerate(names)]
    listed = [part.type for part in parts if part.type]
    # Planning may add the grid and tensor maps.
    own = names if stage in ("block", "linalg", "plan") else names[: len(listed)]
    if [_in_ir(each, stage) for each in listed] != own:
        raise _error(
            module,
            f"{PARAMETERS} has ({', '.join(listed)}), but the function takes ({', '.join(types)})",
        )
    for name in listed:
        try:
            _types.str_to_ty(name)
        except ValueError:
            raise _error(module, f"a kernel cannot have a parameter of type {name}") from None
    return parts


def _recorded_options(module: ir.Module, stage: str) -> Options:
    attributes = module.operation.attributes
    target, choices = (
        fields_of(attributes[name]) if name in attributes else {}
        for name in ("block.target", "block.choices")
    )
    listed = attributes[OPTIONS] if OPTIONS in attributes else ir.DictAttr.get({}, module.context)
    if not isinstance(listed, ir.DictAttr) or not all(
        each.name in FLAGS and isinstance(each.attr, ir.BoolAttr) for each in listed
    ):
        raise _error(module, f"{OPTIONS} may only set {', '.join(FLAGS)} to true or false")
    hints: dict[str, object] = {
        name: target[name] for name in ("num_warps", "num_stages") if name in target
    }
    flags = FLAGS | {each.name: each.attr.value for each in listed}
    try:
        options = parse_options({**hints, **flags, "schedule": choices}, {}, ())
    except ValueError as error:
        raise _error(module, str(error)) from None
    return dataclasses.replace(
        options,
        tma=bool(target.get("tma", True)),
        multicast=bool(target.get("multicast", False)),
        given_stage=stage,
    )


def _promises(module: ir.Module, facts: ir.DictAttr) -> Promises:
    found = {each.name: each.attr for each in facts}

    def number(name: str, least: int) -> int | None:
        given = found.get(name)
        if given is not None and not (isinstance(given, ir.IntegerAttr) and given.value >= least):
            raise _error(module, f"{name} must be an integer of at least {least}, not {given}")
        return None if given is None else int(given.value)

    return Promises(
        number("block.divisibility", 1) or 1,
        "block.nonnegative" in found,
        number("block.equals", 0),
        number("block.overlaps", 0),
        "block.large" in found,
    )
