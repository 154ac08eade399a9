"""Compiles a kernel ahead of time, into a cubin and a C header that launches it."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..frontend import Argument, fingerprint
from ..language import _types
from .arguments import ALIGNMENT
from .c_header import C_TYPES, write_header
from .compiled import CompiledKernel
from .compiler import cache_key, compile_kernel
from .jit import JITFunction
from .options import GPU_TARGETS, Options, parse_options

_TYPE = re.compile(rf"(?P<pointer>\*?)(?P<name>\w+)(?P<aligned>:{ALIGNMENT})?(?P<sign>\+?)")


def export(
    kernel: JITFunction,
    path: str | os.PathLike[str],
    signature: Mapping[str, Any],
    target: str = "sm_90",
    **options: Any,
) -> CompiledKernel:
    """Writes `path`.cubin, and `path`.h with C functions that load and launch it. Needs no GPU.

    `signature` gives each compile-time parameter its value, and each other parameter a type such
    as "float32", "int32" or "*float16". The suffix ":16" promises a multiple of 16 (for a pointer,
    of bytes), and a last "+" an integer that is not negative. A number or None in place of a type
    fixes that parameter. `options` are those of a launch, such as `num_warps`.
    """
    if not isinstance(kernel, JITFunction):
        raise TypeError(f"export takes a @jit function without other decorators, not {kernel!r}")
    if target not in GPU_TARGETS:
        raise ValueError(f"cannot export for {target!r}; choose from {', '.join(GPU_TARGETS)}")
    stem = Path(path)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", stem.name):
        raise ValueError(f"{stem.name!r} must be a C identifier, because it names the functions")

    arguments = _parse_signature(kernel, signature)
    parameters = {name: value for name, value in arguments.items() if isinstance(value, Argument)}
    constants = {name: value for name, value in arguments.items() if name not in parameters}
    settings = parse_options({"debug": kernel.debug, **options}, constants, arguments)

    def build(options: Options) -> CompiledKernel:
        key = cache_key(kernel, fingerprint(tuple(arguments.values())), options)
        return compile_kernel(kernel, arguments, options, key)

    variants = [build(settings.for_target(target))]
    variants[0]._warn()
    if variants[0]._interface.tensor_maps:
        variants.append(build(dataclasses.replace(variants[0]._options, tma=False)))
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".cubin").write_bytes(variants[0].asm["cubin"])
    stem.with_suffix(".h").write_text(write_header(stem.name, parameters, variants))
    return variants[0]


def _parse_signature(kernel: JITFunction, signature: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := [name for name in signature if name not in kernel.arg_names]:
        raise TypeError(f"{kernel.__name__} has no parameter {unknown[0]!r}")
    arguments = {}
    for parameter in kernel.parameters:
        name = parameter.name
        if name not in signature and not parameter.has_default:
            raise TypeError(f"the signature lacks the parameter '{name}' of {kernel.__name__}")
        value = signature.get(name, parameter.default)
        is_type = isinstance(value, str) and not parameter.is_constexpr
        arguments[name] = _parse_type(name, value) if is_type else value
    return arguments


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
