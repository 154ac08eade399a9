"""Runs the C++ passes on a module of the block dialect, and reports their diagnostics."""

import re
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from .._mlir import ir
from .._mlir._mlir_libs import _site_initialize_0 as native
from .._mlir.passmanager import PassManager
from ..errors import CompilationError, OutOfResources, SourcePosition, source_positions
from .options import Options

# What a verifier or a conversion says when a pass, and not the kernel, is at fault.
_INTERNAL = re.compile(r"'[\w.]+' op |failed to legalize")
_ERROR, _WARNING = 0, 1  # of MlirDiagnosticSeverity


class Note(NamedTuple):
    """A warning or a remark from a pass."""

    message: str
    filename: str
    line: int

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}: {self.message}"


def new_context() -> ir.Context:
    context = ir.Context()
    context.enable_multithreading(False)
    return context


def stages(options: Options) -> dict[str, str]:
    """The passes that make each stage from the one before."""
    settings = (
        f"target={options.target} num-warps={options.num_warps} "
        f"num-stages={options.num_stages} tma={str(options.tma).lower()} "
        f"multicast={str(options.multicast).lower()}"
    )
    if options.checked:
        return {"llvm": f"block-set-target{{{settings}}},block-to-checked-cpu"}
    passes = {"linalg": f"block-set-target{{{settings}}},block-to-linalg"}
    if options.target == "cpu":
        return passes | {"llvm": "block-linalg-to-cpu"}
    passes["gpu"] = "block-linalg-to-gpu"
    if options.emulated:
        return passes | {"llvm": "block-gpu-to-emulator"}
    return passes | {"nvvm": "block-gpu-to-nvvm"}


class Lowering:
    """One module on its way through the stages. Iterating yields each as `module` reaches it."""

    def __init__(self, bytecode: bytes, options: Options, context: ir.Context) -> None:
        self._bytecode = bytecode
        self._options = options
        self._context = context
        self.module = ir.Module.parse(bytecode, context)
        # Sets that keep their order. An unrolled loop says the same thing many times.
        self.warnings: dict[Note, None] = {}
        self.remarks: dict[Note, None] = {}

    def __iter__(self) -> Iterator[str]:
        yield "block"
        for stage, passes in stages(self._options).items():
            self._run(passes)
            yield stage

    def _run(self, passes: str) -> None:
        manager = PassManager.parse(f"builtin.module({passes})", self._context)
        succeeded, reports = native.run_passes(manager, self.module.operation)
        errors = []
        for severity, parts in reports:
            message, positions = _full_text(parts), source_positions(parts[0][0])
            if severity == _ERROR:
                errors.append((message, positions))
                continue
            place, *_ = *positions, SourcePosition("<unknown>", 0, 0)
            notes = self.warnings if severity == _WARNING else self.remarks
            notes[Note(message, place.filename, place.line)] = None
        if errors:
            raise self._failure(*errors[0])
        if not succeeded:
            raise self.internal_error("a pass failed without a message")

    def _failure(self, message: str, positions: list[SourcePosition]) -> Exception:
        if message.startswith("out of resources"):
            return _out_of_resources(message, positions)
        if _INTERNAL.match(message):
            return CompilationError(self.internal_error(message).message, positions)
        return CompilationError(message, positions)

    def internal_error(self, message: str) -> CompilationError:
        """The error for a fault of the compiler. Leaves a file that reproduces it."""
        source = ir.Module.parse(self._bytecode, self._context)
        passes = ",".join(stages(self._options).values())
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", prefix="blockdsl-", suffix=".mlir", delete=False
        ) as file:
            file.write(source.operation.get_asm(enable_debug_info=True))
        return CompilationError(
            f"internal compiler error: {message}\nPlease report it, with the file in this "
            f"command:\n  blockdsl-opt {file.name} --pass-pipeline='builtin.module({passes})'"
        )


def _full_text(parts: list[tuple[ir.Location, str]]) -> str:
    """`parts` has the place and the text of a diagnostic, and then of each of its notes."""
    lines = [parts[0][1]]
    for location, note in parts[1:]:
        place = "".join(f"{p.filename}:{p.line}: " for p in source_positions(location)[:1])
        lines.append(f"  {place}{note}")
    return "\n".join(lines)


def _out_of_resources(message: str, positions: list[SourcePosition]) -> OutOfResources:
    """The first sentence has what the kernel needs and then what the target has."""
    headline, _, details = message.partition(". ")
    required, limit, *_ = *map(int, re.findall(r"\b\d+\b", headline)), 0, 0
    name = "shared memory" if "shared memory" in headline else "resources"
    return OutOfResources(
        required, limit, name, str(CompilationError(details or headline, positions))
    )
