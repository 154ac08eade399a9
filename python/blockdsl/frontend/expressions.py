"""Evaluates expressions. A compile-time value is a plain Python value; the rest are tensors."""

from __future__ import annotations

import ast
import builtins
import difflib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..language._interface import (
    LanguageError,
    View,
    as_constant,
    builder,
    constexpr_type,
    describe,
    known,
    logical_and,
    logical_or,
    name_variable,
    require_comparable,
    static,
    tensor,
    to_literal,
    with_assigned,
)
from ..layout import Layout
from . import chains, structure
from .branches import Branch, truth
from .python_builtins import (
    BUILT_IN_NAMES,
    OPERATORS,
    apply_binary,
    checked_sequence,
    static_items,
)
from .source import KernelSource
from .state import State, Undefined

_SYNTAX_NAMES = {
    ast.Lambda: "`lambda`",
    ast.NamedExpr: "`:=`",
    ast.FunctionDef: "a nested `def`",
    ast.ClassDef: "`class`",
    ast.ImportFrom: "`import`",
    ast.Delete: "`del`",
    ast.YieldFrom: "`yield`",
    ast.DictComp: "a dict comprehension",
    ast.SetComp: "a set comprehension",
}


def suggestion(name: str, candidates: Iterable[str]) -> str:
    """The end of a message about a misspelt name."""
    public = [candidate for candidate in candidates if not candidate.startswith("_")]
    matches = difflib.get_close_matches(name, public, 1)
    return f"; did you mean `{matches[0]}`?" if matches else ""


class Evaluator:
    """The expressions of one call of a function. `node` is the syntax being translated."""

    def __init__(self, source: KernelSource, arguments: dict[str, object]) -> None:
        self.source = source
        self._spend = builder().spend
        self.node: ast.stmt | ast.expr = source.tree
        self.state = State(arguments)
        self._outer_scope = source.outer_scope()

    def visit(self, node: ast.stmt | ast.expr, *arguments: object) -> object:
        """Translates `node`. After an error, `self.node` stays on the syntax at fault."""
        outer, self.node = self.node, node
        self._spend()
        visitor = getattr(self, f"_visit_{type(node).__name__}", None)
        if visitor is None:
            name = _SYNTAX_NAMES.get(type(node), f"`{type(node).__name__.lower()}`")
            raise LanguageError(f"{name} is not supported in a kernel")
        value = visitor(node, *arguments)
        self.node = outer
        return value

    def bind(self, target: ast.expr, value: object) -> None:
        """Assigns to a name, a tuple of targets or a subscript."""
        if isinstance(target, ast.Name):
            self.state.variables[target.id] = value
            if isinstance(value, tensor):
                name_variable(value.handle, target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            self._unpack(target.elts, value)
        elif isinstance(target, ast.Subscript):
            whole, index = self.visit(target.value), self.visit(target.slice)
            self.bind(target.value, _with_item(whole, index, value))
        else:
            raise LanguageError(f"cannot assign to `{ast.unparse(target)}` in a kernel")

    def _unpack(self, targets: list[ast.expr], value: object) -> None:
        if not isinstance(value, tuple):
            raise LanguageError(f"cannot unpack {describe(value)} into {len(targets)} names")
        values = list(value)
        for place, target in enumerate(targets):
            rest = len(values) - len(targets) + 1
            if isinstance(target, ast.Starred) and rest >= 0:
                values[place : place + rest] = [value[place : place + rest]]
        if len(values) != len(targets):
            raise LanguageError(f"cannot unpack {len(value)} values into {len(targets)} names")
        for target, item in zip(targets, values, strict=True):
            self.bind(target.value if isinstance(target, ast.Starred) else target, item)

    def _visit_Constant(self, node: ast.Constant) -> object:
        return node.value

    def _visit_Name(self, node: ast.Name) -> object:
        name, variables = node.id, self.state.variables
        if name in variables:
            if isinstance(value := variables[name], Undefined):
                raise LanguageError(value.reason)
            return value
        if name in self.source.local_names:
            raise LanguageError(f"`{name}` is read before it is assigned")
        if name in self._outer_scope:
            return structure.normalise(self._outer_scope[name])
        if hasattr(builtins, name):
            return getattr(builtins, name)
        candidates = [*variables, *self._outer_scope, *BUILT_IN_NAMES]
        raise LanguageError(f"`{name}` is not defined{suggestion(name, candidates)}")

    def _visit_Attribute(self, node: ast.Attribute) -> object:
        owner, name = self.visit(node.value), node.attr
        if name == "value" and not hasattr(owner, name):
            return static(owner, "a value whose `.value` is read")
        if name == "type" and isinstance(owner, tuple) and not hasattr(owner, name):
            return constexpr_type(owner)
        if isinstance(owner, int | float) and not hasattr(owner, name):
            owner = to_literal(owner)
        elif isinstance(owner, tensor) and not hasattr(owner, name):
            owner = known(owner) if hasattr(known(owner), name) else owner
        try:
            return structure.normalise(getattr(owner, name))
        except AttributeError:
            if name in ("size", "stride", "strides", "ndim", "dim"):
                _refuse_pointers_shape(node, owner)
            shown = f"`{ast.unparse(node.value)}`"
            if not hasattr(owner, "__name__"):
                shown += f", which is {describe(owner)},"
            message = f"{shown} has no attribute `{name}`{suggestion(name, dir(owner))}"
            raise LanguageError(message) from None

    def _items(self, nodes: list[ast.expr]) -> tuple[object, ...]:
        items: list[object] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += static_items(self.visit(node.value))
            else:
                items.append(self.visit(node))
        return tuple(items)

    def _visit_Tuple(self, node: ast.Tuple | ast.List | ast.Set) -> object:
        return checked_sequence(self._items(node.elts))

    _visit_List = _visit_Set = _visit_Tuple

    def _visit_Dict(self, node: ast.Dict) -> object:
        entries: dict[object, object] = {}
        for key, value in zip(node.keys, map(self.visit, node.values), strict=True):
            if key is None:
                entries |= _unpacked(value)
            else:
                entries[static(self.visit(key), "a dict's key")] = value
        return {key: static(value, "a dict's value") for key, value in entries.items()}

    def _visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> object:
        outer = dict(self.state.variables)
        items = tuple(self._comprehend(node.elt, node.generators))
        self.state.variables = outer
        return checked_sequence(items)

    _visit_GeneratorExp = _visit_ListComp

    def _comprehend(self, element: ast.expr, clauses: list[ast.comprehension]) -> Iterator[object]:
        if not clauses:
            yield self.visit(element)
            return
        clause, *inner = clauses
        for item in static_items(self.visit(clause.iter)):
            self.bind(clause.target, item)
            if all(static(self.visit(test), "a comprehension's `if`") for test in clause.ifs):
                yield from self._comprehend(element, inner)

    def _visit_JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(str(self.visit(part)) for part in node.values)

    def _visit_FormattedValue(self, node: ast.FormattedValue) -> str:
        value = known(self.visit(node.value))
        if node.conversion >= 0:
            value = {"r": repr, "s": str, "a": ascii}[chr(node.conversion)](value)
        return format(value, str(self.visit(node.format_spec)) if node.format_spec else "")

    def _visit_Slice(self, node: ast.Slice) -> slice:
        parts = node.lower, node.upper, node.step
        return slice(*(part and self.visit(part) for part in parts))

    def _visit_Subscript(self, node: ast.Subscript) -> object:
        whole = self.visit(node.value)
        index: Any = self.visit(node.slice)
        if isinstance(whole, int | float):
            whole = to_literal(whole)
        if isinstance(node.value, ast.Attribute) and isinstance(whole, tuple) and not whole:
            _refuse_pointers_shape(node.value, self.visit(node.value.value))
        if hasattr(whole, "run"):
            raise LanguageError("a kernel cannot launch a kernel; call it without a grid")
        if not isinstance(whole, tensor | View | Layout | tuple | str | dict):
            raise LanguageError(f"cannot index {describe(whole)}")
        if isinstance(whole, Layout | tuple | str | dict):
            index = static(index, f"an index into a {type(whole).__name__}")
        return structure.normalise(whole[index])

    def _visit_UnaryOp(self, node: ast.UnaryOp) -> object:
        return OPERATORS[type(node.op)](self.visit(node.operand))

    def _visit_BinOp(self, node: ast.BinOp) -> object:
        # `a + b + c` nests to the left as deep as it is long, so it is walked without recursion.
        pending = [node]
        while isinstance(pending[-1].left, ast.BinOp):
            self._spend()
            pending.append(pending[-1].left)
        value = self.visit(pending[-1].left)
        for step in reversed(pending):
            self.node = step
            value = apply_binary(step.op, value, self.visit(step.right))
        return value

    def _visit_BoolOp(self, node: ast.BoolOp) -> object:
        return _short_circuit(isinstance(node.op, ast.Or), map(self.visit, node.values))

    def _visit_Compare(self, node: ast.Compare) -> object:
        return _short_circuit(False, self._comparisons(node))

    def _comparisons(self, node: ast.Compare) -> Iterator[object]:
        left = self.visit(node.left)
        pairs = itertools.pairwise([node.left, *node.comparators])
        for op, syntax in zip(node.ops, pairs, strict=True):
            right = self.visit(syntax[1])
            _check_comparison(op, left, right, syntax)
            yield apply_binary(op, left, right)
            left = right

    def _visit_IfExp(self, node: ast.IfExp) -> object:
        def test_of(link: ast.IfExp) -> bool | tensor:
            self.node = link
            return truth(self.visit(link.test), "a conditional expression")

        test = test_of(node)
        while test is False and isinstance(node.orelse, ast.IfExp):
            node = node.orelse
            test = test_of(node)
        if not isinstance(test, tensor):
            return self.visit(node.body if test else node.orelse)
        arms = chains.choose(test, chains.links(node), test_of)
        return structure.at_run_time(chains.dispatch(arms, self.visit, Branch.join_values))

    def _visit_Call(self, node: ast.Call) -> object:
        function, args = self.visit(node.func), self._items(node.args)
        kwargs: dict[str, object] = {}
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            kwargs |= _unpacked(value) if keyword.arg is None else {keyword.arg: value}
        return builder().call(function, args, kwargs)


def _refuse_pointers_shape(node: ast.Attribute, owner: object) -> None:
    if isinstance(owner, tensor) and owner.dtype.is_ptr() and not owner.shape:
        raise LanguageError(
            f"`{ast.unparse(node.value)}` is only a pointer to an array's first element, and has "
            f"no `{node.attr}` of that array; pass the sizes and strides as arguments of their own"
        )


def _unpacked(value: object) -> dict[Any, object]:
    if not isinstance(value, Mapping):
        raise LanguageError(f"`**` unpacks a dict, not {describe(value)}")
    return dict(value)


def _check_comparison(
    op: ast.cmpop, left: object, right: object, syntax: Sequence[ast.expr]
) -> None:
    if not isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
        ordered = not isinstance(op, ast.Eq | ast.NotEq)
        require_comparable(left, right, ordered, lambda side: f"`{ast.unparse(syntax[side])}`")


def _short_circuit(deciding: bool, operands: Iterable[object]) -> object:
    """`or` if `deciding` is true, and else `and`. Only a constant can end it early."""
    pending, value = [], None
    for value in operands:
        if isinstance(as_constant(value), tensor):
            pending.append(value)
        elif bool(as_constant(value)) == deciding:
            return value
    combine: Callable[..., object] = logical_or if deciding else logical_and
    return functools.reduce(combine, pending) if pending else value


def _with_item(whole: object, index: Any, value: object) -> object:
    if isinstance(whole, tensor):
        if whole.dtype.is_ptr() and not getattr(value, "dtype", whole.dtype).is_ptr():
            raise LanguageError("cannot assign numbers to pointers; write memory with `tl.store`")
        return with_assigned(whole, index, to_literal(value))
    if type(whole) is not tuple:
        raise LanguageError(f"cannot assign to an item of {describe(whole)}")
    items = list(whole)
    index = static(index, "an index into a tuple")
    items[index] = value
    return tuple(items)
