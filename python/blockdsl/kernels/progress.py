"""Shows on a terminal how far tuning has come."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
_BAR_WIDTH = 20


def with_progress(title: str, items: Iterable[_Item], count: int) -> Iterator[_Item]:
    if not sys.stderr.isatty():
        yield from items
        return
    try:
        for number, item in enumerate(items, 1):
            bar = ("#" * (_BAR_WIDTH * number // count)).ljust(_BAR_WIDTH)
            print(f"\r{title} {number}/{count} [{bar}]\x1b[K", end="", file=sys.stderr, flush=True)
            yield item
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
