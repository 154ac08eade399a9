"""What a workload is, and the helpers that build one."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import under_test
from under_test import dsl

ANY_EXTENT = under_test.NAME == "blockdsl"


@dataclass
class Workload:
    launch: Callable[..., object]  # takes one configuration as keywords
    configs: list[dict]
    out: torch.Tensor
    library: Callable[[], object]  # the same job by PyTorch, cuBLAS or cuDNN
    work: float  # in `unit` times seconds
    unit: str
    arrange: Callable[[object], torch.Tensor] = torch.as_tensor  # the library's result as `out`

    def poison(self):
        self.out.fill_(float("nan") if self.out.is_floating_point() else -128)

    def expected(self):
        return self.arrange(self.library()).float()

    def error(self, expected):
        """The relative error of `out`."""
        return ((self.out.float() - expected).norm() / expected.norm()).item()


def randn(*shape, dtype=None):
    dtype = dtype or getattr(torch, under_test.DTYPE)
    return torch.randn(shape, device=under_test.DEVICE, dtype=dtype)


def uniform(low, high, *shape):
    return torch.empty(shape, device=under_test.DEVICE).uniform_(low, high)


def randint(low, high, *shape, dtype=torch.int32):
    return torch.randint(low, high, shape, device=under_test.DEVICE, dtype=dtype)


def widths(n):
    """Block widths that cover n: Triton must round up to a power of two, blockdsl may use n."""
    return sorted({dsl.next_power_of_2(n)} | ({n} if ANY_EXTENT else set()))


def moving(launch, configs, out, library, *others, **more):
    terabytes = sum(t.nbytes for t in (out, *others)) / 1e12
    return Workload(launch, configs, out, library, terabytes, "TB/s", **more)


def computing(launch, configs, out, library, multiplies, **more):
    return Workload(launch, configs, out, library, 2e-12 * multiplies, "TFLOP/s", **more)


def tiles(*rows):
    return [dict(BM=m, BN=n, BK=k, num_warps=w, num_stages=s) for m, n, k, w, s in rows]


def attention_tiles(*rows):
    return [dict(BM=m, BN=n, num_warps=w, num_stages=s) for m, n, w, s in rows]


def over_tiles(kernel, m, n, *args):
    return lambda **c: kernel[(dsl.cdiv(m, c["BM"]) * dsl.cdiv(n, c["BN"]),)](*args, **c)
