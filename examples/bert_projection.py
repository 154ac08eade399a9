"""BERT's attention projection: multiply, add a bias, split into heads, and transpose.

Runs on the GPU if there is one, else on the CPU, and writes the kernel's cubin for an H100.
It needs only blockdsl and numpy.
"""

import argparse
import contextlib
from pathlib import Path

import numpy as np
from cuda.bindings import driver

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def project_heads(
    x, w, bias, out, SEQ: tl.constexpr, WIDTH: tl.constexpr, D: tl.constexpr, HEADS: tl.constexpr
):
    """Each program makes 64 tokens of `HEADS` heads. With 3 heads its tile is 192 wide."""
    token = tl.program_id(0) * 64 + tl.arange(0, 64)
    column = tl.program_id(1) * HEADS * D + tl.arange(0, HEADS * D)
    batch = tl.program_id(2)
    acc = tl.zeros((64, HEADS * D), tl.float32)
    for start in range(0, WIDTH, 64):
        k = start + tl.arange(0, 64)
        lhs = tl.load(x + (batch * SEQ + token)[:, None] * WIDTH + k[None, :])
        acc = tl.dot(lhs, tl.load(w + k[:, None] * WIDTH + column[None, :]), acc)
    y = (acc + tl.load(bias + column)[None, :]).to(tl.float16)
    heads = tl.permute(tl.reshape(y, (64, HEADS, D)), (1, 0, 2))

    head = batch * (WIDTH // D) + tl.program_id(1) * HEADS + tl.arange(0, HEADS)
    rows = head[:, None, None] * SEQ + token[None, :, None]
    tl.store(out + rows * D + tl.arange(0, D)[None, None, :], heads)


def checked(status, result=None):
    if status:
        raise RuntimeError(status.name)
    return result


class GpuArray:
    """A copy of a numpy array on the GPU. With torch or CuPy, pass their arrays instead."""

    def __init__(self, array):
        self.address = checked(*driver.cuMemAlloc(array.nbytes))
        checked(*driver.cuMemcpyHtoD(self.address, array.ctypes.data, array.nbytes))
        data = (int(self.address), False)
        self.__cuda_array_interface__ = array.__array_interface__ | {"data": data}

    def copy_to(self, array):
        checked(*driver.cuMemcpyDtoH(array.ctypes.data, self.address, array.nbytes))


def open_gpu():
    """Makes the first GPU current, and says whether there is one that blockdsl supports."""
    with contextlib.suppress(RuntimeError):
        checked(*driver.cuInit(0))
        gpu = checked(*driver.cuDeviceGet(0))
        checked(*driver.cuCtxSetCurrent(checked(*driver.cuDevicePrimaryCtxRetain(gpu))))
        major = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
        return checked(*driver.cuDeviceGetAttribute(major, gpu)) in (8, 9)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubin", nargs="?", type=Path, default=Path("bert_projection.cubin"))
    cubin = parser.parse_args().cubin

    batch, seq, heads, d = 2, 128, 12, 64
    width = heads * d
    random = np.random.default_rng(0)
    x = random.standard_normal((batch, seq, width)).astype(np.float16)
    w = (random.standard_normal((width, width)) / width**0.5).astype(np.float16)
    bias = random.standard_normal(width).astype(np.float16)
    out = np.full((batch, heads, seq, d), np.nan, np.float16)

    constants = {"SEQ": seq, "WIDTH": width, "D": d, "HEADS": 3}
    launch = project_heads[(seq // 64, heads // 3, batch)]
    on_gpu = open_gpu()
    if on_gpu:
        arrays = [GpuArray(array) for array in (x, w, bias, out)]
        launch(*arrays, **constants)
        arrays[-1].copy_to(out)
    else:
        launch(x, w, bias, out, **constants)

    expected = x.astype(np.float64) @ w.astype(np.float64) + bias
    expected = expected.reshape(batch, seq, heads, d).transpose(0, 2, 1, 3)
    np.testing.assert_allclose(out, expected, atol=2e-3, rtol=2e-3)
    error = np.abs(out - expected).max()
    print(f"matches numpy on the {'GPU' if on_gpu else 'CPU'}: largest error {error:.1e}")

    compiled = project_heads.compile(x, w, bias, out, **constants, target="sm_90")
    cubin.write_bytes(compiled.asm["cubin"])
    print(f"wrote {cubin} for sm_90: {compiled.n_regs} registers a thread")


if __name__ == "__main__":
    main()
