"""Printing, assertions and inline PTX."""

import re

import pytest
import torch
from language.harness import check, i32, integers, translate

import blockdsl
import blockdsl.language as tl


def test_printing(device, capfd):
    @blockdsl.jit
    def kernel(x):
        block = tl.load(x + tl.arange(0, 2))
        tl.static_print("type", block)
        tl.device_print("100%", block * 0.5)
        print("bits", tl.sum(block), hex=True)

    kernel[(1,)](i32([-3, 2]).to(device))
    if device == "cuda":
        torch.cuda.synchronize()
    assert set(capfd.readouterr().out.splitlines()) - {"type int32[2]"} == {
        "pid (0, 0, 0) idx (0) 100%: -1.500000",
        "pid (0, 0, 0) idx (1) 100%: 1.000000",
        "pid (0, 0, 0) bits: 0xffffffff",
    }


ODD_TEXT = """%s %n %d%% "quoted" 'too' \\n {0} $1 größe 値"""


def test_text_stays_text(device, capfd):
    @blockdsl.jit
    def kernel(x):
        print(ODD_TEXT, tl.load(x))
        assert tl.load(x) == 7, ODD_TEXT

    kernel[(1,)](i32([7]).to(device), debug=True)
    if device == "cuda":
        torch.cuda.synchronize()
    assert capfd.readouterr().out == f"pid (0, 0, 0) {ODD_TEXT}: 7\n"
    if device != "cuda":
        with pytest.raises(RuntimeError, match=re.escape(ODD_TEXT)):
            kernel[(1,)](i32([8]), debug=True)


def test_assertions_need_debug(device):
    if device == "cuda":
        pytest.skip("a failed assertion ends the CUDA context")

    @blockdsl.jit
    def kernel(x, limit):
        i = tl.arange(0, 5)
        tl.device_assert(tl.load(x + i) < limit, "too large", mask=i != 4)

    x = i32([1, 2, 3, 4, 99])
    kernel[(1,)](x, 3)
    kernel[(1,)](x, 5, debug=True)
    with pytest.raises(RuntimeError, match="too large"):
        kernel[(1,)](x, 3, debug=True)


@blockdsl.jit
def with_ptx(words, octets):
    count = tl.inline_asm_elementwise("popc.b32 $0, $1;", "=r,r", [words], tl.int32, True, 1)
    inverted, wide = tl.inline_asm_elementwise(
        "not.b32 $0, $3; prmt.b32 $1, $3, 0, 0x4140; prmt.b32 $2, $3, 0, 0x4342;",
        "=&r,=&r,=&r,r",
        [octets],
        dtype=(tl.uint8, tl.int16),
        is_pure=True,
        pack=4,
    )
    return count, inverted, wide


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_inline_ptx():
    words, octets = integers(50, low=0), integers(3, 7, dtype=torch.uint8)
    counts = i32([word.bit_count() for word in words.tolist()])
    check("cuda", with_ptx, [words, octets], [counts, ~octets, octets.short()])


def test_inline_ptx_assembles():
    @blockdsl.jit
    def kernel(words, octets):
        i = tl.arange(0, 21)
        count, inverted, wide = with_ptx(tl.load(words + i), tl.load(octets + i))
        tl.store(words + i, count + inverted + wide + tl.extra.cuda.smid())

    compiled = kernel.compile(integers(21), integers(21, dtype=torch.uint8), target="sm_80")
    assert all(word in compiled.asm["ptx"] for word in ("popc.b32", "0x4342", "%smid"))


def test_packed_elements_share_registers():
    @blockdsl.jit
    def kernel():
        with_ptx(tl.arange(0, 5), tl.zeros((3, 7), tl.uint8))

    words = "tensor<6xi32>"
    assert f"({words}) -> ({words}, {words}, {words})" in str(translate(kernel, target="sm_80"))


def test_constraints_must_match_the_operands():
    @blockdsl.jit
    def kernel(n):
        tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r", [n], tl.int32, True, 1)

    with pytest.raises(blockdsl.CompilationError, match="then 1 argument register"):
        translate(kernel, tl.int32, target="sm_80")
