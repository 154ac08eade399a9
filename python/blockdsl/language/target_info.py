"""What a kernel can ask about its target, at compile time."""

from . import _ir

__all__ = ["cuda_capability_geq", "is_cuda", "is_hip"]


def is_cuda() -> bool:
    """Whether the kernel is being compiled for an NVIDIA GPU."""
    return _ir.builder().options.target.startswith("sm_")


def is_hip() -> bool:
    """Whether the kernel is being compiled for an AMD GPU, which is never."""
    return False


def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    """Whether the target is a GPU of at least this compute capability."""
    return is_cuda() and int(_ir.builder().options.target[3:].rstrip("a")) >= major * 10 + minor
