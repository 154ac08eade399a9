"""What only an NVIDIA GPU has."""

from .. import _inline_asm, _ir, _types
from .._tensor import tensor
from . import libdevice

__all__ = [
    "gdc_launch_dependents",
    "gdc_wait",
    "globaltimer",
    "libdevice",
    "num_threads",
    "num_warps",
    "smid",
]


def num_warps() -> int:
    """The `num_warps` of this compilation."""
    return _ir.builder().options.num_warps


def num_threads() -> int:
    """The threads in `num_warps` warps."""
    return 32 * num_warps()


def globaltimer() -> tensor:
    """The GPU's clock, in nanoseconds."""
    text = "mov.u64 $0, %globaltimer;"
    return _inline_asm.inline_asm_elementwise(text, "=l", (), _types.int64, False, 1)


def smid() -> tensor:
    """The number of the multiprocessor that runs this program."""
    return _inline_asm.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", (), _types.int32, True, 1)


def gdc_wait() -> None:
    """Has no effect: a launch never starts before the previous one on its stream has ended."""


def gdc_launch_dependents() -> None:
    """Has no effect, like `gdc_wait`."""
