import multiprocessing
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from runtime.kernels import copy, fresh

from blockdsl._cli import main
from blockdsl.compiler import build, cache

SCRIPT = """
import numpy, blockdsl, blockdsl.language as tl
OFFSET = tl.constexpr({offset})

@blockdsl.jit
def helper(x):
    return x {operator} OFFSET

@blockdsl.jit
def kernel(out, x):
    tl.store(out, helper(x))

out = numpy.zeros(1, numpy.int32)
kernel[(1,)](out, 10)
print(out[0])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def launch_as_new_process():
    src, dst = np.random.default_rng(0).random(20), np.full(20, np.nan)
    fresh(copy)[(1,)](src, dst, 20)
    np.testing.assert_array_equal(dst, src)


def start(tmp_path, offset=3, operator="+", count=1):
    path = tmp_path / "script.py"
    path.write_text(SCRIPT.format(offset=offset, operator=operator))
    command = [sys.executable, path]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(count)]
    return [int(process.communicate()[0]) for process in processes]


def test_a_second_process_does_not_compile(tmp_path, folder):
    assert start(tmp_path) == [13]
    (entry,) = folder.iterdir()
    written = entry.stat()
    assert start(tmp_path) == [13]
    assert list(folder.iterdir()) == [entry]
    assert entry.stat().st_ino == written.st_ino


def test_the_key_covers_callees_and_globals(tmp_path):
    assert start(tmp_path) + start(tmp_path, offset=4) + start(tmp_path, operator="*") == [
        13,
        14,
        30,
    ]


def test_sixteen_processes_at_once(tmp_path, folder):
    assert start(tmp_path, count=16) == [13] * 16
    assert len(list(folder.iterdir())) == 1


def test_a_hit_has_every_stage(monkeypatch):
    x = np.zeros(8, np.float32)
    first = fresh(copy).compile(x, x, 8, target="sm_80")
    monkeypatch.delattr(build, "Lowering")
    second = fresh(copy).compile(x, x, 8, target="sm_80")
    assert dict(second.asm) == dict(first.asm)
    assert (second.n_regs, second.remarks) == (first.n_regs, first.remarks)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"AAAA", b"AAAB", 1),
    ],
    ids=["empty", "truncated", "altered"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    launch_as_new_process()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.load(entry.name) is None
    launch_as_new_process()
    assert cache.load(entry.name) is not None


def test_an_entry_under_another_key_is_ignored(folder):
    cache.store("one", 1)
    (folder / "one").rename(folder / "two")
    assert cache.load("two") is None


def test_a_directory_that_cannot_be_written(folder):
    folder.write_text("a file, which not even root can create entries in")
    launch_as_new_process()
    assert folder.is_file()


def launch_with_little_room(on_overflow):
    signal.signal(signal.SIGXFSZ, on_overflow)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    launch_as_new_process()
    os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("on_overflow", "status", "leftovers"),
    [(signal.SIG_IGN, 0, 0), (signal.SIG_DFL, -signal.SIGXFSZ, 1)],
    ids=["full disk", "killed while writing"],
)
def test_a_write_that_stops_halfway(folder, on_overflow, status, leftovers):
    fork = multiprocessing.get_context("fork")
    process = fork.Process(target=launch_with_little_room, args=[on_overflow])
    process.start()
    process.join()
    assert (process.exitcode, len(list(folder.iterdir()))) == (status, leftovers)
    launch_as_new_process()


def test_what_was_used_longest_ago_is_dropped(folder, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CACHE_MIB", "1")
    folder.mkdir()
    (foreign := folder / "notes.txt").write_text("x" * 2**21)
    (draft := folder / f"{'a' * 64}.{'b' * 32}.tmp").write_text("left by a crash")
    os.utime(foreign, (0, 0)), os.utime(draft, (0, 0))
    keys = [cache.make_key(number) for number in range(30)]
    for number, key in enumerate(keys):
        cache.store(key, "x" * 100_000)
        os.utime(folder / key, (number + 1, number + 1))
        assert cache.load(keys[0])
        assert sum(entry.size for entry in cache.entries()) <= 2**20
    assert [key for key in keys if cache.load(key)] == [keys[0], *keys[-8:]]
    assert foreign.exists() and not draft.exists()


def test_a_limit_of_zero_keeps_nothing_and_a_bad_one_is_refused(folder, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_CACHE_MIB", "0")
    launch_as_new_process()
    assert not list(folder.iterdir())
    monkeypatch.setenv("BLOCKDSL_CACHE_MIB", "2G")
    with pytest.raises(ValueError, match="BLOCKDSL_CACHE_MIB is '2G'"):
        launch_as_new_process()


def test_info_reports_what_is_broken_and_goes_on(folder, monkeypatch, capsys):
    cache.store(cache.make_key(), 1)
    monkeypatch.setenv("BLOCKDSL_PTXAS", "/no/such/ptxas")
    main(["info"])
    printed = capsys.readouterr().out
    assert "cannot run /no/such/ptxas" in printed and f"numpy {np.__version__}" in printed
    assert f"{folder}, 1 entries, 0 of 2048 MiB" in printed
