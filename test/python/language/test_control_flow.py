"""Branches, loops and jumps. Each function also runs as plain Python, which is the reference."""

import collections
import enum
import math

import pytest
import torch
from language.harness import assert_matches, check, i32, integers, normal, poisoned

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def early_returns(a, b):
    if a < 0:
        return -1
    if a > 5:
        if b > 2:
            return a * b
        a += 100
    elif b == 0:
        return 7
    else:
        b = a - b
    return a + b


@blockdsl.jit
def ranges(a, b):
    total = 0
    for i in range(a):
        total += i
    for i in range(a, b, 2):
        total = total * 3 + i
    for i in range(a, b, -3):
        total = total * 3 + i
    if b != 0:
        for i in range(a, 2, b):
            total = total * 2 - i
    return total


@blockdsl.jit
def breaks_and_continues(a, b):
    total = count = 0
    for i in range(10):
        if i == a:
            continue
        for j in range(i):
            if j > b:
                break
            total += j
        if total > 40 + a:
            count += 1
            if count == 2:
                break
        total += 1
    return total * 10 + count


@blockdsl.jit
def returns_from_loops(a, b):
    for i in range(6):
        j = 0
        while j < i:
            if i * j == a:
                return 10 * i + j
            j += 1
            if j == b:
                break
    return -1


@blockdsl.jit
def endless_loop(a, b):
    steps, a = 0, abs(a) + 1
    while True:
        if a == 1 or steps > 8 + b:
            break
        a = a // 2 if a % 2 == 0 else 3 * a + 1
        steps += 1
    return steps


@blockdsl.jit
def unrolled_jumps(a, b):
    total = 0
    for step in (1, 2, 3, 4, 5):
        if step == a:
            continue
        if step == b:
            break
        if step + b == a:
            return -total
        total = total * 2 + step
    return total


@blockdsl.jit
def conditions(a, b):
    inside = 0 <= a < b <= 4
    either = a in (1, 3) or (not b and a != 2)
    return (1 if inside else 0) + (2 if either else 0) + 4 * max(a, b, 1) + 100 * min(a, b)


@blockdsl.jit
def swaps(a, b):
    pair, unchanged = (a, b), 3
    for _ in range(b):
        pair = pair[1], pair[0] + unchanged
        if False:
            unchanged = 4
    return pair[0] * 100 + pair[1]


@blockdsl.jit
def reassigned_constant(a, b, LIMIT: tl.constexpr = 9):
    while LIMIT > a:
        LIMIT -= 2
        b += 1
    return LIMIT * 100 + b


@blockdsl.jit
def last_values(a, b):
    i = j = k = -100
    for i in range(a):  # noqa: B007
        pass
    for j in range(a, b, -2):
        if j == 3:
            break
        j *= 5
    for k in range(b):
        if k == a:
            continue
        for k in range(a):  # noqa: B007
            pass
        k += 10
    for fresh in range(abs(a) + 1):  # noqa: B007
        pass
    return ((i * 50 + j) * 50 + k) * 50 + fresh


@blockdsl.jit
def last_value_of_the_round_before(a, b):
    i, total = 7, 0
    for _ in range(b):
        total = total * 3 + i
        for i in range(total % 3, a):
            if i + b == 9:
                return -i
    return total


@blockdsl.jit
def on_pairs(out, low, FUNCTION: tl.constexpr):
    i, j = tl.program_id(0), tl.program_id(1)
    tl.store(out + i * tl.num_programs(1) + j, FUNCTION(i + low, j + low))


@pytest.mark.parametrize(
    "function",
    [
        *(early_returns, ranges, breaks_and_continues, returns_from_loops, endless_loop),
        *(unrolled_jumps, conditions, swaps, reassigned_constant),
        *(last_values, last_value_of_the_round_before),
    ],
    ids=lambda function: function.__name__,
)
def test_agrees_with_python(device, function):
    out = poisoned(12, 9, dtype=torch.int32, device=device)
    on_pairs[out.shape](out, -3, function, num_warps=1)
    assert out.tolist() == [[function.fn(a, b) for b in range(-3, 6)] for a in range(-3, 9)]


def test_blocks_pass_through_jumps(device):
    @blockdsl.jit
    def function(x, limit):
        total = tl.zeros_like(x[0])
        for row in range(x.shape[0]):
            if row % 3 == 1:
                continue
            total += x[row]
            if tl.sum(total) > limit:
                return total, row
        return -total, -1

    x = integers(9, 20, low=0, high=9)
    kept = x[[0, 2, 3, 5, 6, 8]].cumsum(0)
    check(device, function, [x, i32(kept[2].sum())], [i32(kept[3]), i32(5)])
    check(device, function, [x, i32(9999)], [i32(-kept[-1]), i32(-1)])


def test_kernel_returns_early_and_guards_its_loads(device):
    @blockdsl.jit
    def kernel(x, absent, out, count):
        i = tl.program_id(0)
        if i >= count:
            return
        value = tl.load(x + i) if i > 0 else 0
        if absent is not None:
            value += tl.load(absent + undefined_name)  # noqa: F821
        tl.store(out + i, value)

    x, out = normal(5).to(device), poisoned(8, device=device)
    kernel[(8,)](x, None, out, 5)
    assert_matches(out, torch.cat([torch.zeros(1), x[1:].cpu(), poisoned(3)]))


def test_loop_variable_has_the_type_of_its_bounds(device):
    @blockdsl.jit
    def function(start):
        last = start
        for i in tl.range(start, start + 5, 2, num_stages=2):
            last = i
        return last

    check(device, function, [torch.tensor(2**40)], [torch.tensor(2**40 + 4)])


class Mode(enum.Enum):
    SCALE = 1
    SHIFT = 2


Affine = collections.namedtuple("Affine", "scale shift")
DEPTH = tl.constexpr(3)


@blockdsl.constexpr_function
def halved(n):
    return n // 2


@blockdsl.jit
def repeat(function, x, *rest, times: tl.constexpr = 1):
    if times == 0:
        return x
    return repeat(function, function(x, *rest), *rest, times=times - 1)


@blockdsl.jit
def transform(x, affine, MODE: tl.constexpr):
    if MODE == Mode.SCALE:
        return x * affine.scale
    elif MODE is Mode.SHIFT:
        return x + affine.shift
    raise ValueError(MODE)


def test_python_at_compile_time(device):
    @blockdsl.jit
    def function(x, NAME: tl.constexpr):
        affine = Affine(scale=2, shift=x[0])
        SIZE: tl.constexpr = blockdsl.next_power_of_2(halved(x.shape[0].value))
        first, *others = [x[:SIZE] + i for i in range(int(math.log2(SIZE)) + 1) if i != 1]
        tl.static_assert(NAME.startswith("re") and f"{SIZE:02}" == "04" and len(others) == 1)
        scaled = repeat(transform, first, affine, Mode.SCALE, times=DEPTH)
        return scaled, transform(others[-1], affine, MODE=Mode.SHIFT), blockdsl.cdiv(x[1], 4)

    x = integers(7, low=0)
    check(device, function, [x], [x[:4] * 8, x[:4] + 2 + x[0], (x[1] + 3) // 4], ["relu"])
