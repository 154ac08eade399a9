"""Measures how compile time and memory grow with a kernel's length.

Each kernel repeats a usual kernel's body, once and then ten times, by unrolling. Each compilation
has a process of its own and an empty cache, and follows a tiny one that loads the compiler. Seconds
are CPU time, with ptxas's. Memory is how far the process's peak rose, and does not include ptxas's.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile

import numpy as np

import blockdsl
import blockdsl.language as tl


@blockdsl.jit
def layer_norms(x, weights, out, n, REPEATS: tl.constexpr):
    columns = tl.arange(0, 1024)
    row = tl.load(x + tl.program_id(0) * n + columns, mask=columns < n).to(tl.float32)
    for i in tl.static_range(REPEATS):
        centred = tl.where(columns < n, row - tl.sum(row) / n, 0.0)
        scale = tl.rsqrt(tl.sum(centred * centred) / n + 1e-5)
        row = centred * scale * tl.load(weights + 2 * i * n + columns, mask=columns < n)
        row += tl.load(weights + (2 * i + 1) * n + columns, mask=columns < n)
        row *= tl.sigmoid(row)
        tl.store(out + (tl.program_id(0) * REPEATS + i) * n + columns, row, mask=columns < n)


@blockdsl.jit
def matmuls(x, weights, out, n, REPEATS: tl.constexpr):
    rows, k = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None], tl.arange(0, 64)
    columns = tl.arange(0, 128)[None, :]
    for i in tl.static_range(REPEATS):
        acc = tl.zeros((128, 128), tl.float32)
        for start in range(0, n, 64):
            lhs = tl.load(x + rows * n + start + k[None, :], mask=rows < n)
            acc += tl.dot(lhs, tl.load(weights + (i * n + start + k[:, None]) * 128 + columns))
        tl.store(out + (i * n + rows) * 128 + columns, tl.maximum(acc, 0.0), mask=rows < n)


@blockdsl.jit
def attentions(x, weights, out, n, REPEATS: tl.constexpr):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    queries = tl.load(x + tl.program_id(0) * 4096 + tile)
    for i in tl.static_range(REPEATS):
        acc, total = tl.zeros((64, 64), tl.float32), tl.zeros((64,), tl.float32)
        peak = tl.full((64,), float("-inf"), tl.float32)
        for start in range(0, n, 64):
            keys = weights + (2 * i * n + start) * 64 + tile
            scores = tl.dot(queries, tl.load(keys).T)
            new_peak = tl.maximum(peak, tl.max(scores, axis=1))
            p, decay = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
            acc = tl.dot(p.to(tl.float16), tl.load(keys + n * 64), acc * decay[:, None])
            total, peak = total * decay + tl.sum(p, axis=1), new_peak
        queries = (acc / total[:, None]).to(tl.float16)
    tl.store(out + tl.program_id(0) * 4096 + tile, queries)


@blockdsl.jit
def dropouts(x, weights, out, n, REPEATS: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    block = tl.load(x + at, mask=at < n).to(tl.float32)
    for i in tl.static_range(REPEATS):
        block = tl.where(tl.rand(n + i, at) > 0.1, tl.tanh(block) / 0.9, 0.0)
    tl.store(out + at, block, mask=at < n)


@blockdsl.jit
def tiny(x):
    tl.store(x + tl.arange(0, 16), 0.0)


KERNELS = {kernel.__name__: kernel for kernel in (layer_norms, matmuls, attentions, dropouts)}


def usage():
    """CPU seconds so far, and this process's peak in MiB."""
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in (own, children)), own.ru_maxrss / 1024


def measure(name, target, repeats):
    x = np.empty(1024, np.float16)
    tiny.compile(x, target=target)
    before = usage()
    compiled = KERNELS[name].compile(x, x, x, 1024, repeats, target=target)
    seconds, memory = (after - earlier for after, earlier in zip(usage(), before, strict=True))
    return len(compiled.asm["block"].splitlines()), seconds, memory


def in_fresh_process(name, target, repeats):
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, "--worker", json.dumps([name, target, repeats])]
        settings = os.environ | {"BLOCKDSL_CACHE_DIR": cache}
        result = subprocess.run(command, env=settings, stdout=subprocess.PIPE)
    if result.returncode:
        sys.exit(f"compiling {name} x{repeats} for {target} failed")
    return json.loads(result.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"some of {', '.join(KERNELS)}")
    parser.add_argument("--targets", default="cpu,sm_90")
    parser.add_argument("--factor", type=int, default=10, help="how much longer the long kernel is")
    parser.add_argument("--worker", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        print(json.dumps(measure(*args.worker)))
        return
    if args.factor < 1 or not set(args.kernels) <= set(KERNELS):
        parser.error(f"the factor must be positive, and the kernels are {', '.join(KERNELS)}")
    headings = [f"{what} x{n}" for what in ("IR lines", "s", "MiB") for n in (1, args.factor)]
    print(f"{'':20}" + "".join(f"{heading:>14}" for heading in headings))
    for name in args.kernels or KERNELS:
        for target in args.targets.split(","):
            runs = [in_fresh_process(name, target, repeats) for repeats in (1, args.factor)]
            pairs = zip(zip(*runs, strict=True), (0, 2, 1), strict=True)
            cells = "".join(f"{value:14.{digits}f}" for pair, digits in pairs for value in pair)
            print(f"{name:13}{target:7}{cells}", flush=True)


if __name__ == "__main__":
    main()
