"""Times training steps under `torch.compile`, with blockdsl and with Triton behind Inductor.

Needs a GPU, and `pip install transformers`. Each model and compiler has a process of its own, with
empty caches. They compile side by side, and then take turns on the GPU. Compile time counts only
the generated kernels, in one thread. An error is the relative distance of the gradients from those
of eager float32.
"""

import argparse
import copy
import fcntl
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

BACKENDS = "blockdsl", "inductor"
TURNS, STEPS_IN_A_TURN = 7, 5


def tokens(vocabulary, *shape):
    import torch

    ids = torch.randint(vocabulary, shape, device="cuda")
    return {"input_ids": ids, "labels": ids}


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 16}
    config = LlamaConfig(num_hidden_layers=2, num_key_value_heads=4, use_cache=False, **sizes)
    return LlamaForCausalLM(config), tokens(config.vocab_size, 4, 2048)


def bert():
    from transformers import BertConfig, BertForMaskedLM

    config = BertConfig(num_hidden_layers=2, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    return BertForMaskedLM(config), tokens(config.vocab_size, 64, 512)


def resnet():
    import torch
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(depths=[1, 1], hidden_sizes=[256, 512], num_labels=1000)
    images = torch.randn(128, 3, 224, 224, device="cuda")
    labels = torch.randint(config.num_labels, (len(images),), device="cuda")
    return ResNetForImageClassification(config), {"pixel_values": images, "labels": labels}


def flex_attention():
    import torch
    from torch.nn.attention import flex_attention as flex

    length = 4096
    mask = flex.create_block_mask(lambda b, h, q, k: q >= k, None, None, length, length)

    class Attention(torch.nn.Module):
        def __init__(self, inputs):
            super().__init__()
            self.q, self.k, self.v = map(torch.nn.Parameter, inputs)

        def forward(self, weights):
            inputs = self.q, self.k, self.v
            if torch.compiler.is_compiling():
                out = flex.flex_attention(*inputs, block_mask=mask)
            else:
                out = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
            return {"loss": (out * weights).sum()}

    *inputs, weights = (torch.randn(4, 16, length, 128, device="cuda") for _ in range(4))
    return Attention(inputs), {"weights": weights}


MODELS = {each.__name__: each for each in (llama, bert, resnet, flex_attention)}


def take_turns_to_tune(lock):
    from torch._inductor.runtime.benchmarking import benchmarker

    def alone(*args, measure=benchmarker.benchmark_gpu, **kwargs):
        with open(lock, "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            return measure(*args, **kwargs)

    benchmarker.benchmark_gpu = alone


def time_compiles(backend):
    """A list that gets the seconds of each configuration."""
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    from blockdsl.inductor.tuner import Tuner

    seconds, tuner = [], Tuner if backend == "blockdsl" else CachingAutotuner

    def timed(self, config, compile_config=tuner._precompile_config):
        start = time.perf_counter()
        result = compile_config(self, config)
        seconds.append(time.perf_counter() - start)
        return result

    tuner._precompile_config = timed
    return seconds


def work(name, backend, lock):
    """Reports on compiling, and then times some steps for each line of input."""
    import torch

    def step(function, model, inputs):
        return torch.autograd.grad(function(**inputs)["loss"], list(model.parameters()))

    def cast(inputs, dtype):
        return {k: x.to(dtype) if x.is_floating_point() else x for k, x in inputs.items()}

    def error(gradients):
        return ((flat(gradients) - exact).norm() / exact.norm()).item()

    def flat(gradients):
        return torch.cat([each.flatten().float() for each in gradients])

    warnings.filterwarnings("error", ".*to Triton")
    take_turns_to_tune(lock)
    seconds = time_compiles(backend)
    torch.manual_seed(0)
    with torch.device("cuda"):
        model, inputs = MODELS[name]()
    model, inputs = model.bfloat16(), cast(inputs, torch.bfloat16)
    wide = copy.deepcopy(model).float()
    with open(lock, "w") as file:  # Together these would not fit the GPU's memory.
        fcntl.flock(file, fcntl.LOCK_EX)
        exact = flat(step(wide, wide, cast(inputs, torch.float32)))
        report = {"eager_error": error(step(model, model, inputs))}
        torch.cuda.empty_cache()
    compiled = functools.partial(step, torch.compile(model, backend=backend), model, inputs)
    report |= {"error": error(compiled()), "seconds": sum(seconds), "compiles": len(seconds)}
    torch.cuda.empty_cache()
    print(json.dumps(report), flush=True)
    for _ in sys.stdin:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        compiled()
        start.record()
        for _ in range(STEPS_IN_A_TURN):
            compiled()
        end.record()
        end.synchronize()
        print(start.elapsed_time(end) / STEPS_IN_A_TURN, flush=True)


def start_worker(name, backend, scratch):
    caches = "BLOCKDSL_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
    settings = {each: str(Path(scratch, name, backend, each)) for each in caches}
    return subprocess.Popen(
        [sys.executable, __file__, "--worker", name, backend, Path(scratch, "lock")],
        env=os.environ | settings | {"TORCHINDUCTOR_COMPILE_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def milliseconds(worker):
    print(file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def show(name, workers, ours, theirs):
    turns = [[milliseconds(each) for each in workers] for _ in range(TURNS)]
    own, other = map(statistics.median, zip(*turns, strict=True))
    print(
        f"{name}\n  step:    {own:.2f} ms, Triton {other:.2f}, speed {other / own:.3f}\n"
        f"  compile: {ours['seconds']:.2f} s for {ours['compiles']} configurations, Triton "
        f"{theirs['seconds']:.2f} for {theirs['compiles']}, "
        f"time {ours['seconds'] / theirs['seconds']:.2f}\n"
        f"  error:   {ours['error']:.2g}, Triton {theirs['error']:.2g}, "
        f"eager bfloat16 {ours['eager_error']:.2g}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return work(*args.worker)
    with tempfile.TemporaryDirectory() as scratch:
        pairs = {name: [start_worker(name, b, scratch) for b in BACKENDS] for name in args.models}
        reports = {name: [each.stdout.readline() for each in pair] for name, pair in pairs.items()}
        for name, pair in pairs.items():
            if all(reports[name]):
                show(name, pair, *map(json.loads, reports[name]))
            for worker in pair:
                worker.communicate()
    failed = [name for name, lines in reports.items() if not all(lines)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
