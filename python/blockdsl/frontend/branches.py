"""Run-time branches: an `scf.if` whose results are the values on which its arms differ."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from .._mlir.dialects import scf
from ..language import _ir
from ..language._ir import LanguageError
from ..language._tensor import Literal, Sign, append, as_constant, describe, known, tensor
from ..language._types import float32, float64
from ..language._values import as_scalar, condition, zero
from . import structure
from .regions import Draft, emit_yield, ir_types
from .state import UNREAD, Exit, State, Undefined, describe_value

_MISMATCH: Any = object()


def truth(value: Any, what: str) -> bool | tensor:
    """A condition as a Python bool if it is a constant, and else as a scalar int1."""
    value = as_constant(value)
    if not isinstance(value, tensor):
        return bool(value)
    if value.numel != 1:
        raise LanguageError(
            f"the condition of {what} must be a scalar, not {describe(value)}; "
            "use `tl.where` to choose element by element"
        )
    return condition(as_scalar(value, what))


@dataclass(frozen=True)
class _Result:
    """Stands for a result of the `scf.if` until the op exists."""

    number: int


class Branch:
    """An `scf.if` under construction. Arm 0 runs when the condition holds, and arm 1 otherwise."""

    def __init__(self, test: tensor) -> None:
        self._test = test
        self._draft = Draft(2)
        self._types: list[structure.LeafType] = []
        self._yields: list[tuple[Any, Any]] = []
        # For each result that is an fp32 literal, the result that holds it in fp64.
        self._exact_copies: dict[int, int] = {}

    def arm(self, number: int) -> AbstractContextManager[None]:
        """Appends ops to an arm."""
        return _ir.builder().inside(self._draft.blocks[number])

    def join_values(self, a: Any, b: Any) -> Any:
        """Ends the branch, and gives the value that is `a` after arm 0 and `b` after arm 1."""
        return self._finish(self._require(a, b, "the two sides of this expression are"))

    def join_states(self, before: State, a: State, b: State, line: int) -> State:
        """Ends the branch, and gives the state after it."""
        variables = {
            name: self._join_variable(name, before, (a, b), line)
            for name in a.variables | b.variables
        }
        result = self._require(a.result, b.result, "the function returns both")
        exits = a.exits | b.exits
        code = self._join(a.code, b.code) if len(exits) > 1 else None
        values, code, result = self._finish((tuple(variables.values()), code, result))
        return State(dict(zip(variables, values, strict=True)), exits, code, result)

    def _join_variable(self, name: str, before: State, arms: tuple[State, State], line: int) -> Any:
        if any(arm.may_run and name not in arm.variables for arm in arms):
            return Undefined(
                f"`{name}` is assigned in only one arm of the run-time `if` on line {line}; "
                "give it a value before the `if`"
            )
        a, b = (arm.variables.get(name, UNREAD) for arm in arms)
        for value in (a, b):
            if isinstance(value, Undefined):
                return value
        earlier = before.variables.get(name, UNREAD)
        if all(value is earlier or value is UNREAD for value in (a, b)):
            return earlier
        joined = self._join(a, b)
        if joined is not _MISMATCH:
            return joined
        return Undefined(
            f"after the run-time `if` on line {line}, `{name}` is either {describe_value(a)} or "
            f"{describe_value(b)}; give it one type and shape in both arms"
        )

    def _require(self, a: Any, b: Any, subject: str) -> Any:
        joined = self._join(a, b)
        if joined is _MISMATCH:
            raise LanguageError(
                f"{subject} {describe_value(a)} and {describe_value(b)}; values chosen at run "
                "time must have one type and shape"
            )
        return joined

    def _join(self, a: Any, b: Any) -> Any:
        if a is b:
            return a
        if a is UNREAD or b is UNREAD:
            return structure.map_leaves(
                lambda leaf: self._pass_out(leaf, a is UNREAD), b if a is UNREAD else a
            )
        if not structure.same_tree(a, b):
            return _MISMATCH
        pairs = list(zip(structure.leaves(a), structure.leaves(b), strict=True))
        if not all(structure.same_leaf(*pair) or structure.common_type(*pair) for pair in pairs):
            return _MISMATCH
        return structure.with_leaves(
            a, [x if structure.same_leaf(x, y) else self._add_result(x, y) for x, y in pairs]
        )

    def _pass_out(self, leaf: Any, from_second_arm: bool) -> Any:
        if not isinstance(leaf, tensor):
            return leaf
        return self._add_result(*((UNREAD, leaf) if from_second_arm else (leaf, UNREAD)))

    def _add_result(self, a: Any, b: Any) -> _Result:
        type = structure.common_type(b if a is UNREAD else a, a if b is UNREAD else b)
        assert type is not None
        number = len(self._yields)
        self._types.append(type)
        self._yields.append((a, b))
        sources = [source for source in (a, b) if source is not UNREAD]
        if type == (float32, ()) and all(map(_is_literal, sources)) and _is_rounded(sources):
            self._exact_copies[number] = number + 1
            self._types.append((float64, ()))
            self._yields.append((a, b))
        return _Result(number)

    def _yield_from(self, arm: int) -> None:
        emit_yield(
            [
                zero(*type) if pair[arm] is UNREAD else structure.conform(pair[arm], type)
                for pair, type in zip(self._yields, self._types, strict=True)
            ]
        )

    def _finish(self, value: Any) -> Any:
        for number in (0, 1):
            with self.arm(number):
                self._yield_from(number)
        op = append(scf.IfOp, self._test, ir_types(self._types))
        results = self._draft.finish(op, self._types)
        for number, (result, pair) in enumerate(zip(results, self._yields, strict=True)):
            exact = results[self._exact_copies[number]] if number in self._exact_copies else None
            _inherit(result, [source for source in pair if source is not UNREAD], exact)
        return structure.map_leaves(
            lambda leaf: results[leaf.number] if isinstance(leaf, _Result) else leaf, value
        )


def _is_literal(leaf: Any) -> bool:
    return not isinstance(leaf, tensor) or leaf._literal is not None


def _is_rounded(literals: list[Any]) -> bool:
    """Whether fp32 may have changed one of `literals`."""
    for value in known(tuple(literals)):
        if isinstance(value, tensor):
            if value._literal and value._literal.exact is not None:
                return True
        elif not math.isnan(value) and ctypes.c_float(value).value != value:
            return True
    return False


def _inherit(result: tensor, sources: list[Any], exact: tensor | None) -> None:
    """Gives `result` what is known of all the `sources` that it is chosen from."""
    result._sign = min(getattr(source, "_sign", Sign.UNKNOWN) for source in sources)
    if len(sources) == 1:
        result._known = sources[0]._known
    if result.shape or not all(map(_is_literal, sources)):
        return
    if result._known is not None:
        result._literal = sources[0]._literal
        return
    ranges = [structure.extremes(source) for source in sources]
    values = [value for each in ranges for value in each] if all(ranges) else []
    if result.dtype.is_floating():
        values = [float(value) for value in values]
    result._literal = Literal(exact, (min(values), max(values)) if values else ())


def unless_jumped(state: State, run: Callable[[State], State], line: int) -> State:
    """Applies `run` on the paths through `state` that are still running."""
    if state.exits == {Exit.RUNNING}:
        return run(state)
    if not state.may_run:
        return state
    branch = Branch(state.code == int(Exit.RUNNING))
    with branch.arm(0):
        after = run(state.running())
    return branch.join_states(state, after, state.jumped(), line)
