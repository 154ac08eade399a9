"""One compiler in one process. It runs a workload once, and replays each launch to time it."""

import contextlib
import functools
import gc
import importlib
import io
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from types import SimpleNamespace

MODE = os.environ.get("PRODUCTION_MODE", "gpu")
SOURCES = "serving", "libraries", "tutorials"
INSTRUCTIONS = dict(
    wgmma=r"wgmma\.mma_async",
    mma=r"\bmma\.sync",
    tma=r"cp\.async\.bulk\.tensor",
    cp_async=r"cp\.async\.c[ag]",
)
MOST_COMPARED = 2**26


def workloads():
    for name in SOURCES:
        importlib.import_module(name)
    return importlib.import_module("parts").WORKLOADS


def gpu_seconds(launch, restore, repeats=21):
    """Median device time from a cold L2.

    The GPU spins until everything is queued, so host time cannot count.
    """
    import torch

    flush = torch.empty(2**28, dtype=torch.int8, device="cuda")
    for cycles in 5 * 10**7, 2 * 10**8, 10**9:
        pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(repeats)]
        gate = torch.cuda.Event()
        torch.cuda.synchronize()
        torch.cuda._sleep(cycles)
        gate.record()
        for start, end in pairs:
            restore()
            flush.zero_()
            start.record()
            launch()
            end.record()
        queued_in_time = not gate.query()
        torch.cuda.synchronize()
        if queued_in_time:
            break
    times = sorted(start.elapsed_time(end) / 1e3 for start, end in pairs)
    return dict(
        seconds=statistics.median(times),
        quartiles=[times[repeats // 4], times[-1 - repeats // 4]],
        queued_in_time=queued_in_time,
    )


def pretend_h100(torch):
    """Answers what launch functions ask about the GPU, where there is none."""
    properties = SimpleNamespace(multi_processor_count=2 if MODE == "tiny" else 132, warp_size=32)
    torch.cuda.get_device_properties = lambda device=None: properties
    torch.cuda.get_device_capability = lambda device=None: (9, 0)
    torch.cuda.current_device = lambda: 0
    torch.cuda.device = torch.accelerator.device_index = lambda device: contextlib.nullcontext()


@contextlib.contextmanager
def poisoned_allocations(torch):
    """An output that a kernel leaves unwritten must not hold an earlier run's result."""

    def poisoned(allocate):
        def call(*args, **kwargs):
            tensor = allocate(*args, **kwargs)
            tensor.untyped_storage().fill_(255)  # NaN in every float type
            return tensor

        return allocate if MODE == "offline" else call

    owners = (torch, "empty"), (torch, "empty_like"), (torch.Tensor, "new_empty")
    saved = [getattr(*each) for each in owners]
    for each, allocate in zip(owners, saved, strict=True):
        setattr(*each, poisoned(allocate))
    try:
        yield
    finally:
        for each, allocate in zip(owners, saved, strict=True):
            setattr(*each, allocate)


def sampled(tensor):
    flat = tensor.flatten()
    return flat[:: -(-len(flat) // MOST_COMPARED) | 1].clone()


def relative_error(got, expected):
    got, expected = got.float(), expected.to(got.device).float()
    return ((got - expected).norm() / expected.norm()).nan_to_num(1e9, 1e9).item()


def describe(compiled):
    if not hasattr(compiled, "asm"):  # interpreted
        return {}
    ptx = compiled.asm["ptx"] if "ptx" in compiled.asm else ""
    facts = dict(
        registers=getattr(compiled, "n_regs", None),
        spills=getattr(compiled, "n_spills", None),
        shared=compiled.metadata.shared,
        warps=getattr(compiled, "schedule", {}).get("warps", compiled.metadata.num_warps),
        instructions={
            name: len(re.findall(pattern, ptx)) for name, pattern in INSTRUCTIONS.items()
        },
    )
    if facts["registers"] is None:  # Triton learns these from the driver
        with tempfile.NamedTemporaryFile() as cubin:
            cubin.write(compiled.asm["cubin"])
            cubin.flush()
            tool = sys.modules["triton"].knobs.nvidia.cuobjdump.path
            usage = re.search(
                r"REG:(\d+) STACK:(\d+)",
                subprocess.check_output([tool, "-res-usage", cubin.name], text=True),
            )
        facts.update(registers=int(usage[1]), spills=int(usage[2]) // 4)
    return facts


class Worker:
    def __init__(self, compiler):
        if compiler == "blockdsl":
            import blockdsl.compat

            blockdsl.compat.install()
        import torch
        import triton

        self.torch, self.compiler, self.launches = torch, compiler, []
        self.workloads = workloads()
        self.about = dict(
            version=sys.modules[compiler].__version__,
            torch=torch.__version__,
            device=torch.cuda.get_device_name() if MODE == "gpu" else MODE,
        )
        torch.set_num_threads(1)
        # As in eager mode, but without importing torch's tracers.
        torch.library.wrap_triton = lambda kernel: kernel
        if MODE != "gpu":
            pretend_h100(torch)
        kernel_type = triton.runtime.jit.JITFunction
        if compiler == "triton" and MODE == "tiny":
            kernel_type = importlib.import_module("triton.runtime.interpreter").InterpretedFunction
        if compiler == "triton" and MODE == "offline":
            target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
            triton.runtime.driver.set_active(
                SimpleNamespace(
                    get_current_device=lambda: 0,
                    get_current_stream=lambda device: 0,
                    get_current_target=lambda: target,
                )
            )
        self.record(kernel_type)
        if MODE != "tiny":  # The first kernel of a process also pays for starting the compiler.
            importlib.import_module("warm_up").launch("cuda" if MODE == "gpu" else "cpu")

    def record(self, kernel_type):
        run = kernel_type.run

        def recorded(kernel, *args, grid, warmup=False, **kwargs):
            if MODE == "offline" and self.compiler == "blockdsl":
                launch = functools.partial(kernel.compile, *args, target="sm_90", **kwargs)
            else:
                launch = functools.partial(
                    run, kernel, *args, grid=grid, warmup=MODE == "offline", **kwargs
                )
            name = getattr(kernel, "__name__", None) or kernel.fn.__name__
            row, remarks, start = dict(kernel=name), io.StringIO(), time.perf_counter()
            self.launches.append((row, launch))
            with contextlib.redirect_stderr(remarks):
                compiled = launch()
            row.update(first_call_s=time.perf_counter() - start, **describe(compiled))
            row["remarks"] = remarks.getvalue().splitlines() or list(
                getattr(compiled, "remarks", ())
            )
            return compiled

        kernel_type.run = recorded
        kernel_type.__getitem__ = lambda kernel, grid: functools.partial(
            recorded, kernel, grid=grid
        )

    def measure(self, result, name, index, reference):
        """`reference` is the file of Triton's outputs, which Triton's first run writes.

        Without one, the workload only runs once, to compile its kernels.
        """
        torch, (make, configs) = self.torch, self.workloads[name]
        torch.manual_seed(0)
        with poisoned_allocations(torch):
            call = make(configs[index])
            saved = [(x, x.clone()) for x in getattr(call, "overwrites", ()) if reference]
            # Kept to the end: a replay may write to it through a table of addresses.
            returned = call()
        if MODE == "gpu":
            torch.cuda.synchronize()
        if not reference:
            return
        outputs = [sampled(x) for x in ([returned] if torch.is_tensor(returned) else returned)]
        result["finite_and_nonzero"] = all(
            0 < x.float().norm().item() < float("inf") for x in outputs
        )
        if self.compiler == "triton" and not os.path.exists(reference):
            torch.save([x.cpu() for x in outputs], reference + ".part")
            os.rename(reference + ".part", reference)
        if os.path.exists(reference):
            result["errors"] = [
                relative_error(*pair)
                for pair in zip(outputs, torch.load(reference, mmap=True), strict=True)
            ]
        if MODE == "gpu":
            for row, launch in self.launches:
                row.update(
                    gpu_seconds(launch, lambda: [x.copy_(original) for x, original in saved])
                )

    def job(self, *job):
        """Returns the result, and whether this process can go on."""
        self.launches, result = [], {}
        try:
            self.measure(result, *job)
        except Exception as error:
            causes = []
            while error:
                causes.append(f"{type(error).__name__}: {error}"[:4000])
                error = error.__cause__
            result.update(error="\nfrom ".join(causes), traceback=traceback.format_exc()[-3000:])
        result["launches"] = [row for row, _ in self.launches]
        self.launches = []
        gc.collect()
        try:
            if MODE == "gpu":
                self.torch.cuda.synchronize()
                self.torch.cuda.empty_cache()
        except Exception:  # a sticky CUDA error
            return result, False
        return result, True


def serve(connection, compiler, log):
    import faulthandler

    with open(log, "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    faulthandler.enable()
    worker = Worker(compiler)
    connection.send(worker.about)
    gc.freeze()
    while True:
        connection.send(worker.job(*connection.recv()))
