"""`compiled.report()`: what was built, for people. It reads the IR, so the passes run again."""

import os
import re
from collections.abc import Iterator

from .._mlir import ir
from ..artifact import Artifact, Interface
from ..compiler import Options, occupancy, ptxas, sass
from ..compiler.pipeline import Lowering
from ..errors import source_positions

_FILLED_BY = {
    "tma": "TMA",
    "async": "the producers' cp.async",
    "inline": "the computing warps' own cp.async",
}


def write_report(artifact: Artifact, options: Options) -> str:
    interface = artifact.interface
    lines = [f"{interface.name} for {options.target}"]
    if options.target == "cpu":
        return (
            f"{lines[0]}\nA program runs on one core, with {interface.stack_bytes} bytes of stack"
        )

    sections: dict[str, list[str]] = {}
    lowering = Lowering(artifact.bytecode, options)
    for stage in lowering:
        if stage == "layouts":
            sections["Warps"] = _warps(lowering.module, artifact)
            sections["Blocks"] = _blocks(artifact, options)
            sections["Stages"] = list(map(_ring, _ops(lowering.module.operation, "block.ring")))
        elif stage == "gpu":
            sections[f"Shared memory, {interface.shared_bytes} bytes"] = _buffers(lowering.module)
            break
    sections["Spills"] = _spills(artifact)
    lines.append("schedule: " + ", ".join(f"{k}={n}" for k, n in interface.schedule.items()))
    for title, section in sections.items():
        lines += [title, *(f"  {line}" for line in section or ["none"])]
    return "\n".join(lines)


def _ops(root: ir.Operation, name: str) -> Iterator[ir.Operation]:
    if root.name == name:
        yield root
    for region in root.regions:
        for block in region.blocks:
            for child in block.operations:
                yield from _ops(child.operation, name)


def _line(filename: str, line: int) -> str:
    return f"{os.path.basename(filename)}:{line}"


def _place(op: ir.Operation) -> str:
    return "".join(f"{_line(p.filename, p.line)}: " for p in source_positions(op.location)[:1])


def _warps(module: ir.Module, artifact: Artifact) -> list[str]:
    fields = re.findall(r"(\w+) = (\d+)", str(module.operation.attributes["block.schedule"]))
    schedule = {name: int(value) for name, value in fields}
    lines = []
    for count, role, registers in [
        ("warps", "compute", "consumer_registers"),
        ("producer_warps", "load ahead", "producer_registers"),
    ]:
        if schedule.get(count):
            own = schedule.get(registers) or ptxas.registers(artifact.ptxas_log)
            lines.append(
                f"{schedule[count]} {role}" + f", with {own} registers a thread" * bool(own)
            )
    return lines


def _blocks(artifact: Artifact, options: Options) -> list[str]:
    interface = artifact.interface
    lines = [_programs_of_a_block(interface)]
    if interface.cluster > 1:
        lines.append(f"{interface.cluster} form a cluster, and share their loads")
    if options.makes_cubin:
        registers = ptxas.registers(artifact.ptxas_log)
        limits = occupancy.block_limits(
            options.target, interface.threads, registers, interface.shared_bytes
        )
        least = min(limits.values())
        limiting = " and ".join(name for name, count in limits.items() if count == least)
        others = ", ".join(f"{name} {count}" for name, count in limits.items() if count > least)
        lines.append(f"{least} on a multiprocessor, limited by {limiting}")
        lines += [f"the other limits: {others}"] * bool(others)
    return lines


def _programs_of_a_block(interface: Interface) -> str:
    merged = interface.schedule.get("merge", interface.merged)
    programs = "one program" if merged == 1 else f"{merged} programs as one"
    following = "whichever is next" if interface.dynamic else "the next"
    return f"each runs {programs}" + f", and then takes {following}" * interface.persistent


def _ring(op: ir.Operation) -> str:
    text = op.get_asm(use_local_scope=True)
    kind = next(name for name in _FILLED_BY if f"block.ring {name}" in text)
    tile = re.findall(r"tensor<([^,>]*)", text)[0]
    return f"{_place(op)}{op.attributes['depth'].value} of {tile}, filled by {_FILLED_BY[kind]}"


def _buffers(module: ir.Module) -> list[str]:
    """Those that are not needed at the same time may have the same bytes."""
    ops = _ops(module.operation, "block.shared_alloc")
    lines = []
    for op in sorted(ops, key=lambda op: op.attributes["offset"].value):
        begin, size = op.attributes["offset"].value, op.attributes["bytes"].value
        lines.append(f"{begin:6} to {begin + size:6}  {_place(op)}{op.attributes['purpose'].value}")
    return lines


def _spills(artifact: Artifact) -> list[str]:
    if not (words := ptxas.spilled_bytes(artifact.ptxas_log) // 4):
        return []
    if sass.disassembler() is None:
        return [f"{words} words a thread; to see their lines, {sass.REMEDY}"]
    counts = sass.local_accesses(sass.disassemble(artifact.binary))
    return [f"{words} words a thread"] + [
        f"{_line(*place)}: {count['STL']} stores, {count['LDL']} loads"
        for place, count in sorted(counts.items())
    ]
