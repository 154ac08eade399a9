"""A dot's result as the next one's left operand, and loops of such dots that store their state."""

import re

import pytest
import torch
from compiler.tensors import assert_equal, poison, small

import blockdsl
import blockdsl.language as tl

pytestmark = pytest.mark.parametrize("device", ["sm_80", "sm_90", "cuda"], indirect=True)

REORDERING = r"block.convert %\w+ : tensor<[\dx]+x2x4xf32"
REGROUPING = r"gpu.shuffle +idx .*\n.*arith.select .*\n.*gpu.shuffle +idx "


@blockdsl.jit
def load_matrices(p, BATCH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, down, across):
    at = tl.arange(0, ROWS)[:, None] * down + tl.arange(0, COLUMNS)[None, :] * across
    if BATCH > 1:
        at = tl.arange(0, BATCH)[:, None, None] * (ROWS * COLUMNS) + at[None]
    return tl.load(p + at)


@blockdsl.jit
def chain(q, k, v, out, steps, SHAPE: tl.constexpr, STRIDES: tl.constexpr, HOW: tl.constexpr):
    B, M, K, N = SHAPE
    element: tl.constexpr = v.dtype.element_ty
    precision: tl.constexpr = "tf32x3" if HOW == "tf32x3" else "tf32"
    x, y = load_matrices(q, B, M, 16, 16, 1), load_matrices(v, B, K, N, *STRIDES)
    acc = tl.zeros((B, M, N) if B > 1 else (M, N), out.dtype.element_ty)
    for step in range(steps):
        scores = tl.dot(x, load_matrices(k + step * (B * 16 * K), B, 16, K, K, 1))
        scores = tl.clamp(scores, -7, 7)
        if HOW == "odd":  # Only padding is 0, and it must not reach the second dot.
            scores = tl.where(scores == 0, float("nan"), scores)
        values = y
        if HOW != "invariant":
            values = load_matrices(v + step * (B * K * N), B, K, N, *STRIDES)
        if HOW == "computed":
            values = -values
        acc += tl.dot(scores.to(element), values, input_precision=precision)
        if HOW == "shared":
            acc += tl.dot(tl.abs(scores), values)
    at = tl.arange(0, B * M * N)
    tl.store(out + (at.reshape(B, M, N) if B > 1 else at.reshape(M, N)), acc)


def check(device, shape, how="", dtype=torch.float32, by_columns=False):
    """Each warp has 16 whole rows, so that no element has to leave its warp."""
    batch, m, k, n = shape
    x, keys = small(device, batch, m, 16), small(device, 3, batch, 16, k)
    if how == "odd":  # An odd number of odd terms is never 0.
        x, keys = x // 2 * 2 + 1, keys // 2 * 2 + 1
        x[..., 0] = 0
    values = small(device, 3, batch, k, n, dtype=dtype)
    values = values.mT.contiguous().mT if by_columns else values
    out = poison(device, batch, m, n).to(torch.int32 if dtype == torch.int8 else torch.float32)
    schedule = {"warps": batch * blockdsl.cdiv(m, 16), "stages": 2}
    kernel = chain[(1,)](
        x, keys, values, out, 3, shape, values.stride()[2:], how, schedule=schedule
    )
    scores = (x.double() @ keys.double()).clamp(-7, 7)
    scores = {"shared": scores + scores.abs(), "computed": -scores}.get(how, scores)
    assert_equal(out, (scores @ (values[0] if how == "invariant" else values).double()).sum(0))
    return kernel


def way_of(kernel):
    """How the result reaches the lanes in which the operand is needed."""
    if re.search(REORDERING, kernel.asm["layouts"]):
        return "reordered"
    return "shuffled" if re.search(REGROUPING, kernel.asm["gpu"]) else "otherwise"


@pytest.mark.parametrize(
    ("shape", "how"),
    [
        ((1, 64, 32, 16), ""),
        ((1, 64, 8, 24), ""),
        ((2, 64, 16, 8), ""),
        ((1, 64, 16, 16), "shared"),
    ],
    ids=str,
)
def test_a_right_operand_that_wgmma_needs_turned(device, shape, how):
    kernel = check(device, shape, how)
    assert way_of(kernel) == ("reordered" if kernel.target == "sm_90" else "shuffled")


@pytest.mark.parametrize("shape", [(1, 64, 16, 16), (1, 39, 32, 5)], ids=str)
def test_a_computed_right_operand(device, shape):
    assert way_of(check(device, shape, "computed")) == "reordered"


@pytest.mark.parametrize("how", ["invariant", "tf32x3"])
def test_other_right_operands(device, how):
    check(device, (1, 64, 16, 16), how)


def test_a_right_operand_that_is_read_as_it_is_loaded(device):
    assert way_of(check(device, (1, 64, 32, 16), by_columns=True)) == "shuffled"


@pytest.mark.parametrize("shape", [(1, 64, 24, 16), (1, 23, 12, 5), (1, 16, 4, 8)], ids=str)
def test_a_depth_that_is_no_power_of_two_or_is_padded(device, shape):
    assert way_of(check(device, shape, "odd")) == "shuffled"


@pytest.mark.parametrize("shape", [(1, 64, 64, 16), (1, 24, 32, 8)], ids=str)
def test_int8(device, shape):
    assert way_of(check(device, shape, dtype=torch.int8, by_columns=True)) == "shuffled"


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_fp8(device, dtype):
    kernel = check(device, (1, 64, 64, 16), dtype=dtype, by_columns=True)
    if kernel.target == "sm_90":
        assert way_of(kernel) == "shuffled"


@blockdsl.jit
def recurrence(x, w, before, after, steps):
    i = tl.arange(0, 64)
    for step in range(steps):
        at = (step * 64 + i[:, None]) * 64 + i[None, :]
        weights = tl.load(w + at)
        hidden = tl.clamp(tl.dot(tl.load(before + at), weights), -2, 2).to(tl.float16)
        tl.store(after + at, tl.clamp(tl.dot(hidden, tl.load(x + at)), -3, 3))


@pytest.mark.parametrize("reads_back", [False, True])
def test_a_loop_of_dots_that_stores_its_state(device, reads_back):
    x, w, states = small(device, 5, 64, 64), small(device, 5, 64, 64), small(device, 6, 64, 64)
    out = states[1:] if reads_back else poison(device, 5, 64, 64)
    kernel = recurrence[(1,)](x, w, states, out, 5)
    hidden = (states[:5].double() @ w.double()).clamp(-2, 2)
    assert_equal(out, (hidden @ x.double()).clamp(-3, 3))
    if kernel.target == "sm_90":
        assert kernel.schedule["producers"] == 1
