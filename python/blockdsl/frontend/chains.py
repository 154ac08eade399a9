"""Chains of choices: `if ... elif ... else`, and `a if c else b if d else ...`.

Python nests each link of a chain inside the one before. A short chain is translated that way. A
long one would nest deeper than the passes can recurse, so it is translated in two parts. The tests
run one after another, each only if none has held, and leave the number of the chosen arm. Then a
balanced tree of branches finds that arm:

    chosen = 0 if a else 3                              if chosen < 2:
    if chosen == 3: chosen = 1 if b else 3                  if chosen < 1: A else: B
    if chosen == 3: chosen = 2 if c else 3              else:
                                                            if chosen < 3: C else: D
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from ..language._interface import (
    tensor,
    where,
)
from .branches import Branch

# How many levels of branches one chain, or one run of jumps, may open.
MAX_NESTING = 8

Link = TypeVar("Link", ast.If, ast.IfExp)
_Arm = TypeVar("_Arm")
_Outcome = TypeVar("_Outcome")


@dataclass(frozen=True)
class Choice(Generic[_Arm]):
    """The arms that may run. `is_before(n)` tells whether the chosen one comes before arm `n`."""

    arms: Sequence[_Arm]
    is_before: Callable[[int], tensor]


def links(first: Link) -> list[Link]:
    """The links of a long chain. Of a short one, only the first, whose `else` holds the others."""
    found = [first]
    while True:
        rest = found[-1].orelse
        following = rest[0] if isinstance(rest, list) and len(rest) == 1 else rest
        if not isinstance(following, type(first)):
            return found if len(found) > MAX_NESTING else [first]
        found.append(following)


@overload
def choose(
    test: tensor, chain: list[ast.If], test_of: Callable[[ast.If], bool | tensor]
) -> Choice[list[ast.stmt]]: ...
@overload
def choose(
    test: tensor, chain: list[ast.IfExp], test_of: Callable[[ast.IfExp], bool | tensor]
) -> Choice[ast.expr]: ...
def choose(
    test: tensor, chain: list[Link], test_of: Callable[[Link], bool | tensor]
) -> Choice[Any]:
    """Evaluates the tests of `chain`, of which the first gave `test`."""
    arms: list[ast.expr | list[ast.stmt]] = [chain[0].body]
    if len(chain) == 1:
        return Choice([*arms, chain[0].orelse], lambda _: test)
    undecided = len(chain)
    chosen, otherwise = where(test, 0, undecided), chain[-1].orelse
    for link in chain[1:]:
        guard = Branch(chosen == undecided)
        with guard.arm(0):
            holds = test_of(link)
            found = where(holds, len(arms), undecided) if isinstance(holds, tensor) else chosen
        chosen = guard.join_scalars(found, chosen)
        if holds is True:
            otherwise = link.body
            break
        if holds is not False:
            arms.append(link.body)
    return Choice([*arms, otherwise], lambda arm: chosen < arm)


def dispatch(
    choice: Choice[_Arm],
    run: Callable[[_Arm], _Outcome],
    join: Callable[[Branch, _Outcome, _Outcome], _Outcome],
) -> _Outcome:
    """Translates each arm with `run`, where only its own paths reach it."""

    def among(start: int, stop: int) -> _Outcome:
        if stop - start == 1:
            return run(choice.arms[start])
        middle = (start + stop) // 2
        branch = Branch(choice.is_before(middle))
        with branch.arm(0):
            first = among(start, middle)
        with branch.arm(1):
            second = among(middle, stop)
        return join(branch, first, second)

    return among(0, len(choice.arms))
