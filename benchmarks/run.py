"""Times the same kernels under blockdsl and Triton, beside PyTorch's call for the same job.

Each compiler runs in a process of its own with an empty cache, and gets the best of the same
configurations; blockdsl also gets a few whose sizes are not powers of two. A configuration counts
only if its result matches PyTorch's. With --device cpu the sizes are smaller, the elements are
float32 instead of bfloat16, and Triton's column is its interpreter (Triton 3.6's needs numpy<2.4),
which runs the first configuration once.
"""

import argparse
import json
import math
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

TOLERANCE = 1e-2


def gpu_seconds(call, repeats=15):
    """Median device time of one call, from a cold L2 and a rested GPU."""
    import torch

    flush = torch.empty(2**28, dtype=torch.int8, device="cuda")
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(repeats)]
    call()
    torch.cuda.synchronize()
    time.sleep(0.05)
    for start, end in pairs:
        flush.zero_()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in pairs) / 1e3


def host_seconds(call, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(workload, interpreted):
    seconds_of = gpu_seconds if workload.out.is_cuda else host_seconds
    expected = workload.expected()
    trials, failures = [], []
    for config in workload.configs[: 1 if interpreted else None]:
        launch = partial(workload.launch, **config)
        workload.poison()
        try:
            first_call = host_seconds(launch, repeats=1)
        except Exception as error:
            failures.append(f"{config}: {type(error).__name__}: {str(error)[:200]}")
            continue
        error = workload.error(expected)
        if not error < TOLERANCE:
            failures.append(f"{config}: WRONG RESULT, relative error {error:.3g}")
            continue
        seconds = first_call if interpreted else seconds_of(launch)
        trials.append(dict(config=config, rate=workload.work / seconds, first_call_s=first_call))
    best = max(trials, key=lambda trial: trial["rate"], default=dict(rate=None, config=None))
    return dict(
        rate=best["rate"],
        config=best["config"],
        unit=workload.unit,
        library=workload.work / seconds_of(workload.library),
        compile_s=statistics.median(t["first_call_s"] for t in trials) if trials else None,
        trials=trials,
        failures=failures,
    )


def launch_microseconds(launch):
    """Host time of one warm launch on the GPU."""
    import torch

    batches = []
    for _ in range(9):
        start = time.perf_counter()
        for _ in range(500):
            launch()
        batches.append((time.perf_counter() - start) / 500 * 1e6)
        torch.cuda.synchronize()
    return statistics.median(batches)


def measure_launches():
    import matmul_kernels
    import memory_kernels
    import torch

    x = torch.ones(1024, device="cuda")
    a, b, c = torch.zeros(3, 64, 64, device="cuda", dtype=torch.float16)
    return {
        "add": launch_microseconds(lambda: memory_kernels.add[(1,)](x, x, x, 1024, BLOCK=1024)),
        "matmul": launch_microseconds(
            lambda: matmul_kernels.matmul[(1,)](a, b, c, 64, 64, 64, 64, 1, BM=64, BN=64, BK=64)
        ),
    }


def measure_all(prefixes):
    import torch
    import under_test
    import workloads

    torch.manual_seed(0)
    on_gpu = under_test.DEVICE == "cuda"
    names = [name for name in workloads.WORKLOADS if name.startswith(tuple(prefixes or [""]))]
    if not names:
        sys.exit(f"no workload begins so; the workloads are {', '.join(workloads.WORKLOADS)}")
    interpreted = not on_gpu and under_test.NAME == "triton"
    cpu = f"{len(os.sched_getaffinity(0))} {platform.machine()} cores"
    return dict(
        device=torch.cuda.get_device_name() if on_gpu else cpu,
        version=under_test.dsl.__version__,
        launch_us=measure_launches() if on_gpu else {},
        rows={name: measure(workloads.make(name, not on_gpu), interpreted) for name in names},
    )


def in_fresh_process(compiler, device, prefixes):
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result.json")
        settings = dict(BENCHMARK_COMPILER=compiler, BENCHMARK_DEVICE=device)
        settings |= dict(TRITON_CACHE_DIR=scratch, BLOCKDSL_CACHE_DIR=scratch)
        if device == "cpu":
            settings |= dict(TRITON_INTERPRET="1", BENCHMARK_DTYPE="float32")
        command = [sys.executable, __file__, "--worker", result, *prefixes]
        if subprocess.run(command, env=os.environ | settings).returncode:
            sys.exit(f"the run under {compiler} failed")
        return json.loads(result.read_text())


def report(results):
    for compiler, result in results.items():
        launches = "".join(f"; launch of {k} {v:.1f} us" for k, v in result["launch_us"].items())
        print(f"{compiler} {result['version']} on {result['device']}{launches}")
        for name, row in result["rows"].items():
            for failure in row["failures"]:
                print(f"  {name} {failure}")

    first, *others = results
    rivals = [*others, "library"]
    columns = [c for name in results for c in (name, "compile s")] + ["library"]
    print(f"\n{'':34}" + "".join(f"{c:>11}" for c in columns + [f"/ {r}" for r in rivals]))
    ratios = []
    for name, own in results[first]["rows"].items():
        rows = [result["rows"][name] for result in results.values()]
        rates = [row["rate"] or math.nan for row in rows] + [own["library"]]
        ratios.append([rates[0] / rate for rate in rates[1:]])
        cells = "".join(
            f"{r['rate'] or math.nan:11.4g}{r['compile_s'] or math.nan:11.2f}" for r in rows
        )
        versus = "".join(f"{ratio:11.2f}" for ratio in ratios[-1])
        print(f"{name:26}{own['unit']:8}{cells}{own['library']:11.4g}{versus}")
    means = [math.prod(column) ** (1 / len(column)) for column in zip(*ratios, strict=True)]
    print("geometric mean".ljust(34 + 11 * len(columns)) + "".join(f"{m:11.2f}" for m in means))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", help="run only the workloads whose names begin so")
    parser.add_argument("--compilers", default="blockdsl,triton")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--json", type=Path, help="also write every measurement to this file")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        args.worker.write_text(json.dumps(measure_all(args.prefixes)))
        return
    compilers = args.compilers.split(",")
    results = {name: in_fresh_process(name, args.device, args.prefixes) for name in compilers}
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    report(results)


if __name__ == "__main__":
    main()
