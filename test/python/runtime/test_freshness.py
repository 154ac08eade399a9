"""A change to anything that a kernel reads from Python reaches its next launch."""

import dataclasses
import types

import numpy as np
import pytest
import torch
from language.harness import import_file

import blockdsl

IMPORTS = "import types, numpy as np, blockdsl, blockdsl.language as tl\n"
KERNEL = "@blockdsl.jit\ndef kernel(out, given: tl.constexpr):\n    tl.store(out, {})\n"
COMPUTED = "@blockdsl.constexpr_function\ndef computed():\n    return {}\n"
HIDDEN = "class Quiet:\n    def __repr__(self): return 'quiet'\ngiven = Quiet()\n"

# What the module defines, what the kernel stores, and a statement that sets that to `new`.
READS = {
    "a global": ("", "SCALE", "SCALE = new"),
    "an item of a global": ("TABLE = {}", "TABLE['a']", "TABLE['a'] = new"),
    "an attribute of a module": ("lib = types.ModuleType('lib')", "lib.a", "lib.a = new"),
    "a module as the argument": ("given = types.ModuleType('lib')", "given.a", "given.a = new"),
    "a field that repr hides": (HIDDEN, "given.a", "given.a = new"),
    "a list as the argument": ("given = [0]", "given[0]", "given[0] = new"),
    "a property": (
        "class A:\n    a = property(lambda self: SCALE)\ngiven = A()",
        "given.a",
        "SCALE = new",
    ),
    "a global of a plain helper": (
        "def plain(): return SCALE\n" + COMPUTED.format("plain()"),
        "computed()",
        "SCALE = new",
    ),
    "the middle of a long array": (
        "TABLE = np.zeros(2000)\n" + COMPUTED.format("float(TABLE[1000])"),
        "computed()",
        "TABLE[1000] = new",
    ),
}


@pytest.mark.parametrize("read", READS)
def test_a_change_reaches_a_warm_kernel_and_a_new_one(read, tmp_path):
    """A new kernel has only the disk cache, as in another process."""
    definitions, stored, change = READS[read]
    text = f"{IMPORTS}given = 0\n{definitions}\n{KERNEL.format(stored)}"
    kernel = import_file(tmp_path / "kernel.py", text)["kernel"]
    scope = kernel.fn.__globals__
    for new in 2.0, 3.0, 2.0:
        scope["new"] = new
        exec(change, scope)
        for launched in kernel, kernel, blockdsl.jit(kernel.fn):
            out = torch.full((1,), torch.nan)
            launched[(1,)](out, scope["given"])
            assert out.item() == new


def test_functions_inside_an_argument_are_told_apart(tmp_path):
    text = IMPORTS + KERNEL.format("given.f()")
    kernel, holder = import_file(tmp_path / "kernel.py", text)["kernel"], types.SimpleNamespace()
    frozen = dataclasses.make_dataclass("Frozen", ["f"], frozen=True)
    for value in 2, 3:
        text = f"{IMPORTS}@blockdsl.jit\ndef f():\n    return {value}\n"
        holder.f = import_file(tmp_path / "library.py", text)["f"]
        for given in holder, frozen(holder.f):
            out = np.zeros(1, np.int32)
            kernel[(1,)](out, given)
            assert out[0] == value
