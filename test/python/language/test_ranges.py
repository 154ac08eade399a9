"""A loop visits the values of Python's range, up to the ends of every integer type."""

import itertools
import re

import numpy
import pytest
import torch
from language.harness import translate

import blockdsl
import blockdsl.language as tl
from blockdsl.frontend import Argument

MOST_TRIPS = 6


@blockdsl.jit
def visit(starts, ends, steps, out, STEP: tl.constexpr, BREAKS: tl.constexpr):
    case = tl.program_id(0)
    step = tl.load(steps + case) if STEP is None else STEP
    trips = 0
    for i in range(tl.load(starts + case), tl.load(ends + case), step):
        if BREAKS and trips == MOST_TRIPS:
            break
        tl.store(out + case * MOST_TRIPS + trips, i, mask=trips < MOST_TRIPS)
        trips += 1


def corners(dtype):
    low, high = int(numpy.iinfo(dtype).min), int(numpy.iinfo(dtype).max)
    values = {low, low + 1, low + 4, -3, -1, 0, 1, 2, 3, high // 2 + 1, high - 4, high - 1, high}
    return sorted(value for value in values if low <= value <= high)


@pytest.mark.parametrize("breaks", [False, True], ids=["for", "while"])
@pytest.mark.parametrize("step", [None, 3, 2**30, -1, -3, -(2**31)])
@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64", "uint64"])
def test_a_loop_visits_pythons_range(dtype, step, breaks):
    values = corners(dtype)
    cases, expected = [], []
    for start, end, stride in itertools.product(values, values, [step] if step else values):
        visited = list(range(start, end, stride)[: MOST_TRIPS + 1]) if stride else []
        if breaks or len(visited) <= MOST_TRIPS:
            cases.append((start, end, 0 if step else stride))
            expected.append((visited + [77] * MOST_TRIPS)[:MOST_TRIPS])
    out = numpy.full((len(cases), MOST_TRIPS), 77, dtype)
    visit[(len(cases),)](*numpy.array(cases, dtype).T.copy(), out, step, breaks)
    wrong = [each for each in zip(cases, out.tolist(), expected, strict=True) if each[1] != each[2]]
    assert wrong == []


def test_a_product_that_wraps_is_negative(device):
    @blockdsl.jit
    def kernel(out):
        wrapped = tl.num_programs(0) * 2**30 * 3
        for i in range(5, -(2**31), wrapped):
            tl.store(out, i)
        tl.store(out + 1, tl.arange(0, 8)[wrapped + (2**30 - 1)])
        tl.store(out + 2, tl.arange(0, 8)[tl.num_programs(0) * (2**31 - 1) * 2])

    out = torch.zeros(3, dtype=torch.int32, device=device)
    kernel[(1,)](out)
    assert out.tolist() == [5 - 2**31, 7, 6]


def test_a_variable_that_is_not_read_after_its_loop_is_not_carried():
    @blockdsl.jit
    def kernel(x, n):
        i = tl.program_id(0)
        for i in range(i, n, tl.num_programs(0)):  # noqa: B020
            tl.store(x + i, 1)
        for i in range(0, n, 64):
            tl.store(x + i, 2)

    text = str(translate(kernel, tl.pointer_type(tl.int32), tl.int32))
    assert text.count("scf.for") == 2
    assert "iter_args" not in text and "i64" not in text.partition("func.func")[2]


def test_a_variable_of_another_type_is_an_error_only_if_it_is_read():
    @blockdsl.jit
    def kernel(x, n, READ: tl.constexpr):
        i = tl.arange(0, 4) + n
        for i in range(n):
            tl.store(x + i, 1)
        if READ:
            tl.store(x + i, 2)

    translate(kernel, tl.pointer_type(tl.int32), tl.int32, False)
    with pytest.raises(blockdsl.CompilationError, match="cannot be read after it"):
        translate(kernel, tl.pointer_type(tl.int32), tl.int32, True)


def test_a_step_that_is_promised_not_to_be_negative_gives_a_plain_loop():
    @blockdsl.jit
    def kernel(x, n, step):
        for i in range(tl.program_id(0), n, step // 2):
            tl.store(x + i, 1)

    step = Argument(tl.int32, nonnegative=True)
    text = str(translate(kernel, tl.pointer_type(tl.int32), tl.int32, step))
    assert re.search(r"scf.for (%\w+) .* : i32 {\s*%\w+ = block.addptr %arg0, \1 ", text)


@pytest.mark.parametrize("form", ["argument", "product", "falling"])
def test_the_variable_keeps_the_alignment_of_its_start_and_step(form):
    @blockdsl.jit
    def kernel(x, n, step, FORM: tl.constexpr):
        if FORM == "argument":
            bounds = 0, n, step
        elif FORM == "product":
            bounds = tl.program_id(0) * 512, n, tl.num_programs(0) * 512
        else:
            bounds = n - 512, -1, -512
        for start in range(*bounds):
            tl.store(x + start + tl.arange(0, 512), 1.0)

    compiled = kernel.compile(torch.zeros(1024), 1024, 512, form, target="sm_90")
    assert "st.global.v4" in compiled.asm["ptx"]
