"""How a launch's arguments reach the kernel, and which of them share compiled code."""

import collections
import gc
import math
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import torch
from runtime.kernels import copy, fresh, put

import blockdsl
import blockdsl.language as tl


@pytest.mark.parametrize(
    "value", [0, 1, -1, 16, -32, 2**31 - 1, 2**31, -(2**31) - 1, -(2**63), True, np.int16(-7)]
)
def test_integers(device, value):
    out = torch.full((1,), 99, device=device)
    put[(1,)](out, value)
    assert out.item() == value


def test_an_integer_above_int64_is_unsigned():
    out = np.zeros(1, np.uint64)
    put[(1,)](out, 2**64 - 3)
    assert out[0] == 2**64 - 3


@pytest.mark.parametrize("value", [0.1, -1e300, math.inf, math.nan, np.float16(1.5)])
def test_a_float_is_float32(device, value):
    out = torch.full((1,), 99, dtype=torch.float64, device=device)
    put[(1,)](out, value)
    expected = torch.tensor([float(value)], dtype=torch.float64).float().double()
    torch.testing.assert_close(out.cpu(), expected, atol=0, rtol=0, equal_nan=True)


def test_annotations_fix_the_type(device):
    @blockdsl.jit
    def kernel(out, a: tl.float64, b: tl.float16, c: tl.bfloat16, d: tl.int64, e: tl.uint8):
        tl.static_assert(d.dtype == tl.int64)
        tl.store(out, a)
        tl.store(out + 1, b)
        tl.store(out + 2, c)
        tl.store(out + 3, d << 40)
        tl.store(out + 4, e)

    out = torch.full((5,), math.nan, dtype=torch.float64, device=device)
    kernel[(1,)](out, 0.1, 0.1, 0.1, 1, 200)
    tenth = torch.tensor(0.1)
    assert out.tolist() == [0.1, tenth.half().item(), tenth.bfloat16().item(), 2**40, 200]


def test_tuples_none_defaults_and_awkward_names(device):
    Pair = collections.namedtuple("Pair", ["first", "second"])

    @blockdsl.jit
    def kernel(grid, type, values, größe=3, *, int: tl.constexpr = 5):
        tl.static_assert(type is None)
        tl.store(grid[0], values.first + values.second[0] * values.second[1])
        tl.store(grid[1], größe * int)

    out = torch.zeros(2, device=device)
    kernel[(1,)]((out, out[1:]), None, Pair(1, (2.5, 4)))
    assert out.tolist() == [11, 15]


def test_which_values_share_code():
    x, y = torch.zeros(2, 64)
    kernel = fresh(copy)
    variants = [kernel[(1,)](x, y, n) for n in (1, 16, 7, -7, -16, 2**32)]
    variants.append(kernel[(1,)](x[1:], y, 7))
    variants.append(kernel[(1,)](x, y, 7, num_warps=2))
    assert len(set(variants)) == len(variants)
    assert kernel[(1,)](x[4:], y.numpy()[32:], 0) is variants[1]
    assert kernel[(1,)](n=9, dst=y, src=x, BLOCK=32) is variants[2]


def test_do_not_specialize():
    x, y = torch.zeros(2, 64)
    kernel = fresh(copy, do_not_specialize=["n", 0])
    assert len({kernel[(1,)](x[n % 2 :], y, n) for n in (1, 16, 7, -7)}) == 1
    kernel = fresh(copy, do_not_specialize_on_alignment=["n"])
    assert kernel[(1,)](x, y, 16) is kernel[(1,)](x, y, 7) is not kernel[(1,)](x, y, 1)


def test_equal_constants_of_different_kinds_do_not_share_code():
    @blockdsl.jit
    def kernel(out, VALUE: tl.constexpr):
        tl.store(out, VALUE[0])

    out = np.zeros(1, np.float32)
    assert len({kernel[(1,)](out, (value,)) for value in (1, 1.0, True, 0.0, -0.0)}) == 5
    assert np.signbit(out[0])


SCALE = tl.constexpr(2)


def test_a_changed_global_recompiles(monkeypatch):
    @blockdsl.jit
    def kernel(out):
        tl.store(out, SCALE)

    out = np.zeros(2, np.int32)
    kernel[(1,)](out)
    monkeypatch.setitem(globals(), "SCALE", tl.constexpr(3))
    kernel[(1,)](out)
    assert out[0] == 3


class DLPackOnly:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldDLPackOnly:
    def __init__(self, array):
        self.__dlpack__ = lambda: array.__dlpack__()


class InterfaceOnly:
    def __init__(self, array):
        self.__array_interface__ = array.__array_interface__


@pytest.mark.parametrize("wrap", [np.asarray, DLPackOnly, OldDLPackOnly, InterfaceOnly])
@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int64, np.float16])
def test_array_protocols(wrap, dtype):
    src, dst = np.random.default_rng(0).integers(0, 3, 21).astype(dtype), np.full(20, 9.0)
    copy[(1,)](wrap(src[1:]), wrap(dst), 20)
    np.testing.assert_array_equal(dst, src[1:])


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_floats(name):
    tensor = torch.randn(20).to(getattr(torch, name))
    array = tensor.float().numpy().astype(getattr(ml_dtypes, name))
    for src in (tensor, DLPackOnly(tensor), array):
        dst = torch.full((20,), math.nan)
        copy[(1,)](src, dst, 20)
        assert torch.equal(dst, tensor.float())


def test_a_grid_function_sees_the_arguments(device):
    src, dst = torch.randn(100, device=device), torch.full((100,), math.nan, device=device)
    copy[lambda named: [blockdsl.cdiv(named["n"], named["BLOCK"])]](src, dst, 100)
    assert torch.equal(dst, src)


def test_program_ids_cover_the_grid(device):
    @blockdsl.jit
    def kernel(out):
        row = tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
        at = row * tl.num_programs(2) + tl.program_id(2)
        tl.store(out + at, at)

    out = torch.full((30,), -1, device=device)
    kernel[(2, 0, 5)](out)
    assert (out == -1).all()
    kernel[(2, np.int64(3), 5, 1)](out)
    assert out.tolist() == list(range(30))


def test_launches_from_several_threads(device):
    kernel, src = fresh(copy), torch.randn(32, 1000, device=device)
    dst = torch.full_like(src, math.nan)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: kernel[(32,)](src[i], dst[i], 1000, 32 << i % 3), range(32)))
    assert torch.equal(dst, src)


def test_a_launch_keeps_no_array_alive():
    out = torch.zeros(1)
    fresh_put, reference = fresh(put), weakref.ref(out)
    fresh_put[(1,)](out, 2)
    del out
    gc.collect()
    assert reference() is None


def test_emulation_is_chosen_at_each_launch(monkeypatch):
    out = torch.zeros(1)
    for target in ("sm_80", "", "sm_90"):
        monkeypatch.setenv("BLOCKDSL_EMULATE", target)
        assert put[(1,)](out, 2).metadata.target == (target or "cpu")


def test_import_leaves_torch_and_cuda_alone():
    code = "import sys, blockdsl; print([m for m in ('torch', 'cuda') if m in sys.modules])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "[]\n", result.stderr


class Borrowed:
    def __init__(self, tensor):
        self.dtype, self.data_ptr, self._tensor = tensor.dtype, tensor.data_ptr, tensor


def test_an_object_with_only_an_address_may_overlap_anything(device):
    @blockdsl.jit
    def reverse(x, y):
        at = tl.arange(0, 512)
        tl.store(y + 511 - at, tl.load(x + at))

    x = torch.randn(512, device=device)
    expected = x.flip(0)
    configs = [blockdsl.Config({}, num_warps=count) for count in (2, 4)]
    blockdsl.autotune(configs, [])(reverse)[(1,)](x, Borrowed(x))
    assert torch.equal(x, expected)


def test_reinterpreted_arrays(device):
    x, out = torch.randn(32, device=device), torch.zeros(64, dtype=torch.int32, device=device)
    copy[(1,)](blockdsl.reinterpret(x, tl.int32), out, 32)
    assert torch.equal(out[:32], x.view(torch.int32))
    copy[(2,)](blockdsl.reinterpret(x, torch.int16), out, 64)
    assert torch.equal(out, x.view(torch.int16).int())
    assert blockdsl.reinterpret(blockdsl.reinterpret(x, tl.int32), torch.float32) is x


@pytest.mark.parametrize(
    "stand_in", [torch.float16, blockdsl.MockTensor(tl.float16), torch.empty(9).half().to("meta")]
)
def test_stand_ins_compile_what_arrays_would(stand_in):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, out = torch.randn(2, 32, device=device).half()
    kernel = fresh(copy)
    compiled = kernel.warmup(stand_in, stand_in, 32, grid=(1,))
    assert kernel.warmup(x, stand_in, 32) is compiled is kernel[(1,)](x, out, 32)
    with pytest.raises(TypeError, match="argument 'src'"):
        kernel[(1,)](stand_in, out, 32)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_pinned_memory_beside_a_gpus(device):
    x, out = torch.randn(32), torch.zeros(32, device=device)
    for _ in range(2):
        copy[(1,)](pinned := x.pin_memory(), out, 32)
        assert torch.equal(out.cpu(), pinned)
    with pytest.raises(ValueError, match="must be on one device"):
        copy[(1,)](x, out, 32)
