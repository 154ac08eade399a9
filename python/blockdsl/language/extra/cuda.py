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


def _read(text: str, constraint: str, dtype: _types.dtype, is_pure: bool) -> tensor:
    (value,) = _inline_asm.run_ptx(text, constraint, (), [dtype], is_pure, pack=1)
    return value


def globaltimer() -> tensor:
    """The GPU's clock, in nanoseconds."""
    return _read("mov.u64 $0, %globaltimer;", "=l", _types.int64, is_pure=False)


def smid() -> tensor:
    """The number of the multiprocessor that runs this program."""
    return _read("mov.u32 $0, %smid;", "=r", _types.int32, is_pure=True)


def gdc_wait() -> None:
    """Has no effect: a launch never starts before the previous one on its stream has ended."""


def gdc_launch_dependents() -> None:
    """Has no effect, like `gdc_wait`."""
