"""`python -m blockdsl.compat script.py ...` runs a script with blockdsl in Triton's place."""

import os
import runpy
import sys

from . import install

_USAGE = "usage: python -m blockdsl.compat (SCRIPT | -m MODULE) [ARGUMENT ...]"


def main() -> None:
    install()
    match sys.argv[1:]:
        case ["-m", module, *arguments]:
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments] if not script.startswith("-"):
            if not os.path.exists(script):
                sys.exit(f"blockdsl.compat: there is no file {script}")
            sys.argv = [script, *arguments]
            if not sys.flags.safe_path:
                sys.path[0] = os.path.dirname(os.path.realpath(script))
            runpy.run_path(script, run_name="__main__")
        case _:
            sys.exit(_USAGE)


if __name__ == "__main__":
    main()
