"""Correct kernels for mutants.py to damage. They all take `ARGUMENTS`."""

import numpy as np

import blockdsl
import blockdsl.language as tl
from blockdsl.language.extra import libdevice

ARGUMENTS = (*(np.zeros(4096, kind) for kind in (np.float32, np.float16, np.int32)), 48, 0.5, 16)


@blockdsl.jit
def larger(a, b):
    return tl.maximum(a, b)


@blockdsl.jit
def halves(block, WIDTH: tl.constexpr = 16):
    tl.device_assert(block == block, "not a number")
    if WIDTH == 1:
        return block, block
    return block[: WIDTH // 2], block[WIDTH // 2 :]


@blockdsl.jit
def kernel_norm(x, h, t, n, scale, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    row = tl.load(h + i, mask=i < n, other=0.0).to(tl.float32)
    centred = tl.where(i < n, row - tl.sum(row, axis=0) / n, 0.0)
    tl.store(x + i, centred * tl.rsqrt(tl.max(centred * centred) + scale), mask=i < n)


@blockdsl.jit
def kernel_matmul(x, h, t, n, scale, B: tl.constexpr):
    m, k = tl.arange(0, 64)[:, None], tl.arange(0, B)
    a, acc = h + m * n + k[None, :], tl.zeros((64, B), tl.float32)
    for start in range(0, n, B):
        b = tl.load(h + (start + k[:, None]) * B + k, mask=start + k[:, None] < n)
        acc = tl.dot(tl.load(a), b, acc)
        a += B
    tl.store(x + m * B + k, acc * scale)


@blockdsl.jit
def kernel_shapes(x, h, t, n, scale, B: tl.constexpr):
    block = tl.reshape(tl.load(x + tl.arange(0, 6 * B)), (3, B, 2))
    even, odd = tl.split(tl.permute(block, (1, 0, 2)))
    both = tl.cat(tl.flip(even, 0), odd[::-1, 1:], dim=1)
    both[2:5, n % 5] = scale
    tl.store(h + tl.arange(0, 5 * B), tl.ravel(both.T))


@blockdsl.jit
def kernel_control(x, h, t, n, scale, B: tl.constexpr):
    total, count = tl.full((B,), 1.0, tl.float32), 0
    while count < n:
        count += 1
        if tl.load(t + count) < 0:
            continue
        elif count > 7 and scale != 0:
            break
        total = -total if count % 2 else total + scale
    if tl.program_id(1) == 1:
        return
    tl.store(x + tl.arange(0, B), total)


@blockdsl.jit
def kernel_scans(x, h, t, n, scale, B: tl.constexpr):
    i = tl.arange(0, B)
    values = tl.load(t + i)
    peaks = tl.associative_scan(values, 0, larger) + tl.cumsum(values, reverse=True)
    picked = tl.gather(peaks, values & 7, 0) + tl.histogram(values, B)
    tl.store(t + i, picked + tl.reduce(peaks, 0, larger) + tl.argmin(picked, 0))


@blockdsl.jit
def kernel_atomics(x, h, t, n, scale, B: tl.constexpr):
    i = tl.arange(0, B)
    while tl.atomic_cas(t, 0, 1) == 1:
        pass
    old = tl.atomic_add(x + i // 2, scale, mask=i < n, sem="relaxed")
    tl.atomic_max(t + 1 + i, old.to(tl.int32, bitcast=True) >> 3)
    tl.debug_barrier()
    tl.atomic_xchg(t, 0)


@blockdsl.jit
def kernel_views(x, h, t, n, scale, B: tl.constexpr):
    tiles = tl.local_tile(tl.make_view(x, (n, n), (n, 1)), (8, B), (tl.program_id(0), None))
    total = tl.zeros((8,), tl.float32)
    for k in range(tiles.shape[2]):
        total += tl.sum(tiles[:, :, k].load(), axis=1)
    tl.local_tile(tl.make_view(h, n), 8, 1).store(total)


@blockdsl.jit
def kernel_tiles(x, h, t, n, scale, B: tl.constexpr):
    source = tl.make_tensor_descriptor(h, [n, n], [n, 1], [B, B])
    target = tl.make_block_ptr(x, (n, n), (n, 1), (0, 0), (B, B), (1, 0))
    for k in tl.range(0, n, B, num_stages=2):
        tile = source.load([k, 0])
        tl.store(target, tile @ tl.trans(tile), boundary_check=(0, 1))
        target = tl.advance(target, (B, 0))


@blockdsl.jit
def kernel_constants(x, h, t, n, scale, B: tl.constexpr):
    HALF: tl.constexpr = B // 2
    tl.static_assert(B % 2 == 0, f"{B} is odd")
    parts = [part * (k + 1) for k, part in enumerate(halves(tl.load(x + tl.arange(0, B)), B))]
    for k in tl.static_range(len(parts)):
        tl.store(x + k * HALF + tl.arange(0, HALF), parts[k].to(x.dtype.element_ty))


@blockdsl.jit
def kernel_functions(x, h, t, n, scale, B: tl.constexpr):
    i = tl.multiple_of(n, 16) + tl.arange(0, 4).to(tl.int64)
    noise = tl.clamp(tl.rand(n, i), 0.25, 0.75)
    y = libdevice.pow(tl.softmax(tl.sort(noise)), scale) + tl.fma(noise, tl.exp2(noise), 2.0)
    tl.device_print("y", y)
    tl.store(h + i, y.to(tl.float8e5).to(tl.bfloat16))
