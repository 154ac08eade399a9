"""Tries many random kernels against numpy. The status is 1 if any failed."""

import argparse
import collections
import contextlib
import math
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from compiler.fuzz.workers import FAILURES, GENERATE, GENERATORS, PASSED, ROUTES, TOO_LARGE, Worker

MAX_LISTED = 40  # failing seeds in the summary; each is also printed as it is found


def seed_range(text):
    first, last = map(int, text.split(":"))
    return range(first, last)


def route_list(text):
    routes = list(dict.fromkeys(text.split(",")))
    if not set(routes) <= set(ROUTES):
        raise argparse.ArgumentTypeError(f"the routes are {', '.join(ROUTES)}")
    return routes


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_command_line():
    parser = argparse.ArgumentParser(prog="python -m compiler.fuzz", description=__doc__)
    add = parser.add_argument
    add("seeds", type=seed_range, metavar="FIRST:LAST", help="LAST itself is left out")
    add("--programs", choices=GENERATORS, default="python", help="what they are written in")
    add("--routes", type=route_list, default="cpu,sm_80,sm_90,assemble", help=",".join(ROUTES))
    add("--jobs", type=positive, default=1, help="processes")
    add("--seconds", type=float, default=math.inf, help="start no program after this long")
    add("--timeout", type=float, default=60, help="seconds for one program on one route")
    add("--show", action="store_true", help="print the programs, and run nothing")
    return parser.parse_args()


def describe_failure(seed, outcomes):
    """One line, or None if nothing failed."""
    failed = [outcome for outcome in outcomes.values() if outcome.verdict in FAILURES]
    if not failed:
        return None
    verdicts = ", ".join(f"{outcome.step} {outcome.verdict}" for outcome in failed)
    return f"seed {seed} ({outcomes[GENERATE].detail}): {verdicts}; {failed[0].detail}"


def run(options):
    """The outcomes of each seed that was reached. They are the first ones, without gaps."""
    seeds, lock, results = iter(options.seeds), threading.Lock(), {}
    deadline, stopped = time.monotonic() + options.seconds, threading.Event()

    def next_seed():
        with lock:
            return None if stopped.is_set() or time.monotonic() > deadline else next(seeds, None)

    def work():
        with contextlib.closing(Worker(options.timeout, options.programs)) as worker:
            for seed in iter(next_seed, None):
                results[seed] = worker.outcomes(seed, options.routes)
                if line := describe_failure(seed, results[seed]):
                    print(f"{line}\n", end="", file=sys.stderr, flush=True)

    with ThreadPoolExecutor(options.jobs) as pool, contextlib.suppress(KeyboardInterrupt):
        try:
            for job in [pool.submit(work) for _ in range(options.jobs)]:
                job.result()
        finally:
            stopped.set()
    return results


def summarise(results, options):
    """Prints the counts and the failures, and returns whether there were any of those."""
    first, count = options.seeds.start, len(results)
    print(f"{count} of {len(options.seeds)} programs, seeds {first}:{first + count}")
    for step in [GENERATE, *options.routes]:
        outcomes = [each[step] for each in results.values() if step in each]
        counts = collections.Counter(outcome.verdict for outcome in outcomes)
        verdicts = [f"{counts[v]} {v}" for v in (PASSED, TOO_LARGE, *FAILURES) if counts[v]]
        seconds = sum(outcome.cpu_seconds for outcome in outcomes) / max(count, 1)
        print(f"  {step:9}{seconds:6.3f} s of CPU each  {', '.join(verdicts)}")
    lines = [line for seed in sorted(results) if (line := describe_failure(seed, results[seed]))]
    print(f"{len(lines)} failed", *lines[:MAX_LISTED], sep="\n")
    return bool(lines)


def main():
    options = parse_command_line()
    if not options.show:
        return summarise(run(options), options)
    for seed in options.seeds:
        print(f"# seed {seed}\n{GENERATORS[options.programs](seed)[0]}\n")
    return False


if __name__ == "__main__":
    sys.exit(int(main()))
