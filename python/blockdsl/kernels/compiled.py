"""A compiled kernel, as users see it."""

import dataclasses
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ..artifact import Artifact
from ..compiler import Options, compile_module, ptxas
from ..compiler.pipeline import Lowering, stages
from ..layout._threads import Variable
from .variables import find_variable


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
            lowering = Lowering(self._bytecode, self._options)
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
        self.artifact = artifact
        self._options = options
        self._variants: dict[Options, CompiledKernel] = {}
        self.target = options.target
        self.name = artifact.interface.name
        self.asm: Mapping[str, Any] = _Stages(artifact, options)
        self.metadata = Metadata(
            self.name,
            options.target,
            options.num_warps,
            options.num_stages,
            artifact.interface.shared_bytes,
        )
        self.schedule = dict(artifact.interface.schedule)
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

    def variant(self, **changes: Any) -> "CompiledKernel":
        """The same module, compiled with some other options."""
        options = dataclasses.replace(self._options, **changes)
        if options not in self._variants:
            artifact = compile_module(self.artifact.bytecode, options)
            self._variants.setdefault(options, CompiledKernel(artifact, options))
        return self._variants[options]

    def find_variable(self, name: str, line: int | None) -> Variable:
        """For `layout.draw_threads`."""
        return find_variable(self.artifact.bytecode, self._options, name, line)
