"""Shrinks an MLIR file for as long as a command still fails on it.

The command gets a candidate file as its last argument. It must end with the status that it gives
for the original, which cannot be 0, and print the same first `error: ...`, but for its numbers:

  blockdsl reduce block.mlir -- blockdsl-opt --block-to-nvvm
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..compiler import shrinking
from ..compiler.pipeline import text_of


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path)
    add("test", nargs="+", metavar="COMMAND", help="put -- before it if it has options")
    add("-o", "--output", type=Path, help="by default FILE with the suffix .reduced.mlir")
    add("--match", metavar="REGEX", help="what it must print, in place of that error")
    add("--timeout", type=float, default=60, help="seconds after which it counts as hanging")


def run(args: argparse.Namespace) -> None:
    try:
        pattern = re.compile(args.match or "")
    except re.error as error:
        args.error(f"--match is no regular expression: {error}")
    output = args.output or args.file.with_suffix(".reduced.mlir")
    if output.exists() and output.samefile(args.file):
        args.error("the output would replace the original")
    module = shrinking.read_module(args.file)

    with tempfile.TemporaryDirectory(prefix="blockdsl-") as scratch:

        def outcome(candidate: str) -> tuple[int | None, str | None]:
            path = Path(scratch, "candidate.mlir")
            path.write_text(candidate, encoding="utf-8")
            status, printed = _run([*args.test, str(path)], args.timeout)
            if args.match is None:
                return status, _first_error(printed)
            return status, args.match if pattern.search(printed) else None

        status, message = failure = outcome(text_of(module))
        if status == 0 or message is None:
            flaw = "succeeds" if status == 0 else f"prints nothing that matches {args.match!r}"
            raise ValueError(f"`{shlex.join(args.test)}` {flaw} on {args.file}")
        before = shrinking.count_ops(module)
        output.write_text(text_of(module), encoding="utf-8")
        for smaller in shrinking.shrink(module, lambda candidate: outcome(candidate) == failure):
            module = smaller
            # Each is written, so that an interrupted run is of use.
            output.write_text(text_of(module), encoding="utf-8")
            if sys.stderr.isatty():
                print(f"{shrinking.count_ops(module):7} ops", end="\r", file=sys.stderr)
    print(f"wrote {output}, with {shrinking.count_ops(module)} of {before} ops")


def _first_error(printed: str) -> str:
    """Without its numbers, or the types and names that they are part of."""
    found = re.search(r"error: (.*)", printed)
    return re.sub(r"\S*\d\S*", "", found[1]) if found else ""


def _run(command: Sequence[str], seconds: float) -> tuple[int | None, str]:
    """The status, which is None for a hang, and all that was printed."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if process.poll() is None:  # A script's children must end with it.
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        log.seek(0)
        return status, log.read().decode(errors="replace")
