"""A GPU's peak rates, for libraries' models of speed. They are an Ampere's, scaled to its size."""

import subprocess
from collections.abc import Iterable
from typing import Any

from .place import default_place

# Operations of one multiprocessor in one cycle, by the bytes of an element. A multiply-add is two.
_TENSOR_CORE_OPERATIONS = {1: 4096, 2: 2048, 4: 1024}
_PLAIN_OPERATIONS = {2: 256, 4: 128}


def nvsmi(attrs: Iterable[str]) -> list[int]:
    """Integer properties of the first GPU, by the names that `nvidia-smi --query-gpu` takes."""
    query = [
        "nvidia-smi",
        "--id=0",
        f"--query-gpu={','.join(attrs)}",
        "--format=csv,noheader,nounits",
    ]
    return [int(field) for field in subprocess.check_output(query, text=True).split(",")]


def _attribute(name: str, device: Any) -> int:
    """`device` is a GPU's number, one of torch's devices, or None for the current one."""
    from . import driver

    index = getattr(device, "index", device)
    return driver.device(max(default_place().device, 0) if index is None else index).attribute(name)


def get_dram_gbps(device: Any = None) -> float:
    """The bandwidth of a GPU's memory, in GB/s."""
    transfers = 2 * 1000 * _attribute("MEMORY_CLOCK_RATE", device)
    return transfers * _attribute("GLOBAL_MEMORY_BUS_WIDTH", device) / 8 / 1e9


def _teraflops(operations: dict[int, int], dtype: Any, kilohertz: float, device: Any) -> float:
    if dtype.itemsize not in operations:
        raise ValueError(f"there is no peak rate for {dtype}")
    cycles = _attribute("MULTIPROCESSOR_COUNT", device) * 1000 * kilohertz
    return cycles * operations[dtype.itemsize] / 1e12


def get_max_tensorcore_tflops(dtype: Any, clock_rate: float, device: Any = None) -> float:
    """The peak rate of the tensor cores, at `clock_rate` kHz."""
    return _teraflops(_TENSOR_CORE_OPERATIONS, dtype, clock_rate, device)


def get_max_simd_tflops(dtype: Any, clock_rate: float, device: Any = None) -> float:
    """The peak rate without the tensor cores, at `clock_rate` kHz."""
    return _teraflops(_PLAIN_OPERATIONS, dtype, clock_rate, device)
