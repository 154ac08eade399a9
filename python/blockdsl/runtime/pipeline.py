"""Runs the C++ passes on a module of the block dialect, and reports their diagnostics."""

import re
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._mlir import ir
from .._mlir.passmanager import PassManager
from ..errors import CompilationError, OutOfResources, SourcePosition, source_positions
from .options import Options

# What a verifier or a conversion says when a pass, and not the kernel, is at fault.
_INTERNAL = re.compile(r"'[\w.]+' op |failed to legalize")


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
        f"num-stages={options.num_stages} tma={str(options.tma).lower()}"
    )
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
        self.warnings: list[Note] = []
        self.remarks: list[Note] = []

    def __iter__(self) -> Iterator[str]:
        yield "block"
        for stage, passes in stages(self._options).items():
            self._run(passes)
            yield stage

    def _run(self, passes: str) -> None:
        manager = PassManager.parse(f"builtin.module({passes})", self._context)
        try:
            with self._context.attach_diagnostic_handler(self._keep):
                manager.run(self.module.operation)
            return
        except ir.MLIRError as error:
            failure = self._failure(error.error_diagnostics)
        raise failure

    def _keep(self, diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
            return False
        place, *_ = *source_positions(diagnostic.location), SourcePosition("<unknown>", 0, 0)
        note = Note(_full_text(diagnostic), place.filename, place.line)
        is_warning = diagnostic.severity == ir.DiagnosticSeverity.WARNING
        notes = self.warnings if is_warning else self.remarks
        if note not in notes:
            notes.append(note)
        return True

    def _failure(self, diagnostics: list[Any]) -> Exception:
        if not diagnostics:
            return self.internal_error("a pass failed without a message")
        message, positions = _full_text(diagnostics[0]), source_positions(diagnostics[0].location)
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


def _full_text(diagnostic: Any) -> str:
    lines = [diagnostic.message]
    for note in diagnostic.notes:
        place = "".join(f"{p.filename}:{p.line}: " for p in source_positions(note.location)[:1])
        lines.append(f"  {place}{note.message}")
    return "\n".join(lines)


def _out_of_resources(message: str, positions: list[SourcePosition]) -> OutOfResources:
    """The first sentence has what the kernel needs and then what the target has."""
    headline, _, details = message.partition(". ")
    required, limit, *_ = *map(int, re.findall(r"\b\d+\b", headline)), 0, 0
    name = "shared memory" if "shared memory" in headline else "resources"
    return OutOfResources(
        required, limit, name, str(CompilationError(details or headline, positions))
    )
