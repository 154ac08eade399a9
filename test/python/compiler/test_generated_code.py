"""What makes some kernels fast or well ordered on sm_90, and does not show in their results."""

import re

import pytest
import torch
from compiler.test_across_threads import rearranged
from compiler.test_atomics import accumulate, locked_sum
from compiler.test_quantised_products import mixed_matmul, packed_matmul

import blockdsl
import blockdsl.language as tl

HALVES, FLOATS = torch.zeros(16, dtype=torch.float16), torch.zeros(16)
BYTES, WORDS = torch.zeros(16, dtype=torch.int8), torch.zeros(16, dtype=torch.int32)
ONE_WARPGROUP = {"warps": 4, "producers": 1}


def remarks_with(kernel, text):
    return [remark for remark in kernel.remarks if text in remark]


@pytest.mark.parametrize(("how", "is_staged"), [("pairs", False), ("join", False), ("flips", True)])
def test_split_and_join_stay_in_registers(how, is_staged):
    kernel = rearranged.compile(FLOATS, FLOATS, 16, 128, how, target="sm_90")
    assert bool(remarks_with(kernel, "shared memory holds")) == is_staged


def assert_weights_stay_in_registers(kernel):
    assert "wgmma.mma_async" in kernel.asm["ptx"] and "C75" not in kernel.ptxas_log
    assert not remarks_with(kernel, "changes layout") + remarks_with(kernel, "operand of a dot")


@pytest.mark.parametrize("along", ["k", "n"])
def test_four_bit_weights_are_unpacked_in_registers(along):
    arguments = HALVES, WORDS, HALVES, HALVES, 16, 4096, 4096, 4096, (16, 64, 64), along
    assert_weights_stay_in_registers(
        packed_matmul.compile(*arguments, target="sm_90", schedule=ONE_WARPGROUP)
    )


def test_bytes_are_converted_in_registers():
    arguments = HALVES, BYTES, HALVES, 16, 4096, 4096, 4096, 1, 1, 4096, (16, 64, 64), True
    kernel = mixed_matmul.compile(*arguments, target="sm_90", schedule=ONE_WARPGROUP)
    assert_weights_stay_in_registers(kernel)
    assert not re.search(r"cvt\.rn\.f\d+\.s\d+", kernel.asm["ptx"])


@blockdsl.jit
def swizzled_matmul(a, b, c, M, N, K):
    i, j = tl.program_id(0), tl.program_id(1)
    i, j = tl.swizzle2d(i, j, tl.num_programs(0), tl.num_programs(1), 8)
    lhs = tl.make_block_ptr(a, (M, K), (K, 1), (i * 64, 0), (64, 64), (1, 0))
    rhs = tl.make_block_ptr(b, (K, N), (N, 1), (0, j * 64), (64, 64), (1, 0))
    acc = tl.zeros((64, 64), tl.float32)
    for _ in range(0, K, 64):
        acc = tl.dot(tl.load(lhs, boundary_check=(0, 1)), tl.load(rhs, boundary_check=(0, 1)), acc)
        lhs, rhs = tl.advance(lhs, (0, 64)), tl.advance(rhs, (64, 0))
    out = tl.make_block_ptr(c, (M, N), (N, 1), (i * 64, j * 64), (64, 64), (1, 0))
    tl.store(out, acc.to(tl.float16), boundary_check=(0, 1))


def test_block_pointers_with_swizzled_programs_use_tma():
    kernel = swizzled_matmul.compile(HALVES, HALVES, HALVES, 1024, 1024, 1024, target="sm_90")
    assert not remarks_with(kernel, "not TMA")
    assert "bulk.tensor.shared" in kernel.asm["gpu"] and "bulk.tensor.global" in kernel.asm["gpu"]


@blockdsl.jit
def take_ticket(counter, out, SEM: tl.constexpr, SCOPE: tl.constexpr):
    tl.store(out, tl.atomic_add(counter, 1, sem=SEM, scope=SCOPE))


@pytest.mark.parametrize(
    ("sem", "scope", "expected"),
    [
        ("relaxed", "cta", ["atom"]),
        ("acquire", "gpu", ["atom", "fence"]),
        ("release", "gpu", ["fence", "atom"]),
        ("acq_rel", "sys", ["fence", "atom", "fence"]),
    ],
)
def test_atomics_have_their_scope_and_their_fences(sem, scope, expected):
    ptx = take_ticket.compile(WORDS, WORDS, sem, scope, target="sm_90").asm["ptx"]
    found = re.findall(r"\b(atom|fence)\.\w+\.(cta|gpu|sys)\b", ptx)
    assert found == [(name, scope) for name in expected]


@blockdsl.jit
def try_once(lock, out, _, SEM: tl.constexpr):
    tl.store(out, tl.atomic_cas(lock, 0, 1, sem=SEM))


@pytest.mark.parametrize(
    ("kernel", "sem", "expected"),
    [
        (locked_sum, "relaxed", ["cas", "acquire", "release", "exch"]),
        (locked_sum, "release", ["release", "cas", "acquire", "release", "exch"]),
        (try_once, "relaxed", ["cas"]),
        (try_once, "release", ["release", "cas"]),
    ],
)
def test_a_compare_and_swap_acquires_only_in_a_while_loop(kernel, sem, expected):
    text = kernel.compile(WORDS, WORDS, WORDS, sem, target="sm_90").asm["gpu"]
    found = re.findall(r"llvm\.fence .*\b(acquire|release)|llvm\.(cmpxchg|atomicrmw)", text)
    names = {"cmpxchg": "cas", "atomicrmw": "exch"}
    assert [fence or names[atomic] for fence, atomic in found] == expected


@blockdsl.jit
def poll(flag, out, ADDED: tl.constexpr):
    tl.store(out, tl.atomic_add(flag, ADDED, sem="relaxed"))


@pytest.mark.parametrize(("added", "is_load"), [(0, True), (1, False)])
def test_an_atomic_that_changes_nothing_is_a_load(added, is_load):
    ptx = poll.compile(WORDS, WORDS, added, target="sm_90").asm["ptx"]
    assert ("ld.relaxed" in ptx, "atom." in ptx) == (is_load, not is_load)


def test_sums_of_floats_are_vectors():
    kernel = accumulate.compile(FLOATS, FLOATS, FLOATS, 512, 0, 512, False, target="sm_90")
    assert "red.relaxed.gpu.global.add.v4.f32" in kernel.asm["ptx"]


@blockdsl.jit
def until_it_wraps(x, out, start, end, STEP: tl.constexpr):
    total = 0
    while start != end:
        total += tl.load(x + (start >> 28 & 15))
        start += STEP
    tl.store(out, total)


@pytest.mark.parametrize(("step", "is_rolled"), [(2**30, True), (-(2**30), True), (64, False)])
def test_ptxas_may_not_unroll_a_loop_whose_steps_wrap_around(step, is_rolled):
    """It would take several steps as one, and the loop might then never end."""
    ptx = until_it_wraps.compile(WORDS, WORDS, 2, 2, step, target="sm_90").asm["ptx"]
    assert ('.pragma "nounroll"' in ptx) == is_rolled
