"""Times production Triton kernels under Triton and blockdsl, and compares their outputs.

run.py --json FILE [PREFIX ...]     on an H100
run.py --offline [PREFIX ...]       full sizes, compiled for sm_90 but not run
run.py --tiny [PREFIX ...]          tiny sizes on the CPU, against Triton's interpreter
"""

import argparse
import collections
import itertools
import json
import multiprocessing
import os
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from download import FOLDER

TOLERANCE = 1e-2
STARTED = time.monotonic()


class Process:
    """A worker, started again after a crash, a hang or a sticky CUDA error."""

    numbers = itertools.count()

    def __init__(self, compiler, scratch, about):
        self.compiler, self.scratch, self.about, self.process = compiler, scratch, about, None

    def start(self):
        import worker

        context = multiprocessing.get_context("spawn")
        self.log = Path(self.scratch, f"{next(self.numbers)}.log")
        self.log.touch()
        self.connection, theirs = context.Pipe()
        self.process = context.Process(
            target=worker.serve, args=(theirs, self.compiler, self.log), daemon=True
        )
        self.process.start()
        theirs.close()
        self.ready = False

    def stop(self):
        process, self.process = self.process, None
        if process:
            process.kill()
            process.join(10)

    def receive(self, seconds, deadline):
        seconds = max(min(seconds, deadline - time.monotonic()), 0)
        if not self.connection.poll(seconds):
            raise TimeoutError(f"no answer in {seconds:.0f} s")
        return self.connection.recv()

    def ask(self, job, seconds, deadline):
        if time.monotonic() > deadline:
            return dict(error="skipped: out of time", launches=[])
        try:
            if not self.process:
                self.start()
            if not self.ready:
                self.about[self.compiler], self.ready = self.receive(120, deadline), True
            self.connection.send(job)
            result, healthy = self.receive(seconds, deadline)
        except (EOFError, OSError) as error:
            self.process.join(1)
            cause = (
                f"timeout: {error}"
                if isinstance(error, TimeoutError)
                else f"crash: exit code {self.process.exitcode}"
            )
            result, healthy = (
                dict(error=cause, log=self.log.read_text(errors="replace")[-4000:], launches=[]),
                False,
            )
        if not healthy:
            self.stop()
        return result


def is_wrong(run):
    return max(run.get("errors", [0])) > TOLERANCE or not run.get("finite_and_nonzero", True)


def summarize(runs):
    """Each launch counts at the best of its right configurations, as autotuning would choose."""
    ran = [run for run in runs if run and "error" not in run]
    right = [run for run in ran if not is_wrong(run)]
    if not ran:
        return dict(status="failed" if any(runs) else "not run")
    best = [
        min(same, key=lambda row: row.get("seconds", 0))
        for same in zip(*(run["launches"] for run in right or ran), strict=True)
    ]
    errors = [error for run in right or ran for error in run.get("errors", ())]
    return dict(
        status="ok" if right else "WRONG",
        best=best,
        seconds=sum(row.get("seconds", 0) for row in best),
        first_call_s=sum(row["first_call_s"] for row in best),
        error=max(errors, default=None),
    )


def conclude(results):
    ratios = {}
    for name, row in results["workloads"].items():
        row["summary"] = {compiler: summarize(runs) for compiler, runs in row["runs"].items()}
        theirs, ours = (row["summary"].get(compiler, {}) for compiler in ("triton", "blockdsl"))
        timed = all(each.get("status") == "ok" and each["seconds"] for each in (theirs, ours))
        row["ratio"] = theirs["seconds"] / ours["seconds"] if timed else None
        if timed:
            ratios[name] = row["ratio"]
    results["geometric_mean"] = statistics.geometric_mean(ratios.values()) if ratios else None
    results["elapsed_s"] = time.monotonic() - STARTED
    return ratios


def report(results, compilers):
    def cells(rows):
        times = "".join(
            f"{row['seconds'] * 1e6:10.1f}"
            if row.get("seconds")
            else f"{row.get('status', '-'):>10}"
            for row in rows
        )
        return times + (
            f"{rows[0]['seconds'] / rows[-1]['seconds']:7.2f}"
            if all(r.get("seconds") for r in rows)
            else " " * 7
        )

    def code(row):
        used = "+".join(
            name
            for name, count in row.get("instructions", {}).items()
            if count and name != "cp_async"
        )
        return (
            f"{row['registers']}r/{row['spills']}s {used}".strip() if row.get("registers") else "-"
        )

    ratios = conclude(results)
    for name, row in results["workloads"].items():
        for compiler, runs in row["runs"].items():
            problems = collections.defaultdict(list)
            for index, run in enumerate(runs):
                if run and "error" in run:
                    problems[" ".join(run["error"].rpartition("\nfrom ")[2].split())[:220]].append(
                        index
                    )
                elif run and is_wrong(run):
                    problems[
                        f"WRONG: errors {run.get('errors')}, "
                        f"finite and nonzero: {run['finite_and_nonzero']}"
                    ].append(index)
                elif run and not all(each.get("queued_in_time", True) for each in run["launches"]):
                    problems["its time may include the host's"].append(index)
            for problem, indices in problems.items():
                print(f"! {name} {compiler} {indices}: {problem}")
    print(results["about"])
    print(
        f"{'microseconds':36}"
        + "".join(f"{c:>10}" for c in compilers)
        + "  ratio   error  first call (s)  registers/spills"
    )
    for name, row in results["workloads"].items():
        both = [row["summary"][compiler] for compiler in compilers]
        error = "" if both[-1].get("error") is None else f"{both[-1]['error']:.0e}"
        first = "".join(
            f"{each['first_call_s']:6.1f}" if "best" in each else "     -" for each in both
        )
        kernels = list(
            itertools.zip_longest(*(each.get("best", ()) for each in both), fillvalue={})
        )
        note = " WRONG" if any(each["status"] == "WRONG" for each in both) else ""
        codes = " | ".join(map(code, kernels[0])) if len(kernels) == 1 else ""
        print(f"{name:36}{cells(both)}{error:>8}{first}  {codes}{note}".rstrip())
        for same in kernels if len(kernels) > 1 else ():
            kernel = (same[0] or same[-1])["kernel"][-33:]
            print(f"  {kernel:34}{cells(same)}  {' | '.join(map(code, same))}")
    if ratios:
        print(
            f"Triton's time over blockdsl's, in {len(ratios)} of {len(results['workloads'])} "
            f"workloads: geometric mean {results['geometric_mean']:.3f}, "
            f"median {statistics.median(ratios.values()):.3f}, least {min(ratios.values()):.3f}"
        )
    print(f"{results['elapsed_s']:.0f} s")


def main(args, scratch):
    mode = "tiny" if args.tiny else "offline" if args.offline else "gpu"
    os.environ.update(
        PRODUCTION_MODE=mode,
        BLOCKDSL_REMARKS="1",
        TRITON_INTERPRET=str(int(args.tiny)),
        OMP_NUM_THREADS="1",
        TRITON_CACHE_DIR=f"{scratch}/triton",
        BLOCKDSL_CACHE_DIR=f"{scratch}/blockdsl",
    )
    import worker

    compilers, lock = args.compilers.split(","), threading.Lock()
    rows = {
        name: dict(
            configs=configs, runs={compiler: [None] * len(configs) for compiler in compilers}
        )
        for name, (_, configs) in sorted(worker.workloads().items())
        if name.startswith(tuple(args.prefixes or [""]))
    }
    results = dict(about={}, workloads=rows)
    budget = args.seconds or (390 if mode == "gpu" else 86400)
    patience = 1 if mode == "gpu" else 4

    def keep(name, compiler, index, run):
        with lock:
            rows[name]["runs"][compiler][index] = run

    def save():
        conclude(results)
        if args.json:
            Path(f"{args.json}.part").write_text(json.dumps(results))
            os.replace(f"{args.json}.part", args.json)

    def compile_some(compiler, jobs):
        process = Process(compiler, scratch, results["about"])
        while True:
            try:
                name, index = jobs.popleft()
            except IndexError:
                return process.stop()
            keep(
                name,
                compiler,
                index,
                process.ask((name, index, None), 100 * patience, STARTED + budget / 2),
            )

    if mode != "tiny":
        # From the end, because vllm.top_k_top_p takes longest.
        jobs = [
            (name, i) for name, row in reversed(rows.items()) for i in range(len(row["configs"]))
        ]
        queues = {compiler: collections.deque(jobs) for compiler in compilers}
        cores = args.jobs or (min(len(os.sched_getaffinity(0)), 16) if mode == "gpu" else 1)
        with ThreadPoolExecutor(cores) as pool:
            each = min(max(cores // len(compilers), 1), len(jobs))
            for future in [
                pool.submit(compile_some, c, queues[c]) for c in compilers for _ in range(each)
            ]:
                future.result()
        print(f"compiled after {time.monotonic() - STARTED:.0f} s", flush=True)

    # The compilers take turns, so that they see the same GPU clocks.
    processes = {compiler: Process(compiler, scratch, results["about"]) for compiler in compilers}
    if mode == "gpu":
        for process in processes.values():
            process.start()
        for process in processes.values():
            # An empty job, which waits until it has started.
            process.ask(("", 0, None), 30, STARTED + budget)
    for name, row in rows.items() if mode != "offline" else ():
        reference = f"{scratch}/{name}.pt"
        for index, compiler in itertools.product(range(len(row["configs"])), compilers):
            first = row["runs"][compiler][index] or dict(launches=[])
            if "error" in first and not any(
                text in first["error"] for text in ("out of memory", "out of time")
            ):
                continue
            run = processes[compiler].ask((name, index, reference), 45 * patience, STARTED + budget)
            for warm, cold in zip(run["launches"], first["launches"], strict=False):
                warm["first_call_s"] = cold.get("first_call_s", warm.get("first_call_s"))
            keep(name, compiler, index, run)
        Path(reference).unlink(missing_ok=True)
        save()
    for process in processes.values():
        process.stop()
    save()
    report(results, compilers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prefixes", nargs="*")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--compilers", default="triton,blockdsl")
    parser.add_argument("--jobs", type=int, help="processes that compile at once")
    parser.add_argument("--seconds", type=float, help="when to give up and report; 390 on a GPU")
    if not (FOLDER / "tutorials").is_dir():
        parser.error(f"{FOLDER} has no sources; run download.py first")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), scratch)
