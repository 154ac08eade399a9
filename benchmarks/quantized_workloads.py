"""Quantised matrix products.

The library multiplies operands that were dequantised beforehand. It is spared that work, but reads
two to four times the bytes.
"""

import quantized_kernels
import torch
from workload_parts import computing, moving, over_tiles, randint, randn, tiles, uniform

GROUP = 128


def nibbles(words, dim):
    """The eight 4-bit fields of each word, lowest first, laid out along `dim`."""
    fields = [(words >> shift & 15).to(torch.int8) for shift in range(0, 32, 4)]
    return torch.stack(fields, dim + 1).flatten(dim, dim + 1)


def int4_matmul(m, n, k):
    a, out = randn(m, k), randn(m, n)
    packed, zeros = (randint(-(2**31), 2**31, *s) for s in ((k // 8, n), (k // GROUP, n // 8)))
    scales = uniform(0.005, 0.015, k // GROUP, n).to(a.dtype)
    steps = nibbles(packed, 0).view(-1, GROUP, n) - nibbles(zeros, 1)[:, None]
    dense = (steps * scales[:, None]).view(k, n)
    inputs = a, packed, scales, zeros
    launch = over_tiles(quantized_kernels.int4_matmul, m, n, *inputs, out, m, n, k, GROUP)
    if m <= 16:
        configs = tiles((16, 64, 128, 4, 4), (16, 32, 128, 4, 3))
        return moving(launch, configs, out, lambda: a @ dense, *inputs)
    configs = tiles((128, 128, 64, 4, 3), (256, 128, 64, 8, 3))
    return computing(launch, configs, out, lambda: a @ dense, m * n * k)


def int8_weight_matmul(m, n, k):
    a, w, out = randn(m, k), randint(-127, 128, n, k, dtype=torch.int8), randn(m, n)
    scales = uniform(0.001, 0.002, n, 1)
    dense = (w * scales).to(a.dtype)
    launch = over_tiles(quantized_kernels.int8_weight_matmul, m, n, a, w, scales, out, m, n, k)
    configs = tiles((128, 128, 64, 8, 4), (128, 64, 128, 4, 3))
    return computing(launch, configs, out, lambda: a @ dense.T, m * n * k)


def block_scaled_matmul(m, n, k):
    a, b = (randn(rows, k).to(torch.float8_e4m3fn) for rows in (m, n))
    a_scale, b_scale = (uniform(0.5, 1.5, rows, 1, k // GROUP, 1) for rows in (m, n // GROUP))
    out = randn(m, n)
    x, y = (
        (t.float().view(len(scale), -1, k // GROUP, GROUP) * scale).view(-1, k).to(out.dtype)
        for t, scale in ((a, a_scale), (b, b_scale))
    )
    args = a, b, a_scale, b_scale, out, m, n, k, GROUP
    launch = over_tiles(quantized_kernels.block_scaled_matmul, m, n, *args)
    configs = tiles((64, 128, 128, 4, 3), (128, 128, 128, 8, 4))
    return computing(launch, configs, out, lambda: x @ y.T, m * n * k)
