"""A kernel as a PyTorch operator, which autograd and `torch.compile(fullgraph=True)` can use."""

import torch

import blockdsl
import blockdsl.language as tl

BLOCK = 1024


@blockdsl.jit
def silu_kernel(x, gradient, out, n, BLOCK: tl.constexpr):
    """x * sigmoid(x), or with `gradient`, that times the derivative."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i, mask=i < n).to(tl.float32)
    gate = tl.sigmoid(value)
    if gradient is None:
        result = value * gate
    else:
        result = tl.load(gradient + i, mask=i < n) * gate * (1 + value * (1 - gate))
    tl.store(out + i, result, mask=i < n)


def launch(x, gradient):
    out, n = x.new_empty(x.shape), x.numel()
    silu_kernel[(blockdsl.cdiv(n, BLOCK),)](x.contiguous(), gradient, out, n, BLOCK)
    return out


@torch.library.custom_op("example::silu", mutates_args=())
def silu(x: torch.Tensor) -> torch.Tensor:
    return launch(x, None)


@torch.library.custom_op("example::silu_backward", mutates_args=())
def silu_backward(x: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    return launch(x, gradient.contiguous())


silu.register_fake(lambda x: x.new_empty(x.shape))
silu_backward.register_fake(lambda x, gradient: x.new_empty(x.shape))
silu.register_autograd(
    lambda ctx, gradient: silu_backward(*ctx.saved_tensors, gradient),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)

if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(50, 70, device=device, requires_grad=True)
    w, gradient = torch.randn(70, 30, device=device), torch.randn(50, 30, device=device)

    actual = torch.compile(lambda x: silu(x) @ w, fullgraph=True)(x)
    expected = torch.nn.functional.silu(x) @ w
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, gradient) for y in (actual, expected)))
    print("silu and its gradient match torch under torch.compile")
