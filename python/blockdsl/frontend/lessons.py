"""What translating a loop has shown, kept for the next attempt.

A loop's body is first translated as if it changed no constant and no type. Where that proves wrong,
it is translated again. Each new attempt meets the inner loops anew, so `n` nested loops that each
need two attempts would need `2**n` of the innermost, were their lessons not kept.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..language._interface import builder
from .state import Undefined


@dataclass
class Lesson:
    """What is known of one loop, and of the loops inside it."""

    # For a variable, the places among its leaves of the constants that the loop changes.
    changing: dict[str, set[int]] = field(default_factory=dict)
    # The variables whose type the loop changes.
    lost: dict[str, Undefined] = field(default_factory=dict)
    # By their location with its callers, and by how often unrolling has passed that location.
    inner: dict[tuple[str, int], Lesson] = field(default_factory=dict)
    passes: Counter[str] = field(default_factory=Counter)


class Lessons:
    """The lessons of all loops of a kernel."""

    def __init__(self) -> None:
        self._open = Lesson()

    def of_next_loop(self) -> Lesson:
        """The lesson of the loop that starts at the builder's location."""
        outer, place = self._open, str(builder().location)
        outer.passes[place] += 1
        return outer.inner.setdefault((place, outer.passes[place]), Lesson())

    @contextlib.contextmanager
    def attempting(self, lesson: Lesson) -> Iterator[None]:
        """Spans one attempt at the body of the loop that `lesson` is of."""
        lesson.passes.clear()
        outer, self._open = self._open, lesson
        yield
        self._open = outer
