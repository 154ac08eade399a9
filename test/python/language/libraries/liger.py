"""Liger's operators, unmodified, against plain torch."""

import liger_kernel.transformers.functional as liger
import pytest
import torch
import torch.nn.functional as F
from language.libraries.gradients import compare

torch.manual_seed(0)
X, Y = torch.randn(2, 2, 9, 200)
W, B = torch.randn(2, 200)
LOGITS, TEACHER = torch.randn(2, 18, 300)
HEAD, OTHER_HEAD = torch.randn(2, 300, 200) / 14
LABELS = torch.randint(0, 300, (18,)).index_fill(0, torch.tensor([3]), -100)
Q, K, V = torch.randn(3, 2, 3, 20, 32)
ANGLES = torch.randn(3, 2, 20, 16).repeat(1, 1, 1, 2)
ROWS, OTHER_ROWS = X.flatten(0, 1), Y.flatten(0, 1)


def rms(x, weight=1):
    return F.rms_norm(x, x.shape[-1:], eps=1e-6) * weight


def rotate(x, angles):
    return x * angles.cos() + torch.cat([-x[..., 16:], x[..., :16]], -1) * angles.sin()


def section_angles():
    return torch.cat([part[i % 3] for i, part in enumerate(ANGLES.split([4, 6, 6] * 2, -1))], -1)


def jsd(log_q, log_p):
    log_m = ((log_p.exp() + log_q.exp()) / 2).log()
    return sum((log.exp() * (log - log_m)).sum() for log in (log_p, log_q)) / 2 / len(log_q)


def sparsemax(x):
    ranks = torch.arange(1, x.shape[-1] + 1)
    thresholds = (x.sort(descending=True).values.cumsum(-1) - 1) / ranks
    return (x - thresholds.amax(-1, keepdim=True)).clamp(min=0)


def neighborhood_attention(q, k, v):
    far = (torch.arange(20)[:, None] - torch.arange(20)).abs() > 3
    return (q @ k.mT / 32**0.5).masked_fill(far, -torch.inf).softmax(-1) @ v


def multi_token_attention(scores, weight):
    future = torch.ones(20, 20, dtype=torch.bool).triu(1)
    mixed = F.conv2d(F.pad(scores.masked_fill(future, -1e9).softmax(-1), (1, 1, 2, 0)), weight)
    return mixed.masked_fill(future, 0)


def attention_residual(v, query, weight):
    return ((rms(v, weight) @ query).softmax(0)[..., None] * v).sum(0)


def on(x, *constants):
    return [constant.to(x.device) for constant in constants]


CASES = {
    "rms_norm": (lambda x, w: liger.liger_rms_norm(x, w, 1e-6), rms, X, W),
    "rms_norm_gemma_bf16": (
        lambda x, w: liger.liger_rms_norm(x, w, 1e-6, 1.0, "gemma"),
        lambda x, w: rms(x.float(), 1 + w.float()).to(x.dtype),
        *(X.bfloat16(), W.bfloat16()),
    ),
    "fused_add_rms_norm": (
        lambda x, r, w: liger.liger_fused_add_rms_norm(x, r, w, 1e-6),
        lambda x, r, w: (rms(x + r, w), x + r),
        *(X, Y, W),
    ),
    "modulated_rms_norm": (
        lambda x, w, scale, shift: liger.liger_modulated_rms_norm(x, w, scale, shift, 1e-6),
        lambda x, w, scale, shift: rms(x, w) * (1 + scale) + shift,
        *(X, W, Y, Y.flip(0)),
    ),
    "layer_norm": (
        lambda x, w, b: liger.liger_layer_norm(x, w, b, 1e-5),
        lambda x, w, b: F.layer_norm(x, (200,), w, b),
        *(X, W, B),
    ),
    "group_norm": (
        lambda x, w, b: liger.liger_group_norm(x, w, b, 9, 3, 1e-5),
        lambda x, w, b: F.group_norm(x, 3, w, b),
        *(X, W[:9], B[:9]),
    ),
    "poly_norm": (
        liger.liger_poly_norm,
        lambda x, w, b: rms(x**3, w[0]) + rms(x**2, w[1]) + rms(x, w[2]) + b,
        *(X, W[:3], B[0]),
    ),
    "dyt": (liger.liger_dyt, lambda x, a, g, b: g * (a * x).tanh() + b, X, W[:1], W, B),
    "swiglu": (liger.liger_swiglu, lambda a, b: F.silu(a) * b, X, Y),
    "geglu": (liger.liger_geglu, lambda a, b: F.gelu(a, approximate="tanh") * b, X, Y),
    "relu_squared": (liger.liger_relu_squared, lambda x: x.relu() ** 2, X),
    "softmax": (liger.liger_softmax, lambda x: x.softmax(-1), X),
    "sparsemax": (liger.liger_sparsemax, sparsemax, X),
    "rope": (
        lambda q, k: liger.liger_rope(q, k, *on(q, ANGLES[0].cos(), ANGLES[0].sin())),
        lambda q, k: (rotate(q, ANGLES[0, :, None]), rotate(k, ANGLES[0, :, None])),
        *(Q, K),
    ),
    "qwen2vl_mrope": (
        lambda q, k: liger.liger_qwen2vl_mrope(q, k, *on(q, ANGLES.cos(), ANGLES.sin()), [4, 6, 6]),
        lambda q, k: tuple(rotate(x, section_angles()[:, None]) for x in (q, k)),
        *(Q, K),
    ),
    "cross_entropy": (liger.liger_cross_entropy, F.cross_entropy, LOGITS, LABELS),
    "cross_entropy_smoothed_and_capped": (
        lambda x, y: liger.liger_cross_entropy(x, y, label_smoothing=0.1, softcap=3.0),
        lambda x, y: F.cross_entropy(3 * (x / 3).tanh(), y, label_smoothing=0.1),
        *(LOGITS, LABELS),
    ),
    "fused_linear_cross_entropy": (
        liger.liger_fused_linear_cross_entropy,
        lambda x, w, y: F.cross_entropy(x @ w.T, y),
        *(ROWS, HEAD, LABELS),
    ),
    "kl_div": (
        lambda x: liger.liger_kl_div(x, *on(x, TEACHER.softmax(1)), reduction="batchmean"),
        lambda x: F.kl_div(x, TEACHER.softmax(1), reduction="batchmean"),
        LOGITS.log_softmax(1),
    ),
    "fused_linear_kl_div": (
        lambda x, w: liger.liger_fused_linear_kl_div(x, w, *on(x, TEACHER.softmax(1))),
        lambda x, w: F.kl_div((x @ w.T).log_softmax(1), TEACHER.softmax(1), reduction="batchmean"),
        *(ROWS, HEAD),
    ),
    "jsd": (
        lambda x: liger.liger_jsd(x, *on(x, TEACHER.log_softmax(1))),
        lambda x: jsd(x, TEACHER.log_softmax(1)),
        LOGITS.log_softmax(1),
    ),
    "fused_linear_jsd": (
        lambda x, w: liger.liger_fused_linear_jsd(x, w, *on(x, OTHER_ROWS, OTHER_HEAD)),
        lambda x, w: jsd((x @ w.T).log_softmax(1), (OTHER_ROWS @ OTHER_HEAD.T).log_softmax(1)),
        *(ROWS, HEAD),
    ),
    "tvd": (
        lambda p: liger.liger_tvd(p, *on(p, TEACHER.softmax(1)), reduction="batchmean"),
        lambda p: (p - TEACHER.softmax(1)).abs().sum() / 2 / len(p),
        LOGITS.softmax(1),
    ),
    "neighborhood_attention": (
        liger.liger_fused_neighborhood_attention,
        neighborhood_attention,
        *(Q, K, V),
    ),
    "multi_token_attention": (
        lambda scores, weight: liger.liger_multi_token_attention(scores, weight, padding=1),
        multi_token_attention,
        *(Q[..., :20], torch.randn(3, 3, 3, 3)),
    ),
    "attn_res": (liger.liger_attn_res, attention_residual, torch.randn(3, 2, 9, 200), W / 14, B),
    "mhc_pre": (
        liger.liger_mhc_pre,
        lambda x, weights: (x * weights[..., None]).sum(-2),
        *(Q[:, :, :4], K[:, :, :4, 0]),
    ),
    "mhc_post_res": (
        liger.liger_mhc_post_res,
        lambda x, out, post, mix: mix @ x + post[..., None] * out[:, :, None],
        *(Q[:, :, :4], V[:, :, 0], K[:, :, :4, 0], K[:, :, 4:8, :4]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(device, name):
    operator, reference, *inputs = CASES[name]
    backward = name != "dyt" or device == "cuda"  # Its host code has no case for the CPU.
    compare(device, operator, reference, [x.contiguous() for x in inputs], backward)
