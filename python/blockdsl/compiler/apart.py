"""Gives a user's IR to another process, which MLIR or LLVM may abort without ending the user's.

MLIR's verifiers assert against some mistakes, such as a negative axis in a reshape. They pass
others that LLVM asserts against, such as an alignment of 3. Only an edit can have either.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..errors import CompilationError

OPT = Path(__file__).parents[1] / "_mlir" / "_mlir_libs" / "blockdsl-opt"

_Result = TypeVar("_Result")


def check_parser_survives(source: bytes) -> None:
    """Raises if reading this text or bytecode would end the process. It may still be invalid."""
    child = subprocess.run(
        [OPT, "-o", os.devnull],
        input=source,
        capture_output=True,
        env=os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"},
    )
    if child.returncode < 0:
        said = child.stderr.decode(errors="replace").partition("PLEASE submit")[0]
        raise CompilationError(f"MLIR's parser or verifiers crash on this module\n{said}".strip())


def apart(compile: Callable[..., _Result], *arguments: object) -> _Result:
    """What `compile` returns or raises. It must be a module's own function."""
    child = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        input=pickle.dumps((compile, arguments)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    said = child.stderr.decode(errors="replace").strip()
    if child.returncode != 0:
        raise CompilationError(
            f"the module verifies, but compiling it ended with status {child.returncode}:\n{said}"
        )
    outcome: _Result | Exception = pickle.loads(child.stdout)
    if isinstance(outcome, Exception):
        if said:
            outcome.add_note(said)
        raise outcome
    return outcome


def _serve() -> None:
    compile, arguments = pickle.load(sys.stdin.buffer)
    try:
        outcome = compile(*arguments)
    except Exception as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)
