"""Times unmodified Liger and FLA operators, forward and backward, under blockdsl and Triton.

Needs a GPU, and `pip install --no-deps liger-kernel fla-core einops`. A time is the sum of an
operator's kernels as torch's profiler sees them, so it leaves out the host. Both compilers get the
same one of each kernel's tuning configurations, because tuning would compile hundreds.
"""

import argparse
import json
import subprocess
import sys

import torch
import torch.nn.functional as F

REPEATS = 5


def randn(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16, requires_grad=True)


def operators():
    """Each entry makes a function and its arguments."""
    import liger_kernel.transformers.functional as liger
    from fla import ops

    def heads(count):
        return [F.normalize(randn(4, 4096, 16, 128), dim=-1).detach() for _ in range(count)]

    def decay(*shape):
        return (F.logsigmoid(randn(4, 4096, 16, *shape)) / 16).detach()

    def labels():
        return torch.randint(32000, (4096,), device="cuda")

    rows = 16384, 4096
    return {
        "liger rms_norm": lambda: (liger.liger_rms_norm, randn(*rows), randn(4096), 1e-6),
        "liger layer_norm": lambda: (liger.liger_layer_norm, randn(*rows), *randn(2, 4096), 1e-5),
        "liger swiglu": lambda: (liger.liger_swiglu, randn(4096, 14336), randn(4096, 14336)),
        "liger cross_entropy": lambda: (liger.liger_cross_entropy, randn(4096, 32000), labels()),
        "fla chunk_retention": lambda: (ops.chunk_retention, *heads(3)),
        "fla chunk_gla": lambda: (ops.chunk_gla, *heads(3), decay(128)),
        "fla chunk_delta_rule": lambda: (ops.chunk_delta_rule, *heads(3), -decay()),
        "fla parallel_attn": lambda: (ops.parallel_attn, *heads(3)),
    }


def kernel_microseconds(function, *arguments):
    def fresh(x):
        return x.detach().requires_grad_(x.is_floating_point()) if torch.is_tensor(x) else x

    def step():
        out = function(*map(fresh, arguments))
        out = out[0] if isinstance(out, tuple) else out
        out.backward(out.detach())

    step()
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(REPEATS):
            step()
        torch.cuda.synchronize()
    return {event.key: event.device_time_total / REPEATS for event in profile.key_averages()}


def distance_from_usual(config):
    return abs(config.num_warps - 4), abs(config.num_stages - 2)


def measure(compiler, words):
    if compiler == "blockdsl":
        import blockdsl.compat

        blockdsl.compat.install()
    from triton.runtime.autotuner import Autotuner

    def keep_one(self, *args, initialize=Autotuner.__init__, **kwargs):
        initialize(self, *args, **kwargs)
        self.configs = [min(self.configs[::-1], key=distance_from_usual)]

    Autotuner.__init__ = keep_one
    chosen = {name: make for name, make in operators().items() if any(w in name for w in words)}
    return {name: kernel_microseconds(*make()) for name, make in chosen.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="parts of the operators' names")
    parser.add_argument("--kernels", action="store_true", help="also list each kernel's time")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        print(json.dumps(measure(args.worker, args.words)))
        return

    def run(compiler):
        command = [sys.executable, __file__, "--worker", compiler, *args.words]
        return json.loads(subprocess.check_output(command).splitlines()[-1])

    def show(name, own, other):
        print(f"{name[:60]:60}{own:12.0f}{other:12.0f}{other / own:12.2f}")

    ours, theirs = run("blockdsl"), run("triton")
    print(f"{'microseconds':60}{'blockdsl':>12}{'Triton':>12}{'speed':>12}")
    for name, kernels in ours.items():
        show(name, sum(kernels.values()), sum(theirs[name].values()))
        for kernel, time in kernels.items():
            if args.kernels and time and kernel in theirs[name]:
                show(f"  {kernel}", time, theirs[name][kernel])


if __name__ == "__main__":
    main()
