"""BLOCKDSL_CHECK=1: each kind of fault is reported, and its correct twin is not."""

import linecache
import pickle

import pytest
import torch
from compiler.test_founding import padded_dot

import blockdsl
import blockdsl.language as tl

pytestmark = [
    pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True),
    pytest.mark.filterwarnings("error", "ignore::blockdsl.OutsideViewWarning"),
]


@pytest.fixture(autouse=True)
def checking(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")


def fault_of(launch, *args, **keywords):
    with pytest.raises(blockdsl.CheckError) as caught:
        launch(*args, **keywords)
    return caught.value


def facts(error):
    return error.kind, error.argument, error.program, error.index


def line_of(error):
    return linecache.getline(error.filename, error.lineno)


@blockdsl.jit(do_not_specialize=["shift"])
def shifted_copy(src, dst, n, shift):
    i = tl.program_id(0) * 8 + tl.arange(0, 8)
    values = tl.load(src + i + shift, mask=i < n)
    tl.store(dst + i, values, mask=i < n)


def test_a_correct_launch_gives_its_result(device):
    src, dst = torch.randn(21, device=device), torch.zeros(21, device=device)
    compiled = shifted_copy[lambda named: (blockdsl.cdiv(named["n"], 8),)](src, dst, 21, 0)
    assert torch.equal(src, dst)
    assert (compiled.metadata.target == "cpu") == (device == "cpu")


def test_a_load_past_the_end(device):
    src, dst = torch.zeros(21, device=device), torch.zeros(24, device=device)
    error = fault_of(shifted_copy[(3,)], src, dst, 22, 0)
    assert facts(error) == ("bounds", "src", (2, 0, 0), (5,))
    assert error.filename == __file__ and "tl.load" in line_of(error)
    assert "`src` at offset 21, but its storage has offsets 0 to 20" in str(error)
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), facts(copy)) == (str(error), facts(error))


def test_a_view_may_reach_all_of_its_storage(device):
    src, dst = torch.randn(24, device=device), torch.zeros(8, device=device)
    shifted_copy[(1,)](src[5:9], dst, 8, -5)
    assert torch.equal(dst, src[:8])
    error = fault_of(shifted_copy[(1,)], src[5:9], dst, 8, -6)
    assert "offset -6, but its storage has offsets -5 to 18" in str(error)


def test_a_bad_store_is_not_performed(device):
    src, dst = torch.ones(8, device=device), torch.zeros(7, device=device)
    assert facts(fault_of(shifted_copy[(1,)], src, dst, 8, 0)) == ("bounds", "dst", (0, 0, 0), (7,))
    assert not dst.any()


def test_an_empty_array(device):
    src, dst = torch.ones(0, device=device), torch.zeros(8, device=device)
    shifted_copy[(1,)](src, dst, 0, 0)
    shifted_copy[(0,)](src, dst, 8, 0)
    assert "which is empty" in str(fault_of(shifted_copy[(1,)], src, dst, 8, 0))


def test_another_arguments_storage_is_out_of_bounds(device):
    src, dst = torch.ones(8, device=device), torch.zeros(8, device=device)
    distance = (dst.data_ptr() - src.data_ptr()) // 4
    assert fault_of(shifted_copy[(1,)], src, dst, 8, distance).argument == "src"


def test_the_variable_is_read_at_each_launch(device, monkeypatch):
    x = torch.zeros(16, device=device)
    for setting in ("0", "1", "", "1"):
        monkeypatch.setenv("BLOCKDSL_CHECK", setting)
        if setting == "1":
            assert fault_of(shifted_copy[(2,)], x, x, 15, 1).kind == "race"
        else:
            shifted_copy[(2,)](x, x, 15, 1)


def test_a_kernel_from_the_disk_cache(device):
    x = torch.zeros(8, device=device)
    errors = [fault_of(blockdsl.jit(shifted_copy.fn)[(1,)], x, x, 8, 4) for _ in range(2)]
    assert str(errors[0]) == str(errors[1])


@blockdsl.jit
def either(arrays, which, at):
    chosen = arrays[0] if which else arrays[1]
    tl.store(chosen + at, tl.load(arrays[1] + at // 2))


def test_tuples_and_pointers_chosen_at_run_time(device):
    arrays = torch.zeros(4, device=device), torch.ones(2, device=device)
    either[(1,)](arrays, True, 3)
    assert arrays[0].tolist() == [0, 0, 0, 1]
    assert facts(fault_of(either[(1,)], arrays, True, 4))[:2] == ("bounds", "arrays[1]")
    assert facts(fault_of(either[(1,)], arrays, False, 3)) == ("bounds", None, (0, 0, 0), ())
    fault = fault_of(either[(1,)], arrays, True, -1)
    assert "in no argument's storage" in str(fault)


@blockdsl.jit
def tile_sum(x, out, rows):
    tile = tl.make_tensor_descriptor(x, [rows, 16], [16, 1], [8, 16]).load([0, 0])
    tl.store(out, tl.sum(tile))


def test_a_tile_is_checked_up_to_its_declared_edge(device):
    x, out = torch.ones(5, 16, device=device), torch.zeros(1, device=device)
    tile_sum[(1,)](x, out, 5)
    assert out.item() == 80
    assert facts(fault_of(tile_sum[(1,)], x, out, 6)) == ("bounds", "x", (0, 0, 0), (5, 0))


@blockdsl.jit
def strided_dot(a, b, c, stride):
    padded_dot(a, b, c, 16, 1, 128, 16, stride, False)


def test_a_padded_dot_stored_with_a_run_time_stride(device):
    a, b, c = (torch.randn(n, 128, device=device).half() for n in (16, 1, 2))
    strided_dot[(1,)](a, b, c, 16)
    error = fault_of(strided_dot[(1,)], a, b, c, 2)
    assert facts(error) == ("collision", "c", (0, 0, 0), (1, 0))
    assert "elements [0, 2] and [1, 0]" in str(error) and "tl.store" in line_of(error)


@blockdsl.jit
def scatter(out, positions, values):
    i = tl.arange(0, 4)
    tl.store(out + tl.load(positions + i), tl.load(values + i))


def test_lanes_may_store_one_value_to_one_address(device):
    out, positions = torch.zeros(4, device=device), torch.tensor([2, 0, 2, 1], device=device)
    scatter[(1,)](out, positions, torch.tensor([5.0, 6, 5, 7], device=device))
    assert out.tolist() == [6, 7, 5, 0]
    error = fault_of(scatter[(1,)], out, positions, torch.arange(4.0, device=device))
    assert facts(error) == ("collision", "out", (0, 0, 0), (2,))


@blockdsl.jit
def count(total, lock, HOW: tl.constexpr):
    if HOW == "atomic":
        tl.atomic_add(total, 1, sem="relaxed")
    else:
        if HOW is not None:
            while tl.atomic_cas(lock, 0, 1, sem=HOW) == 1:
                pass
        so_far = tl.load(total)
        tl.store(total, so_far + 1)
        if HOW is not None:
            tl.debug_barrier()
            tl.atomic_xchg(lock, 0, sem=HOW)


@pytest.mark.parametrize("how", ["atomic", "acq_rel"])
def test_atomics_order_programs(device, how):
    total, lock = torch.zeros(2, 1, dtype=torch.int32, device=device)
    count[(5, 2)](total, lock, how)
    assert total.item() == 10


@pytest.mark.parametrize("how", [None, "relaxed"])
def test_a_race_names_both_lines(device, how):
    total, lock = torch.zeros(2, 1, dtype=torch.int32, device=device)
    error = fault_of(count[(1, 2)], total, lock, how)
    assert facts(error) == ("race", "total", (0, 1, 0), ())
    assert "which program (0, 0, 0) stores to" in str(error)
    assert "so_far = tl.load(total)" in str(error) and "tl.store(total, so_far + 1)" in str(error)


def test_a_race_through_two_views_of_one_storage(device):
    x = torch.arange(17.0, device=device)
    error = fault_of(shifted_copy[(2,)], x[1:], x[:-1], 16, 0)
    assert facts(error) == ("race", "dst", (1, 0, 0), (0,))


@blockdsl.jit
def mark(flag, step):
    tl.store(flag, 1 + tl.program_id(0) * step)


def test_programs_may_store_one_value_to_one_address(device):
    flag = torch.zeros(1, device=device)
    mark[(4,)](flag, 0)
    assert flag.item() == 1
    assert facts(fault_of(mark[(4,)], flag, 2)) == ("race", "flag", (1, 0, 0), ())


@blockdsl.jit
def read_rows(x, out, stride, TYPE: tl.constexpr):
    row = tl.program_id(0).to(TYPE) * 4
    tl.store(out + tl.program_id(0), tl.load(x + row * stride))


def test_an_offset_that_wraps_back_into_the_array(device):
    x, out = torch.zeros(1, device=device), torch.zeros(2, device=device)
    error = fault_of(read_rows[(2,)], x, out, 2**30, tl.int32)
    assert facts(error) == ("overflow", "x", (1, 0, 0), ())
    assert f"offset {2**32}," in str(fault_of(read_rows[(2,)], x, out, 2**30, tl.int64))


@blockdsl.jit
def hashed(table, out):
    i = tl.arange(0, 8)
    tl.store(out + i, tl.load(table + ((i * 1640531527) & 7)))


def test_a_hash_may_wrap(device):
    table, out = torch.arange(8.0, device=device), torch.zeros(8, device=device)
    hashed[(1,)](table, out)
    assert out.tolist() == [i * 1640531527 & 7 for i in range(8)]


@blockdsl.jit(debug=True)
def positive(x):
    tl.device_assert(tl.load(x) > 0, "not positive")


def test_an_assertion_is_still_a_runtime_error(device):
    with pytest.raises(RuntimeError, match="not positive"):
        positive[(1,)](torch.zeros(1, device=device))


@blockdsl.jit
def follow(table, out):
    tl.store(out, tl.load(tl.load(table).to(out.dtype)))


def test_a_pointer_from_a_table(device):
    x, out = torch.full((1,), 7.0, device=device), torch.zeros(1, device=device)
    table = torch.tensor([x.data_ptr()], device=device)
    if device == "cuda":
        with pytest.warns(RuntimeWarning, match="follow is launched unchecked"):
            follow[(1,)](table, out)
    else:
        follow[(1,)](table, out)
        assert fault_of(follow[(1,)], table * 0, out).kind == "bounds"
    assert out.item() == 7


def test_autotuned_launches_are_checked(device):
    configs = [blockdsl.Config({}, num_warps=warps) for warps in (1, 2)]
    tuned = blockdsl.autotune(configs, key=[], warmup=0, rep=0)(shifted_copy)
    src, dst = torch.ones(8, device=device), torch.zeros(8, device=device)
    tuned[(1,)](src, dst, 8, 0)
    assert dst.all()
    assert fault_of(tuned[(1,)], src, dst, 8, 2).kind == "bounds"


@blockdsl.jit(do_not_specialize=["n", "step"])
def long_copy(src, dst, n, step):
    i = tl.arange(0, 200)
    values = tl.load(src + tl.program_id(0) * 200 + i, mask=i < n, other=i)
    tl.store(dst + tl.program_id(0) * step + i, values)


def across_pages(device, before, dtype):
    """A view whose element `before` starts one of the checker's pages of 16 KiB."""
    storage = torch.zeros(2**16, dtype=torch.uint8, device=device)
    return storage[2**14 + -storage.data_ptr() % 2**14 - before * dtype.itemsize :].view(dtype)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.int32, torch.float64], ids=str)
def test_long_runs_keep_their_values_and_their_other(device, dtype):
    src, dst = torch.randint(200, (2, 200)).to(device, dtype), across_pages(device, 45, dtype)
    i = torch.arange(200, device=device)
    for n in (0, 31, 32, 101, 200):
        long_copy[(2,)](src, dst, n, 200)
        assert torch.equal(dst[:400], src.where(i < n, i.to(dtype)).flatten())
        assert not dst[400:].any()
    long_copy[(2,)](dst, dst, 200, 200)
    assert torch.equal(dst[:400], src.flatten())


@pytest.mark.parametrize("size", [64, 77, 95])
def test_the_end_of_a_storage_inside_a_long_run(device, size):
    short, long = torch.zeros(size, device=device), torch.ones(200, device=device)
    error = fault_of(long_copy[(1,)], long, short, 200, 0)
    assert facts(error) == ("bounds", "dst", (0, 0, 0), (size,)) and not short.any()
    error = fault_of(long_copy[(1,)], short, long, 200, 0)
    assert facts(error) == ("bounds", "src", (0, 0, 0), (size,))


@pytest.mark.parametrize("before", [0, 3, 10, 17, 1000])
def test_a_race_inside_a_long_run(device, before):
    """The second program starts lower, so it meets the first after 77 harmless elements."""
    src = torch.arange(1.0, 401, device=device)
    error = fault_of(long_copy[(2,)], src, across_pages(device, before, src.dtype), 200, -77)
    assert facts(error) == ("race", "dst", (1, 0, 0), (77,))


@blockdsl.jit
def two_widths(first, second, out):
    i = tl.arange(0, 64)
    if tl.program_id(0) == 0:
        tl.store(first + i, i + 1)
    else:
        tl.store(out + i, tl.load(second + i))


@pytest.mark.parametrize("before", [5, 200])
def test_long_runs_of_two_widths_in_one_storage(device, before):
    words, out = across_pages(device, before, torch.int32), torch.zeros(64, device=device)
    octets = words.view(torch.uint8)
    two_widths[(2,)](words, octets[256:], out)
    two_widths[(2,)](octets[256:], words, out)
    assert out.tolist() == list(range(1, 65))
    error = fault_of(two_widths[(2,)], words[10:], octets[1:], out)
    assert facts(error) == ("race", "second", (1, 0, 0), (39,))
    error = fault_of(two_widths[(2,)], octets[43:], words, out)
    assert facts(error) == ("race", "second", (1, 0, 0), (10,))


@blockdsl.jit
def twice_over(out):
    i = tl.arange(0, 128)
    tl.store(out + i % 96, i)


def test_two_long_runs_of_one_store_collide(device):
    error = fault_of(twice_over[(1,)], torch.zeros(96, device=device))
    assert facts(error) == ("collision", "out", (0, 0, 0), (96,))
