"""A compiled kernel, as users see it."""

import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._once import once
from ..artifact import Artifact
from ..compiler import Options, compile_module, key_of, ptxas, sass
from ..compiler.options import CHOICES
from ..compiler.pipeline import Lowering, stages, text_of
from ..layout._threads import Variable
from .exiting import delaying_exit
from .report import write_report
from .variables import find_variable


@dataclasses.dataclass(frozen=True)
class Metadata:
    name: str
    target: str
    num_warps: int
    num_stages: int
    shared: int  # bytes of shared memory for each program


@dataclasses.dataclass(frozen=True)
class Origin:
    """The `@jit` function, the constants and the options that a kernel was compiled from."""

    make_launch: Callable[[], Callable[..., "CompiledKernel"]]
    parameters: tuple[str, ...]
    constants: Mapping[str, object]
    keywords: Mapping[str, object]

    @once
    def _launch(self) -> Callable[..., "CompiledKernel"]:
        return self.make_launch()

    def launch(self, grid: object, *arguments: object) -> "CompiledKernel":
        names = [name for name in self.parameters if name not in self.constants]
        if len(arguments) not in (len(names), len(self.parameters)):
            raise TypeError(
                f"the compiled kernel takes the arguments ({', '.join(names)}), but "
                f"{len(arguments)} were given"
            )
        given = names if len(arguments) == len(names) else self.parameters
        named = dict(zip(given, arguments, strict=True)) | dict(self.constants)
        return self._launch(grid, **named, **self.keywords)


class _Stages(Mapping[str, Any]):
    """Few callers read the IR, so the passes run again to print it when one does."""

    def __init__(self, artifact: Artifact, options: Options) -> None:
        self._bytecode = artifact.bytecode
        self._options = options
        self._stages: dict[str, Any] = dict.fromkeys(stages(options))
        if artifact.ptx:
            self._stages |= {"ptx": artifact.ptx, "cubin": artifact.binary}

    def __getitem__(self, wanted: str) -> Any:
        if wanted == "sass" and "cubin" in self._stages:  # Not a key, since it needs a tool.
            return sass.disassemble(self._stages["cubin"])
        if wanted not in self._stages:
            raise KeyError(f"{wanted!r}; the stages of this kernel are {', '.join(self)}")
        if self._stages[wanted] is None:
            lowering = Lowering(self._bytecode, self._options)
            for stage in lowering:
                self._stages[stage] = text_of(lowering.module)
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
    `schedule` has the choices that were made, as the launch option of that name takes them.
    """

    def __init__(self, artifact: Artifact, options: Options, origin: Origin | None = None) -> None:
        self.artifact = artifact
        self._options, self._origin = options, origin
        self._options_of_passes = options.with_choices(artifact.forced_choices)
        self._variants: dict[Options, CompiledKernel] = {}
        self.target = options.target
        self.name = artifact.interface.name
        self.asm: Mapping[str, Any] = _Stages(artifact, self._options_of_passes)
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

    __iter__ = None  # Python would otherwise iterate forever through `[grid]`.

    def __getitem__(self, grid: object) -> Callable[..., "CompiledKernel"]:
        """`compiled[grid](*arguments)` launches with the constants and the options of this kernel.

        The compile-time arguments may all be left out, and are otherwise ignored. Arguments that
        this code is not right for, such as overlapping ones, get a version of their own.
        """
        if self._origin is None:
            raise TypeError(f"{self!r} was exported, so launch it through its header")
        return functools.partial(self._origin.launch, grid)

    @once
    def hash(self) -> str:
        """Names this kernel's code, in any process."""
        return key_of(self.artifact.bytecode, self._options)

    @delaying_exit()
    def report(self) -> str:
        """Warps by role, blocks on a multiprocessor, stages, shared memory and spills."""
        return write_report(self.artifact, self._options_of_passes)

    def _init_handles(self) -> None:
        """Triton's programs call this before they read `n_regs`, which here is known already."""

    @delaying_exit()
    def variant(self, **changes: Any) -> "CompiledKernel":
        """The same module, compiled with some other options or choices of its schedule."""
        if self._options.is_planned:
            raise ValueError(
                f"the {self._options.given_stage} stage of {self.name} uses TMA, which cannot "
                "describe these arrays' addresses or strides. Compile its linalg stage"
            )
        choices = {name: int(changes.pop(name)) for name in CHOICES if name in changes}
        options = dataclasses.replace(self._options, **changes).with_choices(choices)
        if options not in self._variants:
            artifact = compile_module(self.artifact.bytecode, options)
            self._variants.setdefault(options, CompiledKernel(artifact, options, self._origin))
        return self._variants[options]

    def find_variable(self, name: str, line: int | None) -> Variable:
        """For `layout.draw_threads`."""
        return find_variable(self.artifact.bytecode, self._options_of_passes, name, line)
