"""A checked launch warns of an access that leaves a view for another part of its storage."""

import linecache
import warnings

import numpy as np
import pytest
import torch

import blockdsl
import blockdsl.language as tl

on_each_device = pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)


@pytest.fixture(autouse=True)
def checking(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")


def warnings_of(launch, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        launch(*args)
    assert all(each.category is blockdsl.OutsideViewWarning for each in caught)
    return caught


@blockdsl.jit(do_not_specialize=["columns"])
def fill_rows(q, k, stride, columns):
    i = tl.arange(0, 128)
    tl.store(q + tl.program_id(0) * stride + i, 1, mask=i < columns)


@on_each_device
@pytest.mark.parametrize("width", [5, 64, 77])
def test_a_store_that_runs_from_q_into_k(device, width):
    qkv = torch.zeros(4, 3 * width, device=device)
    q, k, v = qkv.split(width, dim=1)
    assert not warnings_of(fill_rows[(4,)], q, k, 3 * width, width)
    assert q.all() and not k.any()

    (warning,) = warnings_of(fill_rows[(4,)], q, k, 3 * width, min(2 * width, 128))
    assert str(warning.message) == (
        f"outside its view: element [{width}] of program (0, 0, 0) stores to `q` at offset "
        f"{width}, which is not an element of `q` but of `k`"
    )
    assert "tl.store(q" in linecache.getline(warning.filename, warning.lineno)
    assert k[:, 0].all()

    (warning,) = warnings_of(fill_rows[(4,)], q, v, 3 * width, width + 1)
    assert str(warning.message).endswith("is in its storage but is none of its elements")


@on_each_device
def test_it_comes_before_a_fault_and_can_be_an_error(device):
    q, k = torch.zeros(2, 8, device=device)
    with pytest.warns(blockdsl.OutsideViewWarning), pytest.raises(blockdsl.CheckError):
        fill_rows[(1,)](q, k, 0, 17)
    with warnings.catch_warnings(), pytest.raises(blockdsl.OutsideViewWarning):
        warnings.simplefilter("error", blockdsl.OutsideViewWarning)
        fill_rows[(1,)](q, k, 0, 9)


@blockdsl.jit(do_not_specialize=["x", "at"])
def peek(x, at):
    tl.load(x + at, volatile=True)


def offsets_that_pass(view, storage):
    first = (view.ctypes.data - storage.ctypes.data) // storage.itemsize
    return {at for at in range(storage.size) if not warnings_of(peek[(1,)], view, at - first)}


@pytest.mark.parametrize("seed", range(12))
def test_exactly_the_elements_of_a_random_slice_pass(seed):
    random, storage = np.random.default_rng(seed), np.arange(120)
    cuts = [
        slice(random.integers(2), random.integers(2, 7), random.integers(1, 3)) for _ in range(3)
    ]
    view = storage.reshape(random.permutation([4, 5, 6]))[tuple(cuts)]
    view = np.flip(view.transpose(random.permutation(3)), random.integers(3))
    view = np.broadcast_to(view, (2, *view.shape))
    assert offsets_that_pass(view, storage) == set(view.flat)


def test_windows_that_overlap():
    storage, windows = np.arange(20), np.lib.stride_tricks.sliding_window_view
    assert offsets_that_pass(windows(storage[3:12], 4), storage) == set(range(3, 12))
    assert offsets_that_pass(windows(storage[3:12:2], 3), storage) == set(range(3, 12))
    assert not offsets_that_pass(storage[4:4], storage)


@blockdsl.jit(do_not_specialize=["which", "at"])
def poke_either(x, y, which, at):
    tl.store(tl.where(which == 0, x, y) + at, 1)


def test_a_pointer_from_either_of_two_views():
    x, y, _ = torch.zeros(3, 4)
    assert not warnings_of(poke_either[(1,)], x, y, 1, 3)
    (warning,) = warnings_of(poke_either[(1,)], x, y, 1, 4)
    assert "stores to an element that is in no argument's view" in str(warning.message)
