"""Refuses a kernel that is on course to unroll too far, without translating it that far.

Translating up to the limit takes most of a second. So unrolled loops, comprehensions and recursions
report their rounds here. Once they have produced a sample far larger than most whole kernels, the
rounds still to come are estimated from the latest ones.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..language import _ir

_SAMPLE_SIZE = 16_000


@dataclass
class Repetition:
    """Code that is translated `count` times. `starts` has the kernel's size as each round began."""

    count: int
    starts: list[int] = field(default_factory=list)

    def size_after(self, end: int) -> int:
        """The kernel's size after the last round, if the current one ends at `end`."""
        if len(self.starts) >= self.count or not self.starts:
            return end
        costs = [b - a for a, b in itertools.pairwise(self.starts[-3:])] or [end - self.starts[0]]
        rest = (self.count - len(self.starts)) * sum(costs) // len(costs)
        # Unless the rounds are alike, they may be shrinking to nothing, as in a triangle.
        return end + (rest if costs == [costs[0]] * 2 else rest // 2)


class Forecast:
    """The repetitions that are being translated, outermost first."""

    def __init__(self, builder: _ir.Builder) -> None:
        self._builder = builder
        self._open: list[Repetition] = []
        self._calls: dict[object, list[Repetition]] = {}

    @contextlib.contextmanager
    def repeating(self, count: int) -> Iterator[Repetition]:
        self._open.append(Repetition(count))
        yield self._open[-1]
        self._open.pop()

    def begin_round(self, repetition: Repetition) -> None:
        size = spent = self._builder.spent
        repetition.starts.append(spent)
        if spent - next(each.starts[0] for each in self._open if each.starts) > _SAMPLE_SIZE:
            for each in reversed(self._open):
                size = each.size_after(size)
            if size > _ir.MAX_UNROLLED_SIZE:
                raise _ir.too_long("at the rate so far, the kernel")

    @contextlib.contextmanager
    def calling(self, function: object) -> Iterator[None]:
        """A call's rounds are the calls that it makes of the same function."""
        chain = self._calls.setdefault(function, [])
        if chain:
            self.begin_round(chain[-1])
        with self.repeating(chain[-1].count if chain else 0) as own:
            chain.append(own)
            yield
            chain.pop()
        if len(own.starts) > 1:
            # The callers probably branch as this call did, unless its branches are lopsided.
            first, last = own.starts[1] - own.starts[0], self._builder.spent - own.starts[-1]
            for caller in chain:
                caller.count = len(own.starts) if 2 * last >= first else 0
