"""Runs a compilation in a process of its own, which LLVM may abort without ending the user's.

MLIR's verifiers pass some modules that LLVM asserts against, such as one with an alignment of 3.
The compiler never writes those, but an edit of a late stage can.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from ..errors import CompilationError

_Result = TypeVar("_Result")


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
