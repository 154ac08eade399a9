"""Reading a kernel's source from awkward files, and the digest that keys the cache."""

import codecs
import linecache
import subprocess
import sys

import pytest
from language.harness import import_file, translate

import blockdsl
import blockdsl.language as tl
from blockdsl.frontend import fingerprint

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
    assert make(7).digest() == kernel.digest() != make(8).digest()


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
    assert old.digest() != new.digest()


def test_digest_follows_the_globals_that_are_read(tmp_path):
    kernel = import_file(tmp_path / "calls.py", CALLS)["kernel"]
    scope, digests = kernel.fn.__globals__, [kernel.digest()]
    scope["UNUSED"] = 5
    assert kernel.digest() == digests[0]
    scope["SCALE"] = tl.constexpr(2.0)
    digests.append(kernel.digest())
    scope["settings"].shift = 2
    digests.append(kernel.digest())
    assert len(set(digests)) == 3


def test_digest_is_the_same_in_another_process(tmp_path):
    path = tmp_path / "calls.py"
    kernel = import_file(path, CALLS)["kernel"]
    script = "import runpy, sys; print(runpy.run_path(sys.argv[1])['kernel'].digest())"
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert output.strip() == kernel.digest()


def test_fingerprints_tell_equal_values_of_different_types_apart():
    values = [1, 1.0, True, "1", (1,), ((1,),), (1, 1), None, tl.int1, tl.exp, tl.log, 0.0, -0.0]
    assert len(set(map(fingerprint, values))) == len(values)


@pytest.mark.parametrize("members", [{}, {"__slots__": ("size",)}])
def test_fingerprints_see_inside_objects_and_classes(members):
    def make(size, shared):
        settings = type("Settings", (), members | {"shared": shared})()
        settings.size = size
        return fingerprint(settings)

    assert make(1, 1) == make(1, 1)
    assert len({make(1, 1), make(2, 1), make(1, 2)}) == 3
