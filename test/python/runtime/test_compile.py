"""What `kernel.compile` gives, and the environment variables that bear on it."""

import linecache
import os
import runpy
import shlex
import subprocess
import sys

import numpy as np
import pytest
from runtime.kernels import copy, fresh

import blockdsl
import blockdsl.language as tl
from blockdsl.compiler import GPU_TARGETS, pipeline, ptxas

X = np.zeros(64, np.float16)
OPT = [sys.executable, "-c", "from blockdsl._cli import run_opt; run_opt()"]


@pytest.mark.parametrize("target", GPU_TARGETS)
def test_every_stage_without_a_gpu(target):
    compiled = copy.compile(X, X, 64, target=target)
    assert list(compiled.asm) == ["block", "linalg", "layouts", "gpu", "nvvm", "ptx", "cubin"]
    assert "block.arange" in compiled.asm["block"] and "block.arange" not in compiled.asm["linalg"]
    assert "nvvm." in compiled.asm["nvvm"]
    assert f".target {target}" in compiled.asm["ptx"] and ".entry copy(" in compiled.asm["ptx"]
    assert compiled.asm["cubin"].startswith(b"\x7fELF")
    assert compiled.n_regs > 0 and compiled.n_spills == 0


def test_the_cubin_names_the_python_file():
    assert b"kernels.py" in copy.compile(X, X, 64, target="sm_90").asm["cubin"]


def test_the_cpu_has_no_gpu_stages():
    with pytest.raises(KeyError, match="the stages of this kernel are block, linalg, llvm"):
        copy.compile(X, X, 64, target="cpu").asm["ptx"]


def test_a_launch_uses_what_warmup_compiled():
    kernel = fresh(copy)
    assert kernel.warmup(X, X, 64, grid=(1,)) is kernel[(1,)](X, X, 64)


@pytest.mark.parametrize(
    ("target", "stages"),
    [
        ("cpu", ["block", "linalg", "llvm"]),
        ("sm_90", ["block", "gpu", "layouts", "linalg", "nvvm"]),
    ],
)
def test_dumped_stages_read_back(target, stages, tmp_path, monkeypatch):
    copy.compile(X, X, 64, target=target)
    monkeypatch.setenv("BLOCKDSL_DUMP_DIR", str(tmp_path))
    fresh(copy).compile(X, X, 64, target=target)
    files = sorted(tmp_path.glob("copy-*/*.mlir"))
    assert [file.stem for file in files] == stages
    for file in files:
        assert b"func" in subprocess.run([*OPT, file], check=True, stdout=subprocess.PIPE).stdout


def test_remarks_are_printed_on_request(monkeypatch, capsys):
    fresh(copy).compile(X, X, 64, target="sm_90")
    assert not capsys.readouterr().err
    monkeypatch.setenv("BLOCKDSL_REMARKS", "1")
    compiled = fresh(copy).compile(X, X, 64, target="sm_90")
    assert f"{compiled.n_regs} registers" in capsys.readouterr().err


def test_ir_that_a_stage_leaves_invalid_is_an_internal_error(tmp_path, monkeypatch):
    def run_and_break(manager, module, run=pipeline.native.run_passes):
        result = run(manager, module)
        module.attributes["block.target"] = pipeline.ir.UnitAttr.get(module.context)
        return result

    monkeypatch.delenv("BLOCKDSL_VERIFY")
    monkeypatch.setattr(pipeline.native, "run_passes", run_and_break)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(blockdsl.CompilationError, match=r"internal compiler error.*block\.target"):
        copy.compile(X, X, 64, BLOCK=39, target="sm_80")


def test_too_much_shared_memory():
    @blockdsl.jit
    def square(x, SIDE: tl.constexpr):
        at = x + tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)
        tl.store(at, tl.dot(tl.load(at), tl.load(at + SIDE * SIDE)))

    with pytest.raises(blockdsl.OutOfResources, match="shared memory") as caught:
        square.compile(X, 256, target="sm_86", num_warps=16)
    assert caught.value.required > caught.value.limit > 0


def test_ptxas_must_be_recent_and_present(tmp_path, monkeypatch):
    old = tmp_path / "old ptxas"
    old.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 13.2, V13.2.88'\n")
    old.chmod(0o755)
    for program, message in [
        (old, "release 13.2, which is too old"),
        (tmp_path / "no", "cannot run"),
    ]:
        monkeypatch.setenv("BLOCKDSL_PTXAS", str(program))
        with pytest.raises(RuntimeError, match=message):
            copy.compile(X, X, 64, target="sm_90")


def test_an_internal_error_leaves_a_reproducer(tmp_path, monkeypatch):
    assemble = ptxas.assemble
    monkeypatch.setattr(ptxas, "assemble", lambda ptx, *rest: assemble(ptx + "}", *rest))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(blockdsl.CompilationError, match="internal compiler error: ptxas") as caught:
        copy.compile(X, X, 64, BLOCK=37, target="sm_80")
    _, *arguments = shlex.split(str(caught.value).splitlines()[-1])
    assert b"nvvm." in subprocess.run([*OPT, *arguments], check=True, stdout=subprocess.PIPE).stdout


SOURCE = """
import blockdsl
import blockdsl.language as tl

@blockdsl.jit
def größe(out):
\ttl.store(out, 7)
"""


def check_awkward_kernel(kernel):
    out = np.zeros(1, np.int32)
    kernel[(1,)](out)
    assert out[0] == 7
    assert kernel.compile(out, target="sm_90").asm["cubin"].startswith(b"\x7fELF")


def test_a_file_with_crlf_tabs_and_an_awkward_name(tmp_path):
    path = tmp_path / 'нр "a\\b" 核.py'
    path.write_bytes(SOURCE.replace("\n", "\r\n").encode())
    check_awkward_kernel(runpy.run_path(str(path))["größe"])


def test_a_folder_whose_name_is_not_utf8(tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / "kernel.py").write_text(SOURCE, encoding="utf-8")
    check_awkward_kernel(runpy.run_path(str(folder / "kernel.py"))["größe"])


@pytest.mark.parametrize(
    ("plain", "awkward"),
    [
        ("größe", "WARP_SZ"),
        ("größe", "vprintf"),
        ("@blockdsl.jit", "@(\n    blockdsl.jit\n)"),
        ("@blockdsl.jit", "\f@blockdsl.jit"),
    ],
)
def test_reserved_names_and_unusual_decorators(plain, awkward, tmp_path):
    (tmp_path / "kernel.py").write_text(SOURCE.replace(plain, awkward), encoding="utf-8")
    defined = runpy.run_path(str(tmp_path / "kernel.py"))
    check_awkward_kernel(defined.get(awkward) or defined["größe"])


def test_a_private_name_in_a_class():
    class Holder:
        @staticmethod
        @blockdsl.jit
        def kernel(__out):
            tl.store(__out, 7)

    check_awkward_kernel(Holder.kernel)


def test_a_notebook_cell(monkeypatch):
    name, scope = "<ipython-input-3-0123abcd>", {"__name__": "__main__"}
    monkeypatch.setitem(linecache.cache, name, (len(SOURCE), None, SOURCE.splitlines(True), name))
    exec(compile(SOURCE, name, "exec"), scope)
    check_awkward_kernel(scope["größe"])
