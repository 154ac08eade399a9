"""What libraries add to the language: built-in functions, aggregates, and functions of scalars."""

import math

import pytest
import torch
from language.harness import check, i32, integers, normal, poisoned, translate

import blockdsl
import blockdsl.language as tl
from blockdsl.language.extra import libdevice

SHIFT = 1


@tl.constexpr
def wider(dtype):
    return tl.int64 if dtype.is_int() and SHIFT else tl.float64


@tl.core.builtin
def shifted(x, by, _semantic=None):
    return tl.add(x, by.value + SHIFT, _semantic=_semantic)


def test_marked_functions_follow_their_globals(monkeypatch):
    @blockdsl.jit
    def function(x):
        return shifted(x, 3).to(wider(x.dtype))

    x = integers(5)
    check("cpu", function, [x], [x.long() + 4])
    monkeypatch.setitem(globals(), "SHIFT", 0)
    check("cpu", function, [x], [x.double() + 3])


@tl.core.extern
def power(x, y, _builder=None):
    symbols = {
        (tl.core.dtype("fp32"), tl.core.dtype("fp32")): ("__nv_powf", tl.core.dtype("fp32")),
        (tl.core.dtype("fp64"), tl.core.dtype("fp64")): ("__nv_pow", tl.core.dtype("fp64")),
    }
    return tl.core.extern_elementwise("", "", [x, y], symbols, is_pure=True, _builder=_builder)


def test_functions_of_libdevice_by_symbol(device):
    @blockdsl.jit
    def function(x, y, n):
        larger = {(x.dtype, x.dtype): ("__nv_fmaxf", x.dtype)}
        zeros = {(tl.int64,): ("__nv_clzll", tl.int32)}
        return (
            power(x, y),
            tl.core.extern_elementwise("libdevice", "", [x, y], larger, True),
            tl.core.extern_elementwise("libdevice", "", [n], zeros, True),
        )

    x, y, n = normal(9).abs(), normal(9), integers(9, low=1, high=2**40, dtype=torch.int64)
    zeros = i32([64 - each.bit_length() for each in n.tolist()])
    check(device, function, [x, y, n], [x**y, x.maximum(y), zeros], tolerance=1e-5)


@blockdsl.aggregate
class Running:
    total: tl.tensor
    count: tl.tensor
    WEIGHT: tl.constexpr = 2

    @blockdsl.jit
    def add(self, x):
        return tl.aggregate_replace(self, total=self.total + x * self.WEIGHT, count=self.count + 1)


@blockdsl.aggregate
class Started(Running):
    @blockdsl.constexpr_function
    def __init__(self, first):
        self.total, self.count, self.WEIGHT = first, 0, tl.constexpr(3 * SHIFT)


def test_aggregates_pass_through_loops_and_branches(device, monkeypatch):
    @blockdsl.jit
    def function(x, n):
        a, b = Running(tl.zeros_like(x), count=0), Started(x)
        for i in range(n):
            a = a.add(x)
            if i % 2:
                b = b.add(x)
        tl.static_assert(isinstance(b, Running) and a.WEIGHT == 2)
        return a.total, a.count, b.total, b.count

    x = integers(7)
    check(device, function, [x, i32(5)], [10 * x, i32(5), 7 * x, i32(2)])
    monkeypatch.setitem(globals(), "SHIFT", 2)
    check(device, function, [x, i32(5)], [10 * x, i32(5), 13 * x, i32(2)])


def test_mistakes_with_aggregates():
    @blockdsl.jit
    def kernel(n, CASE: tl.constexpr):
        if CASE == 0:
            Running(n, n, n)
        if CASE == 1:
            tl.aggregate_replace(Running(n, n), sum=n)
        Running(n)

    messages = "`WEIGHT` of `Running` must be known", "has no field `sum`", "argument: 'count'"
    for case, message in enumerate(messages):
        with pytest.raises(blockdsl.CompilationError, match=message):
            translate(kernel, tl.int32, case)


@blockdsl.jit
def collatz(n, limit):
    steps = 0
    while n > 1:
        if steps == limit:
            return -1, n.to(tl.float32)
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps, 0.0


def python_collatz(n, limit):
    for steps in range(limit + 1):
        if n <= 1:
            return steps, 0
        n, last = n // 2 if n % 2 == 0 else 3 * n + 1, n
    return -1, last


@pytest.mark.parametrize("shape", [(), (70,), (5, 33)])
def test_each_element_takes_its_own_path(device, shape):
    @blockdsl.jit
    def function(n):
        return tl.map_elementwise(collatz, n, 20)

    n = integers(*shape, low=1, high=200)
    steps, left = zip(*(python_collatz(each, 20) for each in n.flatten().tolist()), strict=True)
    check(device, function, [n], [i32(steps).view(shape), i32(left).float().view(shape)])


def test_branches_choose_by_element(device):
    @blockdsl.jit
    def sign(x):
        if x < 0:
            return -1
        return 0 if x == 0 else 1

    @blockdsl.jit
    def function(x):
        return tl.map_elementwise(sign, x)

    x = integers(5, 33, low=-2, high=3)
    check(device, function, [x], [x.sign()])


def test_packs_of_neighbours(device):
    @blockdsl.jit
    def swap(a0, a1, b0, b1):
        return a1 + b0, a0 + b1

    @blockdsl.jit
    def function(a, b):
        return tl.map_elementwise(swap, a, b, pack=2)

    a, b = integers(3, 10), integers(10)
    check(device, function, [a, b], [a.view(3, 5, 2).flip(2).reshape(3, 10) + b])


@blockdsl.jit
def checked_maximum(a, b):
    if (a + tl.zeros((1,), tl.int1)).dtype.is_floating():
        tl.device_assert(a == a, "a NaN was combined")
        tl.device_assert(b == b, "a NaN was combined")
    return tl.maximum(a, b)


@blockdsl.jit
def maxima(x):
    return tl.reduce(x, 1, checked_maximum), tl.associative_scan(x, 1, checked_maximum)


@pytest.mark.parametrize("debug", [False, True])
def test_a_combiner_may_assert_and_make_unused_blocks(device, debug):
    x = normal(3, 45)
    check(device, maxima, [x], [x.amax(1), x.cummax(1).values], debug=debug)


def test_an_assertion_in_a_combiner_stops_the_launch():
    x = normal(3, 45)
    x[1, 7] = math.nan
    with pytest.raises(RuntimeError, match="a NaN was combined"):
        check("cpu", maxima, [x], [x.amax(1), x], debug=True)


def test_lists_grow_at_compile_time(device):
    @blockdsl.jit
    def function(x, n):
        parts = []
        for i in tl.static_range(3):
            parts.append(x * i)
        parts.extend(tl.tuple([x, -x]))
        while tl.condition(n > 0, disable_licm=True):
            parts[1] += parts[2]
            n -= 1
        return tl.stack(parts), (x & 0xFFFF0000) | 0x80000001

    x = integers(6, low=-(2**20), high=2**20)
    expected = torch.stack([0 * x, 5 * x, 2 * x, x, -x]), (x & -65536) | -(2**31) + 1
    check(device, function, [x, i32(2)], expected)


def test_a_list_cannot_grow_where_that_would_be_lost():
    @blockdsl.jit
    def push(items):
        items.append(1)

    @blockdsl.jit
    def kernel(n, CALLS: tl.constexpr):
        items = []
        if CALLS:
            push(items)
        for i in range(n):
            items.append(i)
        tl.static_print(items)

    for calls, message in (True, "passed by value"), (False, "`items`"):
        with pytest.raises(blockdsl.CompilationError, match=message):
            translate(kernel, tl.int32, calls)


@pytest.mark.parametrize("dtype", [torch.int16, torch.float16, torch.bfloat16, torch.float32])
def test_atomics_of_16_bits_whose_pointers_broadcast(device, dtype):
    @blockdsl.jit
    def kernel(x, out, rows):
        row, column = tl.arange(0, 6)[:, None], tl.arange(0, 9)
        values = tl.load(x + row * 9 + column)
        tl.atomic_max(out + column, values, row < rows)
        tl.atomic_min(out + 9 + column, values, row < rows)
        tl.atomic_add(out + 18, values)
        tl.atomic_store(out + 19 + column, tl.atomic_load(x + column), column < 8)

    x = integers(6, 9, low=-4, high=5).to(device, dtype)
    out = torch.ones(28, dtype=dtype, device=device)
    kernel[(1,)](x, out, 5)
    expected = x[:5].amax(0).clamp(min=1), x[:5].amin(0).clamp(max=1), 1 + x.sum()[None], x[0, :8]
    assert out.tolist() == [*torch.cat(expected).tolist(), 1]
    for target in "sm_80", "sm_90":
        assert kernel.compile(x, out, 5, target=target).asm["cubin"]


@blockdsl.jit
def relay(flags, values, TIMEOUT: tl.constexpr = None):
    """Each program waits for both flags of the one before it."""
    at, pair = tl.program_id(0), tl.arange(0, 2)
    seen = tl.atomic_poll(flags + 2 * at + pair, 1, timeout_ns=TIMEOUT)
    tl.store(values + at + 1, tl.load(values + at) + tl.sum(seen.to(tl.int32)))
    tl.atomic_store(flags + 2 * at + 2 + pair, 1)


def test_programs_poll_each_other(device):
    flags, values = i32([1, 1] + [0] * 8).to(device), i32([5, 0, 0, 0, 0]).to(device)
    relay[(4,)](flags, values)
    assert values.tolist() == [5, 7, 9, 11, 13]


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_poll_times_out(device):
    flags, values = i32([1, 0, 0, 0]).to(device), i32([5, 0]).to(device)
    relay[(1,)](flags, values, 1000)
    assert values.tolist() == [5, 6]


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_directed_roundings_enclose_the_exact_result(device):
    @blockdsl.jit
    def kernel(x, y, out):
        at = tl.arange(0, 64)
        a, b = tl.load(x + at), tl.load(y + at)
        for place, f in enumerate((libdevice.mul_rd, libdevice.mul_ru, libdevice.mul_rz)):
            tl.store(out + 64 * place + at, f(a, b))

    x, y, out = normal(64).to(device), normal(64).to(device), poisoned(3, 64, device=device)
    kernel[(1,)](x, y, out)
    exact, (down, up, inward) = x.double() * y.double(), out
    assert ((down <= exact) & (exact <= up) & (up <= down.nextafter(up))).all()
    assert torch.equal(inward, torch.where(exact > 0, down, up))


@blockdsl.jit
def ask_about_types(x, PAIR: tl.constexpr):
    tl.static_assert(PAIR.type == tl.constexpr_type((1, 2.0)) == (tl.int32, tl.float32))
    tl.static_assert(tl.str_to_ty("*fp32") == x.dtype and tl.int8.kind() == tl.dtype.KIND.INTEGRAL)
    tl.store(x, tl.reduce(tl.load(x + tl.arange(0, 4)), 0, tl.standard._elementwise_max))
    tl.store(x + 1, tl.target_info.current_target().arch)


def test_types_and_the_target_by_tritons_names(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_80")
    ask_about_types[(1,)](x := torch.tensor([1.0, 5.0, 3.0, 2.0]), (3, 4.0))
    assert x[:2].tolist() == [5, 80]
    assert tl.target_info.is_cuda() == torch.cuda.is_available()
