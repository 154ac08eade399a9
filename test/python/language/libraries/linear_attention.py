"""FLA's operators, unmodified, against plain torch."""

import importlib

import pytest
import torch
import torch.nn.functional as F
from fla import modules, ops
from fla.modules import activations
from fla.modules.causal_conv1d import causal_conv1d
from fla.modules.token_shift import token_shift
from language.libraries.gradients import compare

torch.manual_seed(0)
LENGTH, WIDTH = 100, 32
Q, V = torch.randn(2, 1, LENGTH, 2, WIDTH)
K, A = F.normalize(torch.randn(2, 1, LENGTH, 2, WIDTH), dim=-1)
GATES = F.logsigmoid(torch.randn(1, LENGTH, 2, WIDTH)) / 8
GATE, BETA = GATES[..., 0], torch.rand(1, LENGTH, 2)
STATE = torch.randn(1, 2, WIDTH, WIDTH)
X, Y = torch.randn(2, 2, 9, 200)
HEAD, LABELS = torch.randn(300, 200) / 14, torch.randint(0, 300, (2, 9))
RETENTION = (1 - 2.0 ** (-5 - torch.arange(2))).log().expand(1, LENGTH, 2)


def recurrence(q, k, v, g=None, beta=None, a=None, b=None, state=0, scale=WIDTH**-0.5):
    """Linear attention, with a decay `g`, a delta rule `beta` or a low-rank update `a`, `b`."""
    state, outputs = state + torch.zeros(1, 2, WIDTH, WIDTH), []
    for t in range(q.shape[1]):
        key, value = k[:, t, :, :, None].float(), v[:, t, :, None].float()
        update = 0 if a is None else b[:, t, :, :, None] * (a[:, t, :, None] @ state)
        state = update + (state if g is None else state * g[:, t].exp().reshape(1, 2, -1, 1))
        if beta is not None:
            value = beta[:, t, :, None, None] * (value - key.mT @ state)
        state = state + key * value
        outputs.append((q[:, t, :, None].float() @ state)[:, :, 0] * scale)
    return torch.stack(outputs, 1).to(v.dtype), state


def output(function, **options):
    """`function` with only its first result."""

    def first(*inputs):
        result = function(*inputs, **options)
        return result[0] if isinstance(result, tuple) else result

    return first


def naive(family, name, **options):
    """The reference in plain torch that FLA ships."""
    return output(getattr(importlib.import_module(f"fla.ops.{family}.naive"), name), **options)


def module(constructor, *arguments, **options):
    return lambda x, *rest: constructor(*arguments, **options).to(x.device)(x, *rest)


def delta_rule(q, k, v, beta):
    return recurrence(q, k, v, beta=beta)[0]


def low_rank(q, k, v, a, b, g=None):
    return recurrence(q, k, v, g, a=a, b=b)[0]


def two_sequences(*inputs):
    parts = [recurrence(*(x[:, part] for x in inputs))[0] for part in (slice(30), slice(30, None))]
    return torch.cat(parts, 1)


def rwkv6(r, k, v, w, u):
    earlier = recurrence(r[:, 1:], k[:, :-1], v[:, :-1], w[:, :-1])[0]
    return F.pad(earlier, (0, 0, 0, 0, 1, 0)) + (r * u * k).sum(-1, True) * v * WIDTH**-0.5


def rwkv7(r, w, k, v, a, b):
    return low_rank(r, k, v, a, b, w)


def slot_attention(q, k, v, s, g):
    decay = g.cumsum(1)
    past = torch.ones(LENGTH, LENGTH).tril()[..., None, None]
    slots = ((decay[:, :, None] - decay[:, None]) * past).exp() * past * s[:, None]
    weights = torch.einsum("bthd,bshd,btshm->bthm", q * WIDTH**-0.5, k, slots).softmax(-1)
    return torch.einsum("bthm,btshm,bshd->bthd", weights, slots, v)


def based(q, k, v):
    scores = torch.einsum("bthd,bshd->bhts", q, k) / 4
    weights = (1 + scores + scores**2 / 2).tril()
    return torch.einsum("bhts,bshd->bthd", weights / weights.sum(-1, True), v)


def mesa_net(q, k, v, g, beta, ridge):
    return naive("mesa_net", "naive_mesa_net_exact")(q, k, v, g, ridge, beta)


def attention(q, k, v):
    heads = (x.transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2)


def forms(name, names, reference, *inputs, **options):
    """One case for each of FLA's algorithms for an operator."""
    return {
        f"{form}_{name}": (output(getattr(ops, f"{form}_{name}"), **options), reference, *inputs)
        for form in names.split()
    }


BOTH, PLAIN = "chunk fused_recurrent", output(recurrence)
HALVES = [x.half() for x in (Q, K, V, BETA)]
CASES = {
    **forms("linear_attn", f"{BOTH} fused_chunk", PLAIN, Q, K, V, normalize=False),
    **forms("simple_gla", f"{BOTH} fused_chunk parallel", PLAIN, Q, K, V, GATE),
    **forms("gla", BOTH, PLAIN, Q, K, V, GATES),
    **forms("retention", f"{BOTH} parallel", lambda *x: PLAIN(*x, RETENTION), Q, K, V),
    **forms("delta_rule", BOTH, delta_rule, *HALVES),
    **forms("gated_delta_rule", "chunk", PLAIN, Q, K, V, GATE, BETA),
    **forms("kda", "chunk", PLAIN, Q, K, V, GATES, BETA),
    **forms("dplr_delta_rule", "chunk", low_rank, Q, K, V, -A, A / 2, GATES),
    **forms("iplr_delta_rule", "fused_recurrent", low_rank, Q, K, V, -A, A / 2),
    **forms("rwkv6", BOTH, rwkv6, Q, K, V, GATES, STATE[0, :, 0]),
    **forms("hgrn", "fused_recurrent", naive("hgrn", "naive_recurrent_hgrn"), V[0], GATES[0]),
    **forms("attn", "parallel", attention, Q, K, V),
    **forms(
        "forgetting_attn",
        "parallel",
        naive("forgetting_attn", "naive_forgetting_attn"),
        *(Q, K, V, GATE),
    ),
    **forms(
        "stickbreaking_attn",
        "parallel",
        naive("stickbreaking_attn", "naive_stickbreaking_attn"),
        *HALVES[:3],
    ),
    **forms(
        "comba",
        "chunk",
        lambda q, k, v, p, g, beta: naive("comba", "naive_recurrent_comba")(q, k, v, p, beta, g),
        *(Q, K, V, A, GATE, BETA),
    ),
    **forms("rwkv7", "chunk", rwkv7, Q, GATES, K, V, -A, A / 2, scale=WIDTH**-0.5),
    **forms("gsa", BOTH, slot_attention, Q, K, V, 1 - GATES.exp(), GATES),
    **forms("based", "parallel fused_chunk", based, Q[..., :16], K[..., :16], V),
    **forms("parallax", "parallel", naive("parallax", "naive_parallax"), *HALVES[:2], *HALVES[1:3]),
    **forms(
        "gated_oja_rule2",
        "chunk",
        naive("gated_oja_rule2", "naive_recurrent_gated_oja_rule2"),
        *(Q, K, A, GATES, Q.sigmoid(), V.sigmoid()),
    ),
    **forms(
        "mesa_net",
        "chunk",
        mesa_net,
        *(A.half(), *HALVES[1:3], GATE, BETA, STATE[0, :, 0].sigmoid() + 0.25),
    ),
    **forms(
        "path_attn",
        "parallel",
        naive("path_attn", "naive_path_attn", scale=WIDTH**-0.5),
        *(*HALVES[:3], A, BETA, GATE),
    ),
    **forms(
        "wall_attn",
        "parallel",
        naive("wall_attn", "naive_wall_attn", scale=WIDTH**-0.5),
        *(Q, K, V, GATES / 8),
    ),
    **forms(
        "precond_gated_delta_rule",
        "chunk",
        naive("precond_gated_delta_rule", "naive_recurrent_precond_gated_delta_rule"),
        *(Q, K, V, GATE, GATES[..., 1], BETA, BETA.flip(1)),
    ),
    **forms("hc_pre", "fused", naive("hc", "naive_hc_pre"), Q, BETA),
    "causal_conv1d": (
        output(causal_conv1d),
        lambda x, w: F.conv1d(F.pad(x.mT, (3, 0)), w[:, None], groups=200).mT,
        *(X, Y[0, :4].T),
    ),
    "chunk_gla_with_states": (
        lambda q, k, v, g, s: ops.chunk_gla(q, k, v, g, initial_state=s, output_final_state=True),
        lambda q, k, v, g, s: recurrence(q, k, v, g, state=s),
        *(Q, K, V, GATES, STATE),
    ),
    "chunk_gated_delta_rule_of_two_sequences": (
        lambda *x: ops.chunk_gated_delta_rule(
            *x, cu_seqlens=torch.tensor([0, 30, LENGTH], device=x[0].device)
        )[0],
        two_sequences,
        *(Q, K, V, GATE, BETA),
    ),
    "RMSNorm": (module(modules.RMSNorm, 200), lambda x: F.rms_norm(x, (200,), eps=1e-5), X),
    "LayerNorm": (module(modules.LayerNorm, 200), lambda x: F.layer_norm(x, (200,)), X),
    "L2Norm": (module(modules.L2Norm), lambda x: F.normalize(x, dim=-1), X),
    "FusedRMSNormGated": (
        module(modules.FusedRMSNormGated, 200),
        lambda x, gate: F.rms_norm(x, (200,), eps=1e-5) * F.silu(gate),
        *(X, Y),
    ),
    "FusedLinearCrossEntropyLoss": (
        module(modules.FusedLinearCrossEntropyLoss),
        lambda x, labels, w: F.cross_entropy((x @ w.T).flatten(0, 1), labels.flatten()),
        *(X, LABELS, HEAD),
    ),
    "token_shift": (token_shift, lambda x: F.pad(x, (0, 0, 1, -1)) - x, X),
    "swiglu": (activations.swiglu, lambda x, y: F.silu(x) * y, X, Y),
    "logsigmoid": (activations.logsigmoid, F.logsigmoid, X),
}
FORWARD_ONLY = {
    "fused_recurrent_gated_delta_rule": (
        lambda q, k, v, g, beta: ops.fused_recurrent_gated_delta_rule(q, k, v, g, beta=beta)[0],
        *(PLAIN, Q, K, V, GATE, BETA),
    ),
    **forms("kda", "fused_recurrent", PLAIN, Q, K, V, GATES, BETA),
    **forms("dplr_delta_rule", "fused_recurrent", low_rank, Q, K, V, -A, A / 2, GATES),
    **forms("iplr_delta_rule", "chunk", low_rank, Q, K, V, -A, A / 2),
}


@pytest.mark.parametrize("name", CASES | FORWARD_ONLY)
def test_operator(device, name):
    operator, reference, *inputs = (CASES | FORWARD_ONLY)[name]
    compare(device, operator, reference, [x.contiguous() for x in inputs], name in CASES)
