"""The forms that the passes rely on the front end to emit."""

import re

from language.harness import translate

import blockdsl
import blockdsl.language as tl
from blockdsl.frontend import Argument

POINTER = tl.pointer_type(tl.float32)


@blockdsl.jit
def summing(x, n, JUMP: tl.constexpr):
    total, scale = 0.0, tl.load(x)
    if n == 0:
        return
    for i in tl.range(0, n, 4, num_stages=5):
        value = tl.load(x + i)
        if JUMP == "continue" and value < 0:
            continue
        if JUMP == "break" and value < 0:
            scale = value
            break
        total += tl.exp(value) / scale
    tl.store(x, total)


def test_loop_carries_only_what_changes():
    text = str(translate(summing, POINTER, tl.int32, None))
    assert re.search(r"scf.for %\w+ = %c0\w* to %arg1 step %c4\w* iter_args\([^,]*\)", text)
    assert "block.num_stages = 5" in text
    assert text.count("scf.if") == 1


def test_only_a_loop_that_can_break_becomes_a_while():
    assert "scf.while" not in str(translate(summing, POINTER, tl.int32, "continue"))
    assert "scf.while" in str(translate(summing, POINTER, tl.int32, "break"))


def test_fast_math_flags():
    flags = re.compile(r"(\w+) [%\w, ]+ fastmath<(\w+)>")
    expected = {("exp", "afn"), ("divf", "arcp")}
    unfused = translate(summing, POINTER, tl.int32, None, enable_fp_fusion=False)
    assert set(flags.findall(str(unfused))) == expected
    fused = translate(summing, POINTER, tl.int32, None)
    assert set(flags.findall(str(fused))) == expected | {("addf", "contract")}


def test_arguments_keep_their_promises():
    text = str(translate(summing, Argument(POINTER, 16), Argument(tl.int32, 1, True), None))
    assert "{block.divisibility = 16 : i64}, %arg1: i32 {block.nonnegative})" in text


def test_tile_is_masked_only_if_its_offset_may_be_negative():
    @blockdsl.jit
    def kernel(x, n, SHIFT: tl.constexpr):
        descriptor = tl.make_tensor_descriptor(x, [n], [1], [8])
        for i in range(0, n, 8):
            descriptor.load([tl.program_id(0) * 8 + i + SHIFT])

    assert " mask " not in str(translate(kernel, POINTER, tl.int32, 1))
    assert " mask " in str(translate(kernel, POINTER, tl.int32, -1))


def test_only_a_dots_own_conversions_may_be_skipped():
    @blockdsl.jit
    def kernel(x, WRITTEN: tl.constexpr):
        a = tl.full((16, 16), x, tl.float16)
        tl.dot(a, a, a.to(tl.float32)).to(tl.float16) if WRITTEN else tl.dot(a, a, a)

    marked = re.compile(r"arith.(extf|truncf) %\w+ fastmath<contract>")
    assert marked.findall(str(translate(kernel, tl.float16, False))) == ["extf", "truncf"]
    assert marked.findall(str(translate(kernel, tl.float16, True))) == []


def test_only_products_of_8_bit_floats_have_a_limit():
    @blockdsl.jit
    def kernel(TYPE: tl.constexpr):
        a = tl.zeros((16, 32), TYPE)
        tl.dot(a, a.T, max_num_imprecise_acc=0)

    assert "max_imprecise = 0" in str(translate(kernel, tl.constexpr(tl.float8e5)))
    assert "max_imprecise" not in str(translate(kernel, tl.constexpr(tl.float16)))
