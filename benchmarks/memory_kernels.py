"""Kernels whose speed is that of memory."""

from under_test import dsl, tl


@dsl.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@dsl.jit
def transpose(src, dst, rows, cols, BM: tl.constexpr, BN: tl.constexpr):
    r = tl.program_id(1) * BM + tl.arange(0, BM)
    c = tl.program_id(0) * BN + tl.arange(0, BN)
    block = tl.load(
        src + r[:, None] * cols + c[None, :], mask=(r[:, None] < rows) & (c[None, :] < cols)
    )
    tl.store(
        dst + c[:, None] * rows + r[None, :],
        tl.trans(block),
        mask=(c[:, None] < cols) & (r[None, :] < rows),
    )


@dsl.jit
def softmax(x, out, cols, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    row = tl.program_id(0) * cols
    v = tl.load(x + row + c, mask=c < cols, other=-float("inf")).to(tl.float32)
    e = tl.exp(v - tl.max(v, axis=0))
    tl.store(out + row + c, e / tl.sum(e, axis=0), mask=c < cols)


@dsl.jit
def layer_norm(x, weight, bias, out, cols, eps, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    inside = c < cols
    row = tl.program_id(0) * cols
    v = tl.load(x + row + c, mask=inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, v - tl.sum(v, axis=0) / cols, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, axis=0) / cols + eps)
    y = centred * scale * tl.load(weight + c, mask=inside) + tl.load(bias + c, mask=inside)
    tl.store(out + row + c, y, mask=inside)


@dsl.jit
def group_quantize(x, q, scales, COLS: tl.constexpr, GROUP: tl.constexpr, BM: tl.constexpr):
    """Symmetric int8 with one scale per group: reshape to 3D, reduce, broadcast, reshape back."""
    r = tl.program_id(0) * BM + tl.arange(0, BM)
    at = r[:, None] * COLS + tl.arange(0, COLS)[None, :]
    groups = tl.reshape(tl.load(x + at).to(tl.float32), (BM, COLS // GROUP, GROUP))
    scale = tl.max(tl.abs(groups), axis=2) / 127.0
    rounded = tl.floor(groups * (1.0 / scale)[:, :, None] + 0.5)
    tl.store(q + at, tl.reshape(rounded, (BM, COLS)).to(tl.int8))
    tl.store(scales + r[:, None] * (COLS // GROUP) + tl.arange(0, COLS // GROUP)[None, :], scale)
