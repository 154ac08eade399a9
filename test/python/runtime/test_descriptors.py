"""Tensor descriptors that are made on the host."""

import numpy as np
import pytest
import torch

import blockdsl
import blockdsl.language as tl
from blockdsl import TensorDescriptor


@blockdsl.jit
def copy_tiles(source, target):
    tl.static_assert(isinstance(source, tl.tensor_descriptor))
    at = [tl.program_id(axis) * source.block_shape[axis] for axis in range(2)]
    target.store(at, source.load(at))


def test_warm_launches_see_every_field(device):
    x = torch.randn(40, 48, device=device)
    views = x, x[:33, :17], x[1:, 1:], x.T, x[:1], x.half()
    cases = [(view, [16, 16], "zero") for view in views] + [(x[:9], (8, 24), "nan")]
    for view, tile, padding in cases * 3:
        out = torch.full((48, 48), 7, dtype=view.dtype, device=device)
        source = TensorDescriptor.from_tensor(view, tile, padding)
        copy_tiles[(48 // tile[0], 48 // tile[1])](source, TensorDescriptor.from_tensor(out, tile))
        expected = torch.full_like(out, 0 if padding == "zero" else torch.nan)
        expected[: view.shape[0], : view.shape[1]] = view
        torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)


def test_a_warm_launch_runs_no_dispatch(monkeypatch):
    source, target = (TensorDescriptor.from_tensor(torch.randn(8, 8), [8, 8]) for _ in range(2))
    copy_tiles[(1,)](source, target)
    monkeypatch.setattr(type(copy_tiles._dispatcher), "_find", None)
    source.base = torch.randn(8, 8)
    copy_tiles[(1,)](source, target)
    assert torch.equal(target.base, source.base)


def test_numpy_arrays_and_rounding_to_tf32():
    x = np.random.default_rng(0).standard_normal((8, 8), np.float32)
    x[0, :3] = 1 + 2**-11, 1 + 3 * 2**-11, np.inf
    out, source = np.zeros_like(x), TensorDescriptor.from_tensor(x.T, [8, 8], "zero", True)
    copy_tiles[(1,)](source, TensorDescriptor.from_tensor(out, [8, 8]))
    np.testing.assert_array_equal(out, x.T.astype(np.float16))


@blockdsl.jit
def add_product(a, b, c, BLOCK: tl.constexpr):
    at = [tl.program_id(0) * BLOCK, 0]
    total = c.load(at)
    for k in range(0, a.shape[1], 32):
        total = tl.dot(a.load([at[0], k]), b.load([0, k]).T, total)
    c.store(at, total)


def test_tuning_hooks_choose_the_tiles(device):
    def choose_tiles(named):
        named["a"].block_shape[:] = named["BLOCK"], 32
        named["b"].block_shape, named["c"].block_shape = [32, 32], [named["BLOCK"], 32]
        if named["BLOCK"] == 32:
            named["c"].base.zero_()

    times = iter([2, 1])
    configs = [blockdsl.Config({"BLOCK": size}, pre_hook=choose_tiles) for size in (32, 64)]
    tuned = blockdsl.autotune(configs, [], do_bench=lambda call, **_: call() or next(times))
    a, b = (torch.randint(-3, 4, (rows, 96), device=device).half() for rows in (100, 32))
    c = torch.randint(-3, 4, (100, 32), device=device).float()
    expected = c + a.float() @ b.float().T
    descriptors = [TensorDescriptor.from_tensor(x, [1, 1]) for x in (a, b, c)]
    tuned(add_product)[lambda named: (blockdsl.cdiv(100, named["BLOCK"]),)](*descriptors)
    assert torch.equal(c, expected)
    compiled = add_product.compile(*descriptors, 64, target="sm_90", schedule={"producers": 1})
    assert "cp.async.bulk.tensor" in compiled.asm["ptx"]


@pytest.mark.parametrize(
    ("field", "value", "error", "message"),
    [
        ("shape", [8], ValueError, "one entry for each axis"),
        ("shape", [8, 8.0], TypeError, "shape must be integers"),
        ("strides", [8, 0.5], TypeError, "argument 'source'"),
        ("base", 4096, TypeError, "base must be an array"),
        ("padding", "one", ValueError, "'zero' or 'nan'"),
        ("block_shape", [8, 0], blockdsl.CompilationError, "at least 1"),
        ("base", np.zeros(64, np.float16), blockdsl.CompilationError, "for an array of fp32"),
    ],
)
def test_bad_fields(field, value, error, message):
    source, target = (TensorDescriptor(torch.zeros(64), [8, 8], [8, 1], [8, 8]) for _ in range(2))
    source.round_f32_to_tf32 = True
    copy_tiles[(1,)](source, target)
    setattr(source, field, value)
    with pytest.raises(error, match=message):
        copy_tiles[(1,)](source, target)
