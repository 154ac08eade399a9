"""Signals, exits, forks and long runs. Each case has a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

PREAMBLE = """
import gc, os, signal, threading
import numpy as np
import blockdsl
import blockdsl.language as tl

@blockdsl.jit
def spin(flag, B: tl.constexpr = 0):
    while tl.load(flag, volatile=True) == 0:
        pass
"""

TEAM = """
os.environ.pop("BLOCKDSL_EMULATE", None)
CORES = len(os.sched_getaffinity(0))
import torch

@blockdsl.jit
def count(counts):
    tl.atomic_add(counts + tl.program_id(0) + tl.num_programs(0) * tl.program_id(1), 1)

@blockdsl.jit
def meet(arrived):
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < tl.num_programs(0):
        pass

def launch():
    meet[(CORES,)](np.zeros(1, "i4"), launch_cooperative_grid=True)
    for x, y in (1, 1), (3, 1), (1, 129), (1001, 7):
        counts = np.zeros(x * y + 1, "i4")
        count[(x, y)](counts)
        assert counts.tolist() == [1] * (x * y) + [0]

def work():
    launch()
    assert torch.ones(1 << 20).sum() == 1 << 20

def fork(seconds=60):
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
    return child

def work_in_child():
    if not (child := fork()):
        work()
        os._exit(0)
    print(os.waitpid(child, 0)[1])

def during_a_launch(action):
    def handle(*_):
        action()
        flag[0] = 1

    flag = np.zeros(1, "i4")
    spin[(2,)](np.ones(1, "i4"))
    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    spin[(2,)](flag)
"""

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@pytest.fixture
def run(tmp_path):
    def run_script(text, setup=""):
        script = tmp_path / "script.py"
        script.write_text(PREAMBLE + setup + textwrap.dedent(text))
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run_script


def test_ctrl_c_stops_a_launch_that_never_ends(run):
    script = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for target in "", "sm_90":
            os.environ["BLOCKDSL_EMULATE"] = target
            spin[(4,)](np.ones(1, "i4"))
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                spin[(4,)](np.zeros(1, "i4"))
            except KeyboardInterrupt:
                print("stopped")
    """
    assert run(script) == ["stopped"] * 2


def test_exit_while_daemon_threads_launch_and_compile(run):
    script = """
        def compile_forever():
            for number in range(10**9):
                spin.compile(np.ones(1, "i4"), number)
                has_compiled.set()

        has_compiled = threading.Event()
        spin[(1,)](np.ones(1, "i4"))
        threading.Thread(target=spin[(2,)], args=[np.zeros(1, "i4")], daemon=True).start()
        threading.Thread(target=compile_forever, daemon=True).start()
        print(has_compiled.wait())
    """
    assert run(script) == ["True"]


def test_a_child_that_is_forked_while_a_thread_tunes_can_tune(run):
    script = """
        def tune(**options):
            configs = [blockdsl.Config({"B": b}) for b in (1, 2)]
            blockdsl.autotune(configs, [], rep=1, **options)(spin)[(1,)](np.ones(1, "i4"))

        def wait_for_the_fork(call, quantiles):
            is_timing.set()
            return float(has_forked.wait())

        is_timing, has_forked = threading.Event(), threading.Event()
        threading.Thread(target=tune, kwargs={"do_bench": wait_for_the_fork}).start()
        is_timing.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            tune()
            os._exit(0)
        has_forked.set()
        print(os.waitpid(child, 0)[1])
    """
    assert run(script) == ["0"]


def test_a_kernel_that_is_defined_at_each_call_maps_no_more_memory(run):
    """Linux allows a process 65,530 mappings."""
    script = """
        def mappings_after(calls):
            for _ in range(calls):
                blockdsl.jit(spin.fn)[(1,)](np.ones(1, "i4"))
            gc.collect()
            return len(open("/proc/self/maps").readlines())

        print(mappings_after(1), mappings_after(100))
    """
    before, after = map(int, run(script))
    assert after - before < 50


def test_a_launch_works_with_any_number_of_pytorchs_threads_and_keeps_it(run):
    script = """
        for threads in 1, CORES + 3, 2:
            torch.set_num_threads(threads)
            work()
            print(torch.get_num_threads() == threads)
    """
    assert run(script, TEAM) == ["True"] * 3


@needs_two_cores
def test_a_child_can_launch_and_use_pytorch_wherever_it_is_forked(run):
    script = """
        launch()
        work_in_child()
        work()
        work_in_child()
        during_a_launch(work_in_child)
        thread = threading.Thread(target=work_in_child)
        during_a_launch(lambda: (thread.start(), thread.join()))
        during_a_launch(work)
    """
    assert run(script, TEAM) == ["0"] * 4


def test_a_child_does_not_enter_a_team_that_only_pytorch_has_used(run):
    script = """
        torch.ones(1 << 20).sum()
        if not (child := fork()):
            launch()
            os._exit(0)
        print(os.waitpid(child, 0)[1])
    """
    assert run(script, TEAM) == ["0"]


def test_ctrl_c_stops_a_launch_on_openmps_threads(run):
    script = """
        try:
            during_a_launch(lambda: signal.raise_signal(signal.SIGINT))
        except KeyboardInterrupt:
            print("stopped")
        work()
    """
    setup = TEAM + "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    assert run(script, setup) == ["stopped"]


@pytest.mark.parametrize("setting", ["OMP_THREAD_LIMIT=1", "OMP_PROC_BIND=true"])
def test_a_launch_has_every_core_whatever_openmp_is_told(run, monkeypatch, setting):
    monkeypatch.setenv(*setting.split("="))
    assert run("work()", TEAM) == []
