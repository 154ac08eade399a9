import inspect

import numpy as np
import pytest
import torch

import blockdsl
import blockdsl.language as tl
from blockdsl import Config

CONFIGS = [Config({"BLOCK": 16}), Config({"BLOCK": 48}, num_warps=2), Config({"BLOCK": 2000})]


@blockdsl.jit
def accumulate(x, total, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK < 1000)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + i, tl.load(total + i, mask=i < n) + tl.load(x + i, mask=i < n), mask=i < n)


def grid(named):
    return (blockdsl.cdiv(named["n"], named["BLOCK"]),)


class ScriptedTimer:
    """Says that each configuration is faster than the one before."""

    def __init__(self):
        self.calls = 0

    def __call__(self, call, quantiles):
        call()
        self.calls += 1
        return [1 / self.calls] * len(quantiles)


def tuned(configs=CONFIGS, **options):
    timer = ScriptedTimer()
    return blockdsl.autotune(configs, ["n"], do_bench=timer, **options)(accumulate), timer


def launch(kernel, n=100, dtype=np.float32):
    kernel[grid](np.ones(n, dtype), np.ones(n, dtype), n)


def test_restore_value(device):
    x, total = torch.randn(2, 100, device=device)
    expected = total + x
    kernel = blockdsl.autotune(CONFIGS, ["n"], restore_value=["total"], rep=1)(accumulate)
    kernel[grid](x, total.requires_grad_(), 100)
    assert torch.equal(total, expected)
    assert list(kernel.configs_timings) == CONFIGS[:2]


@pytest.mark.parametrize("in_place", [False, True])
def test_a_tuned_launch_has_the_effect_of_one(device, in_place):
    x, total = torch.randn(2, 100, device=device)
    x = total if in_place else x
    expected = total + x
    blockdsl.autotune(CONFIGS, ["n"], warmup=0, rep=1)(accumulate)[grid](x, total, 100)
    assert torch.equal(total, expected)


def test_taking_the_first_configuration_that_fits(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_AUTOTUNE_FIRST", "1")
    never_compiled = Config({"BLOCK": "not a number"})
    kernel, timer = tuned([*CONFIGS[::-1], never_compiled], reset_to_zero=["total"])
    x, total = np.random.default_rng(0).random((2, 100))
    kernel[grid](x, total, 100)
    assert kernel.best_config == CONFIGS[1] and timer.calls == 0
    np.testing.assert_array_equal(total, x)
    with pytest.raises(blockdsl.CompilationError, match="None of autotune's 2 configurations"):
        launch(tuned([CONFIGS[2], Config({"BLOCK": 3000})])[0])


def test_interrupted_tuning_has_no_effect():
    def interrupted(call, quantiles):
        call()
        raise KeyboardInterrupt

    x, total = np.ones((2, 100))
    with pytest.raises(KeyboardInterrupt):
        blockdsl.autotune(CONFIGS, ["n"], do_bench=interrupted)(accumulate)[grid](x, total, 100)
    assert (total == 1).all()


def test_a_kernel_whose_writes_cannot_be_undone_runs_once():
    @blockdsl.jit
    def bump(table, STEP: tl.constexpr):
        tl.atomic_add(tl.load(table).to(tl.pointer_type(tl.int32)), STEP)

    count, timer = np.zeros(1, np.int32), ScriptedTimer()
    kernel = blockdsl.autotune([Config({"STEP": s}) for s in (3, 4)], [], do_bench=timer)(bump)
    kernel[(1,)](np.array([count.ctypes.data]))
    assert (count[0], timer.calls) == (3, 0)


@pytest.mark.parametrize("option", ["restore_value", "reset_to_zero"])
def test_a_name_that_is_no_parameter(option):
    with pytest.raises(ValueError, match=f"`{option}` names 'totals', which is no parameter"):
        tuned(**{option: ["totals"]})
    with pytest.raises(TypeError, match="takes a list of names"):
        tuned(**{option: "total"})


def test_a_key_that_is_no_parameter_is_ignored():
    kernel = blockdsl.autotune(CONFIGS, ["size", "grid"], do_bench=ScriptedTimer())(accumulate)
    launch(kernel)
    assert list(kernel.cache) == [("float32", "float32", "cpu")]


def test_a_configuration_that_ptxas_has_no_registers_for_is_skipped():
    @blockdsl.jit
    def hungry(x, PTX: tl.constexpr):
        tl.store(x, tl.inline_asm_elementwise(PTX, "=f", [], tl.float32, False, 1))

    def config(columns):
        """A wgmma holds half as many registers as it has columns, and 32 warps get 64 each."""
        sums = ", ".join(f"s{i}" for i in range(columns // 2))
        product = f"wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.f16.f16"
        text = f"{{ .reg .f32 s<{columns // 2}>; {product} {{{sums}}}, 0, 0, 0, 1, 1, 0, 0; "
        return Config({"PTX": text + "mov.f32 $0, s0; }"}, num_warps=32)

    x = np.zeros(1, np.float32)
    with pytest.raises(blockdsl.OutOfResources, match="out of registers"):
        hungry.compile(x, target="sm_90", **config(256).all_kwargs())
    assert (
        len(blockdsl.autotune([config(256), config(8)], [])(hungry).compile(x, target="sm_90")) == 1
    )


def test_reset_to_zero():
    x, total = np.random.default_rng(0).random((2, 100))
    tuned(reset_to_zero=["total"])[0][grid](x, total, n=100)
    np.testing.assert_array_equal(total, x)


def test_the_fastest_that_fits_is_chosen_once_for_each_key_and_dtype():
    kernel, timer = tuned()
    for n, dtype, calls in [(100, "f4", 2), (100, "f4", 2), (101, "f4", 4), (100, "f8", 6)]:
        launch(kernel, n, dtype)
        assert (timer.calls, kernel.best_config) == (calls, CONFIGS[1])


def test_no_configuration_fits():
    with pytest.raises(blockdsl.CompilationError, match="None of autotune's 2 configurations"):
        launch(tuned([Config({"BLOCK": 1000}), Config({"BLOCK": 2000})])[0])


def test_other_errors_are_not_skipped():
    with pytest.raises(blockdsl.CompilationError):
        launch(tuned([Config({"BLOCK": 16}), Config({"BLOCK": 1.5})])[0])


def test_a_tuned_argument_cannot_be_passed():
    with pytest.raises(ValueError, match="autotune chooses BLOCK"):
        tuned()[0][grid](np.ones(3), np.ones(3), 3, BLOCK=4)


@pytest.mark.parametrize(
    "pruning",
    [
        {"early_config_prune": lambda configs, named, **_: configs[: named["n"] // 100]},
        {"perf_model": lambda BLOCK, n, **_: BLOCK * n, "top_k": 1},
    ],
)
def test_pruning(pruning):
    kernel, timer = tuned(prune_configs_by=pruning)
    launch(kernel)
    assert (timer.calls, kernel.best_config) == (0, CONFIGS[0])


def test_pruning_must_keep_a_configuration():
    kernel, _ = tuned(prune_configs_by={"early_config_prune": lambda *_, **__: []})
    with pytest.raises(blockdsl.TritonError, match="must keep at least one"):
        launch(kernel)


def test_hooks():
    events = []
    configs = [
        Config({"BLOCK": b}, pre_hook=lambda named: events.append(named["BLOCK"])) for b in (8, 9)
    ]
    hooks = {
        "pre_hook": lambda named, reset_only=False: events.append("reset" if reset_only else "pre"),
        "post_hook": lambda named, exception: events.append("post"),
    }
    launch(tuned(configs, **hooks)[0])
    assert events == ["pre", 8, "post", "pre", 9, "post", "reset", 9]


def test_results_are_kept_on_disk_on_request(tmp_path, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CACHE_DIR", str(tmp_path))
    for keep, n, calls in [(True, 100, 2), (True, 100, 0), (True, 101, 2), (False, 100, 2)]:
        kernel, timer = tuned(cache_results=keep)
        launch(kernel, n)
        assert (timer.calls, kernel.best_config) == (calls, CONFIGS[1])


def test_progress_shows_only_on_a_terminal(capsys, monkeypatch):
    launch(tuned()[0])
    assert not capsys.readouterr().err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    launch(tuned()[0])
    assert "autotune accumulate: compiling 3/3" in capsys.readouterr().err


def test_heuristics_see_the_configuration():
    @blockdsl.autotune([Config({"A": 3}), Config({"A": 4})], [], do_bench=ScriptedTimer())
    @blockdsl.heuristics({"B": lambda named: named["A"] * named["n"], "C": lambda n: n["B"] + 1})
    @blockdsl.jit
    def kernel(out, n, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
        tl.store(out, C)

    out = np.zeros(1, np.int32)
    kernel[(1,)](out, 10)
    assert out[0] == 41
    assert kernel.arg_names == list(inspect.signature(kernel.fn.fn.fn).parameters)
    assert len(kernel.compile(out, 10, target="cpu")) == 2


def test_decorators_in_the_wrong_order():
    with pytest.raises(TypeError, match="@autotune goes above @jit"):
        blockdsl.autotune(CONFIGS, [])(grid)


def test_a_parameter_called_target():
    @blockdsl.autotune([Config({"A": 3}), Config({"A": 4})], [], do_bench=ScriptedTimer())
    @blockdsl.jit
    def kernel(target, A: tl.constexpr):
        tl.store(target, A)

    out = np.zeros(1, np.int32)
    kernel[(1,)](target=out)
    assert out[0] == 4
