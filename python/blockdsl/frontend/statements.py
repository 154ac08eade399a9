"""Translates statements.

Statements run from a queue. A compile-time `if` puts its chosen arm at the front, and a run-time
`if` with an arm that always jumps moves the rest of the queue into its other arm.
"""

from __future__ import annotations

import ast
import functools
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ..language import _debugging, _program
from ..language._ir import LanguageError
from ..language._tensor import known, tensor
from . import structure
from .branches import Branch, truth, unless_jumped
from .expressions import Evaluator
from .loops import Loop, normalise_range
from .python_builtins import apply_binary, static_items
from .source import is_constexpr_annotation
from .state import UNREAD, Exit, State

Queue = deque[ast.stmt]


class End(ast.stmt):
    """The end of a function's body, which returns without choosing a value."""


def _assigned_names(statements: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                names.add(node.id)
    return names


@functools.lru_cache(maxsize=64)
def _may_stop_working(loop: ast.For) -> bool:
    """Whether a jump, or a test of the loop's variable, can leave out the rest of its work."""
    own = _assigned_names([loop.target])
    tests = (node.test for node in ast.walk(loop) if isinstance(node, ast.If | ast.IfExp))
    return any(isinstance(node, ast.Break | ast.Return) for node in ast.walk(loop)) or any(
        isinstance(node, ast.Name) and node.id in own for test in tests for node in ast.walk(test)
    )


class Frame(Evaluator):
    """One call of a `@jit` function, inlined."""

    # The variables that outlive an iteration of the innermost loop. None: all, as when unrolling.
    _kept_by_jumps: Collection[str] | None = None

    def run_body(self) -> Any:
        """Translates the function, and gives the value that it returns."""
        tree = self.source.tree
        result = self._run([*tree.body, ast.copy_location(End(), tree)], self.state).result
        return None if result is UNREAD else result

    def _run(self, statements: Iterable[ast.stmt], state: State) -> State:
        queue, self.state = deque(statements), state
        while queue and self.state.exits == {Exit.RUNNING}:
            self.visit(queue.popleft(), queue)
        if queue:
            self.state = unless_jumped(self.state, lambda s: self._run(queue, s), queue[0].lineno)
        return self.state

    def _visit_Pass(self, node: ast.Pass, _: Queue) -> None:
        pass

    def _visit_Expr(self, node: ast.Expr, _: Queue) -> None:
        self.visit(node.value)

    def _visit_Assign(self, node: ast.Assign, _: Queue) -> None:
        value = structure.at_run_time(self.visit(node.value))
        for target in node.targets:
            self.bind(target, value)

    def _visit_AnnAssign(self, node: ast.AnnAssign, _: Queue) -> None:
        if node.value is not None:
            constant = is_constexpr_annotation(ast.unparse(node.annotation))
            self.bind(
                node.target, (known if constant else structure.at_run_time)(self.visit(node.value))
            )

    def _visit_AugAssign(self, node: ast.AugAssign, _: Queue) -> None:
        value = apply_binary(node.op, self.visit(node.target), self.visit(node.value))
        self.bind(node.target, structure.at_run_time(value))

    def _visit_Assert(self, node: ast.Assert, _: Queue) -> None:
        test = self.visit(node.test)
        message = self.visit(node.msg) if node.msg else ast.unparse(node.test)
        _debugging.device_assert(test, str(message))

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
        test = truth(self.visit(node.test), "an `if`")
        if not isinstance(test, tensor):
            queue.extendleft(reversed(node.body if test else node.orelse))
            return
        before, branch = self.state, Branch(test)
        arms = [
            branch.in_arm(0, lambda: self._run(node.body, before.running())),
            branch.in_arm(1, lambda: self._run(node.orelse, before.running())),
        ]
        if arms[0].may_run != arms[1].may_run:
            alive = int(arms[1].may_run)
            arms[alive] = branch.in_arm(alive, lambda: self._run(queue, arms[alive]))
            queue.clear()
        self.state = branch.join_states(before, arms[0], arms[1], node.lineno)

    def _visit_For(self, node: ast.For, _: Queue) -> None:
        self._refuse_else(node)
        iterable = self.visit(node.iter)
        if not isinstance(iterable, _program.range):
            self._unroll(node, static_items(iterable))
            return

        def body(state: State, variable: tensor) -> State:
            self.state = state
            self.bind(node.target, variable)
            return self._run_iteration(node, state, kept)

        counter, own = normalise_range(iterable), _assigned_names([node.target])
        kept = self.state.variables.keys() - own
        # As in Triton, the loop's variable hides an earlier one of its name only inside the loop.
        hidden = {name: self.state.variables.pop(name) for name in own & set(self.state.variables)}
        loop = Loop(self.state, _assigned_names(node.body) | own, node.lineno)
        self.state = loop.build_for(counter, body)
        self.state.variables |= hidden

    def _visit_While(self, node: ast.While, _: Queue) -> None:
        self._refuse_else(node)
        kept = set(self.state.variables)

        def test(state: State) -> Any:
            self.state = state
            return truth(self.visit(node.test), "a `while`")

        loop = Loop(self.state, _assigned_names(node.body), node.lineno)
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

    def _unroll(self, node: ast.For, items: Sequence[Any]) -> None:
        def iteration(state: State) -> State:
            self.state = state
            self.bind(node.target, item)
            return self._run(node.body, state).resumed(Exit.CONTINUE)

        outer, self._kept_by_jumps = self._kept_by_jumps, None
        with self._forecast.repeating(0 if _may_stop_working(node) else len(items)) as rounds:
            for item in items:  # noqa: B007
                self._forecast.begin_round(rounds)
                self.state = unless_jumped(self.state, iteration, node.lineno)
                if not self.state.may_run:
                    break
                if len(self.state.exits) > 1:  # The jump is decided only at run time.
                    rounds.count = len(items)
        self._kept_by_jumps = outer
        self.state = self.state.resumed(Exit.BREAK)
