"""With BLOCKDSL_TUNE=1, a first launch times the planner's best few schedules, and keeps one."""

import functools
import os
import statistics
from collections.abc import Mapping, Sequence

from ..compiler import cache
from ..errors import TritonError
from ..runtime import timing
from ..runtime.arrays import HOST
from ..runtime.grid import MAX_PROGRAMS, resolve
from . import trials
from .arguments import Reading
from .compiled import CompiledKernel
from .progress import with_progress
from .specialization import Specialization
from .undo import Undo


def is_wanted(kernel: CompiledKernel) -> bool:
    return bool(kernel.artifact.interface.alternatives) and os.environ.get("BLOCKDSL_TUNE") == "1"


def fastest(
    specialization: Specialization, kernel: CompiledKernel, grid: Sequence[int], reading: Reading
) -> CompiledKernel | None:
    """`kernel` or one of its alternatives. None if this launch cannot tell, but a later one may."""
    footprint = specialization.footprint(kernel, reading)
    if footprint.writes_elsewhere:  # Timed runs could not be undone.
        return kernel
    key = cache.make_key("schedule", kernel.hash, trials.hardware_of(footprint.place))
    given = dict(specialization.translation.options.schedule)
    with trials.alone:
        if (kept := cache.load(key)) is not None:
            return _with_schedule(kernel, kept) or kernel
        if not all(resolve(grid, MAX_PROGRAMS)) or _is_capturing(specialization, reading):
            return None

        title = f"tune {kernel.name}:"
        schedules = [{}, *(each | given for each in kernel.artifact.interface.alternatives)]
        compiling = trials.on_all_cores(functools.partial(_with_schedule, kernel), schedules)
        variants = with_progress(f"{title} compiling", compiling, len(schedules))
        fitting = {x: each for x, each in zip(variants, schedules, strict=True) if x is not None}
        times = {}
        with Undo([footprint], [], []) as undo:
            for variant in with_progress(f"{title} timing", fitting, len(fitting)):
                launcher = specialization.launcher_of(variant)
                run = functools.partial(specialization.start, launcher, grid, reading)
                runs = timing.measure(
                    run, undo.place, trials.WARMUP_MS, trials.REP_MS, undo.restore_inputs
                )
                times[variant] = statistics.median(runs)
        best = min(times, key=times.__getitem__)
        cache.store(key, fitting[best])
        return best


def _with_schedule(kernel: CompiledKernel, schedule: Mapping[str, int]) -> CompiledKernel | None:
    """An empty schedule stands for the kernel's own. The result is None if it does not compile."""
    try:
        return kernel.variant(schedule=tuple(sorted(schedule.items()))) if schedule else kernel
    except TritonError:
        return None


def _is_capturing(specialization: Specialization, reading: Reading) -> bool:
    if specialization.device == HOST:
        return False
    from ..runtime import streams

    return streams.is_capturing(specialization.place(reading))
