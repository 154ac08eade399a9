"""The commands `blockdsl` and `blockdsl-opt`."""

import argparse
import os
import sys
from collections.abc import Sequence

from . import __version__
from .commands import compile, info, reduce
from .compiler.apart import OPT
from .errors import TritonError


def run_opt() -> None:
    os.execv(OPT, ["blockdsl-opt", *sys.argv[1:]])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="blockdsl")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (compile, reduce, info):
        summary, _, details = str(module.__doc__).partition("\n\n")
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=summary,
            description=summary,
            epilog=details,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, error=command.error)
    args = parser.parse_args(argv)
    try:
        args.run(args)
    except (TritonError, OSError, RuntimeError, TypeError, ValueError) as error:
        sys.exit(f"blockdsl: {error}")
