"""Matrix products."""

import matmul_kernels
import torch
import torch.nn.functional as F
import under_test
from under_test import tl
from workload_parts import ANY_EXTENT, computing, over_tiles, randn, tiles

GEMM_TILES = tiles(
    (128, 256, 64, 8, 3),
    (128, 256, 64, 8, 4),
    (256, 128, 64, 8, 4),
    (128, 128, 64, 4, 3),
    (128, 128, 64, 8, 3),
    (128, 128, 64, 8, 5),
)
if ANY_EXTENT:
    GEMM_TILES += tiles((128, 192, 64, 8, 5), (192, 192, 64, 12, 4))
SKINNY_TILES = tiles(
    (16, 32, 256, 4, 4), (16, 64, 128, 4, 5), (16, 64, 256, 4, 4), (16, 128, 128, 4, 4)
)
ODD_TILES = tiles((128, 128, 32, 8, 3), (64, 128, 32, 4, 3))


def matmul(m, n, k, b_transposed=False, configs=GEMM_TILES, kernel=matmul_kernels.matmul):
    a, b, out = randn(m, k), randn(n, k).T if b_transposed else randn(k, n), randn(m, n)
    launch = over_tiles(kernel, m, n, a, b, out, m, n, k, *b.stride())
    return computing(launch, configs, out, lambda: a @ b, m * n * k)


def matmul_views(m, n, k):
    """`matmul` with views in place of pointers. Triton has no views, and keeps its pointers."""
    kernel = matmul_kernels.matmul_views if hasattr(tl, "make_view") else matmul_kernels.matmul
    return matmul(m, n, k, kernel=kernel)


def tf32_matmul(m, n, k):
    a, b, out = (randn(*shape, dtype=torch.float32) for shape in ((m, k), (k, n), (m, n)))

    def library():
        settings = torch.backends.cuda.matmul
        before, settings.allow_tf32 = settings.allow_tf32, True
        product = a @ b
        settings.allow_tf32 = before
        return product

    launch = over_tiles(matmul_kernels.matmul, m, n, a, b, out, m, n, k, *b.stride())
    configs = tiles((128, 128, 32, 8, 3), (128, 64, 32, 4, 4))
    return computing(launch, configs, out, library, m * n * k)


def scaled_matmul(m, n, k):
    a, b = (randn(rows, k).to(torch.float8_e4m3fn) for rows in (m, n))
    a_scale, b_scale = (randn(rows, 1, dtype=torch.float32).abs() + 0.5 for rows in (m, n))
    out = randn(m, n)

    def library():
        if not a.is_cuda:
            return (a.float() * a_scale) @ (b.float() * b_scale).T
        scales = a_scale, b_scale.view(1, n)
        return torch._scaled_mm(a, b.T, *scales, out_dtype=out.dtype, use_fast_accum=True)

    launch = over_tiles(matmul_kernels.scaled_matmul, m, n, a, b, a_scale, b_scale, out, m, n, k)
    return computing(launch, [c | {"BK": 128} for c in GEMM_TILES], out, library, m * n * k)


def matmul_relu(m, n, k):
    a, b, out = randn(m, k), randn(k, n), randn(m, n)
    launch = over_tiles(matmul_kernels.matmul_relu, m, n, a, b, out, m, n, k)
    return computing(launch, GEMM_TILES, out, lambda: (a @ b).relu_(), m * n * k)


def gathered_matmul(m, n, k):
    a, b, out = randn(2 * m, k), randn(k, n), randn(m, n)
    index = torch.randperm(2 * m, device=under_test.DEVICE, dtype=torch.int32)[:m]
    launch = over_tiles(matmul_kernels.gathered_matmul, m, n, a, index, b, out, m, n, k)
    configs = [c for c in GEMM_TILES if n % c["BN"] == 0]
    return computing(launch, configs, out, lambda: a.index_select(0, index) @ b, m * n * k)


def project_heads(batch, seq, heads, d):
    m, n = batch * seq, heads * d
    x, w, bias, out = randn(m, n), randn(n, n), randn(n), randn(batch, heads, seq, d)

    def library():
        return torch.addmm(bias, x, w).view(batch, seq, heads, d).transpose(1, 2).contiguous()

    launch = over_tiles(matmul_kernels.project_heads, m, n, x, w, bias, out, m, n, n, seq, d)
    configs = [c for c in GEMM_TILES if m % c["BM"] == n % c["BN"] == 0]
    return computing(launch, configs, out, library, m * n * n)


def swiglu(m, n, k):
    x, gate, up, out = randn(m, k), randn(n, k) / k**0.5, randn(n, k) / k**0.5, randn(m, n)
    launch = over_tiles(matmul_kernels.swiglu, m, n, x, gate, up, out, m, n, k)
    configs = tiles((128, 128, 64, 8, 3), (128, 64, 64, 4, 3))
    return computing(launch, configs, out, lambda: F.silu(x @ gate.T) * (x @ up.T), 2 * m * n * k)
