"""Generates code once for modules that have become equal, as when hints lead to one schedule."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

_Result = TypeVar("_Result")

# Tuning compiles its configurations together, so only recent results are of use.
_MOST_KEPT = 64
_results: dict[str, Future[Any]] = {}
_lock = threading.Lock()
# A forked child lacks the threads that would finish them.
os.register_at_fork(after_in_child=lambda: globals().update(_results={}, _lock=threading.Lock()))


def shared(key: str, generate: Callable[[], _Result]) -> _Result:
    """What `generate` gave for this key, also if another thread is still at it."""
    own: Future[Any] = Future()
    with _lock:
        first = _results.setdefault(key, own)
        if len(_results) > _MOST_KEPT:
            del _results[next(iter(_results))]
    if first is not own:
        # After a failure each reports its own, since a message names its options.
        return first.result() or generate()
    result = None
    try:
        result = generate()
        return result
    finally:
        own.set_result(result)
