"""A warm launch takes a native shortcut, which must tell apart all that a first launch does."""

import gc
import itertools
import weakref

import pytest
import torch

import blockdsl
import blockdsl.language as tl


def make_echo():
    @blockdsl.jit
    def echo(out, x, value, narrow: tl.int8, FACTOR: tl.constexpr):
        at = tl.arange(0, 8)
        if value is not None:
            tl.store(out + at, tl.load(x + at).to(tl.float64) * FACTOR + value + narrow)

    return echo


def make_scale():
    @blockdsl.jit
    def scale(out, x, value, FACTOR: tl.constexpr):
        at = tl.arange(0, 8)
        tl.store(out + at, tl.load(x + at).to(tl.float64) * FACTOR + value)

    return scale


def test_repeated_launches_with_changing_arguments(device):
    scale = make_scale()
    floats, integers = torch.randn(9, device=device), torch.arange(9, device=device)
    cases = [
        (floats, value, 2) for value in (1, 2, 16, -16, 0, 2**31, -(2**40), 2**63, True, False)
    ]
    cases += [(floats, 0.5, 2), (floats, -1e39, 2), (floats[1:], 2, 2), (integers, 2, 2)]
    cases += [(floats, 2, 3), (floats, 2, 2.5), (torch.nn.Parameter(floats), 3, 2)]
    kernels = {}
    for _, (number, (x, value, factor)) in itertools.product(range(3), enumerate(cases)):
        out = torch.full((8,), torch.nan, dtype=torch.float64, device=device)
        kernel = scale[(1,)](out, x, value, factor)
        received = torch.tensor(value).item() if isinstance(value, float) else float(value)
        torch.testing.assert_close(out, x[:8].detach().double() * factor + received)
        assert kernels.setdefault(number, kernel) is kernel


def test_warm_launches_still_check_their_arguments():
    echo, out, x = make_echo(), torch.zeros(8, dtype=torch.float64), torch.ones(8)
    for _ in range(2):
        echo[(1,)](out, x, 2, 3, 1)
    with pytest.raises(ValueError, match="300 does not fit"):
        echo[(1,)](out, x, 2, 300, 1)
    scale = make_scale()
    for _ in range(2):
        scale[(1,)](out, x, 2, 1)
    with pytest.raises(TypeError, match="meta"):
        scale[(1,)](out, x.to("meta"), 2, 1)
    with pytest.raises(TypeError, match="plain storage"):
        scale[(1,)](out, x.to_sparse(), 2, 1)
    with pytest.raises(ValueError, match="grid"):
        scale[(-1,)](out, x, 2, 1)
    assert scale[(1,)](out, x, 2, 1, num_warps=2).metadata.num_warps == 2


SHIFT = tl.constexpr(1)


@blockdsl.jit
def shifted(out, value=5, *, STEP: tl.constexpr = 10):
    tl.store(out + tl.program_id(0), value + STEP * tl.program_id(0) + SHIFT)


def test_warm_launches_bind_as_python_does(device, monkeypatch):
    def launch(*args, **kwargs):
        out = torch.full((3,), -1, device=device)
        shifted[lambda named: (named.get("num_warps", named["STEP"] // 10),)](out, *args, **kwargs)
        return out.tolist()

    for _ in range(3):
        assert launch() == [6, -1, -1]
        assert launch(7, STEP=20) == launch(STEP=20, value=7) == [8, 28, -1]
        assert launch(**{"".join(["val", "ue"]): 9}) == [10, -1, -1]
        assert launch(num_warps=3) == [6, 16, 26]
    for args, kwargs in [((7, 20), {}), ((5,), {"value": 5}), ((), {"step": 10})]:
        with pytest.raises(TypeError):
            launch(*args, **kwargs)
    with pytest.raises(TypeError, match="'out'"):
        shifted[(1,)]()
    monkeypatch.setitem(globals(), "SHIFT", tl.constexpr(2))
    assert launch() == launch() == [7, -1, -1]


def test_a_launched_kernel_keeps_nothing_alive():
    scale, out, x = make_scale(), torch.zeros(8, dtype=torch.float64), torch.ones(8)
    for _ in range(2):
        scale[(1,)](out, x, 2, 1)
    tensor, kernel = weakref.ref(x), weakref.ref(scale)
    del x
    assert tensor() is None
    del scale
    gc.collect()
    assert kernel() is None
