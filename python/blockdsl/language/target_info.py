"""What a kernel can ask about its target, at compile time. On the host, it is torch's GPU."""

import sys
from typing import NamedTuple

from . import _ir

__all__ = ["cuda_capability_geq", "current_target", "is_cuda", "is_hip"]


class Target(NamedTuple):
    backend: str  # "cuda" or "cpu"
    arch: int  # the compute capability, as 90 for 9.0
    warp_size: int = 32


def current_target() -> Target:
    """That of the kernel being compiled."""
    if _ir.is_building():
        capability = int(_ir.builder().options.target.partition("_")[2].rstrip("a") or 0)
    elif (torch := sys.modules.get("torch")) and torch.cuda.is_available():
        major, minor = torch.cuda.get_device_capability()
        capability = 10 * major + minor
    else:
        capability = 0
    return Target("cuda" if capability else "cpu", capability)


def is_cuda() -> bool:
    """Whether the target is an NVIDIA GPU."""
    return current_target().backend == "cuda"


def is_hip() -> bool:
    """Whether the target is an AMD GPU, which is never."""
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip_gfx1250 = is_hip


def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    """Whether the target is a GPU of at least this compute capability."""
    return is_cuda() and current_target().arch >= major * 10 + minor
