"""TMA on tiles whose addresses and strides the kernel loads, and producers that wait at stores."""

import pytest
import torch
from compiler.tensors import small

import blockdsl
import blockdsl.language as tl

pytestmark = pytest.mark.parametrize("device", ["sm_90", "cuda"], indirect=True)

NAN = float("nan")


@blockdsl.jit
def products(table, jobs, pitch, M, K, BK: tl.constexpr, FROM_TABLE: tl.constexpr):
    """One program does a list of products. A row of the table has a, b, c and the stride of a."""
    m, n, k = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :], tl.arange(0, BK)
    for job in range(jobs):
        row = table + (tl.program_id(0) * jobs + job) * 4
        a, b = (
            tl.load(row).to(tl.pointer_type(tl.float16)),
            tl.load(row + 1).to(tl.pointer_type(tl.float16)),
        )
        c = tl.load(row + 2).to(tl.pointer_type(tl.float16))
        stride = tl.load(row + 3) if FROM_TABLE else pitch
        acc = tl.zeros((64, 64), tl.float32)
        for start in range(0, K, BK):
            across, down = start + k[None, :], start + k[:, None]
            x = tl.load(a + m * stride + across, (m < M) & (across < K), 0)
            acc = tl.dot(x, tl.load(b + down * 64 + n, down < K, 0), acc)
        tl.store(c + m * 64 + n, acc, m < M)


def run(jobs, m, k, step=64, programs=1, from_table=True):
    """A job is (a, b, c, the stride of a)."""
    rows = [[a.data_ptr(), b.data_ptr(), c.data_ptr(), stride] for a, b, c, stride in jobs]
    table = torch.tensor(rows, device=jobs[0][0].device)
    kernel = products[(programs,)](
        table, len(jobs) // programs, jobs[0][3], m, k, step, from_table, schedule={"producers": 1}
    )
    assert "bulk.tensor" in kernel.asm["gpu"]
    assert ("derive_map" in kernel.asm["gpu"]) == from_table


def check_strides(device, strides, m, k, **options):
    jobs, expected = [], []
    for stride in strides:
        memory = small(device, 1, m * abs(stride) + k)[0]
        first = (m - 1) * max(-stride, 0)
        places = first + torch.arange(m)[:, None] * stride + torch.arange(k)
        b, c = small(device, k, 64), torch.full((m, 64), NAN, dtype=torch.float16, device=device)
        jobs.append((memory[first:], b, c, stride))
        expected.append((memory[places].double() @ b.double()).half())
    run(jobs, m, k, **options)
    assert all(torch.equal(job[2], each) for job, each in zip(jobs, expected, strict=True))


def test_loaded_addresses_with_a_stride_that_is_passed(device):
    check_strides(device, [160] * 4, 50, 144, programs=2, from_table=False)


@pytest.mark.parametrize("step", [32, 64])
def test_any_loaded_stride(device, step):
    """TMA takes no stride of 0 or less, and the tile has another version for an odd one."""
    check_strides(device, [144, 256, 0, -160, 147, 144, 144, 8], 50, 144, step=step, programs=2)


def test_more_strides_than_there_is_room_for_maps(device):
    check_strides(device, range(16, 16 + 8 * 600, 8), 2, 16, step=16, programs=4)


def test_a_product_sees_what_the_one_before_it_stored(device):
    chain = [small(device, 64, 64)] + [
        torch.full((64, 64), NAN).half().to(device) for _ in range(3)
    ]
    order = torch.randperm(64)
    shuffle = torch.eye(64)[:, order].half().to(device)
    # The last product overwrites what the one before it reads.
    run([(chain[i], shuffle, chain[j], 64) for i, j in ((0, 1), (1, 2), (2, 3), (0, 2))], 64, 64)
    assert torch.equal(chain[3], chain[0][:, order][:, order][:, order])
    assert torch.equal(chain[2], chain[1])


@blockdsl.jit
def in_place(tiles, out, N):
    """Each iteration overwrites a tile that it has yet to multiply, and the next one's."""
    i = tl.arange(0, 64)
    at = i[:, None] * 64 + i[None, :]
    acc, j = tl.zeros((64, 64), tl.float32), 0
    while j < N:
        x, y = tl.load(tiles + j * 4096 + at), tl.load(tiles + N * 4096 + at)
        tl.store(tiles + j * 4096 + at, 0)
        if j + 1 < N:
            tl.atomic_add(tiles + (j + 1) * 4096 + at, 1, sem="relaxed")
        acc = tl.dot(x, y, acc)
        j += 1
    tl.store(out + at, acc)


def test_producers_meet_at_stores_in_a_while_loop(device):
    tiles, out = small(device, 256, 64), torch.full((64, 64), NAN, device=device)
    a, b, c, y = tiles.float().split(64)
    kernel = in_place[(1,)](tiles, out, 3, schedule={"producers": 1})
    assert "block.meet" in kernel.asm["layouts"]
    assert torch.equal(out, (a + b + c + 2) @ y) and not tiles[:192].any()


@blockdsl.jit
def transposed_steps(a, b, c, strides, N):
    """Each step has its own stride, and TMA shares the producers with a gather."""
    i = tl.arange(0, 64)
    acc = tl.zeros((64, 64), tl.float32)
    for j in range(N):
        x = tl.load(a + i[:, None] + i[None, :] * (tl.load(strides + j) * 8))
        acc = tl.dot(x, tl.load(b + (i[:, None] ^ j) * 64 + i[None, :]), acc)
    tl.store(c + i[:, None] * 64 + i[None, :], acc)


def test_a_stride_that_changes_in_the_loop(device):
    strides, i = [8, 8, 0, 9, -3, 8, 1], torch.arange(64)
    memory, b = small(device, 1, 8192)[0], small(device, 64, 64)
    c, table = torch.full((64, 64), NAN, device=device), torch.tensor(strides, device=device).int()
    kernel = transposed_steps[(1,)](memory[2048:], b, c, table, 7, schedule={"producers": 1})
    assert "derive_map" in kernel.asm["gpu"]
    tiles = [memory[2048 + i[:, None] + i * 8 * stride].float() for stride in strides]
    assert torch.equal(c, sum(x @ b[i ^ j].float() for j, x in enumerate(tiles)))
