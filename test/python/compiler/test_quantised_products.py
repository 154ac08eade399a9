"""Products whose operands are unpacked, converted or turned on their way to the tensor cores."""

import pytest
import torch
from compiler.tensors import assert_close, assert_nothing_else_is_written, randn, window

import blockdsl
import blockdsl.language as tl

F16, BF16, F32, FP8 = torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn


def random(device, rows, columns, dtype, by_columns=False, padding=0):
    shape = (columns, rows + padding) if by_columns else (rows, columns + padding)
    if dtype.is_floating_point:
        x = randn(device, *shape, dtype=dtype)
    else:
        x = torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1, shape)
        x = x.to(device, dtype)
    return x.T[:rows] if by_columns else x[:, :columns]


def grid_of(c, tile):
    return blockdsl.cdiv(c.shape[0], tile[0]), blockdsl.cdiv(c.shape[1], tile[1])


def assert_product(c, a, b):
    """Tensor cores sum fp8 with fewer bits, and round f32 to tf32."""
    expected = a.double() @ b.double()
    tolerance = {FP8: 5e-3, F32: 5e-3, torch.int8: 1e-7}.get(a.dtype, 1e-4)
    scale = expected.abs().max().clamp(min=1)
    assert_close(c / scale, expected / scale, tolerance)
    assert_nothing_else_is_written(c)


@blockdsl.jit
def packed_matmul(a, w, scales, c, M, N, K, w_row, TILE: tl.constexpr, ALONG: tl.constexpr):
    m = tl.program_id(0) * TILE[0] + tl.arange(0, TILE[0])[:, None]
    n = tl.program_id(1) * TILE[1] + tl.arange(0, TILE[1])[None, :]
    acc = tl.zeros((TILE[0], TILE[1]), tl.float32)
    for step in range(tl.cdiv(K, TILE[2])):
        k = step * TILE[2] + tl.arange(0, TILE[2])
        x = tl.load(a + m * K + k[None, :], mask=(m < M) & (k[None, :] < K), other=0.0)
        k = k[:, None]
        inside = (k < K) & (n < N)
        if ALONG == "k":
            words, place = tl.load(w + k // 8 * w_row + n, mask=inside, other=0), k % 8
        else:
            words, place = tl.load(w + k * w_row + n // 8, mask=inside, other=0), n % 8
        scale = tl.load(scales + k // 32 * N + n, mask=inside, other=0.0)
        acc = tl.dot(x, (((words >> place * 4) & 15) - 8).to(x.dtype) * scale, acc)
    tl.store(c + m * N + n, acc, mask=(m < M) & (n < N))


def check_packed(device, along, m, n, k, tile, dtype=F16, **options):
    rows, columns = torch.arange(k, device=device)[:, None], torch.arange(n, device=device)
    if along == "k":
        w = random(device, blockdsl.cdiv(k, 8), n, torch.int32)
        nibbles = w[rows // 8, columns] >> rows % 8 * 4
    else:
        w = random(device, k, blockdsl.cdiv(n, 8), torch.int32)
        nibbles = w[rows, columns // 8] >> columns % 8 * 4
    a, scales = random(device, m, k, dtype), random(device, blockdsl.cdiv(k, 32), n, dtype)
    c = window(device, m, n, dtype=F32)
    packed_matmul[grid_of(c, tile)](a, w, scales, c, m, n, k, w.stride(0), tile, along, **options)
    assert_product(c, a, ((nibbles & 15) - 8).to(dtype) * scales[rows // 32, columns])


@pytest.mark.parametrize("along", ["k", "n"])
@pytest.mark.parametrize(("n", "k"), [(128, 208), (75, 83)])
def test_four_bit_weights(device, along, n, k):
    check_packed(device, along, 21, n, k, (16, 64, 32))


@blockdsl.jit
def mixed_matmul(a, b, c, M, N, K, a_m, a_k, b_k, b_n, TILE: tl.constexpr, TURN: tl.constexpr):
    m = tl.program_id(0) * TILE[0] + tl.arange(0, TILE[0])[:, None]
    n = tl.program_id(1) * TILE[1] + tl.arange(0, TILE[1])[None, :]
    acc = tl.zeros((TILE[0], TILE[1]), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for start in range(0, K, TILE[2]):
        k = start + tl.arange(0, TILE[2])[None, :]
        x = tl.load(a + m * a_m + k * a_k, mask=(m < M) & (k < K), other=0.0)
        if TURN:
            y = tl.load(b + n.T * b_n + k * b_k, mask=(n.T < N) & (k < K), other=0.0).to(x.dtype).T
        else:
            y = tl.load(b + k.T * b_k + n * b_n, mask=(k.T < K) & (n < N), other=0.0).to(x.dtype)
        acc = tl.dot(x, y, acc, out_dtype=acc.dtype)
    tl.store(c + m * N + n, acc, mask=(m < M) & (n < N))


def check_mixed(device, types, orders, tile, sizes=(48, 80, 144), turn=False, padding=0, **options):
    m, n, k = sizes
    a = random(device, m, k, types[0], orders[0] == "t", padding)
    b = random(device, k, n, types[1], orders[1] == "t", padding)
    c = window(device, m, n, dtype=F32)
    arguments = a, b, c, *sizes, *a.stride(), *b.stride(), tile, turn
    kernel = mixed_matmul[grid_of(c, tile)](*arguments, **options)
    assert_product(c, a, b.to(a.dtype))
    return kernel


@pytest.mark.parametrize(
    ("types", "orders", "turn"),
    [
        ((F16, torch.int8), "nn", False),
        ((BF16, torch.int8), "nt", True),
        ((F16, torch.uint8), "tn", True),
        ((BF16, torch.int16), "nn", False),
        ((F16, FP8), "nt", False),
    ],
    ids=str,
)
def test_weights_that_are_converted(device, types, orders, turn):
    check_mixed(device, types, orders, (32, 64, 32), turn=turn)


@pytest.mark.parametrize("orders", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("dtype", [torch.int8, FP8], ids=str)
def test_orders_that_wgmma_cannot_read(device, dtype, orders):
    """test_matmul.py has those of tf32."""
    check_mixed(device, (dtype, dtype), orders, (64, 64, 32))


@pytest.mark.parametrize(
    ("tile", "dtype", "num_warps"), [((8, 64, 32), F16, 4), ((40, 128, 16), F32, 8)], ids=str
)
def test_thin_products(device, tile, dtype, num_warps):
    check_mixed(device, (dtype, dtype), "nn", tile, schedule={"warps": num_warps})


@pytest.mark.parametrize("device", ["sm_90", "cuda"], indirect=True)
def test_threads_convert_tiles_that_another_block_refills(device):
    sizes = 500, 304, 336
    kernel = check_mixed(
        device, (F16, torch.int8), "nn", (128, 128, 64), sizes, schedule={"warps": 8}
    )
    assert ("cluster = 2" in kernel.asm["gpu"]) == (kernel.metadata.target == "sm_90")


def test_operands_with_odd_strides(device):
    for k in (0, 32, 144):
        check_mixed(device, (F16, F16), "nt", (32, 32, 32), (48, 80, k), padding=3)
