"""Times repeated calls, on the CPU by the clock and on a GPU by events."""

import contextlib
import time
from collections.abc import Callable

from .arrays import HOST
from .place import Place

Action = Callable[[], object]

_FLUSH_BYTES = 2**28
_MAX_CALLS = 10_000


def _time_on_host(call: Action, count: int, prepare: Action) -> list[float]:
    times = []
    for _ in range(count):
        prepare()
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1e3)
    return times


def _time_on_gpu(call: Action, count: int, prepare: Action, place: Place) -> list[float]:
    from . import driver

    stream = place.current_stream()
    with driver.device(place.device).current(), contextlib.ExitStack() as cleanup:
        events = [driver.call("cuEventCreate", 0) for _ in range(2 * count)]
        for event in events:
            cleanup.callback(driver.call, "cuEventDestroy", event)
        # Where the memory is full, a time with a warm L2 cache is better than an error.
        no_room, scratch = driver.cuda.cuMemAlloc(_FLUSH_BYTES)
        if not no_room:
            cleanup.callback(driver.call, "cuMemFree", scratch)
        pairs = list(zip(events[::2], events[1::2], strict=True))
        for start, end in pairs:
            prepare()
            if not no_room:
                driver.call("cuMemsetD8Async", scratch, 0, _FLUSH_BYTES, stream)
            driver.call("cuEventRecord", start, stream)
            call()
            driver.call("cuEventRecord", end, stream)
        driver.call("cuEventSynchronize", events[-1])
        return [driver.call("cuEventElapsedTime", start, end) for start, end in pairs]


def measure(
    call: Action, place: Place, warmup: float, rep: float, prepare: Action = lambda: None
) -> list[float]:
    """Milliseconds for each of about `rep` ms of calls, after about `warmup` ms of untimed ones.

    `prepare` runs before each call, outside its time.
    """

    def times(count: int) -> list[float]:
        if place.device == HOST:
            return _time_on_host(call, count, prepare)
        return _time_on_gpu(call, count, prepare, place)

    trials = 1 if place.device == HOST else 5
    start = time.perf_counter()
    times(trials)
    each = (time.perf_counter() - start) * 1e3 / trials
    untimed = min(int(warmup / each), _MAX_CALLS)
    return times(untimed + min(max(int(rep / each), 1), _MAX_CALLS))[untimed:]
