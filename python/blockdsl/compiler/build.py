"""Compiles a module, or finds its artifact in the disk cache.

The key is the module's bytecode with the options and the tools, which is all that a compilation
reads. So no entry can be stale, however the module came to be.
"""

import dataclasses
import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from .._mlir import ir
from .._mlir._mlir_libs import _site_initialize_0 as native
from ..artifact import Accesses, Artifact
from ..errors import PTXASError
from . import cache, ptxas
from .apart import apart
from .interface import read_accesses, read_assembly_plan, read_interface, read_wanted_divisors
from .options import Options
from .pipeline import ACCESSES_STAGE, Lowering, bytecode_of, interface_stage, text_of
from .sharing import shared
from .signature import read_signature
from .spilling import without_spills

describe_host = functools.cache(native.describe_host)

# Writes one file of BLOCKDSL_DUMP_DIR, if that is set.
_Dump = Callable[[str, bytes], None]


def key_of(bytecode: bytes, options: Options) -> str:
    """Names the artifact of a module."""
    tools = ptxas.version() if options.makes_cubin else describe_host()
    return cache.make_key(hashlib.sha256(bytecode).digest(), options, tools)


def accesses_of(bytecode: bytes, options: Options) -> Accesses:
    """What the module's kernel reads and writes. This takes only the first passes."""
    options = dataclasses.replace(options, checked=False)
    key = cache.make_key("accesses", hashlib.sha256(bytecode).digest(), options)
    if (record := cache.load(key)) is not None:
        return Accesses(*record)
    accesses = read_accesses(Lowering(bytecode, options).up_to(ACCESSES_STAGE))
    cache.store(key, accesses)
    return accesses


def wanted_divisors_of(bytecode: bytes, options: Options) -> dict[int, int]:
    """For some integer parameters, the sum of the powers of two that would widen an access."""
    if options.target == "cpu":
        return {}
    key = cache.make_key("divisors", hashlib.sha256(bytecode).digest(), options)
    if (record := cache.load(key)) is not None:
        return dict(record)
    divisors = read_wanted_divisors(Lowering(bytecode, options).up_to(ACCESSES_STAGE))
    cache.store(key, list(divisors.items()))
    return divisors


def dump_folder(name: str, options: Options, key: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_]', '_', name[:100])}-{options.target}-{key[:12]}"


def dump_text(module: ir.Module) -> bytes:
    return text_of(module, with_locations=True).encode()


def compile_module(bytecode: bytes, options: Options) -> Artifact:
    """Raises `CompilationError` or `OutOfResources` if the module does not compile."""
    key, dump_root = key_of(bytecode, options), os.environ.get("BLOCKDSL_DUMP_DIR")
    if not dump_root and (record := cache.load(key)) is not None:
        return Artifact.from_json(record)
    if options.given_stage in ("gpu", "nvvm", "llvm"):  # These hold LLVM's ops.
        artifact = apart(_compile, bytecode, options, key, dump_root)
    else:
        first = _compile(bytecode, options, key, dump_root)
        artifact = without_spills(first, options, lambda other: _compile(bytecode, other, key))
        if dump_root and artifact is not first:
            _compile(bytecode, options.with_choices(artifact.forced_choices), key, dump_root)
    cache.store(key, artifact.to_json())
    return artifact


def _compile(bytecode: bytes, options: Options, key: str, dump_root: str | None = None) -> Artifact:
    lowering = Lowering(bytecode, options, every_stage=bool(dump_root))
    name, parameters = read_signature(lowering.module)

    def dump(filename: str, content: bytes) -> None:
        if dump_root:
            folder = Path(dump_root, dump_folder(name, options, key))
            folder.mkdir(parents=True, exist_ok=True)
            (folder / filename).write_bytes(content)

    def stages() -> Iterator[str]:
        for stage in lowering:
            if dump_root:
                dump(f"{stage}.mlir", dump_text(lowering.module))
            yield stage

    remaining = stages()
    next(stage for stage in remaining if stage == interface_stage(options))
    interface = read_interface(lowering.module, name, parameters)
    if options.is_planned:
        interface = dataclasses.replace(interface, could_multicast=False, alternatives=[])

    def finish() -> tuple[bytes, str, str]:
        for _ in remaining:
            pass
        try:
            return _generate_code(lowering, options, interface.threads, dump)
        except RuntimeError as error:
            if b"inline_ptx" in bytecode:
                raise PTXASError(f"the kernel's inline PTX may have a mistake: {error}") from None
            raise lowering.internal_error(str(error)) from None

    binary, ptx, log = finish() if dump_root else shared(_key_of_code(lowering, options), finish)
    return Artifact(interface, bytecode, binary, ptx, log, lowering.warnings, lowering.remarks)


def _key_of_code(lowering: Lowering, options: Options) -> str:
    """Names the code of a module whose schedule has been applied. Its hints no longer count."""
    attributes = lowering.module.operation.attributes
    target = attributes["block.target"]
    del attributes["block.target"]
    bytecode = bytecode_of(lowering.module)
    attributes["block.target"] = target
    return key_of(bytecode, dataclasses.replace(options, num_warps=0, num_stages=0, schedule=()))


def _generate_code(
    lowering: Lowering, options: Options, threads: int, dump: _Dump
) -> tuple[bytes, str, str]:
    """The binary, and for a cubin its PTX and ptxas's log."""
    if not options.makes_cubin:
        return native.emit_host_object(lowering.module.operation), "", ""
    ptx = native.emit_ptx(lowering.module.operation)
    dump("kernel.ptx", ptx.encode())
    flags = [] if options.enable_fp_fusion else ["--fmad=false"]
    cubin, log = ptxas.assemble(ptx, read_assembly_plan(lowering.module), flags, threads)
    dump("kernel.cubin", cubin)
    dump("ptxas.log", log.encode())
    return cubin, ptx, log
