"""Each case runs in a process of its own, beside a package that poses as an installed Triton."""

import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run(tmp_path):
    installed = tmp_path / "site" / "triton"
    (installed / "experimental").mkdir(parents=True)
    for folder in (installed, installed / "experimental"):
        (folder / "__init__.py").write_text("")
    path = os.pathsep.join([str(installed.parent), *map(os.path.abspath, sys.path)])

    def run_script(text, *command):
        (tmp_path / "script.py").write_text(textwrap.dedent(text))
        result = subprocess.run(
            [sys.executable, *(command or ["-m", "blockdsl.compat", "script.py"])],
            cwd=tmp_path,
            env=os.environ
            | {"PYTHONPATH": path, "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
        )
        return result.stdout if result.returncode == 0 else result.stderr

    return run_script


@pytest.mark.parametrize("how", [["script.py"], ["-m", "script"]], ids=["file", "module"])
def test_an_unmodified_program(run, how):
    script = """
        import sys
        import numpy as np
        import triton
        import triton.language as tl
        from triton.language.extra.cuda.libdevice import tanh

        @triton.autotune([triton.Config({"BLOCK": b}, maxnreg=128) for b in (8, 32)], ["n"], rep=1)
        @triton.jit
        def kernel(x, out, n, BLOCK: tl.constexpr):
            i = tl.program_id(0) * BLOCK + tl.arange(0, triton.next_power_of_2(BLOCK))
            tl.store(out + i, tanh(tl.load(x + i, mask=i < n)), mask=i < n)

        if __name__ == "__main__":
            n = int(sys.argv[1])
            x, out = np.random.default_rng(0).random(n, "f4"), np.full(n, np.nan, "f4")
            kernel[lambda named: (triton.cdiv(n, named["BLOCK"]),)](x, out, n)
            print(np.allclose(out, np.tanh(x)))
    """
    assert run(script, "-m", "blockdsl.compat", *how, "50") == "True\n"


def test_what_is_absent_looks_absent(run):
    script = """
        import importlib.util
        import triton

        names = ["experimental", "tools.disasm", "backends.ascend", "language.extra.cann"]
        print([name for name in names if importlib.util.find_spec(f"triton.{name}")])
        print(hasattr(triton.compiler.compiler, "AttrsDescriptor"))
        print(all(map(importlib.util.find_spec, ["triton", "triton.language", "triton.runtime"])))
    """
    assert run(script) == "[]\nFalse\nTrue\n"


def test_what_is_absent_says_why(run):
    for line in "from triton.experimental import gluon", "import triton.profiler", "triton.nothing":
        error = run(f"import triton\n{line}").splitlines()[-1]
        assert "blockdsl stands in for Triton" in error and "docs/compatibility.md" in error


def test_plain_torch_compile_and_triton_op(run):
    script = """
        import torch, triton, triton.language as tl
        import torch._dynamo.variables.builder, torch.utils._triton

        device = "cuda" if torch.cuda.is_available() else "cpu"
        torch.utils._triton.has_triton = lambda: True  # as on a GPU, so Dynamo looks for Triton's
        names = set()
        triton.knobs.runtime.launch_enter_hook = lambda launch: names.add(launch.get()["name"][:10])

        @triton.autotune([triton.Config({"N": 8}, num_warps=w) for w in (1, 2)], [], rep=1)
        @triton.jit
        def double(x, y, N: tl.constexpr):
            tl.store(y + tl.arange(0, N), 2 * tl.load(x + tl.arange(0, N)))

        @torch.library.triton_op("example::double", mutates_args=())
        def operator(x: torch.Tensor) -> torch.Tensor:
            torch.library.wrap_triton(double)[(1,)](x, y := torch.empty_like(x))
            return y

        @torch.compile(fullgraph=True, options={"cpu_backend": "triton"})
        def function(x):
            double[lambda named: (8 // named["N"],)](operator(x) + 1, y := torch.empty_like(x))
            return y

        x = torch.randn(8, device=device)
        print(torch.allclose(function(x), 4 * x + 2), sorted(names))
    """
    assert run(script) == "True ['double', 'triton_poi']\n"


def test_torch_imports_it_and_the_driver_describes_the_machine(run):
    script = """
        import torch
        import torch._dynamo
        import torch._inductor.runtime.triton_heuristics
        from triton.runtime import driver

        backend = driver.active.get_current_target().backend
        print(backend == ("cuda" if torch.cuda.is_available() else "cpu"))
        print(driver.active.utils.get_device_properties(0)["multiprocessor_count"] > 0)
    """
    assert run(script) == "True\nTrue\n"


def test_the_binding_of_cublas(run):
    script = """
        import torch
        from triton._C.libtriton import nvidia

        device = "cuda" if torch.cuda.is_available() else "cpu"
        cublas = nvidia.cublas.CublasLt(torch.empty(16, dtype=torch.uint8, device=device))
        for dtype in torch.float16, torch.float8_e4m3fn:
            a, b = (torch.randint(-2, 3, (n, 64), device=device).to(dtype) for n in (32, 48))
            cublas.matmul(a, b, c := torch.full((32, 48), torch.nan, device=device).to(dtype))
            print(torch.equal(c.float(), (a.float() @ b.float().T).to(dtype).float()))
    """
    assert run(script) == "True\nTrue\n"


def test_install_twice_and_too_late(run):
    install = "import blockdsl.compat; blockdsl.compat.install()\n"
    assert run(install * 2 + "import triton; print(triton.__version__)", "script.py") == "3.7.1\n"
    assert "Triton is already imported" in run("import triton\n" + install, "script.py")


def test_usage(run):
    assert run("", "-m", "blockdsl.compat").startswith("usage:")
    assert "there is no file other.py" in run("", "-m", "blockdsl.compat", "other.py")


def test_an_allocator_is_accepted_and_never_called(run):
    script = """
        import blockdsl
        import numpy as np
        import triton
        import triton.language as tl

        @triton.jit
        def fill(out):
            tl.store(out, 7)

        blockdsl.set_allocator(lambda size, alignment, stream: print("called"))
        out = np.zeros(1, "i4")
        fill[(1,)](out)
        print(out[0], triton.set_allocator is blockdsl.set_allocator)
    """
    assert run(script) == "7 True\n"
