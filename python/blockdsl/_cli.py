"""The commands `blockdsl` and `blockdsl-opt`."""

import argparse
import ast
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from . import __version__
from .aot.export import export
from .compiler import GPU_TARGETS
from .errors import CompilationError, OutOfResources
from .kernels.jit import JITFunction
from .language import _types

_EXAMPLE = """\
example:
  blockdsl compile kernels.py add 'x=*float32:16' 'out=*float32:16' n=int32+ BLOCK=1024 -o gen/add

A type is a dtype's name, after * for a pointer. The suffix :16 promises a multiple of 16, and a
last + an integer that is not negative. Other values are Python literals, or dtypes as tl.float16.
"""
_WORDS = {"true": True, "false": False}


def run_opt() -> None:
    program = Path(__file__).parent / "_mlir" / "_mlir_libs" / "blockdsl-opt"
    os.execv(program, ["blockdsl-opt", *sys.argv[1:]])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="blockdsl")
    parser.add_argument("--version", action="version", version=__version__)
    command = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "compile",
        help="compile a kernel into a cubin and a C header that launches it",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_argument("file", type=Path, help="a Python file, which is run to find the kernel")
    command.add_argument("kernel", help="the name of a @jit function in it")
    command.add_argument("signature", nargs="*", metavar="NAME=VALUE", help="a type or a value")
    command.add_argument("-o", "--output", help="the files' path without .cubin or .h")
    command.add_argument("--target", choices=GPU_TARGETS, default="sm_90")
    command.add_argument("--num-warps", type=int)
    command.add_argument("--num-stages", type=int)
    args = parser.parse_args(argv)

    if not args.file.is_file():
        command.error(f"there is no file {args.file}")
    if malformed := [item for item in args.signature if "=" not in item]:
        command.error(f"{malformed[0]!r} is not of the form NAME=VALUE")
    signature = {name: _value(text) for name, text in (i.split("=", 1) for i in args.signature)}
    sys.path.insert(0, str(args.file.resolve().parent))
    kernel = runpy.run_path(str(args.file)).get(args.kernel)
    while not isinstance(kernel, JITFunction) and hasattr(kernel, "fn"):
        kernel = kernel.fn  # type: ignore[union-attr]
    if not isinstance(kernel, JITFunction):
        command.error(f"{args.file} has no @jit function {args.kernel}")
    output = args.output or args.kernel
    options = {k: v for k in ("num_warps", "num_stages") if (v := getattr(args, k)) is not None}
    try:
        export(kernel, output, signature, args.target, **options)
    except (CompilationError, OutOfResources, OSError, RuntimeError, TypeError, ValueError) as e:
        sys.exit(f"blockdsl: {e}")
    print(f"wrote {output}.cubin and {output}.h")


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
