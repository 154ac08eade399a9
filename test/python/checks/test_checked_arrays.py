"""What a checked launch takes as the storage of each kind of array."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
import torch
from runtime.test_arguments import DLPackOnly, InterfaceOnly, OldDLPackOnly

import blockdsl
import blockdsl.language as tl

pytestmark = pytest.mark.filterwarnings("ignore::blockdsl.OutsideViewWarning")


@pytest.fixture(autouse=True)
def checking(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")


@blockdsl.jit(do_not_specialize=["x", "at"])
def peek(x, at):
    tl.load(x + at, volatile=True)


def assert_reaches(array, first, last):
    peek[(1,)](array, first)
    peek[(1,)](array, last)
    for at in (first - 1, last + 1):
        with pytest.raises(blockdsl.CheckError, match=f"has offsets {first} to {last}\n"):
            peek[(1,)](array, at)


MATRIX = np.zeros((4, 6), np.float32)
ARRAYS = {
    "whole": (MATRIX, 0, 23),
    "slice": (MATRIX[1:3, 2:4], -8, 15),
    "reversed": (MATRIX[::-1, ::-1], -23, 0),
    "another dtype": (MATRIX[1].view(ml_dtypes.bfloat16), -12, 35),
    "too long a view": (np.lib.stride_tricks.as_strided(MATRIX, (100,), (4,)), 0, 23),
    "buffer": (np.frombuffer(bytearray(40), np.float32, 2, 8), -2, 7),
    "numpy from torch": (torch.zeros(10)[3:5].numpy(), -3, 6),
    "expanded": (torch.zeros(1).expand(5), 0, 0),
    "DLPack": (DLPackOnly(MATRIX[1:3, 2:4]), 0, 7),
    "old DLPack": (OldDLPackOnly(MATRIX[::-1]), -18, 5),
    "scalar DLPack": (DLPackOnly(np.zeros((), np.float32)), 0, 0),
    "array interface": (InterfaceOnly(MATRIX[2]), 0, 5),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_storage(name):
    assert_reaches(*ARRAYS[name])


@blockdsl.jit
def poke(p: tl.pointer_type(tl.int32)):
    tl.store(p, 7)


def test_an_integer_for_a_pointer():
    cell = ctypes.c_int32()
    poke[(1,)](ctypes.addressof(cell))
    assert cell.value == 7
    with pytest.raises(blockdsl.CheckError, match="stores to `p`"):
        poke[(1,)](0)


def test_a_read_only_array_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        poke[(1,)](np.frombuffer(bytes(4), np.int32))


class CudaInterfaceOnly:
    def __init__(self, tensor):
        self.tensor, self.__cuda_array_interface__ = tensor, tensor.__cuda_array_interface__


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("wrap", [CudaInterfaceOnly, DLPackOnly])
def test_another_librarys_cuda_array(device, wrap):
    assert_reaches(wrap(torch.zeros(4, 6, device=device)[1:3, 2:4]), 0, 7)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_captured_launch_is_unchecked(device):
    x, graph = torch.zeros(1, dtype=torch.int32, device=device), torch.cuda.CUDAGraph()
    poke[(1,)](x.clone())
    with pytest.warns(RuntimeWarning, match="capturing a CUDA graph"), torch.cuda.graph(graph):
        poke[(1,)](x)
    graph.replay()
    assert x.item() == 7
