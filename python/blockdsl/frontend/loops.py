"""Run-time loops.

The body is translated with a block argument for each tensor that it might reassign; those that it
did not are then removed. If it reassigned a compile-time value, or changed a variable's type, it is
translated again knowing that. A counted loop without `break` or `return` becomes an `scf.for`, and
any other an `scf.while`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from .._mlir import ir
from ..language import _ir, _program, _rules
from ..language._arithmetic import maximum, where
from ..language._ir import LanguageError
from ..language._tensor import known, tensor
from ..language._types import dtype
from ..language._values import as_scalar, cast, integer, offset_dtype, to_tensor, zero
from . import structure
from .branches import Branch
from .regions import Draft, add_argument, emit_yield, handles
from .state import UNREAD, Exit, State, Undefined, describe_value


@dataclass(frozen=True)
class Counter:
    """A range with a positive step. `variable` maps its values to those that the user asked for."""

    lower: tensor
    upper: tensor
    step: tensor
    variable: Callable[[tensor], tensor]
    num_stages: int | None


def normalise_range(bounds: _program.range) -> Counter:
    """A zero step known at compile time is an error. At run time it gives an empty loop."""
    given = [
        as_scalar(integer(bound, "`range`"), "each argument of `range`")
        for bound in (bounds.start, bounds.end, bounds.step)
    ]
    visible: dtype = _rules.promote(_rules.promote(given[0].dtype, given[1].dtype), given[2].dtype)
    start, end, step = (cast(bound, offset_dtype(visible)) for bound in given)
    if step._known == 0:
        raise LanguageError("the step of a `range` cannot be zero")
    down: Any = False if step._nonnegative else known(step < 0)

    def variable(counter: tensor) -> tensor:
        if down is False:
            counter._nonnegative = start._nonnegative
            return cast(counter, visible)
        return cast(where(down, start - (counter - end), counter), visible)

    size = maximum(where(down, -step, step), 1) if down is not False else maximum(step, 1)
    return Counter(
        where(down, end, start), where(step > 0, end, start), size, variable, bounds.num_stages
    )


@dataclass(frozen=True)
class _Carried:
    """A tensor that passes from one iteration to the next."""

    initial: tensor
    argument: tensor
    next: Any

    @property
    def type(self) -> structure.LeafType:
        return self.argument.dtype, self.argument.shape


class Loop:
    """One run-time loop, entered in the state `before`, whose body may assign `assigned`."""

    def __init__(self, before: State, assigned: Collection[str], line: int) -> None:
        self._line = line
        self._assigned = assigned
        self._initial = dict(before.variables)
        self._names = [
            name
            for name, value in before.variables.items()
            if name in assigned and not isinstance(value, Undefined)
        ]

    def build_for(self, counter: Counter, body: Callable[[State, tensor], State]) -> State:
        """`body` takes the state at the top of an iteration, and the loop's variable."""
        self._translate(lambda state, index: body(state, counter.variable(index)), counter.lower)
        if self._end.exits == {Exit.CONTINUE}:
            return self._finish_for(counter)
        with _ir.builder().inside(self._block):
            self._carried.insert(
                0, _Carried(counter.lower, self._index, self._index + counter.step)
            )
        return self._finish_while(lambda _, values: values[0] < counter.upper)

    def build_while(self, test: Callable[[State], Any], body: Callable[[State], State]) -> State:
        """`test` evaluates the loop's condition in a state."""
        self._translate(lambda state, _: body(state), None)
        return self._finish_while(lambda state, _: test(state))

    def _translate(self, body: Callable[[State, Any], State], index: tensor | None) -> None:
        while True:
            self._draft = Draft(1)
            self._block = self._draft.blocks[0]
            self._index: Any = (
                index if index is None else add_argument(self._block, (index.dtype, ()))
            )
            self._entry = self._initial | {
                name: structure.map_leaves(self._as_argument, self._initial[name])
                for name in self._names
            }
            with _ir.builder().inside(self._block):
                self._end = body(State(dict(self._entry)), self._index)
            if all([self._is_stable(name) for name in list(self._names)]):
                break
            self._draft.discard()
        self._collect_carried(int(index is not None))

    def _as_argument(self, leaf: Any) -> Any:
        if isinstance(leaf, tensor):
            return add_argument(self._block, (leaf.dtype, leaf.shape))
        return leaf

    def _final(self, name: str) -> Any:
        return self._end.variables.get(name, self._entry[name])

    def _is_stable(self, name: str) -> bool:
        """Whether the body kept the type of `name`. If not, prepares the next attempt."""
        initial, final = self._initial[name], self._final(name)
        if not isinstance(final, Undefined) and structure.same_tree(initial, final):
            pairs = list(zip(structure.leaves(initial), structure.leaves(final), strict=True))
            if all(structure.same_leaf(a, b) or _can_follow(a, b) for a, b in pairs):
                stale = [not (isinstance(a, tensor) or structure.same_leaf(a, b)) for a, b in pairs]
                self._initial[name] = structure.with_leaves(
                    initial,
                    [to_tensor(a) if s else a for (a, _), s in zip(pairs, stale, strict=True)],
                )
                return not any(stale)
        if not isinstance(final, Undefined):
            final = Undefined(
                f"`{name}` enters the loop on line {self._line} as {describe_value(initial)}, but "
                f"the loop makes it {describe_value(final)}; a loop must keep a variable's type "
                "and shape, so start it with `tl.zeros` or `tl.full`, or convert it with `.to`"
            )
        self._initial[name] = final
        self._names.remove(name)
        return False

    def _collect_carried(self, position: int) -> None:
        """Lists the arguments that change, and replaces the others by their initial values."""
        self._carried: list[_Carried] = []
        self._outer: dict[int, tensor] = {}
        unchanged = []
        for name in self._names:
            values = self._initial[name], self._entry[name], self._final(name)
            for initial, argument, final in zip(*map(structure.leaves, values), strict=True):
                if final is not argument and isinstance(argument, tensor):
                    self._carried.append(_Carried(initial, argument, final))
                elif isinstance(argument, tensor):
                    self._outer[id(argument)] = initial
                    unchanged.append((position, argument, initial))
                position += isinstance(argument, tensor)
        for position, argument, initial in reversed(unchanged):
            argument.handle.replace_all_uses_with(initial.handle)
            argument.handle = initial.handle
            self._block.erase_argument(position)

    def _variables_given(self, values: list[tensor]) -> dict[str, Any]:
        """The variables outside the body, where the carried tensors have `values`."""
        outer = self._outer | {
            id(carried.argument): value
            for carried, value in zip(self._carried, values, strict=True)
        }
        local = {
            name: Undefined(
                f"`{name}` is first assigned inside the loop on line {self._line}, which may not "
                "run; give it a value before the loop"
            )
            for name in self._assigned
        }
        return (local | self._initial) | {
            name: structure.map_leaves(lambda leaf: outer.get(id(leaf), leaf), self._entry[name])
            for name in self._names
        }

    def _yield_carried(self) -> None:
        with _ir.builder().inside(self._block):
            emit_yield([structure.conform(each.next, each.type) for each in self._carried])

    def _finish_for(self, counter: Counter) -> State:
        self._yield_carried()
        attributes: dict[str, ir.Attribute] = {}
        if counter.num_stages is not None:
            attributes["block.num_stages"] = _ir.i64_attribute(counter.num_stages)
        operands = [counter.lower, counter.upper, counter.step]
        operands += [each.initial for each in self._carried]
        types = [each.type for each in self._carried]
        return State(
            self._variables_given(self._draft.finish("scf.for", operands, types, attributes))
        )

    def _carry_exit(self) -> int | None:
        """Carries the exit code and the result out of the body. Gives the code's position."""
        if self._end.exits == {Exit.CONTINUE}:
            return None
        position = len(self._carried)
        results = [leaf for leaf in structure.leaves(self._end.result) if isinstance(leaf, tensor)]
        initials = [to_tensor(int(Exit.CONTINUE)), *(zero(r.dtype, r.shape) for r in results)]
        for initial, final in zip(initials, [self._end.code, *results], strict=True):
            self._carried.append(_Carried(initial, self._as_argument(initial), final))
        return position

    def _finish_while(self, test: Callable[[State, list[tensor]], Any]) -> State:
        code_position = self._carry_exit()
        self._yield_carried()
        types = [each.type for each in self._carried]
        head = Draft(1)
        values = [add_argument(head.blocks[0], type) for type in types]

        def proceed() -> tensor:
            return to_tensor(test(State(self._variables_given(values)), values))

        with _ir.builder().inside(head.blocks[0]):
            if code_position is None:
                going_on = proceed()
            else:
                branch = Branch(values[code_position] == int(Exit.CONTINUE))
                going_on = branch.join_values(branch.in_arm(0, proceed), False)
            _ir.create("scf.condition", handles([going_on, *values]))
        head.blocks.append(self._block)
        results = head.finish("scf.while", [each.initial for each in self._carried], types)
        self._draft.discard()
        state = State(self._variables_given(results))
        if code_position is not None and Exit.RETURN in self._end.exits:
            code, *returned = results[code_position:]
            remaining = iter(returned)
            state.exits |= {Exit.RETURN}
            state.dynamic_code = where(code == int(Exit.RETURN), code, int(Exit.RUNNING))
            state.result = structure.map_leaves(
                lambda leaf: next(remaining) if isinstance(leaf, tensor) else leaf, self._end.result
            )
        return state


def _can_follow(initial: Any, final: Any) -> bool:
    type = structure.type_of(initial)
    return type is not None and final is not UNREAD and structure.can_become(final, type)
