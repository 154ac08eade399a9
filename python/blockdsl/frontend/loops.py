"""Run-time loops.

The body is translated with a block argument for each tensor that it might reassign; those that it
did not are then removed. If it reassigned a compile-time value, or changed a variable's type, it is
translated again knowing that. A counted loop without `break` or `return` becomes an `scf.for`, and
any other an `scf.while`.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from .._mlir.dialects import scf
from ..language import _ir
from ..language._arithmetic import where
from ..language._tensor import append, tensor
from ..language._values import to_tensor, zero
from . import structure
from .branches import Branch
from .ranges import Counter
from .regions import Draft, add_argument, emit_yield, ir_types
from .state import UNREAD, Exit, State, Undefined, describe_value


@dataclass
class _Lesson:
    """What the attempts at one loop have shown, and what they showed of the loops inside it."""

    # For a variable, the places of the constants in it that the loop changes.
    changing: dict[str, set[int]] = field(default_factory=dict)
    # The variables whose type the loop changes.
    lost: dict[str, Undefined] = field(default_factory=dict)
    # By their location with its callers, and by how often unrolling has passed it.
    inner: dict[tuple[str, int], _Lesson] = field(default_factory=dict)
    passes: collections.Counter[str] = field(default_factory=collections.Counter)


class Lessons:
    """Keeps what was learnt of a loop for the next attempt at the loops around it.

    Without that, `n` nested loops that each need two attempts would need `2**n` of the innermost.
    """

    def __init__(self) -> None:
        self._open = _Lesson()

    def of_next_loop(self) -> _Lesson:
        outer, place = self._open, str(_ir.builder().location)
        outer.passes[place] += 1
        return outer.inner.setdefault((place, outer.passes[place]), _Lesson())

    @contextlib.contextmanager
    def attempting(self, lesson: _Lesson) -> Iterator[None]:
        lesson.passes.clear()
        outer, self._open = self._open, lesson
        yield
        self._open = outer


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

    def __init__(
        self, before: State, assigned: Collection[str], line: int, lessons: Lessons
    ) -> None:
        self._line = line
        self._assigned = assigned
        self._lessons = lessons
        self._lesson = lessons.of_next_loop()
        self._initial = dict(before.variables)
        self._names = [
            name
            for name, value in before.variables.items()
            if name in assigned and not isinstance(value, Undefined)
        ]

    def build_for(
        self,
        counter: Counter,
        body: Callable[[State, tensor], State],
        keeping: tuple[str, Any] | None = None,
    ) -> State:
        """`body` takes the state at the top of an iteration, and the loop's variable.

        `keeping` has that variable's name and its earlier value, if it is read after the loop.
        """
        self._translate(lambda state, index: body(state, counter.variable(index)), counter.lower)
        if keeping is not None:
            self._carry_last_value(*keeping, counter.always_runs)
        if self._end.exits == {Exit.CONTINUE}:
            return self._finish_for(counter)
        with _ir.builder().inside(self._block):
            following = self._index + counter.step
            if Exit.CONTINUE in self._end.exits and counter.may_wrap:
                ends = (self._end.code == int(Exit.CONTINUE)) & counter.is_last(self._index)
                self._end.dynamic_code = where(ends, int(Exit.BREAK), self._end.code)
                self._end.exits |= {Exit.BREAK}
        self._carried.insert(0, _Carried(counter.lower, self._index, following))
        return self._finish_while(lambda _, values: values[0] < counter.upper)

    def build_while(self, test: Callable[[State], Any], body: Callable[[State], State]) -> State:
        """`test` evaluates the loop's condition in a state."""
        self._translate(lambda state, _: body(state), None)
        return self._finish_while(lambda state, _: test(state))

    def _translate(self, body: Callable[[State, Any], State], index: tensor | None) -> None:
        while True:
            self._apply_lesson()
            self._draft = Draft(1)
            self._block = self._draft.blocks[0]
            self._index: Any = (
                index if index is None else add_argument(self._block, (index.dtype, ()))
            )
            self._entry = self._initial | {
                name: structure.map_leaves(self._as_argument, self._initial[name])
                for name in self._names
            }
            with _ir.builder().inside(self._block), self._lessons.attempting(self._lesson):
                self._end = body(State(dict(self._entry)), self._index)
            if all([self._is_stable(name) for name in self._names]):
                break
            self._draft.discard()
        self._collect_carried(int(index is not None))

    def _apply_lesson(self) -> None:
        for name in list(self._names):
            if name in self._lesson.lost:
                self._initial[name] = self._lesson.lost[name]
                self._names.remove(name)
            elif changing := self._lesson.changing.get(name):
                leaves = [
                    to_tensor(leaf) if place in changing and structure.type_of(leaf) else leaf
                    for place, leaf in enumerate(structure.leaves(self._initial[name]))
                ]
                self._initial[name] = structure.with_leaves(self._initial[name], leaves)

    def _as_argument(self, leaf: Any) -> Any:
        if isinstance(leaf, tensor):
            return add_argument(self._block, (leaf.dtype, leaf.shape))
        return leaf

    def _final(self, name: str) -> Any:
        return self._end.variables.get(name, self._entry[name])

    def _is_stable(self, name: str) -> bool:
        """Whether the body kept the type of `name`. If not, notes why for the next attempt."""
        initial, final = self._initial[name], self._final(name)
        if not isinstance(final, Undefined) and structure.same_tree(initial, final):
            pairs = list(zip(structure.leaves(initial), structure.leaves(final), strict=True))
            if all(structure.same_leaf(a, b) or _can_follow(a, b) for a, b in pairs):
                changing = {
                    place
                    for place, (a, b) in enumerate(pairs)
                    if not (isinstance(a, tensor) or structure.same_leaf(a, b))
                }
                self._lesson.changing.setdefault(name, set()).update(changing)
                return not changing
        if not isinstance(final, Undefined):
            final = Undefined(
                f"`{name}` enters the loop on line {self._line} as {describe_value(initial)}, but "
                f"the loop makes it {describe_value(final)}; a loop must keep a variable's type "
                "and shape, so start it with `tl.zeros` or `tl.full`, or convert it with `.to`"
            )
        self._lesson.lost[name] = final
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

    def _carry_last_value(self, name: str, earlier: Any, always_runs: bool) -> None:
        """Carries the loop's variable out. If nothing ran, it is `earlier`, or else unspecified."""
        last = self._end.variables.get(name, UNREAD)
        if last is UNREAD or isinstance(last, Undefined):
            if last is not UNREAD or earlier is not UNREAD:
                self._initial[name] = earlier if last is UNREAD else last
            return
        is_fresh = always_runs or earlier is UNREAD or isinstance(earlier, Undefined)
        type = structure.type_of(last) if is_fresh else structure.common_type(earlier, last)
        if type is None:
            before = "" if is_fresh else f"{describe_value(earlier)} before it and "
            self._initial[name] = Undefined(
                f"the variable `{name}` of the loop on line {self._line} is {before}"
                f"{describe_value(last)} in it, so it cannot be read after it; keep it to one "
                "type and shape, or give the loop another variable"
            )
            return
        initial = zero(*type) if is_fresh else structure.conform(earlier, type)
        self._entry[name] = add_argument(self._block, type)
        self._names.append(name)
        self._carried.append(_Carried(initial, self._entry[name], last))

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
        initials = [each.initial for each in self._carried]
        op = append(scf.ForOp, counter.lower, counter.upper, counter.step, initials)
        if counter.num_stages is not None:
            op.attributes["block.num_stages"] = _ir.i64_attribute(counter.num_stages)
        results = self._draft.finish(op, [each.type for each in self._carried])
        return State(self._variables_given(results))

    def _carry_exit(self) -> int | None:
        """Carries the exit code and the result out of the body. Gives the code's position."""
        if self._end.exits == {Exit.CONTINUE}:
            return None
        position = len(self._carried)
        results = [part for leaf in structure.leaves(self._end.result) for part in _parts(leaf)]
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
                with branch.arm(0):
                    going_on = proceed()
                going_on = branch.join_values(going_on, False)
            append(scf.ConditionOp, going_on, values)
        head.blocks.append(self._block)
        op = append(scf.WhileOp, ir_types(types), [each.initial for each in self._carried])
        results = head.finish(op, types)
        self._draft.discard()
        state = State(self._variables_given(results))
        if code_position is not None and Exit.RETURN in self._end.exits:
            code, *returned = results[code_position:]
            remaining = iter(returned)
            state.exits |= {Exit.RETURN}
            state.dynamic_code = where(code == int(Exit.RETURN), code, int(Exit.RUNNING))
            state.result = structure.map_leaves(
                lambda leaf: _from_parts(leaf, remaining), self._end.result
            )
        return state


def _parts(leaf: Any) -> list[tensor]:
    """The tensors that stand for `leaf`: itself, and the fp64 copy that a literal may have."""
    if not isinstance(leaf, tensor):
        return []
    exact = leaf._literal and leaf._literal.exact
    return [leaf, exact] if isinstance(exact, tensor) else [leaf]


def _from_parts(leaf: Any, parts: Iterator[tensor]) -> Any:
    """`leaf`, with the next of `parts` in place of its own."""
    if not isinstance(leaf, tensor):
        return leaf
    result, literal = next(parts), leaf._literal
    if literal and isinstance(literal.exact, tensor):
        literal = literal._replace(exact=next(parts))
    result._known, result._literal = leaf._known, literal
    return result


def _can_follow(initial: Any, final: Any) -> bool:
    type = structure.type_of(initial)
    return type is not None and final is not UNREAD and structure.can_become(final, type)
