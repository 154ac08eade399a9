"""Each mistake gets a message at its own line, with the actual values."""

import pickle
import textwrap
import traceback

import pytest
from language.harness import import_file, translate

import blockdsl
import blockdsl.language as tl
from blockdsl._mlir import ir

POINTER = tl.pointer_type(tl.float32)

PREAMBLE = """
import blockdsl
import blockdsl.language as tl
import torch
from blockdsl.language.core import extern_elementwise
from blockdsl.language.extra import libdevice

def plain(x):
    return x

@blockdsl.jit
def kernel(p, n):
    i = tl.arange(0, 6)
    x = tl.load(p + i)
    m = tl.zeros((3, 5), tl.float16)
"""

# The statements, whose last line is at fault unless another is marked, and part of the message.
MISTAKES = [
    ("p.shape[0]", "`p` is only a pointer to an array's first element"),
    ("p.stride(0)", "has no `stride` of that array; pass the sizes and strides"),
    ("torch.exp(x)", "cannot call torch's `exp`; write `tl.exp`"),
    ("torch.log1p(x)", "write `tl.extra.libdevice.log1p`"),
    ("extern_elementwise('', '', [x], {(x.dtype,): ('f', x.dtype)}, True)", "`f` is not in"),
    ("extern_elementwise('', '', [i], {(x.dtype,): ('f', x.dtype)}, True)", "not (tl.int32,)"),
    ("tl.atomic_load(p, sem='release')", "`sem` must be one of 'acquire', 'relaxed'"),
    ("tl.map_elementwise(tl.abs, p + i)", "`map_elementwise` takes numbers"),
    ("x + m", "shapes (6,) and (3, 5)"),
    ("tl.reshape(m, (4, -1))", "cannot reshape (3, 5), which has 15 elements, to (4, -1)"),
    ("tl.broadcast_to(m, (6, 5))", "shape (3, 5) to the shape (6, 5)"),
    ("tl.permute(m, (0, 0))", "(0, 0) is not a permutation of the axes of shape (3, 5)"),
    ("tl.trans(x)", "needs two axes, but the shape is (6,)"),
    ("tl.dot(m, m)", "cannot multiply the shapes (3, 5) and (3, 5)"),
    ("tl.dot(m, m.T.to(tl.float32))", "not fp16 and fp32"),
    ("tl.dot(m, m.T, tl.zeros((3, 4), tl.float32))", "accumulator of shape (3, 4)"),
    ("tl.dot(m, m.T, input_precision='fast')", "one of 'ieee', 'tf32'"),
    ("tl.sum(m, axis=2)", "no axis 2 to work on: the rank is 2"),
    ("tl.cat(m, m.T)", "cannot join the shapes (3, 5) and (5, 3)"),
    ("tl.split(m)", "last extent of 2, but the shape is (3, 5)"),
    ("tl.topk(x, 7)", "top 7"),
    ("m[3]", "index 3 is outside an axis of extent 3"),
    ("m[0, 0, 0]", "names 3 axes, but the shape is (3, 5)"),
    ("x[4:2]", "slice `4:2` of an axis of extent 6 is empty"),
    ("x[n : n + 2]", "known at compile time"),
    ("m[0] = x", "assigned value of shape (6,) to the shape (5,)"),
    ("p[0] = 1.0", "`tl.store`"),
    ("tl.arange(0, n)", "end of `arange` must be known at compile time, but is a run-time int32"),
    ("tl.arange(4, 4)", "is empty"),
    ("tl.zeros((2, 0), tl.int8)", "at least 1"),
    ("tl.zeros((2,), 'float32')", "needs a dtype"),
    ("tl.zeros((1025, 1024), tl.int8)", "1049600 elements, and the limit is 1048576"),
    ("tl.program_id(3)", "one of 0, 1, 2"),
    ("i < p", "`p` is a pointer, and cannot be compared with a block of int32"),
    ("if p + 1 > 0: pass", "`p + 1` is a pointer"),
    ("p == n", "as `.item()` gives for a tensor, or read it with `tl.load`"),
    ("p in (1, 2)", "one operand is a pointer"),
    ("print('a\\0b', x)", "printed text cannot hold the character '\\x00'"),
    ("print('\\udce9')", "cannot hold the character '\\udce9'"),
    ("tl.dot(m, m.T, max_num_imprecise_acc=-1)", "a count of products, not -1"),
    ("tl.load(p, cache_modifier='.wb')", "`cache_modifier` must be one of"),
    ("tl.store(p, 0, eviction_policy='soon')", "`eviction_policy` must be one of"),
    ("x // 2", "`//` takes integers"),
    ("x & 1", "`&` takes integers, not a block of fp32"),
    ("i + 0xFFFFFFFF", "4294967295 does not fit in int32"),
    ("i // i.to(tl.uint32)", "cannot mix int32 and uint32"),
    ("i % 0", "division by the constant zero"),
    ("x.to(tl.int16, bitcast=True)", "fp32 has 32 and int16 has 16"),
    ("x.to(p.dtype)", "p.dtype.element_ty"),
    ("x.to(tl.float8e4b15)", "tl.float8e4b15 are not supported"),
    ("p * 2", "did you mean to `tl.load` it?"),
    ("p + x", "pointer arithmetic takes integers"),
    ("x + None", "not None"),
    ("tl.load(i)", "`load` takes a pointer, not a block of int32"),
    ("tl.load(p + i, mask=x)", "a mask takes integers"),
    ("tl.store(p, x)", "stored value of shape (6,) to the shape ()"),
    ("tl.store(p + i[:, None], x)", "stored value of shape (6,) to the shape (6, 1)"),
    ("tl.atomic_xor(p, 1)", "pointer to integers, not to fp32"),
    ("tl.atomic_add(p, 1, sem='strict')", "`sem` must be one of"),
    ("tl.make_view(p, (n, 4), (4, 1)).load()", "`tl.local_tile`"),
    ("tl.local_tile(tl.make_view(p, (8, 4)), (4, 4), (2, 0))", "coordinate 2 is outside"),
    ("tl.make_tensor_descriptor(p, [n], [1], [8]).load([0, 0])", "`offsets` has 2 entries"),
    ("tl.inline_asm_elementwise('', '=r', [], tl.int32, True, 1)", "not supported on the CPU"),
    ("libdevice.add_rz(x, x)", "`add_rz` runs PTX, and is not supported on the CPU"),
    ("tl.arnage(0, 4)", "did you mean `arange`?"),
    ("x.shap", "did you mean `shape`?"),
    ("libdevic.exp(x)", "`libdevic` is not defined; did you mean `libdevice`?"),
    ("tl.load(p, maks=True)", "did you mean `mask`?"),
    ("tl.where(x > 0, x)", "missing a required argument: 'y'"),
    ("plain(x)", "cannot call the Python function `plain`"),
    ("kernel(p)", "wrong arguments for `kernel(p, n)`"),
    ("kernel[(1,)](p, n)", "cannot launch a kernel"),
    ("tl.tensor(0, 64)", "`tl.tensor` is a type"),
    ("x[::0]", "the step of a slice cannot be zero"),
    ("len(x, 2)", "wrong arguments for `len(value)`"),
    ("range()", "wrong arguments for `range("),
    ("1 in kernel", "`in` searches a tuple"),
    ("any(kernel)", "not iterable"),
    ("kernel(p, n)", "nested more than 32 deep"),
    ("a, b = x", "cannot unpack a block"),
    ("a, b = 1, 2, 3", "3 values into 2 names"),
    ("y = y + 1", "`y` is read before it is assigned"),
    ("f = lambda: 0", "`lambda` is not supported"),
    ("with x: pass", "`with` is not supported"),
    ("raise ValueError('no')", "raise ValueError('no')"),
    ("tl.static_assert(m.numel == 16, 'a square')", "static assertion failed: a square"),
    ("1 // 0", "ZeroDivisionError"),
    ("9**9**9", "too large"),
    ("if x > 0: pass", "use `tl.where`"),
    ("y = x if n else m", "a block of fp32 with shape (6,) and a block of fp16 with shape (3, 5)"),
    ("if n: y = 1\ny", "`y` is assigned in only one arm"),
    ("if n: x = m\nx", "`x` is either a block of fp16 with shape (3, 5) or a block of fp32"),
    ("if n: return x  # here\nreturn m", "the function returns both"),
    ("for k in range(n): y = k\ny", "`y` is first assigned inside the loop"),
    ("y = 0.0\nfor k in range(n): y += x", "as a run-time fp32 scalar, but the loop makes it a"),
    ("for k in range(0, 4, 0): pass", "cannot be zero"),
    ("for k in range(0.5): pass", "`range` takes integers"),
    ("for k in x: pass", "cannot iterate over a block"),
    ("for k in tl.static_range(10**9): pass", "unrolls 1000000000 times"),
    ("for k in tl.static_range(9999): x = x * 2 + x * 3 + k", "unrolls to more than 100000"),
]


@pytest.mark.parametrize("statements,message", MISTAKES, ids=[text for text, _ in MISTAKES])
def test_mistake(tmp_path, statements, message):
    path, text = tmp_path / "mistake.py", PREAMBLE + textwrap.indent(statements, "    ")
    with pytest.raises(blockdsl.CompilationError) as caught:
        translate(import_file(path, text)["kernel"], POINTER, tl.int32)
    assert message in caught.value.message
    line = text.partition("# here")[0].count("\n") + 1
    assert (caught.value.filename, caught.value.lineno) == (str(path), line)


@blockdsl.jit
def inner(größe):
    return größe + tl.trans(größe)


@blockdsl.jit
def outer(out):
    tl.store(out, inner(tl.arange(0, 4)))


def test_error_shows_the_chain_of_calls_and_no_compiler_frames():
    with pytest.raises(blockdsl.CompilationError) as caught:
        translate(outer, POINTER)
    inner_line, outer_line = (f.fn.__code__.co_firstlineno + 2 for f in (inner, outer))
    assert str(caught.value).splitlines() == [
        "a transpose needs two axes, but the shape is (4,)",
        f"  at {__file__}:{inner_line}:20, in inner",
        "    return größe + tl.trans(größe)",
        "                   ^^^^^^^^^^^^^^^",
        f"  called from {__file__}:{outer_line}:19, in outer",
        "    tl.store(out, inner(tl.arange(0, 4)))",
        "                  ^^^^^^^^^^^^^^^^^^^^^^",
    ]
    assert "_visit_" not in "".join(traceback.format_exception(caught.value))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_error_from_a_location():
    line = inner.fn.__code__.co_firstlineno + 2
    with ir.Context():
        places = [ir.Location.file(__file__, number, 12) for number in (line, line + 5)]
        location = ir.Location.callsite(places[0], places[1:])
    error = blockdsl.CompilationError.from_location(location, "too wide")
    assert [place.line for place in error.positions] == [line, line + 5]
    assert "tl.trans(größe)\n           ^\n" in str(error)


def test_combine_function_cannot_touch_memory():
    @blockdsl.jit
    def combine(a, b):
        tl.debug_barrier()
        return a + b

    @blockdsl.jit
    def kernel():
        tl.reduce(tl.arange(0, 4), 0, combine)

    with pytest.raises(blockdsl.CompilationError, match="a combine function cannot use"):
        translate(kernel)


def test_language_outside_a_kernel():
    with pytest.raises(RuntimeError, match="inside a @jit function"):
        tl.arange(0, 4)
