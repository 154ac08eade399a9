"""What libraries ask of Triton's compiler back end: its options, and its limits."""

import dataclasses
from collections.abc import Callable, Mapping

from ..compiler import cache
from ..language import dtype
from ._driver import GPUTarget


@dataclasses.dataclass(frozen=True)
class CUDAOptions:
    """A launch's options with their defaults, and two facts that torch reads here."""

    num_warps: int = 4
    num_stages: int = 3
    num_ctas: int = 1
    maxnreg: int | None = None
    debug: bool = False
    enable_fp_fusion: bool = True
    launch_cooperative_grid: bool = False
    launch_pdl: bool = False
    extern_libs: object = None
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4nv", "fp8e5")
    warp_size: int = 32


class BaseBackend:
    def __init__(self, target: GPUTarget) -> None:
        self.target = target

    def hash(self) -> str:
        return cache.make_key(self.target)

    def parse_options(self, options: Mapping[str, object]) -> CUDAOptions:
        known = {field.name for field in dataclasses.fields(CUDAOptions)}
        return CUDAOptions(**{name: options[name] for name in known & options.keys()})  # type: ignore[arg-type]


def make_backend(target: GPUTarget) -> BaseBackend:
    return BaseBackend(target)


def min_dot_size(target: GPUTarget) -> Callable[[dtype, dtype], tuple[int, int, int]]:
    """A `dot` may have any M, N and K. These are the least that fill a tensor core's K."""
    return lambda left, right: (1, 1, 32 if left.scalar.primitive_bitwidth == 8 else 16)
