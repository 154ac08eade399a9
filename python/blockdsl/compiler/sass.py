"""Reads a cubin's machine code with NVIDIA's nvdisasm, which need not be installed."""

import collections
import re
import shutil
import subprocess
import tempfile

REMEDY = "install nvidia-cuda-nvdisasm"

_PLACE_OR_ACCESS = re.compile(r'//## File "(.*)", line (\d+)|\b(STL|LDL)\b')


def disassembler() -> str | None:
    from cuda.pathfinder import find_nvidia_binary_utility

    return find_nvidia_binary_utility("nvdisasm") or shutil.which("nvdisasm")


def disassemble(cubin: bytes) -> str:
    """The instructions, with a comment before each run that comes from one line of the source."""
    if (program := disassembler()) is None:
        raise RuntimeError(f"SASS needs NVIDIA's nvdisasm: {REMEDY}")
    with tempfile.NamedTemporaryFile(prefix="blockdsl-", suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [program, "--print-code", "--print-line-info", file.name]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"{program} cannot read the cubin ({result.stderr.strip()}): {REMEDY}")
    return result.stdout


def local_accesses(sass: str) -> dict[tuple[str, int], collections.Counter[str]]:
    """For each file and line, how many instructions spill ("STL") and reload ("LDL") registers."""
    counts: dict[tuple[str, int], collections.Counter[str]] = {}
    place = "", 0
    for filename, line, access in _PLACE_OR_ACCESS.findall(sass):
        if access:
            counts.setdefault(place, collections.Counter())[access] += 1
        else:
            place = filename, int(line)
    return counts
