"""The three ways into `torch.compile`: your kernels, Inductor's kernels, and Triton programs."""

import torch

import blockdsl
import blockdsl.compat
import blockdsl.language as tl

# Only the third way needs this. `python -m blockdsl.compat` does it for an unmodified program.
blockdsl.compat.install()

import triton  # noqa: E402


@blockdsl.jit
def shift_kernel(x, out, n, amount, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + amount, mask=i < n)


def with_a_launch(x):
    out, n = torch.empty_like(x), x.numel()
    shift_kernel[lambda named: (triton.cdiv(n, named["BLOCK"]),)](x.sin(), out, n, 2.0, BLOCK=256)
    return out.softmax(-1)


def in_plain_torch(x):
    return (x.sin() + 2).softmax(-1)


if __name__ == "__main__":
    x = torch.randn(50, 70, device="cuda" if torch.cuda.is_available() else "cpu")
    ways = [
        # 1. A launch is traced into the graph, whichever back end compiles that.
        torch.compile(with_a_launch, backend="aot_eager", fullgraph=True),
        # 2. blockdsl compiles the kernels that Inductor generates for this function.
        torch.compile(in_plain_torch, backend="blockdsl"),
        # 3. In Triton's place, it does both with no change. The option is only for CPU tensors.
        torch.compile(with_a_launch, fullgraph=True, options={"cpu_backend": "triton"}),
    ]
    for compiled in ways:
        torch.testing.assert_close(compiled(x), in_plain_torch(x))
    print("all three ways match eager torch")
