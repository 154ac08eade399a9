"""Matrix multiplication with views: tiles are named, and there is no address or mask to write."""

import torch

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def matmul_tiles(a, b, c, M, N, K, TILE: tl.constexpr):
    A = tl.make_view(a, shape=(M, K), stride=(K, 1))
    B = tl.make_view(b, shape=(K, N), stride=(N, 1))
    C = tl.make_view(c, shape=(M, N), stride=(N, 1))
    at = tl.program_id(0), tl.program_id(1), None
    rows = tl.local_tile(A, TILE, at, proj=(1, None, 1))  # BM x BK x steps
    columns = tl.local_tile(B.T, TILE, at, proj=(None, 1, 1))  # BN x BK x steps
    out = tl.local_tile(C, TILE, at, proj=(1, 1, None))  # BM x BN
    acc = tl.zeros(out.shape, tl.float32)
    for k in range(rows.shape[2]):
        acc = tl.dot(rows[:, :, k].load(), columns[:, :, k].T.load(), acc)
    out.store(acc)


def matmul(a, b, tile=(128, 128, 64)):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    grid = blockdsl.cdiv(m, tile[0]), blockdsl.cdiv(n, tile[1])
    matmul_tiles[grid](a.contiguous(), b.contiguous(), c, m, n, k, tile, num_warps=8)
    return c


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a, b = (torch.randn(shape, device=device).half() for shape in [(200, 144), (144, 304)])
    expected = a.double() @ b.double()
    torch.testing.assert_close(matmul(a, b).double(), expected, atol=1e-2, rtol=2e-3)
    print("matmul with views matches torch")
