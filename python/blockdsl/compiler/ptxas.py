"""Assembles PTX into a cubin with NVIDIA's ptxas, which needs no GPU."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

from ..errors import OutOfResources
from .interface import AssemblyPlan
from .occupancy import blocks_by_registers

# Earlier versions miscompile some wgmma loops, or reconverge a warp's threads wrongly.
_OLDEST = (13, 3)
# Without this, ptxas ignores setmaxnreg in some kernels (note C7508), and spills in others. But it
# also changes how ptxas schedules, which slows attention by 4 to 8%, so it is a second attempt.
_CLAIM_REGISTERS = "--minnctapersm=1"
# In bytes. A few spilled words cost less than a multiprocessor that holds half as many blocks.
# That has been measured on one architecture only.
_SPILL_WORTH_MORE_BLOCKS = {"sm_90a": 16}
_OUT_OF_REGISTERS = re.compile(
    r"(?:Insufficient registers \(|failed with register count of ')(\d+)"
)
# A fifth of a short run is page faults, which glibc saves if it takes huge pages, and many at once.
_MALLOC = ":".join(
    f"glibc.malloc.{each}" for each in ("hugetlb=1", "top_pad=67108864", "mmap_threshold=33554432")
)
_RELEASE = re.compile(r"release (\d+)\.(\d+)")
_REMEDY = "install nvidia-cuda-nvcc>=13.3, or set BLOCKDSL_PTXAS to such a ptxas"


@functools.cache
def _installed() -> str:
    from cuda.pathfinder import find_nvidia_binary_utility

    program = find_nvidia_binary_utility("ptxas")
    if program is None:
        raise RuntimeError(f"cannot find ptxas: {_REMEDY}")
    return str(program)


@functools.cache
def _checked_version(program: str) -> str:
    try:
        text = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    except OSError as error:
        raise RuntimeError(f"cannot run {program} ({error.strerror}): {_REMEDY}") from None
    release = _RELEASE.search(text)
    if release is None:
        raise RuntimeError(f"{program} does not report a ptxas version: {_REMEDY}")
    if (int(release[1]), int(release[2])) < _OLDEST:
        raise RuntimeError(f"{program} is {release[0]}, which is too old: {_REMEDY}")
    return text


def program() -> str:
    return os.environ.get("BLOCKDSL_PTXAS") or _installed()


def version() -> str:
    """What identifies the ptxas in use. Raises RuntimeError if it is missing or too old."""
    return _checked_version(program())


def release() -> tuple[int, int]:
    major, minor = _RELEASE.findall(version())[0]
    return int(major), int(minor)


def assemble(ptx: str, plan: AssemblyPlan, flags: list[str], threads: int) -> tuple[bytes, str]:
    """The cubin and ptxas's log. Only ptxas can tell whether a plan's wishes cost spills."""

    def attempt(*more: str) -> tuple[bytes, str]:
        return _run(ptx, plan.architecture, [*flags, *more])

    def flaws(result: tuple[bytes, str]) -> tuple[bool, int]:
        return "C7508" in result[1], spilled_bytes(result[1])

    first = attempt()
    if plan.moves_registers and any(flaws(first)):
        return min(first, attempt(_CLAIM_REGISTERS), key=flaws)
    allowed = spilled_bytes(first[1]) + _SPILL_WORTH_MORE_BLOCKS.get(plan.architecture, 0)
    for blocks in (plan.wanted_blocks, plan.wanted_blocks * 3 // 4):
        if blocks_by_registers(threads, registers(first[1])) < blocks:
            lighter = attempt(f"--minnctapersm={blocks}")
            if spilled_bytes(lighter[1]) <= allowed:
                return lighter
    return first


def _run(ptx: str, architecture: str, flags: list[str]) -> tuple[bytes, str]:
    with tempfile.TemporaryDirectory(prefix="blockdsl-") as scratch:
        source, cubin = Path(scratch, "kernel.ptx"), Path(scratch, "kernel.cubin")
        source.write_text(ptx, encoding="utf-8")
        command = [program(), f"-arch={architecture}", "-v", "-lineinfo", *flags]
        result = subprocess.run(
            [*command, source, "-o", cubin],
            env={"GLIBC_TUNABLES": _MALLOC, **os.environ},
            capture_output=True,
            errors="replace",
        )
        log = result.stdout + result.stderr
        if result.returncode:
            _raise_if_out_of_registers(log)
            raise RuntimeError(f"ptxas failed with status {result.returncode}:\n{log}")
        return cubin.read_bytes(), log


def _raise_if_out_of_registers(log: str) -> None:
    """ptxas has no other way than its log to say why it failed."""
    if refusal := _OUT_OF_REGISTERS.search(log):
        limit, wanted = int(refusal[1]), re.search(r"register target of (\d+)", log)
        required = int(wanted[1]) if wanted else limit + 1
        advice = "Reduce the block sizes, or change `num_warps`."
        raise OutOfResources(required, limit, "registers", advice)


def registers(log: str) -> int:
    """Registers per thread."""
    return max(map(int, re.findall(r"Used (\d+) registers", log)), default=0)


def spilled_bytes(log: str) -> int:
    """Bytes per thread that are stored to make room in registers."""
    return sum(map(int, re.findall(r"(\d+) bytes spill stores", log)))
