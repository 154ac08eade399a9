"""Keeps daemon threads out of MLIR's bindings while the process exits.

Python then ends such a thread wherever it is, and that aborts if it unwinds the bindings' frames.
"""

import atexit
import contextlib
import os
import threading
from collections.abc import Iterator

# Only a `constexpr_function` that blocks could keep a thread inside for longer.
_PATIENCE_SECONDS = 60


class _Gate:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.inside: list[threading.Thread] = []
        self.is_closed = False


_gate = _Gate()
os.register_at_fork(after_in_child=lambda: globals().update(_gate=_Gate()))


@contextlib.contextmanager
def delaying_exit() -> Iterator[None]:
    """An exit waits for the daemon threads that are inside, and no others enter after it."""
    gate, thread = _gate, threading.current_thread()
    with gate.changed:
        gate.changed.wait_for(
            lambda: not (gate.is_closed and thread.daemon) or thread in gate.inside
        )
        gate.inside.append(thread)
    try:
        yield
    finally:
        with gate.changed:
            gate.inside.remove(thread)
            gate.changed.notify_all()


@atexit.register
def _close() -> None:
    with _gate.changed:
        _gate.is_closed = True
        _gate.changed.wait_for(lambda: not _gate.inside, _PATIENCE_SECONDS)
