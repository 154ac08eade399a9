"""With BLOCKDSL_OVERRIDE_DIR, an edited dump runs in place of the kernel that it came from."""

import contextlib
import dataclasses
import os
import sys
from pathlib import Path

from .._mlir import ir
from ..artifact import Artifact
from ..compiler import accesses_of, compile_module, key_of
from ..compiler.build import dump_folder, dump_text
from ..compiler.pipeline import Lowering, new_context, stages
from ..compiler.signature import read_signature
from ..errors import CompilationError, TritonError
from .given import read_given
from .options import Options


def overriding(bytecode: bytes, options: Options) -> tuple[Artifact, Options] | None:
    """What the edited dump of this module compiles to, if there is one."""
    if not (root := os.environ.get("BLOCKDSL_OVERRIDE_DIR")):
        return None
    name, _ = read_signature(ir.Module.parse(bytecode, new_context()))
    folder = Path(root, dump_folder(name, options, key_of(bytecode, options)))
    edited = _edited_files(folder, bytecode, options)
    if not edited:
        print(f"blockdsl: {name} runs as written; nothing is edited in {folder}", file=sys.stderr)
        return None
    if len(edited) > 1:
        listed = " and ".join(path.name for path in edited)
        raise CompilationError(f"{listed} in {folder} are edited; keep only the one that is to run")
    compiled = _compile(edited[0], bytecode, options)
    print(f"blockdsl: {name} runs {edited[0]} in place of its source", file=sys.stderr)
    return compiled


def _edited_files(folder: Path, bytecode: bytes, options: Options) -> list[Path]:
    """Those that differ from what the compiler would dump now."""
    paths = {stage: folder / f"{stage}.mlir" for stage in stages(options)}
    edited = {stage: path for stage, path in paths.items() if path.is_file()}
    if edited:
        with contextlib.suppress(TritonError):  # which may be the reason for the edit
            options = options.with_choices(compile_module(bytecode, options).forced_choices)
        lowering = Lowering(bytecode, options)
        with contextlib.suppress(TritonError):
            for stage in lowering:
                if stage in edited and edited[stage].read_bytes() == dump_text(lowering.module):
                    del edited[stage]
    return list(edited.values())


def _compile(path: Path, original: bytes, options: Options) -> tuple[Artifact, Options]:
    """The launch goes on treating its arguments as the original needs them."""
    given, before = read_given(path), read_given(original)
    count = len(before.promises)
    if given.parts != before.parts or given.promises[:count] != before.promises:
        raise CompilationError(
            f"{path} changes the kernel's parameters or their attributes, which an override "
            "cannot. Launch it through `blockdsl.compile`"
        )
    own = given.options.for_target(options.target, options.emulated)
    own = dataclasses.replace(own, checked=options.checked)
    given.check_suits(own)
    artifact = compile_module(given.bytecode, own)
    if not own.checked:
        given.check_interface(artifact.interface)
    now, then = artifact.interface.accesses, accesses_of(original, options)
    if set(now.written) - set(then.written) or now.writes_elsewhere > then.writes_elsewhere:
        raise CompilationError(
            f"{path} writes to an array that the kernel does not, which an override cannot. "
            "Launch it through `blockdsl.compile`"
        )
    return artifact, own
