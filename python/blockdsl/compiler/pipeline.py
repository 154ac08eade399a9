"""Runs the C++ passes on a module, and reports their diagnostics."""

import io
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence

from .._mlir import ir
from .._mlir._mlir_libs import _site_initialize_0 as native
from .._mlir.passmanager import PassManager
from ..artifact import Note
from ..errors import CompilationError, OutOfResources, SourcePosition, source_positions
from .options import Options
from .records import Field, make_record
from .signature import keep_entry

# The first stage at which a module says what its kernel reads and writes.
ACCESSES_STAGE = "linalg"

_LAST_STAGES = ("llvm", "nvvm")

_ERROR, _WARNING = 0, 1  # of MlirDiagnosticSeverity
_NOWHERE = SourcePosition("<unknown>", 0, 0)

_USES_OF_A_CONTEXT = 64  # It keeps every type and attribute that it has seen.
_of_thread = threading.local()


def new_context() -> ir.Context:
    context = ir.Context()
    context.enable_multithreading(False)
    return context


def thread_context() -> ir.Context:
    """A context for work that ends in this thread. Making one takes 6 ms."""
    uses = getattr(_of_thread, "uses", 0)
    if uses % _USES_OF_A_CONTEXT == 0:
        _of_thread.context = new_context()
    _of_thread.uses = uses + 1
    return _of_thread.context


def bytecode_of(module: ir.Module) -> bytes:
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    return stream.getvalue()


def text_of(module: ir.Module, with_locations: bool = False) -> str:
    """Values have the names of their Python variables."""
    return str(
        module.operation.get_asm(enable_debug_info=with_locations, use_name_loc_as_prefix=True)
    )


def stages(options: Options, every_stage: bool = True) -> dict[str, str]:
    """The passes that make each stage from the one before.

    To stop at `layouts` takes a trial of the next stage, to see whether the plan fits the shared
    memory. So that stage is passed over unless `every_stage` is wanted.
    """
    first = options.given_stage or "block"
    passes = _stages_from_block(options, every_stage or first == "layouts")
    if first == "block":
        return passes
    # A plan is the linalg stage with a schedule written on it, which the next passes keep.
    done = list(passes).index("linalg" if first == "plan" else first) + 1
    return {first: ""} | dict(list(passes.items())[done:])


def _stages_from_block(options: Options, every_stage: bool) -> dict[str, str]:
    settings = (
        f"target={options.target} num-warps={options.num_warps} "
        f"num-stages={options.num_stages} tma={str(options.tma).lower()} "
        f"multicast={str(options.multicast).lower()}"
    )
    if options.schedule:
        choices = ",".join(f"{name}={value}" for name, value in options.schedule)
        settings += f" schedule={{{choices}}}"
    passes = {"block": f"block-set-target{{{settings}}}"}
    if options.checked:
        return passes | {"llvm": "block-to-checked-cpu"}
    passes |= {"linalg": "block-to-linalg"}
    if options.target == "cpu":
        return passes | {"llvm": "block-linalg-to-cpu"}
    if every_stage:
        passes |= {"layouts": "block-linalg-to-layouts", "gpu": "block-layouts-to-gpu"}
    else:
        passes |= {"gpu": "block-linalg-to-gpu"}
    if options.emulated:
        return passes | {"llvm": "block-gpu-to-emulator"}
    return passes | {"nvvm": "block-gpu-to-nvvm"}


def interface_stage(options: Options) -> str:
    """The stage at which a module has its whole launch interface."""
    if options.given_stage in _LAST_STAGES:
        return options.given_stage
    return "llvm" if options.target == "cpu" else "gpu"


class Lowering:
    """One module on its way through the stages. Iterating yields each as `module` reaches it."""

    def __init__(self, bytecode: bytes, options: Options, every_stage: bool = True) -> None:
        self._bytecode, self._options, self._every_stage = bytecode, options, every_stage
        self._stages = stages(options, every_stage)
        self._context = thread_context()
        self.module = ir.Module.parse(bytecode, self._context)
        self.warnings: list[Note] = []
        self.remarks: list[Note] = []
        self._said: set[str] = set()  # An unrolled loop says the same thing many times.

    def __iter__(self) -> Iterator[str]:
        if self._options.given_stage == "linalg":
            self._record_target()
        for stage, passes in self._stages.items():
            if passes:
                if stage in _LAST_STAGES and self._every_stage:
                    keep_entry(self.module)
                self._run(passes)
            yield stage

    def up_to(self, wanted: str) -> ir.Module:
        """Runs the stages from the first to `wanted`, unless the module was given after that."""
        if wanted in self._stages:
            next(stage for stage in self if stage == wanted)
        return self.module

    def _record_target(self) -> None:
        """As `block-set-target` does, which takes only the block stage."""
        options, attributes = self._options, self.module.operation.attributes
        target: dict[str, Field] = {"chip": options.target}
        target |= {n: getattr(options, n) for n in ("num_warps", "num_stages", "tma", "multicast")}
        try:
            attributes["block.target"] = make_record("target", target, self._context)
            if options.schedule:
                choices = dict(options.schedule)
                attributes["block.choices"] = make_record("choices", choices, self._context)
        except ir.MLIRError as error:
            reason = error.error_diagnostics[0].message
            raise CompilationError(f"in the option `schedule`, {reason}") from None

    def _run(self, passes: str) -> None:
        # To verify after each pass, and not only after the stage, adds half to the passes' time.
        verifies_each = bool(self._options.given_stage) or os.environ.get("BLOCKDSL_VERIFY") == "1"
        manager = PassManager.parse(f"builtin.module({passes})", self._context)
        manager.enable_verifier(verifies_each)
        succeeded, reports = native.run_passes(manager, self.module.operation)
        for severity, facts, parts in reports:
            positions = source_positions(parts[0][0])
            note = _note(parts, facts, positions[0] if positions else _NOWHERE)
            if severity == _ERROR:
                raise self._failure(note, positions)
            if str(note) not in self._said:
                self._said.add(str(note))
                (self.warnings if severity == _WARNING else self.remarks).append(note)
        if not succeeded:
            raise self.internal_error("a pass failed without a message")
        if not verifies_each:
            try:
                self.module.operation.verify()
            except ir.MLIRError as error:
                raise self.internal_error(error.error_diagnostics[0].message) from None

    def _failure(self, error: Note, positions: Sequence[SourcePosition]) -> Exception:
        if error.kind is None and not self._options.given_stage:
            return CompilationError(self.internal_error(error.message).message, positions)
        if error.kind != "out_of_resources":
            return CompilationError(error.message, positions)
        # The first sentence gives the numbers, which the exception does too.
        advice = CompilationError(error.message.split(". ", 1)[-1], positions)
        required, limit = int(error.facts["required"]), int(error.facts["limit"])
        return OutOfResources(required, limit, str(error.facts["resource"]), str(advice))

    def internal_error(self, message: str) -> CompilationError:
        """The error for a fault of the compiler. Leaves a file that reproduces it."""
        if self._options.given_stage:  # Then the fault is more likely the module's.
            return CompilationError(message)
        source = ir.Module.parse(self._bytecode, self._context)
        passes = ",".join(self._stages.values())
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", prefix="blockdsl-", suffix=".mlir", delete=False
        ) as file:
            file.write(text_of(source, with_locations=True))
        return CompilationError(
            f"internal compiler error: {message}\nPlease report it, with the file in this "
            f"command:\n  blockdsl-opt {file.name} --pass-pipeline='builtin.module({passes})'"
        )


def _note(
    parts: list[tuple[ir.Location, str]], facts: ir.DictAttr | None, place: SourcePosition
) -> Note:
    """`parts` has the place and the text of a diagnostic, and then of each of its notes."""
    lines = [parts[0][1]]
    for location, note in parts[1:]:
        prefix = "".join(f"{p.filename}:{p.line}: " for p in source_positions(location)[:1])
        lines.append(f"  {prefix}{note}")
    values = {fact.name: fact.attr.value for fact in facts or ()}
    return Note("\n".join(lines), place.filename, place.line, values.pop("kind", None), values)
