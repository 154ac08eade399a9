"""`blockdsl.export` and `blockdsl compile`. fake_gpu/cases.py checks what a header launches."""

import subprocess
from pathlib import Path

import pytest
import torch
from cuda.pathfinder import find_nvidia_header_directory
from runtime.kernels import copy

import blockdsl
from blockdsl._cli import main

EXAMPLE = str(Path(__file__).parents[3] / "examples" / "matmul.py")
SIGNATURE = [*(f"{p}=*float16:16" for p in "abc"), *(f"{n}=int32:16+" for n in "MNK")]
TILE = ["BM=128", "BN=128", "BK=64", "--num-warps", "8"]

PROGRAM = """
#include "product.h"
#include <stdio.h>
enum { M = 208, N = 304, K = 144 };
#define TRY(call) if ((call) != CUDA_SUCCESS) return __LINE__
int main(void) {
  static uint16_t host[M * K + K * N + M * N];
  CUcontext context;
  CUdeviceptr a;
  product_kernel kernel;
  TRY(fread(host, sizeof host, 1, stdin) == 1 ? cuInit(0) : CUDA_ERROR_UNKNOWN);
  TRY(cuDevicePrimaryCtxRetain(&context, 0));
  TRY(cuCtxSetCurrent(context));
  TRY(cuMemAlloc(&a, sizeof host));
  TRY(cuMemcpyHtoD(a, host, sizeof host));
  CUdeviceptr b = a + 2 * M * K, c = b + 2 * K * N;
  TRY(product_load(&kernel));
  TRY(product_launch(&kernel, NULL, 2, 3, 1, a, b, c, M, N, K));
  TRY(cuMemcpyDtoH(host, c, 2 * M * N));
  product_unload(&kernel);
  return fwrite(host, 2 * M * N, 1, stdout) != 1;
}
"""


def build(folder, target, *flags):
    output = ["--target", target, "-o", str(folder / "product")]
    main(["compile", EXAMPLE, "matmul_tiles", *SIGNATURE, *TILE, *output])
    (folder / "main.c").write_text(PROGRAM)
    include = find_nvidia_header_directory("cudart")
    command = ["cc", "-Wall", "-Wextra", "-Werror", "-isystem", include, "main.c", *flags]
    subprocess.run(command, cwd=folder, check=True)


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_the_header_compiles(tmp_path, target):
    build(tmp_path, target, "-c")
    assert (tmp_path / "product.cubin").read_bytes().startswith(b"\x7fELF")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("from_ptx", [False, True], ids=["cuda", "cuda, from PTX"])
def test_a_c_program_multiplies(tmp_path, from_ptx):
    major = torch.cuda.get_device_capability()[0]
    if from_ptx and major < 9:
        pytest.skip("needs a GPU that runs sm_89's PTX")
    target = "sm_110" if from_ptx else f"sm_{major}0"
    driver = next(w for w in Path("/proc/self/maps").read_text().split() if "/libcuda.so" in w)
    build(tmp_path, target, driver, "-o", "main")
    a, b = torch.randn(208, 144).half(), torch.randn(144, 304).half()
    poison = torch.full((208, 304), float("nan")).half()
    data = b"".join(tensor.numpy().tobytes() for tensor in (a, b, poison))
    output = subprocess.run([tmp_path / "main"], input=data, stdout=subprocess.PIPE, check=True)
    c = torch.frombuffer(bytearray(output.stdout), dtype=torch.float16).view(208, 304)
    torch.testing.assert_close(c.double(), a.double() @ b.double(), atol=1e-2, rtol=2e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"src": "*fp16"}, "'\\*fp16', given for 'src', is no type"),
        ({"n": "float32:16"}, "makes a promise that its type cannot"),
        ({"n": "float16"}, "C has no type for 'n'"),
        ({"m": "int32"}, "copy has no parameter 'm'"),
    ],
)
def test_bad_signatures(tmp_path, changes, message):
    signature = {"src": "*float16", "dst": "*float16", "n": "int32"} | changes
    with pytest.raises((TypeError, ValueError), match=message):
        blockdsl.export(copy, tmp_path / "copy", signature)


def test_the_command_reads_values_as_a_launch_would(tmp_path, capsys):
    (tmp_path / "show.py").write_text(
        "import blockdsl, blockdsl.language as tl\n"
        "@blockdsl.jit\n"
        "def show(n, FLAG: tl.constexpr):\n"
        "    tl.static_print(n // 2, FLAG)\n"
    )
    output = ["-o", str(tmp_path / "show")]
    main(["compile", str(tmp_path / "show.py"), "show", "n=-7", "FLAG=false", *output])
    assert capsys.readouterr().out.startswith("-3 False\n")


def test_a_name_that_is_not_an_identifier(tmp_path):
    with pytest.raises(ValueError, match="must be a C identifier"):
        blockdsl.export(copy, tmp_path / "a; b", {})


def test_the_command_reports_mistakes_without_a_traceback(capsys):
    with pytest.raises(SystemExit, match="blockdsl: the signature lacks the parameter 'BM'"):
        main(["compile", EXAMPLE, "matmul_tiles", *SIGNATURE])
    with pytest.raises(SystemExit):
        main(["compile", EXAMPLE, "matmul"])
    assert "has no @jit function matmul" in capsys.readouterr().err
