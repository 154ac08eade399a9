"""Softmax over rows: reductions, and a block whose extent is no power of two."""

import torch

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def softmax_rows(x, out, COLUMNS: tl.constexpr):
    at = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(x + at).to(tl.float32)
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + at, weights / tl.sum(weights, axis=0))


def softmax(x):
    x = x.contiguous()
    out = torch.empty_like(x)
    softmax_rows[(x.shape[0],)](x, out, COLUMNS=x.shape[1])
    return out


if __name__ == "__main__":
    x = torch.randn(37, 1152, device="cuda" if torch.cuda.is_available() else "cpu")
    torch.testing.assert_close(softmax(x), x.softmax(dim=1))
    print("softmax matches torch")
