"""Compiles a kernel ahead of time, into a cubin and a C header that launches it."""

import contextlib
import numbers
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy

from ..compiler import GPU_TARGETS
from ..compiler.options import PORTABLE_TARGETS
from ..errors import CompilationError, OutOfResources
from ..frontend import Argument, Known, Parameter
from ..kernels.arguments import ALIGNMENT, narrowest_type
from ..kernels.compiled import CompiledKernel
from ..kernels.diagnostics import report_warnings
from ..kernels.from_ir import leaves_of
from ..kernels.given import Given, with_keywords
from ..kernels.jit import JITFunction
from ..kernels.options import parse_options
from ..kernels.translation import Translation, translate
from ..language import _types
from ..runtime.spans import Overlap
from .c_header import C_TYPES, Build, Variants, write_header

_TYPE = re.compile(rf"(?P<pointer>\*?)(?P<name>\w+)(?P<aligned>:{ALIGNMENT})?(?P<sign>\+?)")


def export(
    kernel: JITFunction,
    path: str | os.PathLike[str],
    signature: Mapping[str, object],
    target: str = "sm_90",
    **options: object,
) -> CompiledKernel:
    """Writes `path`.cubin, and `path`.h with C functions that load and launch it. Needs no GPU.

    `signature` gives each compile-time parameter its value, and each other parameter a type such
    as "float32", "int32" or "*float16". The suffix ":16" promises a multiple of 16 (for a pointer,
    of bytes), and a last "+" an integer that is not negative. A number or None in place of a type
    fixes that parameter. `options` are those of a launch, such as `num_warps`.
    """
    if not isinstance(kernel, JITFunction):
        raise TypeError(f"export takes a @jit function without other decorators, not {kernel!r}")
    _check_destination(Path(path), target)
    arguments = _parse_signature(kernel, signature)
    parameters = {name: value for name, value in arguments.items() if isinstance(value, Argument)}
    constants = {p.name: arguments[p.name] for p in kernel.parameters if p.is_constexpr}
    settings = parse_options({"debug": kernel.debug, **options}, constants, arguments)

    def translation_for(target: str) -> Translation:
        return translate(kernel, arguments, settings.for_target(target), {})

    return _write(translation_for, target, parameters, Path(path), kernel.__module__)


def export_given(given: Given, stem: Path, target: str, options: Mapping[str, object]) -> None:
    """As `export`, for a module that the user gives."""
    _check_destination(stem, target)
    if (stage := given.options.given_stage) != "block":
        raise ValueError(
            f"a header needs the block stage, not the {stage} stage, because it also holds "
            "versions for overlapping and large arrays"
        )
    parameters = dict(leaves_of(given))
    for name, each in parameters.items():
        if not each.dtype.is_ptr() and each.dtype not in C_TYPES:
            raise ValueError(f"C has no type for '{name}', a {each.dtype!r}")
    settings = with_keywords(given, options)

    def translation_for(target: str) -> Translation:
        return Translation(given.for_any_memory(), settings.for_target(target), {})

    _write(translation_for, target, parameters, stem, __name__)


def _check_destination(stem: Path, target: str) -> None:
    if target not in GPU_TARGETS:
        raise ValueError(f"cannot export for {target!r}; choose from {', '.join(GPU_TARGETS)}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", stem.name):
        raise ValueError(f"{stem.name!r} must be a C identifier, because it names the functions")


def _write(
    translation_for: Callable[[str], Translation],
    target: str,
    parameters: Mapping[str, Argument],
    stem: Path,
    module: str,
) -> CompiledKernel:
    """`module` is the one that warnings come from."""
    translation = translation_for(target)
    kernel = translation.compile()
    report_warnings(kernel.artifact.warnings, module, {}, is_launch=False)
    own = _build(translation, parameters)
    portable = own if target in PORTABLE_TARGETS else None
    if portable is None:
        # The kernel may need its own target's shared memory, inline PTX or schedule.
        with contextlib.suppress(CompilationError, OutOfResources):
            portable = _build(translation_for(PORTABLE_TARGETS[-1]), parameters)
    header = write_header(stem.name, parameters, own, portable)
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".cubin").write_bytes(kernel.artifact.binary)
    stem.with_suffix(".h").write_text(header)
    return kernel


def _build(translation: Translation, parameters: Mapping[str, Argument]) -> Build:
    separate, target = translation.compile(), translation.options.target
    # A header knows no sizes, so one variant serves arrays that may overlap or may be large.
    pointers = [n for n, each in enumerate(parameters.values()) if each.dtype.is_ptr()]
    general = translation.compile([Overlap(n, pointers[0], None) for n in pointers[1:]], pointers)
    differs = general.artifact.ptx != separate.artifact.ptx
    return Build(target, _variants(separate), _variants(general) if differs else None)


def _variants(kernel: CompiledKernel) -> Variants:
    if not kernel.artifact.interface.tensor_maps:
        return Variants(None, kernel.artifact)
    return Variants(kernel.artifact, kernel.variant(tma=False).artifact)


def _parse_signature(kernel: JITFunction, signature: Mapping[str, object]) -> dict[str, object]:
    if unknown := [name for name in signature if name not in kernel.arg_names]:
        raise TypeError(f"{kernel.__name__} has no parameter {unknown[0]!r}")
    arguments: dict[str, object] = {}
    for parameter in kernel.parameters:
        name = parameter.name
        if name not in signature and not parameter.has_default:
            raise TypeError(f"the signature lacks the parameter '{name}' of {kernel.__name__}")
        value = signature.get(name, parameter.default)
        if parameter.is_constexpr:
            arguments[name] = value
        elif isinstance(value, str):
            arguments[name] = _parse_type(name, value)
        else:
            arguments[name] = _fixed(parameter, value)
    return arguments


def _fixed(parameter: Parameter, value: object) -> object:
    """A number has the type that it would have in a launch."""
    if isinstance(value, tuple | list):
        items = [_fixed(parameter, item) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if isinstance(value, bool | numpy.bool_):
        return Known(parameter.dtype or _types.int1, bool(value))
    if isinstance(value, numbers.Integral):
        return Known(parameter.dtype or narrowest_type(int(value)), int(value))
    if not isinstance(value, numbers.Real):
        return value
    if parameter.dtype and not (parameter.dtype.is_floating() or parameter.dtype.is_bool()):
        raise TypeError(f"'{parameter.name}' is annotated {parameter.dtype!r}, but got {value!r}")
    return Known(parameter.dtype or _types.float32, float(value))


def _parse_type(parameter: str, text: str) -> Argument:
    match = _TYPE.fullmatch(text)
    dtype = _types.dtype_named(match["name"]) if match else None
    if match is None or dtype is None or dtype.is_void():
        raise ValueError(
            f"{text!r}, given for '{parameter}', is no type such as *float16:16, int32:16+ or "
            "float32"
        )
    divisibility = ALIGNMENT if match["aligned"] else 1
    is_integer = dtype.is_int() and not dtype.is_bool() and not match["pointer"]
    if (match["sign"] and not is_integer) or (
        match["aligned"] and not (is_integer or match["pointer"])
    ):
        raise ValueError(f"{text!r}, given for '{parameter}', makes a promise that its type cannot")
    if match["pointer"]:
        return Argument(_types.pointer_type(dtype), divisibility)
    if dtype not in C_TYPES:
        raise ValueError(f"C has no type for '{parameter}', a {text}; pass a float32 and cast it")
    return Argument(dtype, divisibility, bool(match["sign"]))
