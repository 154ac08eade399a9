"""What all timing of a launch's variants has in common."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..compiler.build import describe_host
from ..runtime.arrays import HOST
from ..runtime.place import Place

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Of untimed and of timed runs, for each variant.
WARMUP_MS, REP_MS = 5, 25
# Threads that tuned at once would spoil each other's times.
alone = threading.RLock()
# A forked child lacks the thread that may hold the lock.
os.register_at_fork(after_in_child=lambda: globals().update(alone=threading.RLock()))


def on_all_cores(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield from pool.map(function, items)


def hardware_of(place: Place) -> object:
    """What a choice that is kept on disk holds for, besides the target."""
    if place.device == HOST:
        return describe_host(), len(os.sched_getaffinity(0))
    from ..runtime import driver

    return driver.device(place.device).multiprocessors
