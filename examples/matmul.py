"""Matrix multiplication: 2-D blocks, `dot` in a loop, and autotuning."""

import torch

import blockdsl
import blockdsl.language as tl


@blockdsl.autotune(
    configs=[
        blockdsl.Config({"BM": 64, "BN": 64, "BK": 64}, num_warps=4, num_stages=3),
        blockdsl.Config({"BM": 128, "BN": 192, "BK": 64}, num_warps=8, num_stages=4),
    ],
    key=["M", "N", "K"],
)
@blockdsl.jit
def matmul_tiles(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        lhs = tl.load(a + m * K + k[None, :], mask=(m < M) & (k[None, :] < K), other=0.0)
        rhs = tl.load(b + k[:, None] * N + n, mask=(k[:, None] < K) & (n < N), other=0.0)
        acc = tl.dot(lhs, rhs, acc)
    tl.store(c + m * N + n, acc, mask=(m < M) & (n < N))


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)

    def grid(config):
        return blockdsl.cdiv(m, config["BM"]), blockdsl.cdiv(n, config["BN"])

    matmul_tiles[grid](a.contiguous(), b.contiguous(), c, m, n, k)
    return c


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a, b = (torch.randn(shape, device=device).half() for shape in [(200, 144), (144, 304)])
    expected = a.double() @ b.double()
    torch.testing.assert_close(matmul(a, b).double(), expected, atol=1e-2, rtol=2e-3)
    print(f"matmul matches torch, with {matmul_tiles.best_config}")
