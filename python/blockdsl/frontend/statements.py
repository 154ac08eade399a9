"""Translates statements.

Statements run from a queue. A compile-time `if` puts its chosen arm at the front. What follows a
run-time jump moves into a branch that only the paths still running enter:

    if a: return              if not a:
    f()                           f()
    if b: return      ->          if not b:
    g()                               g()

That nests a level for each jump, and the passes recurse on nesting. So after `MAX_NESTING` levels
the branches close, and the queue goes on under one test of the exit code.
"""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ..language._interface import (
    LanguageError,
    as_constant,
    device_assert,
    dynamic_range,
    normalise_range,
    tensor,
)
from . import chains, names, structure
from .branches import Branch, truth, unless_jumped
from .expressions import Evaluator
from .lessons import Lessons
from .loops import Loop
from .python_builtins import apply_binary, checked_sequence, static_items
from .source import KernelSource, is_constexpr_annotation
from .state import UNREAD, Exit, State


class Queue(deque[ast.stmt]):
    """The statements still to come, and how many branches have been opened around them."""

    nesting = 0


class End(ast.stmt):
    """The end of a function's body, which returns without choosing a value."""


class Frame(Evaluator):
    """One call of a `@jit` function, inlined."""

    def __init__(
        self, source: KernelSource, arguments: dict[str, object], lessons: Lessons
    ) -> None:
        super().__init__(source, arguments)
        self._lessons = lessons
        # The variables that outlive an iteration of the innermost loop. None: all, as if unrolled.
        self._kept_by_jumps: Collection[str] | None = None

    def run_body(self) -> object:
        """Translates the function, and gives the value that it returns."""
        tree = self.source.tree
        result = self._run([*tree.body, ast.copy_location(End(), tree)], self.state).result
        return None if result is UNREAD else result

    def _run(self, statements: Iterable[ast.stmt], state: State) -> State:
        queue = Queue(statements)
        state = self._run_until_jump(queue, state)
        while queue and state.may_run:
            state = unless_jumped(state, lambda s: self._run_nested(queue, s), queue[0].lineno)
        self.state = state
        return state

    def _run_until_jump(self, queue: Queue, state: State) -> State:
        self.state = state
        while queue and self.state.exits == {Exit.RUNNING}:
            self.visit(queue.popleft(), queue)
        return self.state

    def _run_nested(self, queue: Queue, state: State) -> State:
        """Runs as much of `queue`, in a branch that was opened for it, as the nesting allows."""
        queue.nesting += 1
        state = self._run_until_jump(queue, state)
        if queue and queue.nesting < chains.MAX_NESTING:
            state = unless_jumped(state, lambda s: self._run_nested(queue, s), queue[0].lineno)
        queue.nesting -= 1
        return state

    def _visit_Pass(self, node: ast.Pass, _: Queue) -> None:
        pass

    def _visit_Expr(self, node: ast.Expr, _: Queue) -> None:
        name = names.grown_list(node)
        if name and type(items := self.state.variables.get(name.id)) is tuple:
            self._grow(name, items, node.value)
        else:
            self.visit(node.value)

    def _grow(self, name: ast.Name, items: tuple[object, ...], call: Any) -> None:
        """A list is a value like any other, so this binds a longer one to its name."""
        if name.id in self.source.signature.parameters:
            raise LanguageError(
                f"the caller would not see `{name.id}` grow, because a list is passed by value; "
                f"return `{name.id} + [...]` instead"
            )
        value = self.visit(call.args[0])
        added = (value,) if call.func.attr == "append" else tuple(static_items(value))
        self.bind(name, checked_sequence((*items, *map(structure.at_run_time, added))))

    def _visit_Assign(self, node: ast.Assign, _: Queue) -> None:
        value = structure.at_run_time(self.visit(node.value))
        for target in node.targets:
            self.bind(target, value)

    def _visit_AnnAssign(self, node: ast.AnnAssign, _: Queue) -> None:
        if node.value is not None:
            value = self.visit(node.value)
            is_constant = is_constexpr_annotation(ast.unparse(node.annotation))
            self.bind(node.target, (as_constant if is_constant else structure.at_run_time)(value))

    def _visit_AugAssign(self, node: ast.AugAssign, _: Queue) -> None:
        value = apply_binary(node.op, self.visit(node.target), self.visit(node.value))
        self.bind(node.target, structure.at_run_time(value))

    def _visit_Assert(self, node: ast.Assert, _: Queue) -> None:
        test = self.visit(node.test)
        message = self.visit(node.msg) if node.msg else ast.unparse(node.test)
        device_assert(test, str(message))

    def _visit_Raise(self, node: ast.Raise, _: Queue) -> None:
        raise LanguageError(
            f"the compiler reached `{ast.unparse(node)}`; `raise` can only stand in a branch that "
            "compile-time values rule out"
        )

    def _visit_Return(self, node: ast.Return, _: Queue) -> None:
        result = structure.at_run_time(self.visit(node.value)) if node.value else None
        self.state = State({}, frozenset({Exit.RETURN}), None, result)

    def _visit_End(self, node: End, _: Queue) -> None:
        self.state = State({}, frozenset({Exit.RETURN}))

    def _visit_Break(self, node: ast.Break | ast.Continue, _: Queue) -> None:
        variables, kept = self.state.variables, self._kept_by_jumps
        if kept is not None:
            variables = {name: value for name, value in variables.items() if name in kept}
        exit = Exit.BREAK if isinstance(node, ast.Break) else Exit.CONTINUE
        self.state = State(variables, frozenset({exit}))

    _visit_Continue = _visit_Break

    def _visit_If(self, node: ast.If, queue: Queue) -> None:
        def test_of(link: ast.If) -> bool | tensor:
            self.node = link
            return truth(self.visit(link.test), "an `if`")

        test = test_of(node)
        if not isinstance(test, tensor):
            queue.extendleft(reversed(node.body if test else node.orelse))
            return
        before, links = self.state, chains.links(node)

        def run_arm(body: list[ast.stmt]) -> State:
            return self._run(body, before.running())

        def join(branch: Branch, first: State, second: State) -> State:
            return branch.join_states(before, first, second, node.lineno)

        if len(links) > 1:
            self.state = chains.dispatch(chains.choose(test, links, test_of), run_arm, join)
            return
        branch = Branch(test)
        arms = []
        for number, body in enumerate((node.body, node.orelse)):
            with branch.arm(number):
                arms.append(run_arm(body))
        if arms[0].may_run != arms[1].may_run and queue and queue.nesting < chains.MAX_NESTING:
            alive = int(arms[1].may_run)
            with branch.arm(alive):
                arms[alive] = self._run_nested(queue, arms[alive])
        self.state = join(branch, *arms)

    def _visit_For(self, node: ast.For, _: Queue) -> None:
        self._refuse_else(node)
        iterable = self.visit(node.iter)
        if not isinstance(iterable, dynamic_range):
            self._unroll(node, static_items(iterable))
            return
        if not isinstance(node.target, ast.Name):
            raise LanguageError("the variable of a loop over a `range` must be one name")

        def body(state: State, variable: tensor) -> State:
            self.state = state
            self.bind(node.target, variable)
            return self._run_iteration(node, state, kept)

        counter, name = normalise_range(iterable), node.target.id
        # No iteration reads the variable's earlier value, so it may have any type.
        earlier = self.state.variables.pop(name, UNREAD)
        loop = Loop(self.state, names.assigned(node.body) | {name}, node.lineno, self._lessons)
        kept = set(self.state.variables)
        if names.is_read_after(node, self.source.tree):
            kept.add(name)
            self.state = loop.build_for(counter, body, keeping=(name, earlier))
        else:
            self.state = loop.build_for(counter, body)
            if earlier is not UNREAD:
                self.state.variables[name] = earlier

    def _visit_While(self, node: ast.While, _: Queue) -> None:
        self._refuse_else(node)
        kept = set(self.state.variables)

        def test(state: State) -> bool | tensor:
            self.state = state
            return truth(self.visit(node.test), "a `while`")

        loop = Loop(self.state, names.assigned(node.body), node.lineno, self._lessons)
        self.state = loop.build_while(test, lambda state: self._run_iteration(node, state, kept))

    def _refuse_else(self, node: ast.For | ast.While) -> None:
        if node.orelse:
            raise LanguageError("`else` after a loop is not supported in a kernel")

    def _run_iteration(
        self, node: ast.For | ast.While, state: State, kept: Collection[str]
    ) -> State:
        outer, self._kept_by_jumps = self._kept_by_jumps, kept
        state = self._run([*node.body, ast.copy_location(ast.Continue(), node)], state)
        self._kept_by_jumps = outer
        return state

    def _unroll(self, node: ast.For, items: Sequence[object]) -> None:
        def iteration(state: State) -> State:
            self.state = state
            self.bind(node.target, item)
            return self._run(node.body, state).resumed(Exit.CONTINUE)

        outer, self._kept_by_jumps = self._kept_by_jumps, None
        for item in items:  # noqa: B007
            self._spend()
            self.state = unless_jumped(self.state, iteration, node.lineno)
            if not self.state.may_run:
                break
        self._kept_by_jumps = outer
        self.state = self.state.resumed(Exit.BREAK)
