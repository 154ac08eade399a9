"""Triton's tutorials 06, 08 and 09, in fp16. On an H100 they prefer host descriptors."""

import torch
from parts import DEVICE, MODE, Context, empty, load, pin, randn, size, workload

HOPPER = dict(is_cuda=lambda: True, is_hip=lambda: False, DEVICE=DEVICE)
# With these, tutorial 06 takes its own other path, and makes its descriptors in the kernel.
NO_HOST_DESCRIPTORS = dict(
    supports_host_descriptor=lambda: False, TensorDescriptor=type("Absent", (), {})
)
ATTENTION_TILES = [(128, 128, 3, 8), (128, 64, 3, 4), (64, 64, 3, 4)]
MATMUL_TILES = [(256, 64, 3, 8), (256, 64, 4, 8), (128, 64, 4, 4)]


def half(*shape, scale=1.0):
    return randn(*shape, dtype=torch.float16, scale=scale)


def heads(count):
    return [half(*size((4, 32, 4096), (1, 1, 256)), 128) for _ in range(count)]


@workload("tutorial.attention_forward", ATTENTION_TILES, given=NO_HOST_DESCRIPTORS)
@workload("tutorial.attention_forward_host_tma", ATTENTION_TILES, given={})
def attention_forward(config, given):
    source = load("tutorials/06-fused-attention.py", "_attention", **HOPPER, **given)
    pin(
        source._attn_fwd,
        **dict(zip(("BLOCK_M", "BLOCK_N", "num_stages", "num_warps"), config, strict=False)),
    )
    q, k, v = heads(3)
    return lambda: source._attention.forward(Context(), q, k, v, True, 128**-0.5, False)


@workload("tutorial.attention_backward")
def attention_backward():
    """Torch computes what the forward pass would have saved."""
    source = load("tutorials/06-fused-attention.py", "_attention", **HOPPER, **NO_HOST_DESCRIPTORS)
    q, k, v, d_out = heads(4)
    out, log2_sums = torch.empty_like(q), empty(*q.shape[:3], dtype=torch.float32)
    if MODE != "offline":
        future = torch.ones(q.shape[2], q.shape[2], dtype=torch.bool, device=DEVICE).triu(1)
        for q1, k1, v1, out1, sums1 in zip(
            *(x.flatten(0, 1) for x in (q, k, v, out, log2_sums)), strict=False
        ):
            scores = (q1.float() @ k1.float().T * 128**-0.5).masked_fill_(future, -torch.inf)
            sums1.copy_(scores.logsumexp(1) * 1.4426950408889634)
            out1.copy_(scores.softmax(1) @ v1.float())
    context = Context(
        saved_tensors=(q, k, v, out, log2_sums), sm_scale=128**-0.5, HEAD_DIM=128, causal=True
    )
    return lambda: source._attention.backward(context, d_out)[:3]


@workload("tutorial.grouped_gemm", [(128, 128, 64), (64, 128, 64)])
def grouped_gemm(config):
    """Eight experts with unequal numbers of tokens."""
    source = load("tutorials/08-grouped-gemm.py", "group_gemm_fn", **HOPPER)
    pin(
        source.grouped_matmul_kernel,
        **dict(zip(("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K"), config, strict=False)),
    )
    rows, n, k = size(
        ((1024, 512, 768, 256, 1536, 640, 1280, 128), 4096, 2048), ((128, 256), 128, 256)
    )
    a, b = [half(m, k) for m in rows], [half(k, n, scale=0.02) for _ in rows]
    return lambda: source.group_gemm_fn(a, b)


@workload("tutorial.persistent_matmul", MATMUL_TILES, kind="persistent")
@workload("tutorial.persistent_matmul_tma", MATMUL_TILES, kind="descriptor_persistent")
@workload("tutorial.persistent_matmul_host_tma", MATMUL_TILES, kind="tma_persistent")
def persistent_matmul(config, kind):
    source = load("tutorials/09-persistent-matmul.py", "matmul_" + kind, **HOPPER)
    wanted = dict(
        zip(("BLOCK_SIZE_N", "BLOCK_SIZE_K", "num_stages", "num_warps"), config, strict=False)
    )
    if kind != "persistent":
        # Without it, that one does not fit in Triton.
        wanted["EPILOGUE_SUBTILE"] = config[:3] == (256, 64, 4)
    pin(getattr(source, "matmul_kernel_" + kind), **wanted)
    m, n, k = size((8192, 8192, 4096), (256, 256, 256))
    a, b, multiply = half(m, k), half(n, k, scale=0.02), getattr(source, "matmul_" + kind)
    return lambda: multiply(a, b.T) if kind == "persistent" else multiply(a, b, False)
