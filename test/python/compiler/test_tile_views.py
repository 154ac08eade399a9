"""Dots of slices and concatenations of loaded tiles, which may be read where they were loaded."""

import pytest
import torch
from compiler.tensors import has_tma, poison, small, target_of

import blockdsl
import blockdsl.language as tl


def schedules(device):
    has_room_for_rings = has_tma(device) and not target_of(device).startswith("sm_12")
    return [{"warps": 4, "producers": each} for each in range(1 + has_room_for_rings)]


@blockdsl.jit
def sliced(x, y, out, steps, ROWS: tl.constexpr, COLUMNS: tl.constexpr, SIDE: tl.constexpr):
    i, j = tl.arange(0, 128)[:, None], tl.arange(0, 128)[None, :]
    acc, whole = tl.zeros((64, 64), tl.float32), tl.zeros((128, 16), tl.float32)
    other = tl.load(y + i[:64] * 128 + j[:, :64])
    for step in range(steps):
        tile = tl.load(x + (step * 128 + i) * 128 + j)
        whole = tl.dot(tile, tl.load(y + i * 128 + j[:, :16]), whole)
        part = tile[ROWS[0] : ROWS[1] : ROWS[2], COLUMNS[0] : COLUMNS[1] : COLUMNS[2]]
        if SIDE == "left":
            acc = tl.dot(part, other, acc)
        else:
            acc = tl.dot(other, part if SIDE == "right" else part.T, acc)
    tl.store(out + i[:64] * 64 + j[:, :64], acc + whole[:64, :1])


@pytest.mark.parametrize(
    ("rows", "columns", "side"),
    [
        ((0, 64, 1), (0, 64, 1), "right"),
        ((64, 128, 1), (64, 128, 1), "right"),
        ((64, 128, 1), (0, 64, 1), "left"),
        ((8, 72, 1), (64, 128, 1), "transposed"),
        ((0, 64, 1), (32, 96, 1), "right"),
        ((3, 67, 1), (0, 64, 1), "left"),
        ((0, 128, 2), (0, 64, 1), "right"),
    ],
    ids=str,
)
def test_a_slice_beside_its_whole_tile(device, rows, columns, side):
    x, y = small(device, 5, 128, 128), small(device, 128, 128)
    total, other = x.float().sum(0), y[:64, :64].float()
    part = total[slice(*rows), slice(*columns)]
    product = {"left": part @ other, "right": other @ part, "transposed": other @ part.T}[side]
    for schedule in schedules(device):
        out = poison(device, 64, 64, dtype=torch.float32)
        sliced[(1,)](x, y, out, 5, rows, columns, side, schedule=schedule | {"stages": 2})
        assert torch.equal(out, product + (total @ y[:, :1].float())[:64])


def test_a_slice_needs_no_instruction_of_hopper():
    x, out = small("cpu", 8), poison("cpu", 8, dtype=torch.float32)
    kernel = sliced.compile(x, x, out, 5, (0, 64, 1), (0, 64, 1), "right", target="sm_80")
    assert "cp.async" in kernel.asm["ptx"] and "fence.proxy" not in kernel.asm["ptx"]


@blockdsl.jit
def latent_attention(q, kv, out, length, WIDTH: tl.constexpr, KEPT: tl.constexpr):
    h, d = tl.arange(0, 64)[:, None], tl.arange(0, WIDTH)
    queries, acc = tl.load(q + h * WIDTH + d), tl.zeros((64, KEPT), tl.float32)
    for start in range(0, length, 64):
        n = start + tl.arange(0, 64)[:, None]
        tile = tl.load(kv + n * WIDTH + d, mask=n < length)
        acc = tl.dot(tl.dot(queries, tile.T).to(tile.dtype), tile[:, :KEPT], acc)
    tl.store(out + h * KEPT + tl.arange(0, KEPT), acc)


def test_values_that_are_part_of_the_keys(device):
    q, kv = small(device, 64, 192).sign(), small(device, 320, 192).sign()
    kv[300:] = float("nan")
    for schedule in schedules(device):
        out = poison(device, 64, 128, dtype=torch.float32)
        latent_attention[(1,)](q, kv, out, 300, 192, 128, schedule=schedule)
        assert torch.equal(out, q.float() @ kv[:300].float().T @ kv[:300, :128].float())


def test_a_slice_of_a_tile_takes_no_copy():
    x = torch.zeros(16, dtype=torch.float16)
    kernel = latent_attention.compile(x, x, x, 4096, 576, 512, target="sm_90", num_warps=8)
    assert "bulk.tensor.shared" in kernel.asm["gpu"] and kernel.n_spills == 0
    assert not [remark for remark in kernel.remarks if "a 64x512 f16 operand" in remark]


@blockdsl.jit
def gate_and_up(x, w, out, K, N, distance, SIZES: tl.constexpr, HOW: tl.constexpr):
    m, gates, ups = tl.arange(0, 64)[:, None], tl.arange(0, SIZES[0]), tl.arange(0, SIZES[1])
    acc = tl.zeros((64, SIZES[0] + SIZES[1]), tl.float32)
    for start in range(0, K, 64):
        k = start + tl.arange(0, 64)[None, :]
        gate = tl.load(w + gates[:, None] * K + k)
        if HOW == "overwritten":
            tl.store(w + gates[:, None] * K + k, 7)
        at, inside = w + distance + ups[:, None] * K + k, ups[:, None] < N
        up = tl.load(at, inside, 1) if HOW == "filled" else tl.load(at, inside)
        if HOW == "columns":
            acc = tl.dot(tl.load(x + m * K + k), tl.cat(gate.T, up.T, dim=1), acc)
        else:
            acc = tl.dot(tl.load(x + m * K + k), tl.cat(gate, up, dim=0).T, acc)
    tl.store(out + m * acc.shape[1] + tl.arange(0, acc.shape[1]), acc)


@pytest.mark.parametrize(
    ("sizes", "gap", "how"),
    [
        ((32, 32), 64, "plain"),
        ((8, 40), 0, "plain"),
        ((32, 32), 3, "plain"),
        ((32, 32), 64, "columns"),
        ((32, 32), 64, "filled"),
        ((32, 32), 64, "overwritten"),
    ],
    ids=str,
)
def test_joined_tiles(device, sizes, gap, how):
    """Only the first 20 rows of the second tile exist, and NaNs lie around them."""
    x, gate, up = small(device, 64, 256), small(device, sizes[0], 256), small(device, 20, 256)
    padding = torch.full((sizes[1] - 20, 256), float(how == "filled"), device=device)
    expected = x.float() @ torch.cat([gate.float(), up.float(), padding]).T
    for schedule in schedules(device)[: 1 if how == "overwritten" else None]:
        w = torch.cat([gate.view(-1), poison(device, gap), up.view(-1), poison(device, 8192)])
        out = poison(device, 64, sum(sizes), dtype=torch.float32)
        gate_and_up[(1,)](x, w, out, 256, 20, gate.numel() + gap, sizes, how, schedule=schedule)
        assert torch.equal(out, expected)


def test_joined_tiles_never_pass_through_registers():
    x = torch.zeros(16, dtype=torch.float16)
    kernel = gate_and_up.compile(x, x, x, 4096, 4096, 4096, (64, 64), "plain", target="sm_90")
    assert "ld.global" not in kernel.asm["ptx"] and kernel.n_spills == 0
