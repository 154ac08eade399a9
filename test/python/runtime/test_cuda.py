"""Streams, graphs and other libraries' arrays, on a real GPU."""

import math

import pytest
import torch
from runtime.kernels import copy
from runtime.test_arguments import DLPackOnly

from blockdsl import testing

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
N = 4096


def pair(device="cuda"):
    return torch.randn(N, device=device), torch.full((N,), math.nan, device=device)


def test_the_current_stream():
    (src, dst), stream = pair(), torch.cuda.Stream()
    copy[(N // 32,)](src, dst, N)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(10**8)
        src.fill_(3)
        copy[(N // 32,)](src, dst, N)
    torch.cuda.synchronize()
    assert (dst == 3).all()


def test_graph_capture_of_a_first_launch():
    (src, dst), graph = pair(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        copy[(N // 8,)](src, dst, N, BLOCK=8)
    assert dst.isnan().all()
    src.normal_()
    graph.replay()
    assert torch.equal(dst, src)


def test_every_gpu():
    for index in range(torch.cuda.device_count()):
        src, dst = pair(f"cuda:{index}")
        copy[(N // 32,)](src, dst, N)
        assert torch.equal(dst, src) and torch.cuda.current_device() == 0


def test_dlpack():
    src, dst = pair()
    copy[(N // 32,)](DLPackOnly(src), DLPackOnly(dst), N)
    assert torch.equal(dst, src)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        src, dst = cupy.asarray(torch.randn(N).numpy()), cupy.asarray(torch.zeros(N).numpy())
        copy[(N // 32,)](src, dst, N)
        assert (dst.get() == src.get()).all()


@pytest.mark.parametrize("bench", [testing.do_bench, testing.do_bench_cudagraph])
def test_benchmarks_run_their_function(bench):
    src, dst = pair()
    assert bench(lambda: copy[(N // 32,)](src, dst, N), rep=1) > 0
    assert torch.equal(dst, src)
