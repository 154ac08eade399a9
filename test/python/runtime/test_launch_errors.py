import os

import numpy as np
import pytest
import torch
from runtime.kernels import copy, put
from runtime.test_arguments import DLPackOnly
from torch._subclasses import FakeTensorMode

import blockdsl
import blockdsl.language as tl

X = torch.zeros(32)


@pytest.mark.parametrize(
    ("args", "keywords", "error", "message"),
    [
        ((X, X), {}, TypeError, r"copy\(\) missing 1 required positional argument: 'n'"),
        (
            (X, X, 3, 32, 5),
            {},
            TypeError,
            r"copy\(\) takes 4 positional arguments, but 5 were given",
        ),
        ((X, X, 3), {"n": 3}, TypeError, "multiple values for argument 'n'"),
        ((X, X, 3), {"BLOK": 3}, TypeError, "'BLOK' is neither a parameter .*BLOCK"),
        ((X, {}, 3), {}, TypeError, "argument 'dst' of copy: a kernel cannot take a dict"),
        ((X, X, 3j), {}, TypeError, "argument 'n' of copy: a kernel cannot take a complex"),
        ((X, X, 2**64), {}, ValueError, "argument 'n' of copy: 18446744073709551616 does not fit"),
        ((X, X, 3, X), {}, TypeError, "argument 'BLOCK' of copy: an array cannot be"),
        ((X.cfloat(), X, 3), {}, TypeError, "argument 'src' .* no element type complex64"),
        ((np.zeros(3, ">f4"), X, 3), {}, TypeError, "no element type >f4"),
        ((X.to("meta"), X, 3), {}, TypeError, "argument 'src' .* a meta tensor"),
        ((X.to_sparse(), X, 3), {}, TypeError, "argument 'src' of copy"),
        ((X, X, 3), {"num_warps": 0}, ValueError, "num_warps must be from 1 to 32, not 0"),
        ((X, X, 3), {"num_warps": 33}, blockdsl.OutOfResources, "needs 33, and the limit is 32"),
        ((X, X, 3), {"num_warps": "4}"}, TypeError, "num_warps must be an integer"),
        ((X, X, 3), {"num_stages": [2]}, TypeError, "num_stages must be an integer"),
    ],
)
def test_bad_arguments(args, keywords, error, message):
    with pytest.raises(error, match=message):
        copy[(1,)](*args, **keywords)


@pytest.mark.parametrize("grid", [4, None, (), (1, 1, 1, 2), (1.5,), "1", {1}, lambda named: 3])
def test_a_grid_of_the_wrong_form(device, grid):
    with pytest.raises(TypeError, match="a grid is a tuple of 1 to 3 integers"):
        put[grid](X.to(device), 2)


@pytest.mark.parametrize("grid", [(-1,), (2**31,), (1, 2**31), (0, 1, -1)])
def test_a_grid_out_of_range(device, grid):
    with pytest.raises(ValueError, match="must lie between"):
        put[grid](X.to(device), 2)


@pytest.mark.parametrize("wrap", [np.asarray, DLPackOnly])
def test_only_a_store_to_a_read_only_array_is_refused(wrap):
    frozen, dst = np.arange(8, dtype=np.float32), np.zeros(8, np.float32)
    frozen.flags.writeable = False
    copy[(1,)](wrap(frozen), dst, 8)
    np.testing.assert_array_equal(dst, frozen)
    with pytest.raises(ValueError, match="copy stores to 'dst', which is a read-only array"):
        copy[(1,)](dst, wrap(frozen), 8)


@blockdsl.jit
def store_indirectly(x, y, n, HOW: tl.constexpr):
    if HOW == "where":
        tl.store(tl.where(n > 2, x, y), 1)
    else:
        while n > 0:
            tl.store(x, 1)
            x, n = x + 1, n - 1


@pytest.mark.parametrize("how", ["where", "while"])
def test_an_indirect_store_to_a_read_only_array_is_refused(how):
    frozen = np.frombuffer(bytes(8), np.int8)
    with pytest.raises(ValueError, match="stores to 'x', which is a read-only array"):
        store_indirectly[(1,)](frozen, np.zeros(8, np.int8), 3, how)


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, *args, **kwargs):
        raise NotImplementedError


def freed():
    tensor = torch.zeros(32)
    tensor.untyped_storage().resize_(0)
    return tensor


UNUSABLE = {
    "freed": (freed, "has no memory"),
    "fake": (lambda: FakeTensorMode().from_tensor(X), "has no memory"),
    "wrapper": (lambda: torch.Tensor._make_wrapper_subclass(Wrapper, (32,)), "has no memory"),
    "negated": (lambda: torch.ones(32)._neg_view(), "is lazily negated"),
}


@pytest.mark.parametrize("kind", UNUSABLE)
def test_a_tensor_whose_memory_does_not_hold_it_is_refused_by_a_warm_kernel(kind):
    (make, message), dst = UNUSABLE[kind], torch.zeros(32)
    for _ in range(2):
        copy[(1,)](X, dst, 32)
    for _ in range(2):
        with pytest.raises(TypeError, match=f"argument 'src' of copy: the array {message}"):
            copy[(1,)](make(), dst, 32)


def test_do_not_specialize_names_parameters():
    with pytest.raises(ValueError, match="`do_not_specialize` names 'size', which is no parameter"):
        blockdsl.jit(do_not_specialize=["size"])(copy.fn)


def test_a_value_that_breaks_its_annotation():
    @blockdsl.jit
    def kernel(n: tl.int8):
        pass

    with pytest.raises(ValueError, match=r"128 does not fit in tl\.int8"):
        kernel[(1,)](128)
    with pytest.raises(TypeError, match=r"annotated tl\.int8, but got a float"):
        kernel[(1,)](1.5)


def test_a_call_without_a_grid():
    with pytest.raises(RuntimeError, match=r"put\[\(n,\)\]"):
        put(X, 1)


def test_unknown_targets(monkeypatch):
    with pytest.raises(ValueError, match="unknown target 'sm_70'"):
        put.compile(X, 2, target="sm_70")
    monkeypatch.setenv("BLOCKDSL_EMULATE", "1")
    with pytest.raises(ValueError, match="BLOCKDSL_EMULATE is '1'"):
        put[(1,)](X, 2)


class OnGpu:
    def __init__(self):
        self.__cuda_array_interface__ = {"typestr": "<f4", "data": (4096, False)}

    def __dlpack_device__(self):
        return 2, 0


def test_arrays_on_different_devices():
    with pytest.raises(ValueError, match="'src' is on the CPU and 'dst' is on cuda:0"):
        copy[(1,)](X, OnGpu(), 3)


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="needs a machine without a GPU")
def test_a_missing_driver():
    with pytest.raises(RuntimeError, match="needs NVIDIA's driver"):
        put[(1,)](OnGpu(), 2)


def test_a_kernels_mistake_comes_without_the_compilers_frames():
    for start in (copy[(1,)], copy.compile):
        with pytest.raises(blockdsl.CompilationError) as caught:
            start(X, X, 3, BLOCK=1.5)
        assert len(caught.traceback) == 2
