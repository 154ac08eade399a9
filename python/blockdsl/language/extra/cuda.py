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


def _control_dependent_launch(action: str) -> None:
    if _ir.builder().options.launch_pdl:
        _read(f"griddepcontrol.{action}; mov.u32 $0, 0;", "=r", _types.int32, is_pure=False)


def gdc_wait() -> None:
    """With `launch_pdl=True`, waits until the previous kernel has ended and its writes show."""
    _control_dependent_launch("wait")


def gdc_launch_dependents() -> None:
    """With `launch_pdl=True`, lets the next such kernel start once every program has said so."""
    _control_dependent_launch("launch_dependents")
