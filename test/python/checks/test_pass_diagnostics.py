"""What the C++ passes say arrives at the kernel's lines: errors, OutOfResources and remarks."""

import linecache
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import blockdsl
import blockdsl.language as tl

X = np.zeros(64, np.float16)


def lines_named(text):
    """The source lines of this file that `text` names."""
    numbers = re.findall(rf"{re.escape(__file__)}:(\d+)", text)
    return [linecache.getline(__file__, int(number)).strip() for number in numbers]


@blockdsl.jit
def negate(x):
    return tl.inline_asm_elementwise("neg.s32 $0, $1;", "=r,r", [x], tl.int32, True, 1)


@blockdsl.jit
def negated(out):
    tl.store(out, negate(tl.program_id(0)))


def test_an_error_from_a_pass_has_its_line_and_its_callers(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_80")
    with pytest.raises(blockdsl.CompilationError, match="inline PTX runs only on a GPU") as caught:
        negated[(1,)](X)
    place, caller = lines_named(str(caught.value))
    assert "inline_asm_elementwise" in place and "negate(tl.program_id(0))" in caller
    assert f"{place}\n           ^" in str(caught.value)
    assert not any("pipeline" in str(entry.path) for entry in caught.traceback)


@blockdsl.jit
def product(a, b, c, K, M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr, OTHER: tl.constexpr):
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, BK)
    acc = tl.zeros((M, N), tl.float32)
    for start in range(0, K, BK):
        lhs = tl.load(a + m * K + start + k[None, :], start + k[None, :] < K, OTHER)
        rhs = tl.load(b + (start + k[:, None]) * N + n)
        acc = tl.dot(lhs, rhs, acc, input_precision="ieee")
    tl.store(c + m * N + n, acc)


def test_out_of_resources_names_what_holds_the_memory():
    with pytest.raises(blockdsl.OutOfResources, match="Reduce") as caught:
        product.compile(X, X, X, 4096, 64, 64, 512, 0, target="sm_86")
    error = caught.value
    sizes = [int(size) for size in re.findall(r"(\d+) bytes for", str(error))]
    assert (error.name, error.limit) == ("shared memory", 99 * 1024)
    assert sizes == [64 * 512 * 2] * 2 and error.required == sum(sizes)
    assert lines_named(str(error))
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_stages_that_do_not_fit_are_dropped_and_not_refused():
    compiled = product.compile(X, X, X, 4096, 64, 64, 64, 0, target="sm_86", num_stages=32)
    assert 2 * 64 * 64 * 2 < compiled.metadata.shared <= 99 * 1024


def remarks_at(compiled, code):
    return "\n".join(r for r in compiled.remarks if any(code in line for line in lines_named(r)))


@pytest.mark.parametrize(
    ("array", "rows", "other", "code", "remark"),
    [
        (X, 48, 0, "tl.dot", "uses mma.sync: wgmma needs"),
        (X.view(np.float32), 64, 0, "tl.dot", "uses FMA"),
        (X, 64, 1, "lhs = ", "`other` is not zero"),
        (X[2:], 64, 0, "rhs = ", "not known to be contiguous and aligned"),
    ],
)
def test_a_missed_instruction_is_explained(array, rows, other, code, remark):
    compiled = product.compile(array, array, X, 256, rows, 32, 32, other, target="sm_90")
    assert remark in remarks_at(compiled, code)


def test_a_loop_that_misses_nothing_has_no_such_remark():
    compiled = product.compile(
        X, X, X, 256, 64, 32, 32, 0, target="sm_90", schedule={"producers": 1}
    )
    assert "wgmma" in compiled.asm["ptx"] and "cp.async.bulk.tensor" in compiled.asm["ptx"]
    assert not re.search("mma.sync|FMA|not made ahead|not TMA", "\n".join(compiled.remarks))


@blockdsl.jit
def wrapped_product(a, c, rows):
    i, j = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    acc = tl.zeros((64, 64), tl.float32)
    for start in range(0, rows, 64):
        wrapped = tl.load(a + (start + i) % rows * 64 + j)
        acc = tl.dot(wrapped, tl.load(a + (start + i) * 64 + j), acc)
    tl.store(c + i * 64 + j, acc)


def test_a_load_that_misses_tma_is_explained():
    compiled = wrapped_product.compile(X, X, 256, target="sm_90")
    assert "not TMA: its addresses are not a base plus" in remarks_at(compiled, "% rows")
    assert "not TMA" not in remarks_at(compiled, "tl.dot")


@blockdsl.jit
def transpose(src, dst, stride):
    i, j = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    block = tl.load(src + i * stride + j)
    tl.store(dst + i * 64 + j, tl.trans(block))


@pytest.mark.parametrize(("stride", "width"), [(64, 16), (65, 2)])
def test_widths_and_trips_through_shared_memory(stride, width):
    compiled = transpose.compile(X, X, stride, target="sm_80")
    assert f"this load moves {width} bytes at a time" in remarks_at(compiled, "tl.load")
    assert "this store moves 16 bytes at a time" in remarks_at(compiled, "tl.store")
    assert "shared memory holds" in remarks_at(compiled, "block")
    assert f"{compiled.n_regs} registers a thread, 0 words spilled" in compiled.remarks[-1]
    cached = blockdsl.jit(transpose.fn).compile(X, X, stride, target="sm_80")
    assert cached is not compiled and cached.remarks == compiled.remarks


def test_threads_that_compile_at_once_get_their_own_remarks(monkeypatch, tmp_path):
    monkeypatch.setenv("BLOCKDSL_DUMP_DIR", str(tmp_path))  # so that the cache is not read

    def remarks(stride):
        return blockdsl.jit(transpose.fn).compile(X, X, stride, target="sm_80").remarks

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(remarks, [64, 65] * 2)) == [remarks(64), remarks(65)] * 2
