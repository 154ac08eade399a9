"""Tells the autotuner what a launch would do to memory, through whatever decorators lie between."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import NamedTuple

from ..runtime.arrays import Array
from ..runtime.place import Place


class Footprint(NamedTuple):
    key: str  # names the kernel's module and its options
    code: bytes  # which several schedules' hints may lead to
    place: Place
    arrays: list[Array]
    written: list[Array]
    read: list[Array]
    writes_elsewhere: bool  # than to its arrays


_collected = contextvars.ContextVar[list[Footprint] | None]("footprints", default=None)


@contextlib.contextmanager
def collecting() -> Iterator[list[Footprint]]:
    """A list that gets the footprint of each `warmup` in this thread."""
    footprints: list[Footprint] = []
    token = _collected.set(footprints)
    try:
        yield footprints
    finally:
        _collected.reset(token)


def collector() -> list[Footprint] | None:
    return _collected.get()
