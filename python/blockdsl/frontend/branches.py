"""Run-time branches: an `scf.if` whose results are the values on which its arms differ.

Both arms are translated first, each from its own copy of the state. Joining the two states then
shows what must leave the op:

    a, b = 1, tl.load(p)              %a = scf.if %c -> i32 {
    if c:                    ->         scf.yield %two
        a, t = 2, 3                   } else {
                                        scf.yield %one }

`b` is the same in both arms and needs no result. `t` is in only one, so reading it is an error.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from .._mlir.dialects import scf
from ..language._interface import (
    EXACT_COPY,
    LanguageError,
    Operand,
    TensorType,
    append,
    as_constant,
    as_scalar,
    builder,
    common_type,
    condition,
    conform,
    describe,
    inherit,
    needs_exact_copy,
    tensor,
    to_tensor,
)
from . import structure
from .regions import Draft
from .state import UNREAD, Exit, State, Undefined, describe_value

_MISMATCH = object()


def truth(value: object, what: str) -> bool | tensor:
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


@dataclass(eq=False)
class _Result:
    """Stands for a result of the `scf.if` until the op exists."""

    type: TensorType
    # What each arm yields. One of the two may be `UNREAD`.
    yields: tuple[object, object]
    exact_copy: _Result | None = None

    @property
    def sources(self) -> list[Operand]:
        return [value for value in self.yields if isinstance(value, Operand)]

    def yielded_by(self, arm: int) -> tensor:
        value = self.yields[arm]
        return self.type.zero() if value is UNREAD else conform(value, self.type)


class Branch:
    """An `scf.if` under construction. Arm 0 runs when the condition holds, and arm 1 otherwise."""

    def __init__(self, test: tensor) -> None:
        self._test = test
        self._draft = Draft(2)
        self._results: list[_Result] = []

    def arm(self, number: int) -> AbstractContextManager[None]:
        """Appends ops to an arm."""
        return builder().inside(self._draft.blocks[number])

    def join_values(self, a: object, b: object) -> object:
        """Ends the branch, and gives the value that is `a` after arm 0 and `b` after arm 1."""
        joined = self._require(a, b, "the two sides of this expression are")
        return self._finish()(joined)

    def join_scalars(self, a: Operand, b: Operand) -> tensor:
        """As `join_values`, for two numbers of one type of which one is a tensor."""
        joined = self.join_values(a, b)
        assert isinstance(joined, tensor)
        return joined

    def join_states(self, before: State, a: State, b: State, line: int) -> State:
        """Ends the branch, and gives the state after it."""
        variables = {
            name: self._join_variable(name, before, (a, b), line)
            for name in a.variables | b.variables
        }
        result = self._require(a.result, b.result, "the function returns both")
        exits = a.exits | b.exits
        code = self._join(a.code, b.code) if len(exits) > 1 else None
        outside = self._finish()
        variables = {name: outside(value) for name, value in variables.items()}
        code = outside(code)
        assert code is None or isinstance(code, tensor)
        return State(variables, exits, code, outside(result))

    def _join_variable(
        self, name: str, before: State, arms: tuple[State, State], line: int
    ) -> object:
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

    def _require(self, a: object, b: object, subject: str) -> object:
        joined = self._join(a, b)
        if joined is _MISMATCH:
            raise LanguageError(
                f"{subject} {describe_value(a)} and {describe_value(b)}; values chosen at run "
                "time must have one type and shape"
            )
        return joined

    def _join(self, a: object, b: object) -> object:
        """A tree like `a` and `b`, with a `_Result` for each leaf that must leave the op."""
        if a is b:
            return a
        if a is UNREAD:
            return structure.map_leaves(lambda leaf: self._pass_out(leaf, (UNREAD, leaf)), b)
        if b is UNREAD:
            return structure.map_leaves(lambda leaf: self._pass_out(leaf, (leaf, UNREAD)), a)
        if not structure.same_tree(a, b):
            return _MISMATCH
        pairs = list(zip(structure.leaves(a), structure.leaves(b), strict=True))
        if not all(structure.same_leaf(*pair) or common_type(*pair) for pair in pairs):
            return _MISMATCH
        joined = [x if structure.same_leaf(x, y) else self._add_result((x, y)) for x, y in pairs]
        return structure.with_leaves(a, joined)

    def _pass_out(self, leaf: object, yields: tuple[object, object]) -> object:
        """A leaf that only one arm has. A constant is valid outside the arm as it is."""
        return self._add_result(yields) if isinstance(leaf, tensor) else leaf

    def _add_result(self, yields: tuple[object, object]) -> _Result:
        type = common_type(*(value for value in yields if value is not UNREAD))
        assert type is not None
        result = _Result(type, yields)
        self._results.append(result)
        if needs_exact_copy(result.sources, type):
            result.exact_copy = _Result(EXACT_COPY, yields)
            self._results.append(result.exact_copy)
        return result

    def _finish(self) -> Callable[[object], object]:
        """Creates the op. Gives a function that replaces each `_Result` in a tree by its tensor."""
        for number in (0, 1):
            with self.arm(number):
                append(scf.YieldOp, [result.yielded_by(number) for result in self._results])
        types = [result.type for result in self._results]
        op = append(scf.IfOp, self._test, [type.in_ir() for type in types])
        tensors = dict(zip(self._results, self._draft.finish(op, types), strict=True))
        for result, value in tensors.items():
            exact = None if result.exact_copy is None else tensors[result.exact_copy]
            inherit(value, result.sources, exact)

        def resolve(leaf: object) -> object:
            return tensors[leaf] if isinstance(leaf, _Result) else leaf

        return lambda tree: structure.map_leaves(resolve, tree)


def unless_jumped(state: State, run: Callable[[State], State], line: int) -> State:
    """Applies `run` on the paths through `state` that are still running."""
    if state.exits == {Exit.RUNNING}:
        return run(state)
    if not state.may_run:
        return state
    branch = Branch(to_tensor(state.code) == int(Exit.RUNNING))
    with branch.arm(0):
        after = run(state.running())
    return branch.join_states(state, after, state.jumped(), line)
