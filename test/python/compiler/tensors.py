import os

import torch

from blockdsl.compiler.options import PORTABLE_TARGETS
from blockdsl.kernels import specialization


def randn(device, *shape, dtype=torch.float16):
    return (0.5 * torch.randn(shape)).to(device, dtype)


def poison(device, *shape, dtype=torch.float16):
    return torch.full(shape, float("nan"), dtype=dtype, device=device)


def assert_close(actual, expected, tolerance=3e-3):
    torch.testing.assert_close(actual.double(), expected.double(), atol=tolerance, rtol=tolerance)


def window(device, rows, columns, offset=0, padding=0, dtype=torch.float16):
    """A matrix of NaN inside a larger one, `offset` elements in, with `padding` after each row."""
    stride, margin = columns + padding, 256
    storage = poison(device, 2 * margin + offset + rows * stride, dtype=dtype)
    return storage.as_strided((rows, columns), (stride, 1), margin + offset)


def assert_nothing_else_is_written(view):
    storage = view.new_empty(0).set_(view.untyped_storage())
    assert int(storage.isnan().sum()) == storage.numel() - view.numel()


def small(device, *shape, dtype=torch.float16):
    """Whole numbers whose products and sums are exact, in any order."""
    return torch.randint(-2, 3, shape).to(device, dtype)


def assert_equal(actual, expected):
    assert_close(actual.cpu(), torch.as_tensor(expected).cpu().expand(actual.shape), tolerance=0)


def target_of(device):
    if device == "cuda":
        major, minor = torch.cuda.get_device_capability()
        return specialization.target_for(10 * major + minor)
    return os.environ.get("BLOCKDSL_EMULATE") or "cpu"


def has_tma(device):
    return target_of(device) not in ("cpu", *PORTABLE_TARGETS)
