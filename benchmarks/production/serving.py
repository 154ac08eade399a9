"""vLLM, through its own launch functions, with the configurations that it chooses on an H100."""

import json
from types import SimpleNamespace
from unittest.mock import Mock

import torch
from parts import (
    BF16,
    DEVICE,
    FP8,
    OUTSIDE,
    empty,
    ints,
    load,
    ragged,
    randint,
    randn,
    size,
    starts,
    take,
    uniform,
    workload,
)

LAYERS, ATTENTION = "vllm/model_executor/layers/", "vllm/v1/attention/ops/"
H100, BLOCKS = "device_name=NVIDIA_H100_80GB_HBM3", "dtype=fp8_w8a8,block_shape=[128,128]"
VLLM = dict(
    current_platform=SimpleNamespace(
        is_rocm=lambda: False,
        is_cuda=lambda: True,
        fp8_dtype=lambda: FP8,
        has_device_capability=lambda capability: capability <= 90,
    ),
    envs=SimpleNamespace(
        VLLM_BATCH_INVARIANT=False, VLLM_LORA_ENABLE_DUAL_STREAM=False, VLLM_LORA_DISABLE_PDL=False
    ),
    logger=Mock(),
    HAS_TRITON=True,
    PAD_SLOT_ID=-1,
    NULL_BLOCK_ID=0,
    next_power_of_2=lambda n: 1 << (n - 1).bit_length(),
)


def tuned(path, tokens):
    return json.loads((OUTSIDE / LAYERS / path).read_text())[str(tokens)]


def aligned_to_blocks(choices, experts, block):
    """What vLLM's moe_align_block_size gives: each expert's rows, padded to whole blocks."""
    flat = choices.flatten()
    rows = torch.full((min(len(flat) + experts * (block - 1), len(flat) * block),), len(flat))
    owners, used = torch.full((-(-len(rows) // block),), -1), 0
    for expert in range(experts):
        own = (flat == expert).nonzero().flatten()
        blocks = -(-len(own) // block)
        rows[used * block :][: len(own)] = own
        owners[used : used + blocks] = expert
        used += blocks
    return ints(rows), ints(owners), ints([used * block])


@workload("vllm.moe_bf16_decode", tokens=64, fp8=False)
@workload("vllm.moe_bf16_prefill", tokens=4096, fp8=False)
@workload("vllm.moe_fp8_decode", tokens=64, fp8=True)
@workload("vllm.moe_fp8_prefill", tokens=4096, fp8=True)
def fused_moe(tokens, fp8):
    """A layer's two products, on one of four GPUs: Mixtral 8x7B in bf16, or MiniMax-M2 in fp8."""
    source = load(LAYERS + "fused_moe/fused_moe.py", "invoke_fused_moe_triton_kernel", **VLLM)
    experts, top, hidden, inner = (256, 8, 3072, 384) if fp8 else (8, 2, 4096, 3584)
    config = tuned(
        f"fused_moe/configs/E={experts},N={inner},{H100}{',' + BLOCKS if fp8 else ''}.json", tokens
    )
    tokens, experts, top, hidden, inner = size(
        (tokens, experts, top, hidden, inner), (min(tokens // 8, 80), 3, 2, 256, 128)
    )
    weights, choices = torch.randn(tokens, experts).softmax(1).topk(top)
    routing = weights.to(DEVICE), *aligned_to_blocks(choices, experts, config["BLOCK_SIZE_M"])
    compute = source.tl.bfloat16 if BF16 == torch.bfloat16 else source.tl.float16

    def operands(rows, n, k):
        scales = (
            (uniform(0.5, 1, rows, k // 128), uniform(0.01, 0.02, experts, n // 128, k // 128))
            if fp8
            else (None, None)
        )
        dtype = FP8 if fp8 else BF16
        return (
            randn(rows, k, dtype=dtype),
            randn(experts, n, k, dtype=dtype, scale=1 if fp8 else 0.02),
            empty(tokens, top, n),
            *scales,
        )

    up, down = operands(tokens, 2 * inner, hidden), operands(tokens * top, hidden, inner)

    def call():
        for arrays, weighted, repeats in (up, False, top), (down, True, 1):
            source.invoke_fused_moe_triton_kernel(
                *arrays,
                *routing,
                weighted,
                repeats,
                config,
                compute,
                fp8,
                False,
                False,
                False,
                False,
                [128, 128] if fp8 else None,
            )
        return up[2], down[2]

    return call


def pages(count, longest, page=16):
    """A block table that scatters each sequence over the cache, and the number of pages."""
    total = count * -(-longest // page)
    return ints(torch.randperm(total).view(count, -1)), total


@workload("vllm.unified_attention_prefill", decode=False)
@workload("vllm.unified_attention_decode", decode=True)
def unified_attention(decode):
    """Llama 3 8B's heads over a paged cache."""
    helpers = ATTENTION + "triton_attention_helpers.py"
    names = " ".join(
        line[4 : line.index("(")]
        for line in (OUTSIDE / helpers).read_text().splitlines()
        if line[:4] == "def "
    )
    source = load(
        ATTENTION + "triton_unified_attention.py",
        "unified_attention",
        **VLLM,
        **take(helpers, names),
        **take("vllm/v1/kv_cache_interface.py", "KVQuantMode"),
    )
    count, longest, kv_heads = size((64, 4096, 8) if decode else (4, 2048, 8), (2, 70, 1))
    lengths = ragged(count, longest)
    new = [1] * count if decode else lengths
    table, total = pages(count, longest)
    k, v = randn(total, 2, 16, kv_heads, 128).unbind(1)
    q, out = randn(sum(new), 4 * kv_heads, 128), empty(sum(new), 4 * kv_heads, 128)
    one = torch.ones(1, device=DEVICE).expand(count, kv_heads)
    arguments = (
        q,
        k,
        v,
        out,
        starts(new),
        max(new),
        ints(lengths),
        longest,
        128**-0.5,
        True,
        (-1, -1),
        table,
        0,
        None,
        one,
        one,
    )
    return lambda: source.unified_attention(*arguments) or out


@workload("vllm.mla_decode")
def mla_decode():
    """DeepSeek-V3's latent attention on one of eight GPUs."""
    source = load(ATTENTION + "triton_decode_attention.py", "decode_attention_fwd", **VLLM)
    count, longest, splits = size((64, 4096, 8), (2, 150, 2))
    table, total = pages(count, longest)
    cache, q, lengths = (
        randn(total, 16, 1, 576),
        randn(count, 16, 576),
        ints(ragged(count, longest)),
    )
    out, lse, partial = (
        empty(count, 16, 512),
        empty(count, 16),
        empty(count, 16, splits, 513, dtype=torch.float32),
    )
    return lambda: (
        source.decode_attention_fwd(
            q,
            cache,
            cache[..., :512],
            out,
            lse,
            table,
            lengths,
            partial,
            splits,
            192**-0.5,
            16,
            is_mla=True,
        )
        or (out, lse)
    )


@workload("vllm.w8a8_block_fp8")
def w8a8_block_fp8():
    """DeepSeek-V3's dense gate and up projection on one of eight GPUs."""
    config = tuned(f"quantization/utils/configs/N=4608,K=7168,{H100},{BLOCKS}.json", 4096)
    source = load(
        LAYERS + "quantization/utils/fp8_utils.py",
        "w8a8_triton_block_scaled_mm",
        **VLLM,
        get_w8a8_block_fp8_configs=lambda *shape: {4096: config},
    )
    m, n, k = size((4096, 4608, 7168), (80, 256, 512))
    a, b = randn(m, k, dtype=FP8), randn(n, k, dtype=FP8)
    scales = uniform(0.5, 1, m, k // 128), uniform(0.01, 0.02, n // 128, k // 128)
    return lambda: source.w8a8_triton_block_scaled_mm(a, b, *scales, [128, 128], BF16)


@workload("vllm.group_quant_fp8")
def group_quant_fp8():
    """The launch function would prefer vLLM's CUDA kernel, so it is told that there is no CUDA."""
    platform = SimpleNamespace(is_cuda=lambda: False, fp8_dtype=lambda: FP8)
    source = load(
        LAYERS + "quantization/utils/fp8_utils.py",
        "per_token_group_quant_fp8",
        current_platform=platform,
        get_fp8_min_max=lambda: (-448.0, 448.0),
        is_deep_gemm_e8m0_used=lambda: False,
        get_tma_aligned_size=None,
    )
    x = randn(*size((4096, 7168), (4, 256)))
    return lambda: source.per_token_group_quant_fp8(x, 128)


@workload("vllm.awq_gemm")
def awq_gemm():
    """Llama 3 8B's up projection in int4, for 32 decoding sequences."""
    source = load(LAYERS + "quantization/awq_triton.py", "awq_gemm_triton")
    m, n, k = size((32, 14336, 4096), (16, 64, 512))
    x, scales = (
        randn(m, k, dtype=torch.float16),
        uniform(0.002, 0.004, k // 128, n, dtype=torch.float16),
    )
    weights, zeros = (randint(-(2**31), 2**31 - 1, rows, n // 8) for rows in (k, k // 128))
    return lambda: source.awq_gemm_triton(x, weights, scales, zeros, 8)


@workload("vllm.lora")
def lora():
    """Shrink, then expand, for Llama 3 8B's QKV projection with eight adapters of rank 16."""
    folder = "vllm/lora/ops/triton_ops/"
    given = (
        VLLM
        | take(folder + "kernel_utils.py", "do_shrink_kernel do_expand_kernel")
        | take(
            folder + "utils.py",
            "_get_lora_a_ptr _get_lora_b_ptr get_lora_op_configs supports_pdl",
            **VLLM,
            load_lora_op_config=lambda *kind: None,
        )
    )
    shrink = load(folder + "lora_shrink_op.py", "_lora_shrink", **given)._lora_shrink
    expand = load(folder + "lora_expand_op.py", "_lora_expand", **given)._lora_expand
    tokens, adapters, hidden, widths = size(
        (4096, 8, 4096, (4096, 1024, 1024)), (128, 2, 256, (128, 64, 64))
    )
    owner = torch.randint(adapters, (tokens // 16,)).repeat_interleave(16)
    counts = [*owner.bincount(minlength=adapters).tolist(), 0]
    routing = (
        ints(owner),
        ints(owner.argsort(stable=True)),
        ints(counts),
        starts(counts),
        ints([*range(adapters), -1]),
        torch.tensor([False]),
        torch.tensor([adapters]),
    )
    down = [randn(adapters, 1, 16, hidden, scale=0.02) for _ in widths]
    up = [randn(adapters, 1, width, 16, scale=0.2) for width in widths]
    x, low, out = (
        randn(tokens, hidden),
        empty(3, tokens, 16, dtype=torch.float32),
        randn(tokens, sum(widths)),
    )
    return lambda: (
        shrink(x, down, low, *routing, 1.0) or expand(low, up, out, *routing, 0, True) or (low, out)
    )


@workload("vllm.causal_conv1d")
def causal_conv1d():
    source = load(LAYERS + "mamba/ops/causal_conv1d.py", "causal_conv1d_fn", **VLLM)
    count, longest, channels = size((4, 2048, 10240), (2, 30, 256))
    lengths = ragged(count, longest)
    programs = [(i, piece) for i, length in enumerate(lengths) for piece in range(-(-length // 8))]
    sequence, piece = (ints(column) for column in zip(*programs, strict=False))
    table = dict(
        tot=len(programs),
        mlist=None,
        mlist_len=len(programs),
        offsetlist=None,
        batch_ptr=sequence,
        token_chunk_offset_ptr=piece,
    )
    metadata = SimpleNamespace(
        nums_dict={8: table}, batch_ptr=sequence, token_chunk_offset_ptr=piece
    )
    x, weight, bias = randn(sum(lengths), channels).T, randn(channels, 4), randn(channels)
    states = randn(count + 1, 3, channels).transpose(1, 2)
    layout = (
        starts(lengths),
        ints(range(1, count + 1)),
        ints([i % 2 for i in range(count)], torch.bool),
    )
    return lambda: (
        source.causal_conv1d_fn(x, weight, bias, states, *layout, metadata=metadata),
        states,
    )


@workload("vllm.top_k_top_p")
def top_k_top_p():
    """The sampler's mask, over Llama 3's vocabulary."""
    source = load(
        "vllm/v1/sample/ops/topk_topp_triton.py",
        "apply_top_k_top_p_triton",
        **VLLM,
        num_compute_units=lambda index: (
            torch.cuda.get_device_properties(index).multi_processor_count
        ),
    )
    count, vocabulary = size((128, 128256), (2, 9000))
    logits, k, p = (
        randn(count, vocabulary, dtype=torch.float32, scale=2),
        randint(20, 100, count),
        uniform(0.8, 0.95, count),
    )

    def call():
        return source.apply_top_k_top_p_triton(logits, k, p).softmax(1)

    call.overwrites = [logits]
    return call
