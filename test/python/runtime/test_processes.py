"""Signals, exits, forks and long runs. Each case has a process of its own."""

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


@pytest.fixture
def run(tmp_path):
    def run_script(text):
        script = tmp_path / "script.py"
        script.write_text(PREAMBLE + textwrap.dedent(text))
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
