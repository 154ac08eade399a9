"""The workloads: inputs, a launch, the configurations to try, and the same job by a library."""

import contextlib
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import attention_kernels
import matmul_kernels
import memory_kernels
import torch
import torch.nn.functional as F
import under_test
from torch.nn.attention import SDPBackend, sdpa_kernel
from under_test import dsl, tl

ANY_EXTENT = under_test.NAME == "blockdsl"


@dataclass
class Workload:
    launch: Callable[..., object]  # takes one configuration as keywords
    configs: list[dict]
    out: torch.Tensor
    library: Callable[[], object]  # the same job by PyTorch, cuBLAS or cuDNN
    work: float  # in `unit` times seconds
    unit: str
    arrange: Callable[[object], torch.Tensor] = torch.as_tensor  # the library's result as `out`

    def poison(self):
        self.out.fill_(float("nan") if self.out.is_floating_point() else -128)

    def expected(self):
        return self.arrange(self.library()).float()

    def error(self, expected):
        """The relative error of `out`."""
        return ((self.out.float() - expected).norm() / expected.norm()).item()


def randn(*shape, dtype=None):
    dtype = dtype or getattr(torch, under_test.DTYPE)
    return torch.randn(shape, device=under_test.DEVICE, dtype=dtype)


def widths(n):
    """Block widths that cover n: Triton must round up to a power of two, blockdsl may use n."""
    return sorted({dsl.next_power_of_2(n)} | ({n} if ANY_EXTENT else set()))


def moving(launch, configs, out, library, *others):
    return Workload(
        launch, configs, out, library, sum(t.nbytes for t in (out, *others)) / 1e12, "TB/s"
    )


def computing(launch, configs, out, library, multiplies, **more):
    return Workload(launch, configs, out, library, 2e-12 * multiplies, "TFLOP/s", **more)


def add(n):
    x, y, out = randn(n), randn(n), randn(n)

    def launch(**c):
        return memory_kernels.add[(dsl.cdiv(n, c["BLOCK"]),)](x, y, out, n, **c)

    return moving(
        launch, [dict(BLOCK=b, num_warps=4) for b in (1024, 4096)], out, lambda: x + y, x, y
    )


def transpose(rows, cols):
    x, out = randn(rows, cols), randn(cols, rows)

    def launch(**c):
        return memory_kernels.transpose[(cols // c["BN"], rows // c["BM"])](x, out, rows, cols, **c)

    configs = [dict(BM=b, BN=b, num_warps=w) for b, w in ((64, 4), (128, 8))]
    return moving(launch, configs, out, lambda: x.T.contiguous(), x)


def row_configs(cols):
    return [
        dict(BLOCK=b, num_warps=w) for b in widths(cols) for w in (1, 2, 4, 8) if cols <= 2048 * w
    ]


def softmax(rows, cols):
    x, out = randn(rows, cols), randn(rows, cols)
    launch = partial(memory_kernels.softmax[(rows,)], x, out, cols)
    return moving(launch, row_configs(cols), out, lambda: x.softmax(-1), x)


def layer_norm(rows, cols):
    x, weight, bias, out = randn(rows, cols), randn(cols), randn(cols), randn(rows, cols)
    launch = partial(memory_kernels.layer_norm[(rows,)], x, weight, bias, out, cols, 1e-5)
    return moving(launch, row_configs(cols), out, lambda: F.layer_norm(x, (cols,), weight, bias), x)


def group_quantize(rows, cols, group):
    x, scales = randn(rows, cols), randn(rows, cols // group, dtype=torch.float32)
    q = torch.empty_like(x, dtype=torch.int8)

    def launch(**c):
        return memory_kernels.group_quantize[(rows // c["BM"],)](x, q, scales, cols, group, **c)

    def library():
        groups = x.float().view(rows, -1, group)
        scaled = groups * (127 / groups.abs().amax(2, keepdim=True))
        return (scaled + 0.5).floor().to(torch.int8).view(rows, cols)

    configs = [dict(BM=m, num_warps=w) for m, w in ((1, 2), (1, 4), (2, 8))]
    return moving(launch, configs, q, library, x, scales)


def tiles(*rows):
    return [dict(BM=m, BN=n, BK=k, num_warps=w, num_stages=s) for m, n, k, w, s in rows]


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


def over_tiles(kernel, m, n, *args):
    return lambda **c: kernel[(dsl.cdiv(m, c["BM"]) * dsl.cdiv(n, c["BN"]),)](*args, **c)


def matmul(m, n, k, b_transposed=False, configs=GEMM_TILES, kernel=matmul_kernels.matmul):
    a, b, out = randn(m, k), randn(n, k).T if b_transposed else randn(k, n), randn(m, n)
    launch = over_tiles(kernel, m, n, a, b, out, m, n, k, *b.stride())
    return computing(launch, configs, out, lambda: a @ b, m * n * k)


def matmul_views(m, n, k):
    """`matmul` with views in place of pointers. Triton has no views, and keeps its pointers."""
    kernel = matmul_kernels.matmul_views if hasattr(tl, "make_view") else matmul_kernels.matmul
    return matmul(m, n, k, kernel=kernel)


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


def attention_tiles(*rows):
    return [dict(BM=m, BN=n, num_warps=w, num_stages=s) for m, n, w, s in rows]


ATTENTION_TILES = attention_tiles(
    (128, 128, 8, 2), (128, 128, 8, 3), (128, 64, 8, 3), (128, 64, 4, 3), (64, 64, 4, 3)
)


def library_attention(q, k, v, causal=False):
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION) if q.is_cuda else contextlib.nullcontext():
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal)


def attention_scale(d):
    return math.log2(math.e) / math.sqrt(d)


def attention(batch, heads, seq, d, causal):
    q, k, v, out = (randn(batch, heads, seq, d) for _ in range(4))

    def launch(**c):
        kernel = attention_kernels.attention[(seq // c["BM"], batch * heads)]
        return kernel(q, k, v, out, seq, attention_scale(d), d, CAUSAL=causal, **c)

    configs = [dict(BD=width) | tile for width in widths(d) for tile in ATTENTION_TILES]
    multiplies = (1 if causal else 2) * batch * heads * seq * seq * d
    return computing(launch, configs, out, partial(library_attention, q, k, v, causal), multiplies)


def ragged_attention(heads, lengths, d):
    tokens = sum(lengths)
    q, k, v, out = (randn(1, heads, tokens, d) for _ in range(4))
    starts = torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device=q.device)
    sequences = list(zip(*(t.split(lengths, dim=2) for t in (q, k, v)), strict=True))

    def launch(**c):
        grid = dsl.cdiv(max(lengths), c["BM"]), len(lengths), heads
        return attention_kernels.ragged_attention[grid](
            q, k, v, out, starts, tokens, attention_scale(d), d, **c
        )

    def library():
        return [library_attention(*sequence) for sequence in sequences]

    configs = ATTENTION_TILES + attention_tiles((192, 64, 12, 3), (192, 128, 12, 2)) * ANY_EXTENT
    multiplies = 2 * heads * d * sum(length**2 for length in lengths)
    return computing(launch, configs, out, library, multiplies, arrange=partial(torch.cat, dim=2))


def attention_backward(batch, heads, seq, d):
    q, k, v, d_out = (randn(batch, heads, seq, d) for _ in range(4))
    gradients, delta = randn(3, *q.shape), randn(batch, heads, seq, dtype=torch.float32)
    d_q, d_k, d_v = gradients
    pairs = zip(q.flatten(0, 1).float(), k.flatten(0, 1).float(), strict=True)
    lse = torch.stack([(a @ b.T / math.sqrt(d)).logsumexp(1) / math.log(2) for a, b in pairs])
    inputs = [t.detach().requires_grad_() for t in (q, k, v)]
    out = library_attention(*inputs)
    rows = out.detach().contiguous()
    shared, sizes = (q, k, v, d_out, lse, delta), (seq, attention_scale(d), d)

    def launch(**c):
        grid = seq // c["BM"], batch * heads
        attention_kernels.output_weights[(delta.numel() // 64,)](rows, d_out, delta, d, 64)
        attention_kernels.query_gradients[grid](*shared, d_q, *sizes, **c)
        return attention_kernels.key_value_gradients[grid](*shared, d_k, d_v, *sizes, **c)

    def library():
        return torch.autograd.grad(out, inputs, d_out, retain_graph=True)

    configs = attention_tiles(
        (128, 64, 8, 2), (128, 64, 8, 3), (128, 32, 8, 3), (64, 64, 4, 2), (64, 32, 4, 3)
    )
    # By convention five products count, though these kernels compute two of them twice.
    multiplies = 5 * batch * heads * seq * seq * d
    return computing(launch, configs, gradients, library, multiplies, arrange=torch.stack)


RAGGED_LENGTHS = [4096, 1731, 3070, 577, 2300, 3839, 960, 2689]

# For each name: the workload, its sizes for a GPU, and small sizes with the same divisibilities,
# so that both compile to the same code.
WORKLOADS = {
    "add": (add, (2**27,), (2**22,)),
    "transpose": (transpose, (8192, 16384), (1024, 2048)),
    "softmax-4096": (softmax, (32768, 4096), (512, 4096)),
    "softmax-1152": (softmax, (131072, 1152), (1024, 1152)),
    "layernorm-5120": (layer_norm, (32768, 5120), (512, 5120)),
    "group-quantize": (group_quantize, (32768, 4096, 128), (512, 4096, 128)),
    "matmul-4096": (matmul, (4096, 4096, 4096), (512, 512, 512)),
    "matmul-views": (matmul_views, (4096, 4096, 4096), (512, 512, 512)),
    "matmul-8192-nt": (matmul, (8192, 8192, 8192, True), (512, 512, 1024, True)),
    "matmul-ragged": (matmul, (5000, 3056, 2000), (500, 304, 208)),
    "matmul-decode": (
        matmul,
        (4, 14336, 8192, True, SKINNY_TILES),
        (4, 1024, 1024, True, SKINNY_TILES),
    ),
    "bert-heads": (project_heads, (64, 512, 12, 64), (1, 512, 12, 64)),
    "attention-128": (attention, (4, 16, 4096, 128, False), (1, 2, 512, 128, False)),
    "attention-128-causal": (attention, (4, 16, 4096, 128, True), (1, 2, 512, 128, True)),
    "attention-64": (attention, (4, 32, 4096, 64, False), (1, 4, 512, 64, False)),
    "attention-96": (attention, (4, 16, 4096, 96, False), (1, 2, 512, 96, False)),
    "matmul-fp8": (scaled_matmul, (4096, 4096, 8192), (512, 512, 512)),
    "matmul-relu-wrapped": (matmul_relu, (4000, 4096, 4096), (400, 512, 512)),
    "matmul-gathered": (gathered_matmul, (8192, 4096, 2048), (512, 512, 512)),
    "attention-ragged": (ragged_attention, (16, RAGGED_LENGTHS, 128), (2, [300, 2, 77, 192], 128)),
    "attention-backward": (attention_backward, (4, 16, 4096, 128), (1, 2, 256, 128)),
}


def make(name, small=False):
    function, full_size, small_size = WORKLOADS[name]
    return function(*(small_size if small else full_size))
