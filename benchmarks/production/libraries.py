"""torchao and FlagGems, through their own launch functions."""

from types import SimpleNamespace
from unittest.mock import Mock

import torch
from parts import (
    BF16,
    Context,
    anywhere,
    load,
    pin,
    randint,
    randn,
    size,
    take,
    unchanged,
    uniform,
    workload,
)


@workload("torchao.int4_matmul", [(128, 256, 32, 3, 8), (128, 128, 32, 4, 4)])
def int4_matmul(config):
    """HQQ's bf16 by int4 product, for Llama 3 8B's up projection."""
    given = take(
        "torchao/prototype/hqq/kernels.py",
        "mixed_mm_kernel_compute_bound mixed_mm_kernel_max_autotune",
    )
    source = load("torchao/prototype/hqq/mixed_mm.py", "triton_mixed_mm", **given)
    pin(
        source.mixed_mm_kernel_compute_bound,
        **dict(
            zip(("BLOCK_M", "BLOCK_N", "BLOCK_K", "num_stages", "num_warps"), config, strict=False)
        ),
    )
    m, n, k = size((2048, 14336, 4096), (128, 256, 256))
    x, weights = randn(m, k), randint(0, 256, k // 2, n, dtype=torch.uint8)
    scales, zeros = (
        uniform(0.002, 0.004, k // 128, n, dtype=BF16),
        uniform(7, 9, k // 128, n, dtype=BF16),
    )
    return lambda: source.triton_mixed_mm(x, weights, scales, zeros, 128)


def flag_gems(name, wanted, config=None, **given):
    """`config` is one of FlagGems' own for NVIDIA. Its caches of launches are left out."""
    import triton

    def divides(axis):
        return lambda named: named[axis] % named["TILE_" + axis] == 0

    runtime = SimpleNamespace(
        get_tuned_config=lambda name: [
            triton.Config(config[0], num_stages=config[1], num_warps=config[2])
        ],
        get_heuristic_config=lambda name: {"DIVISIBLE_" + axis: divides(axis) for axis in "MNK"},
    )
    return load(
        f"flag_gems/ops/{name}.py",
        wanted,
        **given,
        runtime=runtime,
        libentry=unchanged,
        logger=Mock(),
        libtuner=lambda configs, key, strategy: triton.autotune(configs, key),
        torch_device_fn=SimpleNamespace(device=anywhere),
        HAS_TLE=False,
        tle=load("flag_gems/utils/triton_lang_extension.py", "program_id num_programs"),
    )


@workload("flag_gems.conv2d", [(128, 128, 3, 4), (64, 128, 4, 4), (256, 128, 3, 8)])
def conv2d(config):
    """A 3x3 convolution over NCHW images."""
    blocks = dict(BLOCK_NI_HO_WO=config[0], BLOCK_CO=config[1], BLOCK_CI=32)
    source = flag_gems("conv2d", "Conv2d", (blocks, *config[2:]))
    batch, channels, side = size((32, 256, 32), (1, 64, 10))
    x, bias = (
        randn(batch, channels, side, side, dtype=torch.float16),
        randn(channels, dtype=torch.float16),
    )
    weight = randn(channels, channels, 3, 3, dtype=torch.float16, scale=0.02)
    return lambda: source.Conv2d.forward(Context(), x, weight, bias, 1, 1, 1, 1)


@workload("flag_gems.bmm", [(128, 128, 3, 4), (128, 64, 3, 4)])
def bmm(config):
    source = flag_gems(
        "bmm", "bmm", (dict(TILE_M=config[0], TILE_N=config[1], TILE_K=32, GROUP_M=2), *config[2:])
    )
    batch, m, n, k = size((16, 1024, 2048, 2048), (2, 128, 128, 128))
    a, b = randn(batch, m, k), randn(batch, k, n, scale=0.02)
    return lambda: source.bmm(a, b)


@workload("flag_gems.cumsum")
def cumsum():
    """Over Llama 3's vocabulary, as in top-p sampling."""
    source = flag_gems(
        "cumsum", "reduce_then_scan_row", get_device_properties=torch.cuda.get_device_properties
    )
    x = uniform(0, 1, *size((256, 128256), (2, 20000)))
    return lambda: source.reduce_then_scan_row(x, torch.empty_like(x), *x.shape, torch.float32)
