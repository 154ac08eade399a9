"""The workloads by name, with their sizes."""

import layer_workloads as layer
import other_workloads as other
import serving_workloads as serving
import unseen_workloads as unseen
from attention_workloads import attention, attention_backward, ragged_attention
from matmul_workloads import (
    ODD_TILES,
    SKINNY_TILES,
    gathered_matmul,
    matmul,
    matmul_relu,
    matmul_views,
    project_heads,
    scaled_matmul,
    swiglu,
    tf32_matmul,
)
from memory_workloads import (
    add,
    embedding_backward,
    group_quantize,
    layer_norm,
    layer_norm_backward,
    recurrence,
    rope,
    softmax,
    sort_rows,
    transpose,
)
from quantized_workloads import block_scaled_matmul, int4_matmul, int8_weight_matmul

RAGGED_LENGTHS = [4096, 1731, 3070, 577, 2300, 3839, 960, 2689]
NEW_TOKENS = [1024, 317, 2048, 96, 770, 1500, 41, 1203]
CACHED_TOKENS = [2048, 3500, 0, 4000, 1111, 512, 2900, 1800]
DECODE_LENGTHS = [3072 - 613 * request % 2600 for request in range(32)]
HISTORY_LENGTHS = [2048 - 733 * user % 2000 for user in range(128)]
SEGMENT_LENGTHS = [
    2210,
    0,
    431,
    1024,
    77,
    3050,
    640,
    1893,
    12,
    905,
    1500,
    256,
    2700,
    333,
    1161,
    192,
]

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
    "matmul-int4-decode": (int4_matmul, (16, 14336, 8192), (16, 256, 1024)),
    "matmul-int4": (int4_matmul, (2048, 4096, 4096), (256, 256, 256)),
    "matmul-int8-weights": (int8_weight_matmul, (128, 14336, 8192), (128, 256, 512)),
    "matmul-fp8-blocks": (block_scaled_matmul, (4096, 4096, 4096), (128, 256, 512)),
    "matmul-tf32": (tf32_matmul, (2048, 2048, 4096), (256, 256, 128)),
    "matmul-odd": (matmul, (2048, 1001, 4097, False, ODD_TILES), (256, 201, 257, False, ODD_TILES)),
    "swiglu": (swiglu, (2048, 5632, 2048), (128, 256, 256)),
    "rope": (rope, (4, 4096, 32, 128), (2, 128, 8, 128)),
    "sort-rows": (sort_rows, (262144, 64, 8), (512, 64, 8)),
    "embedding-backward": (embedding_backward, (8192, 32768, 1024), (64, 128, 1024)),
    "layernorm-backward": (layer_norm_backward, (16384, 4096, 264), (16, 4096, 3)),
    "recurrence": (recurrence, (8, 2048, 2048), (2, 192, 128)),
    "other-extend": (
        other.extend_attention,
        (32, 8, NEW_TOKENS, CACHED_TOKENS, 128),
        (4, 1, [150, 9], [0, 100], 128),
    ),
    "other-chunk-scan": (other.chunk_scan, (64, 256, 80, 64, 128), (2, 128, 16, 64, 128)),
    "other-add-norm": (other.add_norm_quantize, (16384, 7168), (32, 7168)),
    "other-gemv": (other.codebook_gemv, (28672, 8192, 64), (64, 1024, 64)),
    "other-segments": (
        other.segment_matmul,
        (SEGMENT_LENGTHS, 2816, 2048),
        ([150, 0, 33], 256, 256),
    ),
    "other-kv-cache": (other.rotate_and_cache, (32768, 32, 8, 128, 16), (64, 32, 8, 128, 16)),
    "other-state-update": (serving.state_update, (128, 128, 8, 64, 128), (2, 16, 1, 16, 128)),
    "other-int8-decode": (serving.int8_decode, (DECODE_LENGTHS, 40, 128), ([304, 41], 2, 128)),
    "other-int8-attention": (serving.int8_attention, (24, 8400, 128), (2, 208, 128)),
    "other-block-sparse": (
        serving.block_sparse_matmul,
        (8192, 8192, 8192, 64, 0.25),
        (256, 256, 1024, 64, 0.25),
    ),
    "other-log-sum-exp": (serving.linear_log_sum_exp, (4096, 128256, 2048, 16), (144, 416, 256, 2)),
    "other-geglu-backward": (serving.geglu_backward, (8192, 14336), (16, 3600)),
    "other-weight-gradient": (layer.weight_gradient, (8192, 3072, 2048), (208, 256, 128)),
    "other-window-attention": (
        layer.window_attention,
        (32, 8, 8192, 128, 1024),
        (4, 1, 320, 128, 96),
    ),
    "other-linear-attention": (layer.linear_attention, (8, 4096, 16, 128), (1, 80, 16, 128)),
    "other-adamw": (layer.adamw, (4096 * 14336,), (5008,)),
    "other-distillation": (layer.distillation, (1024, 151936), (4, 9104)),
    "other-group-norm": (layer.group_norm, (32, 640, 4096, 32), (2, 640, 144, 32)),
    "other-embedding-bag": (layer.embedding_bag, (2**22, 192, 65536, 60), (512, 192, 48, 20)),
    "other-depthwise-conv": (layer.depthwise_conv, (64, 56, 192, 7), (1, 10, 64, 7)),
    "unseen-selected-attention": (
        unseen.selected_attention,
        (8192, 4, 16, 128, 16),
        (128, 1, 16, 128, 2),
    ),
    "unseen-jagged-attention": (
        unseen.jagged_attention,
        (HISTORY_LENGTHS, 4, 128),
        ([160, 7, 70], 4, 128),
    ),
    "unseen-gram": (unseen.gram, (8, 2048, 8192), (1, 256, 128)),
    "unseen-linear-gelu": (unseen.linear_gelu, (16384, 4096, 1024), (144, 256, 128)),
    "unseen-nearest-centroid": (unseen.nearest_centroid, (2**17, 4000, 128), (200, 100, 128)),
    "unseen-route": (unseen.route, (2**17, 128, 8), (40, 128, 8)),
}


def make(name, small=False):
    function, full_size, small_size = WORKLOADS[name]
    return function(*(small_size if small else full_size))
