"""Where the CPU's code saves a copy or some work, the result must not show it."""

import ctypes
import mmap

import numpy as np
import pytest
import torch

import blockdsl
import blockdsl.language as tl
from blockdsl.language.extra import libdevice
from blockdsl.mlir import ir
from blockdsl.mlir.passmanager import PassManager


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.delenv("BLOCKDSL_EMULATE", raising=False)


def integers(*shape):
    """Small enough that sums and products of them are exact."""
    return np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32)


@blockdsl.jit
def places(M: tl.constexpr, N: tl.constexpr):
    return tl.arange(0, M)[:, None] * N + tl.arange(0, N)


@blockdsl.jit
def store_before_use(x, y, out):
    loaded = tl.load(x + places(8, 64))
    tl.store(y + places(8, 64), loaded + 1)
    tl.store(out + places(8, 64), loaded)


@pytest.mark.parametrize("shift", [0, 4, 511, 512])
def test_a_loaded_tile_outlives_a_store_to_an_overlapping_argument(shift):
    x, out = integers(1024), np.full(512, np.nan, np.float32)
    before = x[:512].copy()
    store_before_use[(1,)](x[:512], x[shift:], out)
    np.testing.assert_array_equal(out, before)
    np.testing.assert_array_equal(x[shift : shift + 512], before + 1)


@blockdsl.jit
def carry(x, steps, N: tl.constexpr):
    at = x + places(N, N)
    a, b, c = tl.load(at), tl.load(at + N * N), tl.load(at + 2 * N * N)
    for _ in range(steps):
        a, b = b + tl.trans(b), a
        c = tl.dot(c, a, c) % 5
        c += tl.reshape(tl.flip(tl.reshape(c, (N * N,)), 0), (N, N))
    tl.store(at, a)
    tl.store(at + N * N, b)
    tl.store(at + 2 * N * N, c)


@pytest.mark.parametrize("n", [7, 32])
def test_a_carried_block_is_not_overwritten_while_it_is_read(n):
    x = integers(3, n, n)
    a, b, c = x.copy()
    for _ in range(3):
        a, b = b + b.T, a
        c = np.fmod(c @ a + c, 5)
        c = c + np.flip(c)
    carry[(1,)](x, 3, n)
    np.testing.assert_array_equal(x, [a, b, c])


@blockdsl.jit
def product(a, b, out, rows, columns, N: tl.constexpr, ALSO: tl.constexpr):
    at, i = places(N, N), tl.arange(0, N)
    result = tl.dot(tl.load(a + at), tl.trans(tl.load(b + at)))
    inside = (i[:, None] < rows) & (i < columns)
    tl.store(out + at, result, mask=inside)
    if ALSO == "whole":
        tl.store(out + N * N + at, result)
    elif ALSO == "transposed":
        tl.store(out + N * N + at, tl.trans(result), mask=inside)
    else:
        tl.store(out + N * N + at, result - tl.sum(result, 1)[:, None], mask=inside)


def check_product(launch, n, also):
    (a, b), out = integers(2, n, n), np.full((2, n, n), np.nan, np.float32)
    launch(a, b, out, n - 3, 5)
    result, inside = a @ b.T, (np.arange(n)[:, None] < n - 3) & (np.arange(n) < 5)
    second = {
        "whole": result,
        "transposed": np.where(inside, result.T, np.nan),
        "summed": np.where(inside, result - result.sum(1)[:, None], np.nan),
    }
    np.testing.assert_array_equal(out, [np.where(inside, result, np.nan), second[also]])


@pytest.mark.parametrize("also", ["whole", "transposed", "summed"])
def test_a_product_is_computed_beyond_one_stores_mask_if_another_needs_it(also):
    check_product(lambda *args: product[(1,)](*args, 80, also), 80, also)


def with_vectors_of(vector_bytes, kernel, *args):
    """The kernel for another host. Its launches leave out the constants."""
    with ir.Context():
        module = ir.Module.parse(kernel.compile(*args, target="cpu").asm["linalg"])
        pipeline = str(PassManager.parse("builtin.module(block-linalg-to-cpu)"))
        assert "vector-bytes=0" in pipeline
        pipeline = pipeline.replace("vector-bytes=0", f"vector-bytes={vector_bytes}")
        PassManager.parse(pipeline).run(module.operation)
    return blockdsl.compile(module)


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
def test_code_for_the_vectors_of_other_hosts_gives_the_same_result(vector_bytes):
    n = 22  # leaves a part of a vector over
    x = integers(n, n)
    kernel = with_vectors_of(vector_bytes, product, x, x, x, n - 3, 5, n, "summed")
    check_product(kernel[(1,)], n, "summed")


def guarded(array):
    """A copy that ends where readable memory does."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(pages.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@blockdsl.jit
def partial_tiles(a, b, out, m, n, left_k, right_k, OTHER: tl.constexpr, WRAPS: tl.constexpr):
    rows, columns = tl.arange(0, 32)[:, None], tl.program_id(0) * 64 + tl.arange(0, 64)
    total = tl.zeros((32, 64), tl.float32)
    for start in range(0, max(left_k, right_k), 16):
        k = start + tl.arange(0, 16)
        left = tl.load(a + rows * left_k + k, (rows < m) & (k < left_k), OTHER)
        if WRAPS:
            right = tl.load(b + k[:, None] * n + columns % n, k[:, None] < right_k)
        else:
            right = tl.load(b + k[:, None] * n + columns, (k[:, None] < right_k) & (columns < n))
        total = tl.dot(left, right, total)
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


@pytest.mark.parametrize(
    ("vector_bytes", "dtype", "other", "wraps"),
    [(16, "f4", 0, False), (32, "f4", 2, True), (64, "f2", 2, False), (64, "f4", 0, True)],
)
def test_a_product_reads_nothing_beyond_its_partial_tiles(vector_bytes, dtype, other, wraps):
    for m, n, left_k, right_k in (19, 70, 83, 83), (9, 103, 21, 99), (31, 5, 67, 3):
        a, b = integers(m, left_k).astype(dtype), integers(right_k, n).astype(dtype)
        a[-1, -1] = b[-1, -1] = np.inf
        k = -(-max(left_k, right_k) // 16) * 16
        left = np.pad(a.astype("f4"), [(0, 0), (0, k - left_k)], constant_values=other)
        right = np.pad(b.astype("f4"), [(0, k - right_k), (0, 0)])
        out = guarded(np.full((m, n), 777, np.float32))
        args = guarded(a), guarded(b), out, m, n, left_k, right_k
        with_vectors_of(vector_bytes, partial_tiles, *args, other, wraps)[(-(-n // 64),)](*args)
        np.testing.assert_array_equal(out, np.einsum("mk,kn->mn", left, right))


@blockdsl.jit
def correlate(filters, signal, out, K: tl.constexpr):
    windows = tl.load(signal + tl.arange(0, 32)[:, None] + tl.arange(0, K))
    tl.store(out + places(32, 32), tl.dot(tl.load(filters + places(32, K)), tl.trans(windows)))


@pytest.mark.parametrize("k", [20, 32])
def test_a_transposed_operand_may_have_a_stride_of_one_along_both_axes(k):
    filters, signal, out = integers(32, k), integers(31 + k), np.full((32, 32), np.nan, np.float32)
    correlate[(1,)](filters, signal, out, k)
    np.testing.assert_array_equal(out, [np.correlate(signal, row) for row in filters])


@blockdsl.jit
def add_repeated_rows(x, out, steps, N: tl.constexpr):
    rows, total = tl.load(x + places(3, N)), tl.zeros((15, N), tl.float32)
    tl.store(x + places(3, N), 0.0)
    for _ in range(steps):
        repeated = tl.reshape(tl.broadcast_to(rows[:, None, :], (3, 5, N)), (15, N))
        rows *= 2
        total += repeated
    tl.store(out + places(15, N), total)


@pytest.mark.parametrize("n", [19, 32])
def test_a_reshaped_broadcast_keeps_the_values_that_its_source_had(n):
    x, out = integers(3, n), np.full((15, n), np.nan, np.float32)
    add_repeated_rows[(1,)](x.copy(), out, 3, n)
    np.testing.assert_array_equal(out, 7 * x.repeat(5, 0))


@blockdsl.jit
def widen_bytes(x, out, TYPE: tl.constexpr):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i).to(TYPE, bitcast=True).to(tl.float32))


@pytest.mark.parametrize(
    ("own", "name"), [(tl.float8e4nv, "float8_e4m3fn"), (tl.float8e5, "float8_e5m2")]
)
def test_every_8_bit_float_is_widened_exactly(own, name):
    x, out = np.arange(256, dtype=np.uint8), np.full(256, 777, np.float32)
    widen_bytes[(1,)](x, out, own)
    expected = torch.from_numpy(x).view(getattr(torch, name)).float().numpy()
    np.testing.assert_array_equal(out, expected)
    assert np.signbit(out[128])


@blockdsl.jit
def powers(x, out):
    i = tl.arange(0, 8)
    v = tl.load(x + i)
    tl.store(out + i, libdevice.exp10(v) + libdevice.pow(10.0, v) + libdevice.ldexp(tl.exp2(v), i))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_libdevice_and_math_may_call_the_same_library(dtype):
    x, out = np.linspace(-2, 2, 8, dtype=dtype), np.full(8, np.nan, dtype)
    powers[(1,)](x, out)
    np.testing.assert_allclose(out, 2 * 10**x + 2 ** (x + np.arange(8)), rtol=1e-5)


@blockdsl.jit
def exp2(x, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.exp2(tl.load(x + i)))


def test_exp2_is_within_two_units_in_the_last_place_from_zero_to_infinity():
    extremes = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-45, -0.0, 128, 127.99999, -149, -151]
    x = np.append(np.linspace(-300, 300, 20000), extremes).astype(np.float32)
    out = np.full_like(x, -1)
    exp2[(1,)](x, out, len(x))
    with np.errstate(over="ignore"):
        expected = np.exp2(x.astype(np.float64)).astype(np.float32)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(out[~finite], expected[~finite])
    np.testing.assert_array_max_ulp(out[finite], expected[finite], 2)


@blockdsl.jit
def normalise(x, out):
    row = tl.load(x + tl.arange(0, 64))
    tl.store(out + tl.arange(0, 64), row / tl.sum(row))


@pytest.mark.parametrize("total", [1e-45, 1e-39, 41, 3e38])
def test_a_row_is_divided_by_a_number_of_any_size(total):
    x, out = np.zeros(64, np.float32), np.full(64, np.nan, np.float32)
    x[0] = total
    normalise[(1,)](x, out)
    np.testing.assert_allclose(out, x / x[0], rtol=1e-6)


@blockdsl.jit
def count(sums, n):
    i = tl.arange(0, 64)
    for _ in range(50):
        tl.atomic_add(sums + i, 1.0, mask=i < n)
        tl.atomic_add(sums + 1, 1.0)


@pytest.mark.parametrize(("first", "n"), [(0, 32), (0, 33), (1, 32)])
def test_wide_and_narrow_atomic_adds_lose_nothing_to_each_other(first, n):
    sums = np.zeros(80, np.float32)[first:]
    count[(400,)](sums, n)
    i = np.arange(len(sums))
    np.testing.assert_array_equal(sums, 20000 * (i < n) + 20000 * (i == 1))


@blockdsl.jit
def long_kernel(x, steps, LOOPS: tl.constexpr):
    block, total = tl.load(x + tl.arange(0, 48)), 0
    for k in tl.static_range(LOOPS):
        for step in range(steps):
            block = tl.flip(block, 0) + total % 3
            total += step + k
    tl.store(x + tl.arange(0, 48), block)


def test_blocks_and_scalars_pass_between_the_functions_of_a_long_kernel():
    x, total = integers(48), 0
    expected = x.copy()
    for k, step in np.ndindex(41, 5):
        expected = expected[::-1] + total % 3
        total += step + k
    assert "blockdsl.part" in long_kernel[(1,)](x, 5, 41).asm["llvm"]
    np.testing.assert_array_equal(x, expected)
