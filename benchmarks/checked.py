"""Times checked launches (BLOCKDSL_CHECK=1) beside unchecked ones on the CPU.

The workloads are run.py's, at its sizes for the CPU. A checked launch uses one core, so both run on
one and are timed by the CPU's clock, unless --all-cores is given. Fails if a checked launch takes
over 20 times as long.
"""

import argparse
import importlib
import os
import sys
import time

LIMIT = 20


def seconds(workload, checked, repeats, clock):
    """The best time of a warm launch."""
    os.environ["BLOCKDSL_CHECK"] = str(int(checked))
    times = []
    for _ in range(1 + repeats):
        workload.poison()
        start = clock()
        workload.launch(**workload.configs[0])
        times.append(clock() - start)
    if not workload.error(workload.expected()) < 1e-2:
        sys.exit("the result is wrong")
    return min(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", help="of the workloads to run; by default all")
    parser.add_argument("--all-cores", action="store_true")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if not arguments.all_cores:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ.update(BENCHMARK_DEVICE="cpu", BENCHMARK_DTYPE="float32")
    clock = time.perf_counter if arguments.all_cores else time.thread_time
    workloads = importlib.import_module("workloads")

    print("| Workload | Unchecked, ms | Checked, ms | Ratio |\n| --- | ---: | ---: | ---: |")
    worst = 0
    for name in workloads.WORKLOADS:
        if name.startswith(tuple(arguments.prefixes) or ""):
            workload = workloads.make(name, small=True)
            plain, checked = (
                seconds(workload, on, arguments.repeats, clock) for on in (False, True)
            )
            worst = max(worst, checked / plain)
            print(f"| {name} | {plain * 1e3:.2f} | {checked * 1e3:.2f} | {checked / plain:.1f} |")
    if worst > LIMIT:
        sys.exit(f"a checked launch took {worst:.0f} times as long, and the limit is {LIMIT}")


if __name__ == "__main__":
    main()
