"""Run-time loops.

The body is translated with a block argument for each tensor that it might reassign; those that it
did not are then removed. If it reassigned a compile-time value, or changed a variable's type, it is
translated again knowing that. A counted loop without `break` or `return` becomes an `scf.for`.

Any other becomes an `scf.while`, which also carries the body's exit code, and the function's result
if the body may return:

    for i in range(n):            scf.while (%i = 0, %code = CONTINUE) {
        if f(i): break      ->      scf.condition(%code == CONTINUE and %i < %n)
                                  } do { scf.yield %i + 1, BREAK if f(%i) else CONTINUE }
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

from .._mlir.dialects import scf
from ..language._interface import (
    Counter,
    Operand,
    TensorType,
    append,
    builder,
    can_become,
    common_type,
    conform,
    from_parts,
    i64_attribute,
    parts_of,
    tensor,
    to_tensor,
    type_of,
    where,
)
from . import structure
from .branches import Branch
from .lessons import Lessons
from .regions import Draft, add_argument
from .state import UNREAD, Exit, State, Undefined, describe_value


@dataclass(frozen=True)
class _Carried:
    """A tensor that passes from one iteration to the next."""

    initial: tensor
    argument: tensor
    next: object

    @property
    def type(self) -> TensorType:
        return _type(self.argument)


class Loop:
    """One run-time loop, entered in the state `before`, whose body may assign `assigned`."""

    # These belong to the latest attempt at the body.
    _body: Draft
    _entry: dict[str, object]  # the variables at the top of an iteration
    _end: State

    def __init__(
        self, before: State, assigned: Collection[str], line: int, lessons: Lessons
    ) -> None:
        self._line = line
        self._assigned = assigned
        self._lessons = lessons
        self._lesson = lessons.of_next_loop()
        self._initial = dict(before.variables)
        # The variables whose tensors are arguments of the body.
        self._names = [
            name
            for name, value in before.variables.items()
            if name in assigned and not isinstance(value, Undefined)
        ]
        self._carried: list[_Carried] = []
        # The initial value of each argument that the body left alone, by the argument's `id`.
        self._unchanged: dict[int, tensor] = {}

    def build_for(
        self,
        counter: Counter,
        body: Callable[[State, tensor], State],
        keeping: tuple[str, object] | None = None,
    ) -> State:
        """`body` takes the state at the top of an iteration, and the loop's variable.

        `keeping` has that variable's name and its earlier value, if it is read after the loop.
        """
        (index,) = self._translate(
            lambda state, leading: body(state, counter.variable(leading[0])), [_type(counter.lower)]
        )
        if keeping is not None:
            self._carry_last_value(*keeping, counter.always_runs)
        if self._end.exits == {Exit.CONTINUE}:
            return self._finish_for(counter)
        with builder().inside(self._body.blocks[0]):
            following = index + counter.step
            if Exit.CONTINUE in self._end.exits and counter.may_wrap:
                self._break_if_last(counter, index)
        self._carried.insert(0, _Carried(counter.lower, index, following))
        return self._finish_while(lambda _, values: values[0] < counter.upper)

    def build_while(
        self, test: Callable[[State], Operand], body: Callable[[State], State]
    ) -> State:
        """`test` evaluates the loop's condition in a state."""
        self._translate(lambda state, _: body(state), [])
        return self._finish_while(lambda state, _: test(state))

    # Translating the body

    def _translate(
        self, body: Callable[[State, list[tensor]], State], leading_types: list[TensorType]
    ) -> list[tensor]:
        """Attempts `body` until it holds no surprise. Gives the arguments before the variables'."""
        while True:
            self._apply_lesson()
            self._body = Draft(1)
            leading = [self._add_argument(type) for type in leading_types]
            self._entry = self._initial | {
                name: structure.map_leaves(self._as_argument, self._initial[name])
                for name in self._names
            }
            for name in self._names:
                structure.name_leaves(self._entry[name], name)
            with builder().inside(self._body.blocks[0]), self._lessons.attempting(self._lesson):
                self._end = body(State(dict(self._entry)), leading)
            surprises = [name for name in self._names if self._learn_from(name)]
            if not surprises:
                self._collect_carried(len(leading))
                return leading
            self._body.discard()

    def _apply_lesson(self) -> None:
        for name in list(self._names):
            if name in self._lesson.lost:
                self._initial[name] = self._lesson.lost[name]
                self._names.remove(name)
            elif changing := self._lesson.changing.get(name):
                leaves = [
                    to_tensor(leaf) if place in changing and isinstance(leaf, Operand) else leaf
                    for place, leaf in enumerate(structure.leaves(self._initial[name]))
                ]
                self._initial[name] = structure.with_leaves(self._initial[name], leaves)

    def _add_argument(self, type: TensorType) -> tensor:
        return add_argument(self._body.blocks[0], type)

    def _as_argument(self, leaf: object) -> object:
        return self._add_argument(_type(leaf)) if isinstance(leaf, tensor) else leaf

    def _final(self, name: str) -> object:
        return self._end.variables.get(name, self._entry[name])

    def _learn_from(self, name: str) -> bool:
        """Whether the body changed a constant in `name`, or its type. The lesson notes which."""
        initial, final = self._initial[name], self._final(name)
        if isinstance(final, Undefined):
            self._lesson.lost[name] = final
            return True
        changing = _changing_constants(initial, final)
        if changing is None:
            self._lesson.lost[name] = Undefined(
                f"`{name}` enters the loop on line {self._line} as {describe_value(initial)}, but "
                f"the loop makes it {describe_value(final)}; a loop must keep a variable's type "
                "and shape, so start it with `tl.zeros` or `tl.full`, or convert it with `.to`"
            )
            return True
        self._lesson.changing.setdefault(name, set()).update(changing)
        return bool(changing)

    # What passes from one iteration to the next

    def _collect_carried(self, position: int) -> None:
        """Lists the arguments from `position` on that change, and removes the others."""
        for name in self._names:
            values = self._initial[name], self._entry[name], self._final(name)
            for initial, argument, final in zip(*map(structure.leaves, values), strict=True):
                if not isinstance(argument, tensor):
                    continue
                if final is argument:
                    self._unchanged[id(argument)] = initial
                    argument.handle.replace_all_uses_with(initial.handle)
                    argument.handle = initial.handle
                    self._body.blocks[0].erase_argument(position)
                else:
                    self._carried.append(_Carried(initial, argument, final))
                    position += 1

    def _carry_last_value(self, name: str, earlier: object, always_runs: bool) -> None:
        """Carries the loop's variable out. If nothing ran, it is `earlier`, or else unspecified."""
        last = self._end.variables.get(name, UNREAD)
        if last is UNREAD:  # Every iteration returns.
            if earlier is not UNREAD:
                self._initial[name] = earlier
            return
        if isinstance(last, Undefined):
            self._initial[name] = last
            return
        is_fresh = always_runs or earlier is UNREAD or isinstance(earlier, Undefined)
        type = type_of(last) if is_fresh else common_type(earlier, last)
        if type is None:
            before = "" if is_fresh else f"{describe_value(earlier)} before it and "
            self._initial[name] = Undefined(
                f"the variable `{name}` of the loop on line {self._line} is {before}"
                f"{describe_value(last)} in it, so it cannot be read after it; keep it to one "
                "type and shape, or give the loop another variable"
            )
            return
        initial = type.zero() if is_fresh else conform(earlier, type)
        argument = self._entry[name] = self._add_argument(type)
        self._names.append(name)
        self._carried.append(_Carried(initial, argument, last))

    def _break_if_last(self, counter: Counter, index: tensor) -> None:
        """Ends the loop after its last iteration, since the next index may have wrapped."""
        end = self._end
        ends = (end.code == int(Exit.CONTINUE)) & counter.is_last(index)
        end.dynamic_code = where(ends, int(Exit.BREAK), end.code)
        end.exits |= {Exit.BREAK}

    def _carry_exit(self) -> int | None:
        """Carries the exit code and the result out of the body. Gives the code's position."""
        if self._end.exits == {Exit.CONTINUE}:
            return None
        position = len(self._carried)
        results = [part for leaf in structure.leaves(self._end.result) for part in parts_of(leaf)]
        initials = [to_tensor(int(Exit.CONTINUE)), *(_type(part).zero() for part in results)]
        for initial, final in zip(initials, [self._end.code, *results], strict=True):
            self._carried.append(_Carried(initial, self._add_argument(_type(initial)), final))
        return position

    def _variables_given(self, values: list[tensor]) -> dict[str, object]:
        """The variables outside the body, where the carried tensors have `values`."""
        outside = self._unchanged | {
            id(carried.argument): value
            for carried, value in zip(self._carried, values, strict=True)
        }
        variables: dict[str, object] = {
            name: Undefined(
                f"`{name}` is first assigned inside the loop on line {self._line}, which may not "
                "run; give it a value before the loop"
            )
            for name in self._assigned
        }
        variables |= self._initial
        for name in self._names:
            variables[name] = structure.map_leaves(
                lambda leaf: outside.get(id(leaf), leaf), self._entry[name]
            )
            structure.name_leaves(variables[name], name)
        return variables

    # Creating the op

    def _yield_carried(self) -> None:
        with builder().inside(self._body.blocks[0]):
            append(scf.YieldOp, [conform(each.next, each.type) for each in self._carried])

    def _finish_for(self, counter: Counter) -> State:
        self._yield_carried()
        initials = [each.initial for each in self._carried]
        op = append(scf.ForOp, counter.lower, counter.upper, counter.step, initials)
        if counter.num_stages is not None:
            op.attributes["block.num_stages"] = i64_attribute(counter.num_stages)
        results = self._body.finish(op, [each.type for each in self._carried])
        return State(self._variables_given(results))

    def _finish_while(self, test: Callable[[State, list[tensor]], Operand]) -> State:
        code_position = self._carry_exit()
        self._yield_carried()
        types = [each.type for each in self._carried]
        head = Draft(1)
        values = [add_argument(head.blocks[0], type) for type in types]

        def holds() -> tensor:
            return to_tensor(test(State(self._variables_given(values)), values))

        with builder().inside(head.blocks[0]):
            if code_position is None:
                goes_on = holds()
            else:
                branch = Branch(values[code_position] == int(Exit.CONTINUE))
                with branch.arm(0):
                    goes_on = holds()
                goes_on = branch.join_scalars(goes_on, False)
            append(scf.ConditionOp, goes_on, values)
        head.blocks += self._body.blocks
        initials = [each.initial for each in self._carried]
        op = append(scf.WhileOp, [type.in_ir() for type in types], initials)
        results = head.finish(op, types)
        self._body.discard()
        state = State(self._variables_given(results))
        if Exit.RETURN in self._end.exits:
            self._note_return(state, *results[code_position:])
        return state

    def _note_return(self, state: State, code: tensor, *returned: tensor) -> None:
        """Makes the `state` after the loop say whether the body returned, and what."""
        parts = iter(returned)
        state.exits |= {Exit.RETURN}
        state.dynamic_code = where(code == int(Exit.RETURN), code, int(Exit.RUNNING))
        state.result = structure.map_leaves(lambda leaf: from_parts(leaf, parts), self._end.result)


def _type(value: tensor) -> TensorType:
    return TensorType(value.dtype, value.shape)


def _changing_constants(initial: object, final: object) -> set[int] | None:
    """The places of the leaves of `initial` that are constants and change. None if a type does."""
    if not structure.same_tree(initial, final):
        return None
    places = set()
    pairs = zip(structure.leaves(initial), structure.leaves(final), strict=True)
    for place, (before, after) in enumerate(pairs):
        if structure.same_leaf(before, after):
            continue
        type = type_of(before)
        if type is None or not can_become(after, type):
            return None
        if not isinstance(before, tensor):
            places.add(place)
    return places
