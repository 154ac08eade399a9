"""Reading a kernel's source from awkward files."""

import codecs
import linecache

import pytest
from language.harness import import_file, translate

import blockdsl
import blockdsl.language as tl

NESTED = '''\
from __future__ import annotations
import blockdsl, blockdsl.language as tl
def make(factor):
\t@blockdsl.jit(
\t)
\tdef 核(out, größe: tl.constexpr, n: tl.int64):
\t\t"""A docstring
that leaves the margin."""
# So does this comment.
\t\ttl.store(out, größe * factor + n)
\treturn 核
'''

CALLS = """
import types
import blockdsl, blockdsl.language as tl
SCALE, UNUSED = tl.constexpr(2), 1
settings = types.SimpleNamespace(shift=1)
@blockdsl.jit
def helper(x):
    return x * SCALE + settings.shift
@blockdsl.jit
def kernel(out):
    tl.store(out, helper(3))
"""


def test_tabs_crlf_bom_closures_and_non_ascii_names(tmp_path):
    content = codecs.BOM_UTF8 + NESTED.replace("\n", "\r\n").encode()
    make = import_file(tmp_path / "awkward.py", content)["make"]
    kernel = make(7)
    assert [(p.is_constexpr, p.dtype) for p in kernel.parameters[1:]] == [
        (True, None),
        (False, tl.int64),
    ]
    module = translate(kernel, tl.pointer_type(tl.int64), 6, tl.int64)
    assert "func.func @_u6838(" in str(module) and "arith.constant 42 : i64" in str(module)
    assert 'awkward.py":10:3' in module.operation.get_asm(enable_debug_info=True)


def test_notebook_cell(monkeypatch):
    name, scope = "<cell-3>", {}
    monkeypatch.setitem(linecache.cache, name, (len(CALLS), None, CALLS.splitlines(True), name))
    exec(compile(CALLS, name, "exec"), scope)
    assert "arith.constant 7 : i32" in str(translate(scope["kernel"], tl.pointer_type(tl.int32)))


def test_missing_source_is_explained():
    scope = {}
    exec(CALLS, scope)
    with pytest.raises(blockdsl.CompilationError, match="cannot read the source of `kernel`"):
        translate(scope["kernel"], tl.pointer_type(tl.int32))


def test_source_is_the_one_that_was_imported(tmp_path):
    path = tmp_path / "edited.py"
    old = import_file(path, CALLS)["kernel"]
    new = import_file(path, CALLS.replace("x * SCALE", "x * 10 * SCALE"))["kernel"]
    assert "arith.constant 7 : i32" in str(translate(old, tl.pointer_type(tl.int32)))
    assert "arith.constant 61 : i32" in str(translate(new, tl.pointer_type(tl.int32)))
