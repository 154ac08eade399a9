"""`triton.runtime.driver.active`, from which libraries learn about the machine."""

import dataclasses
import os
import platform
from collections.abc import Callable
from typing import Any

from ..runtime.arrays import torch_stream_getter
from ..testing import do_bench

# The CPU has no such limit. Libraries size their tiles by it, and this A100's suits CPU caches.
_CPU_SHARED_BYTES = 166_912
_FLUSH_BYTES = 256 << 20


@dataclasses.dataclass(frozen=True)
class GPUTarget:
    backend: str
    arch: int | str
    warp_size: int


def _torch_cuda() -> Any:
    """`torch.cuda` if it has a GPU, else None."""
    import torch

    return torch.cuda if torch.cuda.is_available() else None


class ActiveDriver:
    """Describes torch's current GPU, or the CPU where there is none."""

    @staticmethod
    def is_active() -> bool:
        return _torch_cuda() is not None

    @property
    def utils(self) -> "ActiveDriver":
        return self

    def get_current_target(self) -> GPUTarget:
        if cuda := _torch_cuda():
            major, minor = cuda.get_device_capability()
            return GPUTarget("cuda", 10 * major + minor, 32)
        return GPUTarget("cpu", platform.machine(), 32)

    def get_current_device(self) -> int:
        return int(cuda.current_device()) if (cuda := _torch_cuda()) else 0

    def get_current_stream(self, device: int) -> int:
        return torch_stream_getter()(device) if _torch_cuda() else 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device(f"cuda:{self.get_current_device()}" if _torch_cuda() else "cpu")

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda if _torch_cuda() else torch.cpu

    def get_empty_cache_for_benchmark(self) -> Any:
        """An array that is larger than the GPU's cache."""
        import torch

        return torch.empty(_FLUSH_BYTES, dtype=torch.uint8, device=self.get_active_torch_device())

    def clear_cache(self, array: Any) -> None:
        array.zero_()

    def get_benchmarker(self) -> Callable[..., Any]:
        return do_bench

    def get_device_properties(self, device: int) -> dict[str, int]:
        if _torch_cuda():
            from ..runtime import driver

            gpu = driver.device(device)
            processors, shared_bytes = gpu.multiprocessors, gpu.shared_bytes
            rates = {
                "sm_clock_rate": gpu.attribute("CLOCK_RATE"),
                "mem_clock_rate": gpu.attribute("MEMORY_CLOCK_RATE"),
                "mem_bus_width": gpu.attribute("GLOBAL_MEMORY_BUS_WIDTH"),
            }
        else:
            processors, shared_bytes, rates = len(os.sched_getaffinity(0)), _CPU_SHARED_BYTES, {}
        return rates | {
            "multiprocessor_count": processors,
            "max_shared_mem": shared_bytes,
            "max_num_regs": 65536,
            "warpSize": 32,
        }
