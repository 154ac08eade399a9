"""What reaches the driver, from Python and from an exported header. test_fake_gpu.py runs this."""

import ctypes
import importlib
import os
import struct
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda.bindings import driver as cuda

import blockdsl
import blockdsl.language as tl
from blockdsl.runtime import arrays, driver, timing
from blockdsl.runtime.compiled import Artifact, CompiledKernel, Interface
from blockdsl.runtime.place import Place

LIBCUDA = ctypes.CDLL("libcuda.so.1")
POINTER = ctypes.POINTER
ON_LAUNCH = ctypes.CFUNCTYPE(
    None,
    ctypes.c_int,
    ctypes.c_int,
    POINTER(ctypes.c_uint),
    ctypes.c_size_t,
    POINTER(ctypes.c_void_p),
)


class Array:
    def __init__(self, offset=4096, device=0, stream=None, read_only=False):
        self.address = (device << 40) + offset
        self.__cuda_array_interface__ = {
            "typestr": "<f2",
            "data": (self.address, read_only),
            "stream": stream,
        }


@pytest.fixture
def record():
    """Collects each launch, reading its parameters by the given `struct` formats."""
    callbacks = []
    hook = ctypes.c_void_p.in_dll(LIBCUDA, "fake_on_launch")

    def start(formats, maps=0):
        launches = []

        def on_launch(device, uses_tma, shape, stream, parameters):
            values = []
            for i, form in enumerate([*formats, *["8Q"] * (maps * uses_tma)]):
                value = struct.unpack(form, ctypes.string_at(parameters[i], struct.calcsize(form)))
                values.append(value if len(value) > 1 else value[0])
            launches.append(
                types.SimpleNamespace(
                    device=device,
                    grid=tuple(shape[:3]),
                    threads=shape[3],
                    shared=shape[4],
                    stream=stream,
                    values=values,
                )
            )

        callbacks.append(ON_LAUNCH(on_launch))
        hook.value = ctypes.cast(callbacks[-1], ctypes.c_void_p).value
        return launches

    yield start
    hook.value = None


@blockdsl.jit
def fill(out, n, big, scale, flag, one, missing, wide: tl.float64, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK) * one
    tl.store(out + i, tl.where(flag, big * scale, wide), mask=i < n)


def launch_fill(out, n=5, grid=(3, 2), **options):
    return fill[grid](out, n, -(2**40), 0.5, True, 1, None, 0.1, BLOCK=64, **options)


def test_parameters_and_shape(record):
    launches, out = record("Qiqf?d"), Array(stream=77)
    compiled = launch_fill(out, -5, num_warps=2)
    launch_fill(out, grid=(3, 0))
    (launch,) = launches
    assert launch.values == [out.address, -5, -(2**40), 0.5, True, 0.1]
    assert (launch.grid, launch.threads, launch.stream) == ((3, 2, 1), 64, 77)
    assert compiled.metadata.target == "sm_90"


def test_each_device_gets_its_target_and_context(record):
    launches = record("Q")
    with driver.device(0).current():
        before = int(cuda.cuCtxGetCurrent()[1])
        targets = [launch_fill(Array(device=d)).metadata.target for d in (1, 0, 1)]
        assert int(cuda.cuCtxGetCurrent()[1]) == before
    assert targets == ["sm_86", "sm_90", "sm_86"]
    assert [launch.device for launch in launches] == [1, 0, 1]


def test_torch_tensors_follow_the_current_stream(record, monkeypatch):
    class Tensor:
        dtype, is_cuda = "torch.float16", True

        def data_ptr(self):
            return 4096

        def get_device(self):
            return 1

    streams = {1: 10}
    bindings = types.SimpleNamespace(_cuda_getCurrentRawStream=streams.get)
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor, _C=bindings))
    arrays.torch_stream_getter.cache_clear()
    launches = record("Q")
    launch_fill(Tensor())
    streams[1] = 20
    launch_fill(Tensor())
    assert [(launch.device, launch.stream) for launch in launches] == [(1, 10), (1, 20)]


def test_threads_do_not_share_parameters(record):
    launches = record("Qi")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: launch_fill(Array(16 * n), 2 * n + 1, (n,)), range(1, 500)))
    seen = sorted((launch.grid[0], *launch.values) for launch in launches)
    assert seen == [(n, 16 * n, 2 * n + 1) for n in range(1, 500)]


def test_refusals():
    with pytest.raises(RuntimeError, match="this GPU is sm_75"):
        launch_fill(Array(device=2))
    with pytest.raises(ValueError, match="65535"):
        launch_fill(Array(), grid=(1, 65536))
    with pytest.raises(ValueError, match="stores to 'out', which is a read-only"):
        launch_fill(Array(read_only=True))
    with pytest.raises(ValueError, match="'out' is on cuda:0 and 'n' is on cuda:1"):
        launch_fill(Array(), Array(device=1))
    with pytest.raises(RuntimeError, match="cuDeviceGet failed: refused by the fake driver"):
        launch_fill(Array(device=3))


def test_timing_by_events():
    times = timing.measure(lambda: [launch_fill(Array()) for _ in range(2)], Place(0, 0), 0, 0)
    assert times == [2.0]


@pytest.fixture
def tiled(monkeypatch):
    """A kernel with a made-up compilation: persistent, in clusters of 2, with one tensor map."""

    def compile_kernel(source, arguments, options, key):
        recipe = {
            "element_bytes": 2,
            "swizzle_bytes": 128,
            "extents": [2**31, 50],
            "box": [64, 8],
            "address": [[1, 0], [-2, 1, 2]],
            "strides": [[[2, 1]]],
        }
        interface = Interface(
            name="kernel",
            parameters=["!block.ptr<f16>", "i32", "i32"],
            written=[0],
            stack_bytes=0,
            threads=256 if options.tma else 128,
            shared_bytes=200_000 if options.tma else 60_000,
            cluster=2 if options.tma else 1,
            persistent=True,
            tensor_maps=[recipe] * options.tma,
        )
        cubin = b"\x7fELFtma" if options.tma else b"\x7fELF..."
        return CompiledKernel(Artifact(interface, b"", cubin, "ptx", "", [], []), options)

    for module in ("specialization", "export"):
        patched = importlib.import_module(f"blockdsl.runtime.{module}")
        monkeypatch.setattr(patched, "compile_kernel", compile_kernel)

    @blockdsl.jit
    def kernel(x, stride, back):
        pass

    return kernel


def from_python(kernel, tmp_path):
    return lambda grid, address, stride, back: kernel[grid](Array(address), stride, back)


def from_c(kernel, tmp_path):
    blockdsl.export(
        kernel, tmp_path / "k", {"x": "*float16:16", "stride": "int32", "back": "int32"}
    )
    (tmp_path / "main.c").write_text(
        '#include "k.h"\n'
        "int run(unsigned x, unsigned y, CUdeviceptr address, int stride, int back) {\n"
        "  k_kernel kernel;\n"
        "  CUresult status = k_load(&kernel);\n"
        "  status = status ? status : k_launch(&kernel, 0, x, y, 1, address, stride, back);\n"
        "  k_unload(&kernel);\n"
        "  return status;\n"
        "}\n"
    )
    flags = ["-Wall", "-Wextra", "-Werror", "-isystem", os.environ["CUDA_INCLUDE"], "main.c"]
    link = ["-shared", "-fPIC", f"-L{os.environ['LD_LIBRARY_PATH']}", "-l:libcuda.so.1"]
    subprocess.run(["cc", "-std=c99", *flags, *link, "-o", "main.so"], cwd=tmp_path, check=True)
    subprocess.run(["c++", "-fsyntax-only", "-xc++", *flags], cwd=tmp_path, check=True)
    run = ctypes.CDLL(tmp_path / "main.so").run

    def launch(grid, address, stride, back):
        with driver.device(0).current():
            status = run(*grid, ctypes.c_uint64(address), stride, back)
        driver.check("k_launch", status)

    return launch


@pytest.mark.parametrize("make_launcher", [from_python, from_c])
def test_persistent_grids_and_tensor_maps(record, tiled, make_launcher, tmp_path):
    launches, launch = record("Qiiiii", maps=1), make_launcher(tiled, tmp_path)
    launch((3, 1), 4096, 24, 3)
    launch((10, 9), 4096, 24, -3)
    launch((0, 9), 4096, 24, 3)
    few, many = launches
    tensor_map = (1, 3, 4096 - 2 * 24 * 3, 48, 2**31, 50, 64, 8)
    assert few.values == [4096, 24, 3, 3, 1, 1, tensor_map]
    assert (few.grid, few.threads, few.shared) == ((4, 1, 1), 256, 200_000)
    assert (many.grid, many.values[3:6]) == ((6, 1, 1), [10, 9, 1])
    assert many.values[6][2] == 4096 + 2 * 24 * 3


@pytest.mark.parametrize("make_launcher", [from_python, from_c])
def test_what_tma_cannot_address_takes_the_other_variant(record, tiled, make_launcher, tmp_path):
    launches, launch = record("Qiiiii", maps=1), make_launcher(tiled, tmp_path)
    # Strides of zero, below zero and unaligned; an address that the driver refuses.
    cases = [(0, 3), (-8, 3), (12, 2), (8, 1000)]
    for stride, back in cases:
        launch((10, 9), 4096, stride, back)
    assert [each.values for each in launches] == [[4096, *case, 10, 9, 1] for case in cases]
    assert {(each.grid, each.threads) for each in launches} == {((14, 1, 1), 128)}


def test_tensor_maps_are_encoded_once(tiled):
    count = ctypes.c_int.in_dll(LIBCUDA, "fake_encodings")
    before = count.value
    for address in (8192, 16384, 8192, 16384):
        tiled[(1,)](Array(address), 40, 2)
    assert count.value - before == 2


def test_header_checks_the_signatures_promises(tiled, tmp_path):
    with pytest.raises(RuntimeError, match="INVALID_VALUE"):
        from_c(tiled, tmp_path)((1, 1), 4098, 24, 3)


class Disguised:
    """A numpy array that claims to be on the first GPU."""

    def __init__(self, array, stream=None):
        self.__cuda_array_interface__ = array.__array_interface__ | {"stream": stream}

    def __dlpack_device__(self):
        return 2, 0


@blockdsl.jit
def increment(src, dst):
    tl.store(dst + tl.program_id(0), tl.load(src + tl.program_id(0)) + 1)


def test_a_checked_launch_rehearses_on_a_copy(record, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")
    launches, x = record("QQ"), np.zeros(16, np.int32)
    low, middle, high = (Disguised(x[start : start + 8]) for start in (0, 4, 8))
    increment[(8,)](low, high)
    with pytest.raises(blockdsl.CheckError, match=r"program \(8, 0, 0\) loads `src` at offset 8"):
        increment[(9,)](low, high)
    with pytest.raises(blockdsl.CheckError, match=r"race: program \(4, 0, 0\) loads `src`"):
        increment[(8,)](low, middle)
    with pytest.warns(RuntimeWarning, match="capturing a CUDA graph"):
        increment[(9,)](Disguised(x[:8], stream=99), high)
    assert [each.grid[0] for each in launches] == [8, 9]
    assert launches[0].values == [x.ctypes.data, x.ctypes.data + 32]
    assert not x.any()


def test_inline_ptx_is_launched_unchecked(record, monkeypatch):
    @blockdsl.jit
    def lane(out):
        tl.store(out, tl.inline_asm_elementwise("mov.u32 $0, 1;", "=r", [], tl.int32, True, 1))

    monkeypatch.setenv("BLOCKDSL_CHECK", "1")
    launches = record("Q")
    with pytest.warns(RuntimeWarning, match="lane is launched unchecked: it does not compile"):
        lane[(1,)](Disguised(np.zeros(1, np.int32)))
    assert len(launches) == 1
