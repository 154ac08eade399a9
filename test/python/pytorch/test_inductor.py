"""`torch.compile(backend="blockdsl")`, against eager torch."""

import contextlib
import importlib
import inspect
import sys
import types
import warnings

import pytest
import torch
import torch.nn.attention.flex_attention as flex
import torch.nn.functional as F
from torch._dynamo.utils import counters
from torch._inductor import select_algorithm
from torch._inductor.async_compile import AsyncCompile

import blockdsl
from blockdsl.inductor import private

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.filterwarnings("error:.*to Triton")


@contextlib.contextmanager
def launches():
    """The names of the kernels that blockdsl launches."""
    names = []
    blockdsl.knobs.runtime.launch_enter_hook = lambda launch: names.append(launch.get()["name"])
    try:
        yield names
    finally:
        blockdsl.knobs.runtime.launch_enter_hook = None


def compiled(function, **settings):
    # Timing several configurations of each kernel would take most of these tests' time.
    options = {"triton.autotune_pointwise": False, **settings.pop("options", {})}
    return torch.compile(function, backend="blockdsl", fullgraph=True, options=options, **settings)


def training_step(place):
    layers = torch.nn.Linear(24, 50), torch.nn.GELU(), torch.nn.LayerNorm(50)
    net = torch.nn.Sequential(*layers).to(place)
    x, labels = torch.randn(30, 24, device=place), torch.randint(50, (30,), device=place)

    def loss():
        return F.cross_entropy(net(x), labels)

    return loss, list(net.parameters())


@pytest.fixture(params=["serial", "workers"])
def compile_threads(request):
    """Inductor compiles otherwise once its worker processes are up, which takes seconds."""
    threads = 1 if request.param == "serial" else 2
    with torch._inductor.config.patch(compile_threads=threads), torch._inductor.utils.fresh_cache():
        if request.param == "workers":
            AsyncCompile.wait_pool_ready()
            assert AsyncCompile.use_process_pool()
        yield


def test_both_directions_and_again_from_the_graph_cache(place, compile_threads):
    loss, parameters = training_step(place)
    want = torch.autograd.grad(loss(), parameters)
    for _ in "cold", "warm":
        torch.compiler.reset()
        torch._inductor.utils.clear_caches()
        counters.clear()
        with launches() as names:
            got = torch.autograd.grad(compiled(loss)(), parameters)
        torch.testing.assert_close(got, want, rtol=1e-3, atol=1e-5)
        assert any("gelu_backward" in name for name in names)
    assert counters["inductor"]["fxgraph_cache_hit"] == 2


PROGRAMS = {
    "scans": lambda x, i: (x.cumsum(1), x.logcumsumexp(0), i.cummax(0).values),
    "reductions": lambda x, i: (x.argmax(1), x.var(0), x.softmax(1), (x > 2).any(), x.prod(0)),
    "sorting": lambda x, i: x[:2, :4].sort(1),
    "indexing": lambda x, i: (x[i], x.index_add(0, i, x), torch.bucketize(x, x[0].abs().cumsum(0))),
    "integers": lambda x, i: ((i - 7) // 3, (i - 7) % 3, i**2, (x * 9).to(torch.int8)),
    "in_place": lambda x, i: x.mul_(2).add_(x.flip(0)).bfloat16(),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_kinds_of_kernel(name, place):
    x, i = torch.randn(20, 37, device=place), torch.randint(20, (20,), device=place)
    with launches() as names:
        got = compiled(PROGRAMS[name])(x.clone(), i)
    torch.testing.assert_close(got, PROGRAMS[name](x, i), rtol=1e-4, atol=1e-4)
    assert names


def test_dynamic_shapes(device):
    function = compiled(lambda x: F.rms_norm(x.tanh(), x.shape[-1:]), dynamic=True)
    for shape in (5, 33), (16, 64):
        x = torch.randn(shape, device=device)
        torch.testing.assert_close(function(x), F.rms_norm(x.tanh(), shape[-1:]))


def test_a_matmul_template(place, compile_threads, monkeypatch, caplog):
    # Inductor compiles candidates in parallel only for a GPU, and only from Python 3.11.9.
    later = types.SimpleNamespace(**vars(sys))
    later.version_info = types.SimpleNamespace(major=3, minor=12)
    monkeypatch.setattr(select_algorithm, "sys", later)
    if place == "cpu":
        request = select_algorithm.TritonCPUBenchmarkRequest
        monkeypatch.setattr(select_algorithm, "TritonGPUBenchmarkRequest", request)
    a, b = torch.randn(40, 24, device=place), torch.randn(24, 56, device=place)
    options = {
        "max_autotune_gemm": True,
        "max_autotune_gemm_backends": "TRITON",
        "test_configs.max_mm_configs": 2,
    }
    with launches() as names:
        got = compiled(lambda: (a @ b).relu(), options=options)()
    torch.testing.assert_close(got, (a @ b).relu(), rtol=1e-4, atol=1e-4)
    assert any(name.startswith("triton_tem") for name in names)
    assert not [record for record in caplog.records if record.exc_info]


def test_flex_attention_in_both_directions(place, monkeypatch):
    if place == "cpu":
        use_the_templates_on_the_cpu(monkeypatch)
    inputs = [torch.randn(1, 2, 150, 16, device=place, requires_grad=True) for _ in "qkv"]
    mask = flex.create_block_mask(lambda b, h, q, k: q >= k, None, None, 150, 150, device=place)
    with launches() as names:
        got = compiled(lambda: flex.flex_attention(*inputs, block_mask=mask))()
        slopes = torch.autograd.grad(got, inputs, slope := torch.randn_like(got))
    want = F.scaled_dot_product_attention(*inputs, is_causal=True)
    wanted = want, *torch.autograd.grad(want, inputs, slope)
    torch.testing.assert_close((got, *slopes), wanted, rtol=1e-3, atol=1e-3)
    assert sum(name.startswith("triton_tem") for name in names) == 2


def use_the_templates_on_the_cpu(monkeypatch):
    """torch has a C++ kernel of its own for the CPU, and no gradient there."""
    lowering = importlib.import_module("torch._inductor.kernel.flex.flex_attention")
    operator, lowerings = torch.ops.higher_order.flex_attention, torch._inductor.lowering.lowerings
    monkeypatch.setitem(lowerings, operator, lowerings[operator])
    text = inspect.getsource(lowering.flex_attention)
    exec(text.replace('query.get_device().type == "cpu"', "False"), dict(vars(lowering)))
    options = flex._apply_kernel_options
    monkeypatch.setattr(flex, "_validate_device", lambda *_: None)
    monkeypatch.setattr(
        flex, "_apply_kernel_options", lambda *args: {**options(*args), "OUTPUT_LOGSUMEXP": True}
    )


def test_other_functions_are_left_to_inductor(place):
    x = torch.randn(40, device=place)
    for backend, is_ours in ("blockdsl", True), ("inductor", False):
        with launches() as names:
            got = torch.compile(lambda: x.cos() + 2, backend=backend)()
        torch.testing.assert_close(got, x.cos() + 2)
        assert bool(names) == is_ours


def refuse(*_):
    raise blockdsl.CompilationError("a reason")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="Triton needs a GPU")
def test_a_kernel_that_does_not_compile_goes_to_triton(monkeypatch):
    monkeypatch.setattr("blockdsl.kernels.translation.compile_module", refuse)
    x = torch.randn(41, device="cuda")
    with pytest.warns(RuntimeWarning, match="goes to Triton, because .* a reason"):
        torch.testing.assert_close(compiled(lambda: x.exp() - 1)(), x.exp() - 1)


def test_a_kernel_that_neither_compiles_gives_both_reasons(monkeypatch):
    monkeypatch.setattr("blockdsl.kernels.translation.compile_module", refuse)
    with warnings.catch_warnings(), pytest.raises(Exception, match="a reason") as caught:
        warnings.simplefilter("ignore")
        compiled(lambda x: x.exp() - 2)(torch.randn(42))
    assert "Triton could not compile" in caught.value.inner_exception.__notes__[0]


def test_a_torch_that_does_not_fit_is_named(monkeypatch):
    monkeypatch.delattr("torch._inductor.runtime.triton_heuristics.CompileResult._get_arg_lists")
    monkeypatch.setattr(private, "misfit", private.misfit.__wrapped__)
    with pytest.raises(Exception, match=r"lacks or has changed .*_get_arg_lists") as caught:
        compiled(lambda x: x + 1)(torch.ones(3))
    assert torch.__version__ in str(caught.value)
