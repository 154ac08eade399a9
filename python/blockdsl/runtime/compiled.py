"""A compiled kernel, and the record that the disk cache keeps of it."""

import base64
import dataclasses
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Self, TypedDict

from ..errors import OverlappingStoreWarning
from . import ptxas
from .options import Options
from .pipeline import Lowering, Note, new_context, stages
from .tensor_maps import Recipe

_warnings_shown: dict[Any, Any] = {}


class Site(TypedDict):
    """One access of a kernel that is compiled for checked launches."""

    kind: str  # "load", "store" or "atomic"
    positions: list[tuple[str, int, int]]  # file, line and column: its own, then its callers'
    shape: list[int]
    element_bytes: int
    argument: int  # the parameter that its addresses derive from, or -1 if that is not known


@dataclasses.dataclass(frozen=True)
class Interface:
    """What a launch must know of the compiled function."""

    name: str
    parameters: list[str]  # MLIR's types
    written: list[int]  # the numbers of the parameters that are stored through
    stack_bytes: int
    threads: int
    shared_bytes: int
    cluster: int
    persistent: bool
    tensor_maps: list[Recipe]
    could_multicast: bool = False
    sites: list[Site] = dataclasses.field(default_factory=list)
    foreign_pointers: bool = False  # whether checked code makes pointers from integers


@dataclasses.dataclass(frozen=True)
class Artifact:
    """Everything that a compilation produces."""

    interface: Interface
    bytecode: bytes  # of the block stage
    binary: bytes  # a cubin, or an object file for the host
    ptx: str
    ptxas_log: str
    warnings: list[Note]
    remarks: list[Note]

    def to_json(self) -> dict[str, Any]:
        record = dataclasses.asdict(self)
        return record | {k: base64.b64encode(record[k]).decode() for k in ("bytecode", "binary")}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        fields: dict[str, Any] = dict(record)
        fields |= {k: base64.b64decode(record[k]) for k in ("bytecode", "binary")}
        fields |= {k: [Note(*note) for note in record[k]] for k in ("warnings", "remarks")}
        fields["interface"] = Interface(**record["interface"])
        return cls(**fields)


@dataclasses.dataclass(frozen=True)
class Metadata:
    name: str
    target: str
    num_warps: int
    num_stages: int
    shared: int  # bytes of shared memory for each program


class _Stages(Mapping[str, Any]):
    """Few callers read the IR, so the passes run again to print it when one does."""

    def __init__(self, artifact: Artifact, options: Options) -> None:
        self._bytecode = artifact.bytecode
        self._options = options
        self._stages: dict[str, Any] = dict.fromkeys(["block", *stages(options)])
        if artifact.ptx:
            self._stages |= {"ptx": artifact.ptx, "cubin": artifact.binary}

    def __getitem__(self, wanted: str) -> Any:
        if wanted not in self._stages:
            raise KeyError(f"{wanted!r}; the stages of this kernel are {', '.join(self)}")
        if self._stages[wanted] is None:
            lowering = Lowering(self._bytecode, self._options, new_context())
            for stage in lowering:
                self._stages[stage] = str(lowering.module)
                if stage == wanted:
                    break
        return self._stages[wanted]

    def __contains__(self, stage: object) -> bool:
        return stage in self._stages

    def __iter__(self) -> Iterator[str]:
        return iter(self._stages)

    def __len__(self) -> int:
        return len(self._stages)


class CompiledKernel:
    """One specialisation of a kernel, compiled for one target.

    `asm` maps each stage to its text, or for "cubin" its bytes. `n_regs` and `n_spills` count the
    registers and the spilled 32-bit words of a thread. `remarks` explain speed at source lines.
    """

    def __init__(self, artifact: Artifact, options: Options) -> None:
        self._artifact = artifact
        self._options = options
        self._interface = artifact.interface
        self._handles: dict[int, int] = {}  # the loaded function, by device
        self.name = artifact.interface.name
        self.asm: Mapping[str, Any] = _Stages(artifact, options)
        self.metadata = Metadata(
            self.name,
            options.target,
            options.num_warps,
            options.num_stages,
            artifact.interface.shared_bytes,
        )
        self.ptxas_log = artifact.ptxas_log
        self.n_regs = ptxas.registers(self.ptxas_log)
        self.n_spills = ptxas.spilled_bytes(self.ptxas_log) // 4
        self.remarks = [str(remark) for remark in artifact.remarks]
        if self.ptxas_log:
            self.remarks.append(
                f"{self.name}: {self.n_regs} registers a thread, {self.n_spills} words spilled, "
                f"{self.metadata.shared} bytes of shared memory"
            )
        if os.environ.get("BLOCKDSL_REMARKS") == "1":
            sys.stderr.write("".join(f"{remark}\n" for remark in self.remarks))

    def __repr__(self) -> str:
        return f"<CompiledKernel {self.name} for {self.metadata.target}>"

    def _warn(self) -> None:
        for message, filename, line in self._artifact.warnings:
            overlap = message.startswith("overlapping store")
            category = OverlappingStoreWarning if overlap else UserWarning
            warnings.warn_explicit(message, category, filename, line, registry=_warnings_shown)
