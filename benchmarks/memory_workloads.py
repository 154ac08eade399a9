"""Workloads whose speed is that of memory."""

from functools import partial

import memory_kernels
import torch
import torch.nn.functional as F
from under_test import dsl
from workload_parts import moving, randint, randn, uniform, widths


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


def layer_norm_backward(rows, cols, programs):
    x, d_y, weight, bias = randn(rows, cols), randn(rows, cols), randn(cols), randn(cols)
    variance, mean = torch.var_mean(x.float(), 1, correction=0)
    gradients, sums = randn(rows + 2, cols), randn(programs, 2, cols, dtype=torch.float32)
    args = x, d_y, weight, mean, (variance + 1e-5).rsqrt(), gradients, sums, rows, cols
    inputs = [t.detach().requires_grad_() for t in (x, weight, bias)]
    y = F.layer_norm(inputs[0], (cols,), *inputs[1:])

    def launch(**c):
        kernel = memory_kernels.layer_norm_backward[(programs,)]
        compiled = kernel(*args, dsl.cdiv(rows, programs), **c)
        gradients[rows:] = sums.sum(0)
        return compiled

    def library():
        return torch.autograd.grad(y, inputs, d_y, retain_graph=True)

    configs = [dict(BLOCK=cols, num_warps=w) for w in (8, 16)]
    return moving(launch, configs, gradients, library, x, d_y, arrange=torch.vstack)


def rope(batch, seq, heads, d):
    x, out = randn(batch, seq, heads, d), randn(batch, seq, heads, d)
    angles = uniform(0, 2 * torch.pi, seq, 1, d // 2)
    cos, sin = angles.cos(), angles.sin()
    turns = torch.complex(cos, sin)

    def launch(**c):
        grid = heads, dsl.cdiv(seq, c["BT"]), batch
        return memory_kernels.rope[grid](x, cos, sin, out, seq, heads * d, d, **c)

    def library():
        pairs = torch.view_as_complex(x.float().unflatten(3, (-1, 2)))
        return torch.view_as_real(pairs * turns).flatten(3).to(x.dtype)

    return moving(launch, [dict(BT=t, num_warps=4) for t in (16, 32)], out, library, x)


def sort_rows(rows, cols, top):
    x, weights = (randn(rows, n, dtype=torch.float32) for n in (cols, top))
    ids = torch.empty_like(weights, dtype=torch.int32)

    def launch(**c):
        kernel = memory_kernels.sort_rows[(dsl.cdiv(rows, c["BM"]),)]
        return kernel(x, weights, ids, rows, cols, top, **c)

    configs = [dict(BM=m, num_warps=w) for m, w in ((16, 4), (1, 1))]
    return moving(launch, configs, weights, lambda: x.topk(top).values.softmax(1), x, ids)


def embedding_backward(entries, rows, cols):
    d_y, ids = randn(rows, cols), randint(0, entries, rows, dtype=torch.int64)
    d_table = randn(entries, cols, dtype=torch.float32)

    def launch(**c):
        d_table.zero_()
        grid = dsl.cdiv(rows, c["BM"]), dsl.cdiv(cols, c["BN"])
        return memory_kernels.embedding_backward[grid](d_y, ids, d_table, rows, cols, **c)

    def library():
        return torch.ops.aten.embedding_dense_backward(d_y, ids, entries, -1, False)

    configs = [dict(BM=m, BN=n, num_warps=4) for m, n in ((64, 128), (4, 1024))]
    return moving(launch, configs, d_table, library, d_y)


def recurrence(batch, seq, width):
    x, out = randn(batch, seq, width), randn(batch, seq, width)
    gains = uniform(0.8, 1, *x.shape).to(x.dtype)

    def launch(**c):
        grid = dsl.cdiv(width, c["BD"]), batch
        return memory_kernels.recurrence[grid](gains, x, out, seq, width, **c)

    def library():
        """PyTorch has no call for this job, so this scans in log2(seq) passes."""
        gain, state = (t.to(torch.float32, copy=True) for t in (gains, x))
        for shift in (2**i for i in range((seq - 1).bit_length())):
            state[:, shift:] += gain[:, shift:] * state[:, :-shift]
            gain[:, shift:] = gain[:, shift:] * gain[:, :-shift]
        return state.to(x.dtype)

    configs = [dict(BD=d, BT=64, num_warps=w) for d, w in ((32, 4), (64, 8))]
    return moving(launch, configs, out, library, gains, x)
