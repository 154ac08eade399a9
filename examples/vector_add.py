"""Adds two vectors: programs, blocks and masks."""

import numpy as np

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(out + i, tl.load(x + i, mask=inside) + tl.load(y + i, mask=inside), mask=inside)


if __name__ == "__main__":
    n = 100_003
    x, y = np.random.default_rng(0).standard_normal((2, n), np.float32)
    out = np.full(n, np.nan, np.float32)
    add[(blockdsl.cdiv(n, 1024),)](x, y, out, n, BLOCK=1024)
    np.testing.assert_array_equal(out, x + y)
    print("add matches numpy")
