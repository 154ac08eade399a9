"""Sums of floats as vectors, and atomics that order plain accesses between programs."""

import pytest
import torch
from compiler.tensors import poison

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def accumulate(total, x, old, n, stride, SIZE: tl.constexpr, KEEPS_OLD: tl.constexpr):
    i, program = tl.arange(0, SIZE), tl.program_id(0)
    values = tl.load(x + program * SIZE + i)
    before = tl.atomic_add(total + program * stride + i, values, mask=i < n)
    if KEEPS_OLD:
        tl.store(old + program * SIZE + i, before, mask=i < n)


def check_sums(device, dtype, size, n, keeps_old, offset=0, **options):
    """Small integers add exactly in any order. Programs that keep the old value have a row each."""
    x = torch.randint(-9, 9, (5, size)).to(device, dtype)
    start = torch.randint(-9, 9, (5, size + 16)).to(device, dtype)
    total, old = start.clone(), poison(device, 5, size, dtype=dtype)
    stride = total.stride(0) * keeps_old
    accumulate[(5,)](total[:, offset:], x, old, n, stride, size, keeps_old, **options)
    updated = start[:, offset : offset + n]
    if keeps_old:
        assert torch.equal(old[:, :n], updated) and old[:, n:].isnan().all()
        updated += x[:, :n]
    else:
        updated[0] += x[:, :n].sum(0)
    assert torch.equal(total, start)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("n", "keeps_old"), [(208, False), (208, True), (77, False)])
def test_sums_of_blocks(device, dtype, n, keeps_old):
    check_sums(device, dtype, 256, n, keeps_old, schedule={"warps": 1})


def test_old_values_of_a_block_that_several_threads_hold(device):
    check_sums(device, torch.float16, 48, 32, True)


@blockdsl.jit
def locked_sum(lock, total, x, SEM: tl.constexpr):
    i = tl.arange(0, 512)
    own = tl.load(x + tl.program_id(0) * 512 + i)
    while tl.atomic_cas(lock, 0, 1, sem=SEM) == 1:
        pass
    tl.store(total + i, tl.load(total + i) + own)
    tl.atomic_xchg(lock, 0, sem="release")


def programs_for(device):
    return 1000 if device == "cuda" else 24


@pytest.mark.parametrize("sem", ["acquire", "release", "relaxed"])
def test_a_lock_guards_plain_accesses(device, sem):
    x = torch.randint(1000, (programs_for(device), 512), dtype=torch.int32, device=device)
    lock, total = x.new_zeros(1), x.new_zeros(512)
    locked_sum[(len(x),)](lock, total, x, sem)
    assert torch.equal(total, x.sum(0).int()) and lock.item() == 0


@blockdsl.jit
def last_one_sums(arrived, parts, total, x):
    i, count = tl.arange(0, 512), tl.num_programs(0)
    at = tl.program_id(0) * 512 + i
    tl.store(parts + at, 2 * tl.load(x + at))
    if tl.atomic_add(arrived, 1, sem="acq_rel") == count - 1:
        acc = tl.zeros((512,), tl.float32)
        for program in range(count):
            acc += tl.load(parts + program * 512 + i)
        tl.store(total + i, acc)


def test_the_last_program_sees_what_the_others_stored(device):
    x = torch.randint(1000, (programs_for(device), 512), device=device).float()
    for _ in range(20 if device == "cuda" else 1):
        parts, total = poison(device, *x.shape, dtype=x.dtype), poison(device, 512, dtype=x.dtype)
        last_one_sums[(len(x),)](x.new_zeros(1, dtype=torch.int32), parts, total, x)
        assert torch.equal(total, 2 * x.sum(0))
