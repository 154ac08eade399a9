"""Launches inside `torch.compile`. Each function must give what it gives without it."""

import collections
import enum
import importlib.util

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounter

import blockdsl
import blockdsl.language as tl

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Inductor does")


@pytest.fixture(params=["aot_eager", pytest.param("blockdsl", marks=needs_triton)])
def backend(request):
    return request.param


@blockdsl.jit
def scale(x, y, n, factor, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < n) * factor, at < n)


@blockdsl.autotune([blockdsl.Config({"BLOCK": b}) for b in (32, 128)], key=["n"], rep=1, warmup=0)
@blockdsl.heuristics({"STEP": lambda named: 2 * named["BLOCK"]})
@blockdsl.jit
def add_to(x, y, n, BLOCK: tl.constexpr, STEP: tl.constexpr):
    at = tl.program_id(0) * STEP + tl.arange(0, 2 * BLOCK)
    tl.store(y + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


def scaled(x, factor=3.0):
    y, n = torch.full_like(x, torch.nan), x.numel()
    scale[(blockdsl.cdiv(n, 64),)](x, y, n, factor)
    return y


def test_one_graph_serves_all_sizes(place):
    counter = CompileCounter()
    compiled = torch.compile(lambda x: scaled(x + 1), backend=counter, fullgraph=True, dynamic=True)
    for n in 100, 1000, 64:
        x = torch.randn(n, device=place)
        torch.testing.assert_close(compiled(x), 3 * (x + 1))
    assert counter.frame_count == 1


def test_a_tuned_kernel_updates_an_input_once(place, backend):
    def step(x, total):
        n = x.numel()
        add_to[lambda named: (blockdsl.cdiv(n, named["STEP"]),)](x.sin(), total, n)
        return total * 2

    compiled = torch.compile(step, backend=backend, fullgraph=True, dynamic=True)
    for n in 700, 1000:
        x, total = torch.randn(2, n, device=place).unbind()
        x, total = x.clone(), total.clone()
        want = total + x.sin()
        torch.testing.assert_close((compiled(x, total), total), (want * 2, want))


def test_only_what_the_kernel_writes_counts_as_written():
    def record(graph, inputs):
        targets = [str(node.target) for node in graph.graph.nodes]
        copies.append(targets.count("aten.copy_.default"))
        return lambda *args: graph(*args)

    copies = []
    backend = aot_autograd(fw_compiler=record, keep_inference_input_mutations=True)
    x, y = torch.randn(64), torch.full((64,), torch.nan)
    torch.compile(lambda: scale[(1,)](x, y, 64, 2.0), backend=backend, fullgraph=True)()
    torch.testing.assert_close(y, 2 * x)
    assert copies == [1]


@blockdsl.jit
def write_then_read(written, read, out):
    at = tl.arange(0, 8)
    tl.store(written + at, at.to(tl.float32))
    tl.store(out + at, tl.load(read + at))


def test_views_of_one_tensor_stay_one_memory(place, backend):
    def function(x):
        y, out = x * 2, torch.empty(8, device=x.device)
        before = y + 1
        write_then_read[(1,)](y[4:], y, out)
        return before, y, out

    x = torch.randn(12, device=place)
    compiled = torch.compile(function, backend=backend, fullgraph=True)
    torch.testing.assert_close(compiled(x), function(x))


@blockdsl.jit
def row_sums(x, out, row_stride, column_stride):
    row = x + tl.program_id(0) * row_stride
    tl.store(out + tl.program_id(0), tl.sum(tl.load(row + tl.arange(0, 5) * column_stride)))


@needs_triton
def test_a_tensor_keeps_the_strides_that_were_traced(place):
    def function(x):
        y, out = x.T.cos(), x.new_empty(7)
        row_sums[(7,)](y, out, *y.stride())
        return out

    x = torch.randn(5, 7, device=place)
    compiled = torch.compile(function, backend="blockdsl", fullgraph=True)
    torch.testing.assert_close(compiled(x), x.cos().sum(0))


class Square(torch.autograd.Function):
    """Its backward pass overwrites what it saved, and its own argument, as Liger's do."""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(scaled(x, 2.0))
        return x * x

    @staticmethod
    def backward(context, slope):
        (twice,), slope = context.saved_tensors, slope.contiguous()
        scale[(2,)](twice, twice, twice.numel(), 0.5)
        scale[(2,)](slope, slope, slope.numel(), 2.0)
        return twice * slope


def test_an_autograd_function(place, backend):
    x, slope = torch.randn(100, device=place, requires_grad=True), torch.randn(100, device=place)
    y = torch.compile(lambda x: Square.apply(x.sin()), backend=backend, fullgraph=True)(x)
    want = torch.autograd.grad(x.sin() ** 2, x, slope)
    torch.testing.assert_close(torch.autograd.grad(y, x, slope.clone()), want)


class Sign(enum.Enum):
    PLUS, MINUS = 1, -1


Pair = collections.namedtuple("Pair", "left right")


@blockdsl.jit
def halve(x):
    return x / 2


@blockdsl.jit
def assorted(pair, out, bias, flag, F: tl.constexpr, TYPE: tl.constexpr, SIGN: tl.constexpr):
    tile = pair.left.load([0, 0]) + tl.load(pair.right[0]) * pair.right[1]
    if bias is None and flag:
        out.store([0, 0], F(tile).to(TYPE).to(tl.float32) * SIGN.value)


def test_every_kind_of_argument(place):
    def function(x, c):
        out = torch.full_like(x, torch.nan)
        left, result = (blockdsl.TensorDescriptor.from_tensor(each, [4, 8]) for each in (x, out))
        pair = Pair(left, (c, x.shape[1]))
        assorted[(1,)](pair, result, None, True, halve, tl.float16, Sign.MINUS, num_warps=2)
        return out

    x, c = torch.randn(3, 8, device=place), torch.randn(1, device=place)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    torch.testing.assert_close(compiled(x, c), -((x + c * 8) / 2).half().float(), atol=0.01, rtol=0)


def test_reinterpreted_tensors_schedules_and_floats_inside_cond(place):
    def double(bits, factor=2.0):
        y = torch.full(bits.shape, torch.nan, device=bits.device)
        x = blockdsl.reinterpret(bits, tl.float32)
        scale[(1,)](x, y, bits.numel(), factor, schedule={"warps": 1})
        return y

    def function(bits):
        return torch.cond(bits[0] != 7, lambda b: double(b), lambda b: b.float(), (bits,))

    x = torch.randn(50, device=place)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    torch.testing.assert_close(compiled(x.view(torch.int32).clone()), 2 * x)


@blockdsl.jit
def show(x):
    tl.device_print("seen", tl.load(x))


def test_a_launch_that_writes_nothing_is_kept(backend, capfd):
    def function(x):
        show[(1,)](x + 1)
        return x * 2

    torch.compile(function, backend=backend, fullgraph=True)(torch.tensor([41]))
    assert "42" in capfd.readouterr().out


def fewer_stages(configs, named, **keywords):
    return [blockdsl.Config(configs[1].kwargs, num_stages=1)]


def test_pruning_may_change_the_options(place):
    configs = [blockdsl.Config({"BLOCK": block}) for block in (128, 32)]
    tuned = blockdsl.autotune(configs, [], {"early_config_prune": fewer_stages})(scale)

    def function(x):
        tuned[lambda named: (128 // named["BLOCK"],)](x, y := torch.full_like(x, torch.nan), 128, 2)
        return y

    x = torch.randn(128, device=place)
    torch.testing.assert_close(
        torch.compile(function, backend="aot_eager", fullgraph=True)(x), 2 * x
    )


def test_kernels_of_one_text_stay_apart():
    def kernel_that_stores(value):
        @blockdsl.jit
        def put(out):
            tl.store(out, value)

        return put

    compiled = torch.compile(lambda k, out: k[(1,)](out), backend="aot_eager", fullgraph=True)
    for value in 1, 2:
        compiled(kernel_that_stores(value), out := torch.zeros(1))
        assert out == value


class Settings:
    factor = 5.0


@blockdsl.jit
def scale_by_settings(x, SETTINGS: tl.constexpr):
    tl.store(x, tl.load(x) * SETTINGS.factor)


def test_what_a_graph_cannot_hold_runs_between_two():
    def function(x, settings):
        y = x + 1
        name = scale.warmup(y, y, 1, 1.0, grid=(1,)).name
        scale_by_settings[(1,)](y, settings)
        return y + 1, name

    result, name = torch.compile(function, backend="aot_eager")(torch.ones(1), Settings())
    assert (result.item(), name) == (11, "scale")


def test_a_mistake_in_the_kernel_is_reported_as_usual():
    compiled = torch.compile(lambda x: scale[(1,)](x, x, 4, "text"), backend="aot_eager")
    with pytest.raises(blockdsl.CompilationError, match="test_traced_launches"):
        compiled(torch.ones(4))


@needs_triton
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("backend", ["inductor", "blockdsl"])
def test_cuda_graphs(backend):
    def function(x):
        y = scaled(x.sin())
        add_to[lambda named: (blockdsl.cdiv(500, named["STEP"]),)](x, y, 500)
        return y + 1

    compiled = torch.compile(function, backend=backend, mode="reduce-overhead", fullgraph=True)
    torch._dynamo.utils.counters.clear()
    for _ in range(4):
        x = torch.randn(500, device="cuda")
        torch.testing.assert_close(compiled(x), 3 * x.sin() + x + 1)
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def test_dynamo_leaves_alone_a_launch_from_a_function_that_it_skips(place):
    plain = blockdsl.jit(scale.fn)

    @torch.compiler.disable(recursive=False)
    def skipped(x):
        for factor in 2.0, 3.0:
            plain[(1,)](x, x, 8, factor)
        add_to[(1,)](x.clone(), x, 8)

    def function(x):
        skipped(y := x + 1)
        return y + 1

    x = torch.randn(8, device=place)
    torch._dynamo.utils.counters.clear()
    torch.testing.assert_close(torch.compile(function, backend="aot_eager")(x), 12 * (x + 1) + 1)
    assert len(torch._dynamo.utils.counters["graph_break"]) == 1
