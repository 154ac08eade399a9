"""What reaches the driver, from Python and from an exported header. test_fake_gpu.py runs this."""

import ctypes
import dataclasses
import os
import struct
import subprocess
import types
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from cuda.bindings import driver as cuda

import blockdsl
import blockdsl.language as tl
from blockdsl._cli import main
from blockdsl.artifact import Accesses, Artifact, Interface
from blockdsl.kernels import compiled, translation
from blockdsl.runtime import arrays, counters, driver, timing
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
            "shape": (8,),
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


@blockdsl.jit
def wait_and_fill(out):
    tl.extra.cuda.gdc_wait()
    tl.store(out, 1)


def test_launch_attributes():
    def attributes(launch, **options):
        launch(Array(), **options)
        bits = ctypes.c_int.in_dll(LIBCUDA, "fake_attributes").value
        return [each.name[20:] for each in cuda.CUlaunchAttributeID if bits >> each.value & 1]

    assert attributes(launch_fill, launch_cooperative_grid=True) == ["COOPERATIVE"]
    assert attributes(wait_and_fill[(1,)], launch_pdl=True) == ["PROGRAMMATIC_STREAM_SERIALIZATION"]
    assert attributes(wait_and_fill[(1,)]) == attributes(launch_fill, launch_pdl=True) == []
    with pytest.raises(ValueError, match="room for only 14"):
        launch_fill(Array(), grid=(15,), launch_cooperative_grid=True)


def test_each_device_gets_its_target_and_context(record):
    launches = record("Q")
    with driver.device(0).current():
        before = int(cuda.cuCtxGetCurrent()[1])
        targets = [launch_fill(Array(device=d)).metadata.target for d in (1, 0, 1)]
        assert int(cuda.cuCtxGetCurrent()[1]) == before
    assert targets == ["sm_86", "sm_90", "sm_86"]
    assert [launch.device for launch in launches] == [1, 0, 1]


def test_torch_tensors_follow_the_current_stream(record, monkeypatch):
    import torch

    class Tensor(torch.Tensor):
        is_cuda = True

        def get_device(self):
            return 1

    streams = {1: 10}
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", streams.get, raising=False)
    arrays.torch_stream_getter.cache_clear()
    launches = record("Q")
    launch_fill(Tensor(64))
    streams[1] = 20
    launch_fill(Tensor(64))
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
        launch_fill(Array(device=5))


@pytest.mark.parametrize(("device", "target"), [(3, "sm_121"), (4, "sm_89")])
def test_later_gpus_get_their_cubin_or_else_ptx(record, device, target):
    launches = record("Q")
    assert launch_fill(Array(device=device)).metadata.target == target
    assert [launch.device for launch in launches] == [device]


@blockdsl.jit
def store_sum(x, stride, back):
    tl.store(x, stride + back)


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_a_header_runs_on_an_unknown_gpu(record, tmp_path, target):
    launches = record("Qii")
    from_c(store_sum, tmp_path, target=target, device=4)((2, 1), 4096, 5, 6)
    assert [(launch.device, launch.values) for launch in launches] == [(4, [4096, 5, 6])]


def test_a_header_has_no_ptx_if_its_kernel_needs_hopper(tmp_path):
    @blockdsl.jit
    def store_rank(x, stride, back):
        ptx = "mov.u32 $0, %cluster_ctarank;"
        tl.store(x, tl.inline_asm_elementwise(ptx, "=r", [], tl.int32, True, 1))

    with pytest.raises(RuntimeError, match="NO_BINARY_FOR_GPU"):
        from_c(store_rank, tmp_path, device=4)((2, 1), 4096, 5, 6)


def test_an_old_driver_is_refused_before_compiling(monkeypatch):
    monkeypatch.delattr(translation, "compile_module")
    monkeypatch.setattr(ctypes.c_int.in_dll(LIBCUDA, "fake_version"), "value", 12080)
    with pytest.raises(RuntimeError, match=r"is for CUDA 12\.8, .* ptxas 13\.\d+ .* CUDA 13\.0"):
        launch_fill(Array(), num_warps=7)


def test_info_lists_the_gpus(capsys):
    main(["info"])
    printed = capsys.readouterr().out
    assert "for CUDA 13.0" in printed
    assert "1: Fake 1, sm_86, target sm_86" in printed
    assert "2: Fake 2, sm_75, not supported" in printed
    assert "4: Fake 4, sm_150, target sm_89, as PTX" in printed


@pytest.mark.parametrize("stage", ["block", "linalg", "layouts", "gpu", "nvvm"])
def test_a_module_launches_as_its_source_does(record, stage):
    launches, out = record("Qiqf?d"), Array(stream=77)
    text = launch_fill(out, -5, launch_cooperative_grid=True).asm[stage]
    ctypes.c_int.in_dll(LIBCUDA, "fake_attributes").value = 0
    blockdsl.compile(text)[3, 2](out, -5, -(2**40), 0.5, True, 1, None, 0.1)
    assert launches[1] == launches[0]
    assert ctypes.c_int.in_dll(LIBCUDA, "fake_attributes").value


def test_timing_by_events():
    times = timing.measure(lambda: [launch_fill(Array()) for _ in range(2)], Place(0, 0), 0, 0)
    assert times == [2.0]


@pytest.fixture
def tiled(monkeypatch):
    """A kernel with a made-up compilation: persistent, in clusters of 2, with one tensor map."""

    def compile_module(bytecode, options):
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
            accesses=Accesses([], [0], False),
            stack_bytes=0,
            threads=256 if options.tma else 128,
            shared_bytes=200_000 if options.tma else 60_000,
            cluster=2 if options.tma else 1,
            persistent=True,
            tensor_maps=[recipe] * options.tma,
        )
        cubin = b"\x7fELFtma" if options.tma else b"\x7fELF..."
        return Artifact(interface, b"", cubin, "ptx", "", [], [])

    for module in (compiled, translation):
        monkeypatch.setattr(module, "compile_module", compile_module)

    @blockdsl.jit
    def kernel(x, stride, back):
        pass

    return kernel


def from_python(kernel, tmp_path):
    return lambda grid, address, stride, back: kernel[grid](Array(address), stride, back)


def from_c(kernel, tmp_path, signature=None, target="sm_90", device=0, **options):
    signature = signature or {"x": "*float16:16", "stride": "int32", "back": "int32"}
    blockdsl.export(kernel, tmp_path / "k", signature, target, **options)
    (tmp_path / "main.c").write_text(
        '#include "k.h"\n'
        "int run(unsigned x, unsigned y, uint64_t a, int64_t b, int64_t c) {\n"
        "  k_kernel kernel;\n"
        "  CUresult status = k_load(&kernel);\n"
        "  status = status ? status : k_launch(&kernel, 0, x, y, 1, a, b, c);\n"
        "  k_unload(&kernel);\n"
        "  return status;\n"
        "}\n"
    )
    flags = ["-Wall", "-Wextra", "-Werror", "-isystem", os.environ["CUDA_INCLUDE"], "main.c"]
    link = ["-shared", "-fPIC", f"-L{os.environ['LD_LIBRARY_PATH']}", "-l:libcuda.so.1"]
    subprocess.run(["cc", "-std=c99", *flags, *link, "-o", "main.so"], cwd=tmp_path, check=True)
    subprocess.run(["c++", "-fsyntax-only", "-xc++", *flags], cwd=tmp_path, check=True)
    run = ctypes.CDLL(tmp_path / "main.so").run

    def launch(grid, *arguments):
        with driver.device(device).current():
            status = run(*grid, *map(ctypes.c_int64, arguments))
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
    # Strides of zero, below zero and unaligned; an address that the driver refuses; NULL.
    cases = [(0, 3), (-8, 3), (12, 2), (8, 1000), (8, 256)]
    for stride, back in cases:
        launch((10, 9), 4096, stride, back)
    assert [each.values for each in launches] == [[4096, *case, 10, 9, 1] for case in cases]
    assert {(each.grid, each.threads) for each in launches} == {((14, 1, 1), 128)}


def test_addends_are_given_up_before_tma(record):
    @blockdsl.jit
    def add(a, c, out, K, a_down, c_down):
        m, n = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
        acc = tl.zeros((64, 64), tl.float32)
        for k in range(0, K, 64):
            x = tl.load(a + m * a_down + k + n)
            acc = tl.dot(x, x, acc)
        tl.atomic_add(out + m * 64 + n, acc + tl.load(c + m * c_down + n), sem="relaxed")

    def maps(*strides):
        arrays = [Array(i << 20) for i in (1, 2, 3)]
        kernel = add[(1,)](*arrays, 128, *strides, schedule={"producers": 1})
        return len(kernel.artifact.interface.tensor_maps)

    launches = record("")
    assert [maps(128, 64), maps(128, 0), maps(0, 0), maps(128, 64)] == [2, 1, 0, 2]
    assert len(launches) == 4


def test_tensor_maps_are_encoded_once(tiled):
    count = ctypes.c_int.in_dll(LIBCUDA, "fake_encodings")
    before = count.value
    for address in (8192, 16384, 8192, 16384):
        tiled[(1,)](Array(address), 40, 2)
    assert count.value - before == 2


def test_header_checks_the_signatures_promises(tiled, tmp_path):
    with pytest.raises(RuntimeError, match="INVALID_VALUE"):
        from_c(tiled, tmp_path)((1, 1), 4098, 24, 3)


def test_a_header_runs_the_general_variant_unless_allocations_prove_more(
    record, tmp_path, monkeypatch
):
    @blockdsl.jit
    def reverse(x, y, out):
        i = tl.arange(0, 1024)
        tl.store(out + 1023 - i, tl.load(x + i) + tl.load(y + i))

    def compile_and_mark(bytecode, options):
        artifact = compiled.compile_module(bytecode, options)
        marked = dataclasses.replace(artifact.interface, threads=7)
        is_general = b"block.overlaps" in bytecode and b"block.large" in bytecode
        return dataclasses.replace(artifact, interface=marked) if is_general else artifact

    monkeypatch.setattr(translation, "compile_module", compile_and_mark)
    launches = record("")
    launch = from_c(reverse, tmp_path, dict.fromkeys(["x", "y", "out"], "*float32:16"))
    a, b, c, huge = 2**20, 2**21, 2**22, 2**33
    for pointers in (a, b, c), (a, a, c), (a, b, a), (a, b, b + 64), (huge, b, c):
        launch((1, 1), *pointers)
    assert [each.threads for each in launches] == [128, 128, 7, 7, 7]


def counter(name):
    return ctypes.c_int.in_dll(LIBCUDA, name)


def test_a_cubin_is_loaded_once():
    launch_fill(Array())
    before = counter("fake_loads").value
    blockdsl.jit(fill.fn)[(1,)](Array(), 5, -(2**40), 0.5, True, 1, None, 0.1, BLOCK=64)
    assert counter("fake_loads").value == before


@blockdsl.jit
def lower_square(x, stride, back):
    """Each program's loop is longer than the one before."""
    i = tl.arange(0, 64)
    tile, acc = i[:, None] * 64 + i[None, :], tl.zeros((64, 64), tl.float32)
    for k in range(tl.program_id(0) + back):
        a = tl.load(x + k * 4096 + tile)
        acc = tl.dot(a, a, acc)
    tl.atomic_add(x - stride, tl.sum(acc).to(tl.float16), sem="relaxed")


@pytest.fixture
def dynamic(record):
    """Launches on a GPU that has no counters yet. Gives the launch, with its `counter`."""
    launches, allocations = record("QiiiiiQ", maps=1), counter("fake_allocations").value

    def launch(grid, stream):
        lower_square[grid](Array(stream=stream), 5, 3, schedule={"dynamic": 1})
        assert launches[-1].values[3:6] == [*grid, 1]
        return types.SimpleNamespace(**vars(launches[-1]), counter=launches[-1].values[6])

    with driver.device(0).current():
        yield launch
    counters.of.cache_clear()
    counter("fake_allocations").value = allocations


def test_each_stream_gets_one_zeroed_counter(dynamic, monkeypatch):
    counter("fake_fills").value = 0
    launches = []
    for stream, zeroed_on in (5, 5), (6, 6), (5, 6):
        launches.append(dynamic((10, 9), stream))
        assert counter("fake_fill_stream").value == zeroed_on
    monkeypatch.setattr(counter("fake_stream_generation"), "value", 1)
    launches.append(dynamic((10, 9), 5))
    first, second, again, reborn = (launch.counter for launch in launches)
    assert again == first
    assert len({first, second, reborn} - {0}) == counter("fake_fills").value == 3
    assert all(ctypes.c_uint32.from_address(each.counter).value == 0 for each in launches)
    assert {launch.grid for launch in launches} == {(14, 1, 1)}


def test_without_a_counter_each_program_gets_a_block(dynamic, monkeypatch):
    def outcome(grid, stream):
        launch = dynamic(grid, stream)
        return bool(launch.counter), launch.grid[0]

    monkeypatch.setattr(counters, "_MOST_STREAMS", 1)
    assert outcome((7, 2), 5) == (False, 14)  # All fit at once.
    assert outcome((10, 9), 99) == (False, 90)  # It is capturing.
    assert outcome((5, 3), 5) == (True, 14)
    assert outcome((10, 9), 6) == (False, 90)  # No counter is left.


def test_the_first_counter_leaves_another_streams_capture_alone(dynamic, monkeypatch):
    monkeypatch.setattr(counter("fake_capture_elsewhere"), "value", 1)
    assert dynamic((10, 9), 5).counter
    with pytest.raises(RuntimeError, match="CAPTURE_UNSUPPORTED"):  # The usual mode is back.
        driver.call("cuMemAlloc", 4)


def test_a_header_launches_a_dynamic_kernel_without_a_counter(record, tmp_path):
    launches, schedule = record("QiiiiiQ", maps=1), {"dynamic": 1}
    lower_square[10, 9](Array(stream=99), 5, 3, schedule=schedule)
    from_c(lower_square, tmp_path, schedule=schedule)((10, 9), 4096, 5, 3)
    captured, exported = launches
    assert (exported.grid, exported.values[3:7]) == ((90, 1, 1), [10, 9, 1, 0])
    assert vars(exported) == vars(captured) | {"stream": 0}


def waits_during(launch):
    """Who waited for which stream, and whether that was after the kernel was queued."""
    counter("fake_wait_count").value = 0
    launch()
    table = (ctypes.c_int64 * 3 * 64).in_dll(LIBCUDA, "fake_waits")
    total = counter("fake_launches").value
    return [(a, b, count == total) for a, b, count in table[: counter("fake_wait_count").value]]


def test_every_launch_is_ordered_with_the_streams_of_all_its_arrays(record):
    launches = record("")
    for first, second in (5, 6), (5, 7), (1, 7):
        waits = waits_during(
            partial(increment[(1,)], Array(stream=first), Array(8192, stream=second))
        )
        own = launches[-1].stream
        assert own == (0 if first == 1 else first)
        assert waits == [(own, second, False), (second, own, True)]
    assert not waits_during(partial(increment[(1,)], Array(stream=5), Array(8192, stream=5)))


def test_an_array_that_names_no_stream_is_told_of_ours_and_awaited():
    class Jax(Array):
        def __dlpack__(self, stream, **_):
            told.append(stream)

    told, pending = [], Jax()
    del pending.__cuda_array_interface__["stream"]
    for stream, own in (5, 5), (None, 0):
        waits = waits_during(partial(increment[(1,)], pending, Array(8192, stream=stream)))
        assert waits == [(-1, own, True)]
    assert told == [5, 1]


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
    assert len(launches) == 2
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


@pytest.mark.parametrize("free_bytes", [2**20, 8], ids=["on the GPU", "on the host"])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, 1:4], np.s_[::2, ::-2, 1::3]])
def test_tuning_restores_just_the_elements_of_a_view(free_bytes, part):
    @blockdsl.jit
    def kernel(x, N: tl.constexpr):
        tl.store(x, tl.load(x) + N)

    def overwrite_everything(call, quantiles):
        assert counter("fake_allocations").value == (free_bytes > 8)
        whole[...] = -1
        return 1.0

    whole = np.arange(6 * 7 * 8, dtype=np.int32).reshape(6, 7, 8)
    expected = np.full_like(whole, -1)
    expected[part] = whole[part]
    ctypes.c_size_t.in_dll(LIBCUDA, "fake_free_bytes").value = free_bytes
    configs = [blockdsl.Config({"N": n}) for n in (1, 2)]
    blockdsl.autotune(configs, [], do_bench=overwrite_everything)(kernel)[(1,)](
        Disguised(whole[part])
    )
    np.testing.assert_array_equal(whole, expected)
    assert counter("fake_allocations").value == 0
