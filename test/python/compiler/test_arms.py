"""Beside a dot, a warp whose arguments are all small runs only the short arm of tanh or erf."""

import pytest
import torch
from compiler.tensors import assert_close, poison

import blockdsl
import blockdsl.language as tl
from blockdsl.language.extra import libdevice

LIMITS = {"tanh": 0.6, "erf": 1.002959}


@blockdsl.jit
def activate(x, NAME: tl.constexpr):
    return libdevice.tanh(x) if NAME == "tanh" else tl.erf(x)


@blockdsl.jit
def beside_dots(x, scales, out, total, steps, NAME: tl.constexpr):
    i, j = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    identity, acc = (i == j).to(tl.float16), tl.zeros((64, 64), tl.float32)
    for step in range(steps):
        at = (step * 64 + i) * 64 + j
        tile = tl.load(x + at)
        activated = activate(tl.dot(identity, tile) * tl.load(scales + step), NAME)
        tl.store(out + at, activated)
        acc = tl.dot(activated.to(tl.float16), tile, acc)
    tl.store(total + i * 64 + j, acc)


@blockdsl.jit
def alone(x, out, NAME: tl.constexpr):
    at = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    tl.store(out + at, activate(tl.load(x + at), NAME))


@pytest.mark.parametrize("name", LIMITS)
def test_either_arm_gives_the_bits_of_the_whole_function(device, name):
    scales = LIMITS[name] * torch.tensor([1e-30, 0.01, 0.9999, 1.0, 1.0001, 5.0], device=device)
    x = torch.empty(6, 64, 64, device=device).uniform_(-1, 1).half()
    x[:, 0, :2] = torch.tensor([1.0, -1.0])
    out, whole = poison(device, 2, 6, 64, 64, dtype=torch.float32)
    kernel = beside_dots[(1,)](x, scales, out, poison(device, 64, 64), 6, name)
    arguments = x.float() * scales[:, None, None]
    alone[(6,)](arguments, whole, name)
    assert kernel.target == "cpu" or "vote.sync" in kernel.asm["gpu"]
    assert torch.equal(out, whole)
    assert_close(out, getattr(torch, name)(arguments.double()), 1e-6)
