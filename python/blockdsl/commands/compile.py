"""Compiles a kernel from Python or from MLIR, without a GPU.

From Python it writes a cubin and a C header that launches it:

  blockdsl compile kernels.py add 'x=*float32:16' 'out=*float32:16' n=int32+ BLOCK=1024 -o gen/add

A type is a dtype's name, after * for a pointer. The suffix :16 promises a multiple of 16, and a
last + an integer that is not negative. Other values are Python literals, or dtypes as tl.float16.

From MLIR of any stage, the output's suffix chooses .ptx, .cubin, or .h with its cubin:

  blockdsl compile linalg.mlir -o add.ptx
"""

import argparse
import ast
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from ..aot.export import export, export_given
from ..compiler import GPU_TARGETS
from ..kernels.from_ir import compile_ir
from ..kernels.given import read_given
from ..kernels.jit import JITFunction
from ..language import _types

_DEFAULT_TARGET = "sm_90"
_WORDS = {"true": True, "false": False}


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path, help="an .mlir file, or a Python file, which is run to find the kernel")
    add("kernel", nargs="?", help="the name of a @jit function in the Python file")
    add("signature", nargs="*", metavar="NAME=VALUE", help="a type or a value")
    add("-o", "--output", help="from Python, the files' path without .cubin or .h")
    add("--target", choices=GPU_TARGETS, help=f"by default the IR's own, or {_DEFAULT_TARGET}")
    add("--num-warps", type=int)
    add("--num-stages", type=int)


def run(args: argparse.Namespace) -> None:
    if not args.file.is_file():
        args.error(f"there is no file {args.file}")
    options = {k: v for k in ("num_warps", "num_stages") if (v := getattr(args, k)) is not None}
    is_ir = args.file.suffix in (".mlir", ".mlirbc")
    print(f"wrote {_from_ir(args, options) if is_ir else _from_python(args, options)}")


def _from_ir(args: argparse.Namespace, options: dict[str, object]) -> str:
    if args.kernel:
        args.error(f"{args.file} says what its kernel is and takes, so leave out {args.kernel!r}")
    given = read_given(args.file)
    target = args.target or (given.chip if given.chip in GPU_TARGETS else None) or _DEFAULT_TARGET
    output = Path(args.output or args.file.with_suffix(".ptx").name)
    if output.suffix == ".h":
        export_given(given, output.with_suffix(""), target, options)
        return f"{output.with_suffix('.cubin')} and {output}"
    if output.suffix not in (".ptx", ".cubin"):
        args.error(f"{output} must end in .ptx, .cubin or .h")
    artifact = compile_ir(args.file, target, options).artifact
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(artifact.ptx.encode() if output.suffix == ".ptx" else artifact.binary)
    return str(output)


def _from_python(args: argparse.Namespace, options: dict[str, object]) -> str:
    if not args.kernel:
        args.error(f"name the @jit function of {args.file} to compile")
    if malformed := [item for item in args.signature if "=" not in item]:
        args.error(f"{malformed[0]!r} is not of the form NAME=VALUE")
    signature = {name: _value(text) for name, text in (i.split("=", 1) for i in args.signature)}
    sys.path.insert(0, str(args.file.resolve().parent))
    try:
        kernel: Any = runpy.run_path(str(args.file)).get(args.kernel)
    except Exception:
        sys.exit(traceback.format_exc())
    while not isinstance(kernel, JITFunction) and hasattr(kernel, "fn"):
        kernel = kernel.fn
    if not isinstance(kernel, JITFunction):
        args.error(f"{args.file} has no @jit function {args.kernel}")
    output = args.output or args.kernel
    export(kernel, output, signature, args.target or _DEFAULT_TARGET, **options)
    return f"{output}.cubin and {output}.h"


def _value(text: str) -> object:
    if text.startswith("tl.") and (dtype := _types.dtype_named(text.removeprefix("tl."))):
        return dtype
    # As a string, `false` would count as true.
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text
