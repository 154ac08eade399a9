"""What the planner makes of the hints. Each case is far from any threshold."""

import numpy as np
import pytest

import blockdsl
import blockdsl.language as tl

HALVES, INTEGERS = np.zeros(8, np.float16), np.zeros(8, np.int32)


@blockdsl.jit
def double(x, out, n, BLOCK: tl.constexpr, LOOPS: tl.constexpr, OBSERVES: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i)
    if LOOPS:
        for step in range(n):
            value += tl.load(x + i + step * BLOCK)
    if OBSERVES:
        value += tl.inline_asm_elementwise("mov.u32 $0, %tid.x;", "=r", [], tl.int32, True, 1)
    tl.store(out + i, 2 * value)


def warps_without_dots(block, loops=False, observes=False, **options):
    arguments = INTEGERS, INTEGERS, 16, block, loops, observes
    return double.compile(*arguments, target="sm_90", **options).schedule["warps"]


@pytest.mark.parametrize("hint", [2, 4, 8])
def test_a_sensible_hint_stands(hint):
    assert warps_without_dots(2048, num_warps=hint) == hint


def test_threads_that_would_hold_too_much_get_more_warps():
    assert warps_without_dots(16384, num_warps=1) >= 8


def test_threads_that_would_hold_too_little_get_fewer_warps_unless_they_loop():
    assert warps_without_dots(2048, num_warps=32) < 32
    assert warps_without_dots(2048, loops=True, num_warps=32) == 32


@blockdsl.jit
def total(x, out, n, BLOCK: tl.constexpr, IN_PLACE: tl.constexpr = False):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i) + tl.load(x + i + n) + tl.load(x + i + 2 * n)
    tl.store((x if IN_PLACE else out) + i, value)


def test_a_thread_gets_two_vectors_unless_it_updates_in_place():
    for in_place, warps in (False, 2), (True, 4):
        compiled = total.compile(HALVES, HALVES, 16, 1024, in_place, target="sm_90")
        assert compiled.schedule["warps"] == warps


@pytest.mark.parametrize(("block", "is_ahead"), [(512, True), (4096, False)])
def test_a_loop_that_loads_little_loads_ahead(block, is_ahead):
    compiled = double.compile(INTEGERS, INTEGERS, 16, block, True, False, target="sm_90")
    before_the_loop = compiled.asm["layouts"].partition("scf.for")[0]
    assert before_the_loop.count("block.load") == 1 + is_ahead


def test_a_kernel_that_can_count_its_warps_keeps_them():
    assert warps_without_dots(8192, observes=True, num_warps=2) == 2


def test_a_schedule_is_no_hint():
    assert warps_without_dots(8192, num_warps=8, schedule={"warps": 2}) == 2


@blockdsl.jit
def product(
    a, b, c, rows, K, N, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, RAGGED: tl.constexpr
):
    if RAGGED and tl.program_id(0) * BM >= tl.load(rows + tl.program_id(1)):
        return
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        acc = tl.dot(tl.load(a + m[:, None] * K + k), tl.load(b + k[:, None] * N + n), acc)
    tl.store(c + m[:, None] * N + n, acc)


def compile_product(*tile, ragged=False, target="sm_90", **options):
    arguments = HALVES, HALVES, HALVES, INTEGERS, 4096, 4096, *tile, ragged
    return product.compile(*arguments, target=target, **options)


def test_a_large_tile_gets_producers_and_a_loop_over_bands_of_programs():
    chosen = compile_product(128, 256, 64, num_warps=8).schedule
    assert (chosen["warps"], chosen["producers"], chosen["persistent"]) == (8, 1, 1)
    assert chosen["order"] > 1


def test_a_slot_that_the_tensor_cores_still_read_is_no_stage_ahead():
    assert compile_product(128, 256, 64, num_warps=8, num_stages=3).schedule["stages"] == 4


def test_shallow_iterations_run_two_as_one():
    assert compile_product(128, 128, 32).schedule["iterations"] == 2


def test_warps_that_would_spill_are_not_kept():
    compiled = compile_product(128, 256, 64, num_warps=2)
    assert compiled.schedule["warps"] >= 8 and compiled.n_spills == 0


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_one_stage_is_only_a_hint(target):
    assert compile_product(128, 128, 32, num_stages=1, target=target).schedule["stages"] > 1
    fixed = compile_product(128, 128, 32, schedule={"stages": 1}, target=target)
    assert "cp.async.cg" not in fixed.asm["ptx"] and not fixed.schedule["producers"]


def test_short_iterations_get_no_producers():
    assert compile_product(16, 32, 32).schedule["producers"] == 0


def test_a_plain_product_keeps_its_producers_for_want_of_a_clear_gain():
    assert compile_product(16, 128, 32).schedule["producers"] == 1


def test_a_kernel_that_waits_for_memory_leaves_its_programs_to_the_hardware():
    assert compile_product(16, 64, 128).schedule["persistent"] == 0


def test_light_programs_that_may_have_no_work_run_in_several_waves():
    assert compile_product(16, 64, 32, ragged=True).schedule["persistent"] > 1


@pytest.mark.parametrize("tile", [(128, 256, 64), (128, 128, 32), (16, 64, 128)])
def test_the_choices_reproduce_the_kernel_under_any_hints(tile):
    first = compile_product(*tile, num_warps=8)
    again = compile_product(*tile, num_warps=2, num_stages=7, schedule=first.schedule)
    assert again.asm["ptx"] == first.asm["ptx"]
