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

    def get_benchmarker(self) -> Callable[..., Any]:
        return do_bench

    def get_device_properties(self, device: int) -> dict[str, int]:
        if _torch_cuda():
            from ..runtime import driver

            gpu = driver.device(device)
            processors, shared_bytes = gpu.multiprocessors, gpu.shared_bytes
        else:
            processors, shared_bytes = len(os.sched_getaffinity(0)), _CPU_SHARED_BYTES
        return {
            "multiprocessor_count": processors,
            "max_shared_mem": shared_bytes,
            "max_num_regs": 65536,
            "warpSize": 32,
        }
