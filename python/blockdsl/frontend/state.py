"""What is known at one point of a function: its variables, and whether it has jumped.

The IR has no jumps. `return`, `break` and `continue` set an exit code instead, and what follows
runs only while the code is `RUNNING`. Mostly the code is known here and costs nothing at run time.
"""

from __future__ import annotations

import dataclasses
import enum
from dataclasses import dataclass, field

from ..language._interface import (
    describe,
    tensor,
    where,
)

# A value that no run of the kernel can read, such as the result of a function still running.
UNREAD = object()


class Exit(enum.IntEnum):
    RUNNING = 0
    CONTINUE = 1
    BREAK = 2
    RETURN = 3


@dataclass(frozen=True)
class Undefined:
    """A variable that cannot be read. `reason` is the error for trying."""

    reason: str


@dataclass
class State:
    """`exits` holds the possible exit codes. If there are several, `dynamic_code` tells which."""

    variables: dict[str, object] = field(default_factory=dict)
    exits: frozenset[Exit] = frozenset({Exit.RUNNING})
    dynamic_code: tensor | None = None
    result: object = UNREAD

    @property
    def code(self) -> tensor | int:
        if len(self.exits) == 1:
            return int(min(self.exits))
        assert self.dynamic_code is not None
        return self.dynamic_code

    @property
    def may_run(self) -> bool:
        return Exit.RUNNING in self.exits

    def running(self) -> State:
        """A copy for the paths that have not jumped."""
        return State(dict(self.variables))

    def jumped(self) -> State:
        """A copy for the paths that have jumped."""
        exits = self.exits - {Exit.RUNNING}
        variables = {} if exits == {Exit.RETURN} else dict(self.variables)
        return dataclasses.replace(self, variables=variables, exits=exits)

    def resumed(self, exit: Exit) -> State:
        """This state at the place that `exit` jumps to."""
        if exit not in self.exits:
            return self
        exits = self.exits - {exit} | {Exit.RUNNING}
        code = where(self.code == int(exit), 0, self.code) if len(exits) > 1 else None
        return dataclasses.replace(self, exits=exits, dynamic_code=code)


def describe_value(value: object) -> str:
    """As `describe`, for a whole variable."""
    if isinstance(value, tuple):
        return f"({', '.join(map(describe_value, value))})"
    return describe(value)
