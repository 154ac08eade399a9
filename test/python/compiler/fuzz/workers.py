"""Tries programs in another process, which may crash or hang without harm to this one."""

import multiprocessing
import os
import resource
import signal
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from compiler.fuzz import seeds
from compiler.fuzz.linalg import seeds as linalg_seeds

import blockdsl

GENERATORS = {"python": seeds.generate, "linalg": linalg_seeds.generate}
ROUTES = ["cpu", "sm_80", "sm_90", "assemble", "cuda"]
GENERATE = "generate"  # the step before the routes
PASSED, TOO_LARGE = "passed", "out of resources"
WRONG, RAISED, CRASHED, HUNG = FAILURES = "wrong", "raised", "crashed", "hung"
# A process keeps all the code that it has loaded, so it is replaced from time to time.
PROGRAMS_PER_PROCESS = 400

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__])


class Outcome(NamedTuple):
    step: str
    verdict: str
    detail: str = ""
    cpu_seconds: float = 0


def cpu_seconds():
    """Of this process, and of the ptxas that it has run."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def difference(results, expected, tolerance):
    """The first array that is not as expected, in words."""
    for name, wanted in expected.items():
        actual = results[name]
        if actual.tobytes() == wanted.tobytes():
            continue
        is_right = np.isclose(actual, wanted, tolerance, 0) if tolerance else actual == wanted
        if (wrong := np.flatnonzero(~is_right)).size:
            at = wrong[0]
            return f"{name}: {wrong.size} differ, and [{at}] is {actual[at]}, not {wanted[at]}"
    return None


def attempt(program, expected, route, folder):
    """A verdict and its detail."""
    os.environ["BLOCKDSL_EMULATE"] = route if route.startswith("sm_") else ""
    os.environ["BLOCKDSL_VERIFY"] = "1"
    # Only an edited program could find anything in the disk cache.
    os.environ["BLOCKDSL_CACHE_DIR"] = str(folder / "cache") if program.is_edited else os.devnull
    path = folder / f"seed{program.seed}.py"
    try:
        if route == "assemble":
            return (PASSED, "") if program.assemble(path).asm["cubin"] else (WRONG, "no cubin")
        results = program.run("cuda" if route == "cuda" else None, path)
    except blockdsl.OutOfResources:
        return TOO_LARGE, ""
    except Exception as error:
        return RAISED, " ".join(f"{type(error).__name__}: {error}".split())[:200]
    detail = difference(results, expected, program.tolerance)
    return (WRONG, detail) if detail else (PASSED, "")


def serve(connection, folder, kind):
    """Answers a seed and a list of routes with an outcome for generating and for each route."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = str(folder)
    warnings.simplefilter("error", blockdsl.OverlappingStoreWarning)
    while True:
        seed, routes = connection.recv()
        start = cpu_seconds()
        program, expected = GENERATORS[kind](seed)
        connection.send(Outcome(GENERATE, PASSED, program.theme, cpu_seconds() - start))
        for route in routes:
            start = cpu_seconds()
            verdict, detail = attempt(program, expected, route, folder)
            connection.send(Outcome(route, verdict, detail, cpu_seconds() - start))


class Worker:
    """Owns one process at a time, and starts another when that one can no longer be trusted."""

    def __init__(self, timeout, kind="python"):
        self.timeout, self.kind = timeout, kind
        self.process = None

    def start(self):
        self.folder = tempfile.TemporaryDirectory(
            prefix="blockdsl-fuzz-", ignore_cleanup_errors=True
        )
        self.connection, theirs = _processes.Pipe()
        self.process = _processes.Process(
            target=serve, args=(theirs, Path(self.folder.name), self.kind), daemon=True
        )
        self.process.start()
        theirs.close()
        self.programs = 0

    def close(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.connection.close()
            self.folder.cleanup()
            self.process = None

    def receive(self, step):
        if not self.connection.poll(self.timeout):
            return Outcome(step, HUNG, f"no result in {self.timeout:g} s")
        try:
            return self.connection.recv()
        except (EOFError, ConnectionResetError):
            self.process.join()
            code = self.process.exitcode
            return Outcome(step, CRASHED, signal.strsignal(-code) if code < 0 else f"status {code}")

    def outcomes(self, seed, routes):
        """The outcome of each step, by its name. The detail of generating is the theme."""
        outcomes = {}
        while remaining := [route for route in routes if route not in outcomes]:
            if not self.process:
                self.start()
            self.programs += 1
            self.connection.send((seed, remaining))
            for step in [GENERATE, *remaining]:
                outcomes[step] = self.receive(step)
                # An error on a GPU sticks to its process.
                if outcomes[step].verdict in (RAISED, CRASHED, HUNG):
                    self.close()
                    break
            if outcomes[GENERATE].verdict != PASSED:
                break
        if self.programs >= PROGRAMS_PER_PROCESS:
            self.close()
        return outcomes
