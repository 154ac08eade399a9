"""Triton's binding of cuBLAS, with which its tutorials compare their kernels."""

from typing import Any


class CublasLt:
    """Calls cuBLAS through torch, which has a workspace of its own."""

    def __init__(self, workspace: object) -> None:
        pass

    def matmul(self, a: Any, b: Any, c: Any) -> None:
        """Writes `a @ b.T` to `c`. As in Triton, fp8 products are added on the tensor cores."""
        import torch

        if a.element_size() == 1:
            one = torch.ones((), device=a.device)
            torch._scaled_mm(a, b.T, one, one, out_dtype=c.dtype, use_fast_accum=True, out=c)
        else:
            torch.matmul(a, b.T, out=c)
