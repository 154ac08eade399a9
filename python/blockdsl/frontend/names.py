"""What a function's syntax alone says of its variables."""

from __future__ import annotations

import ast
import weakref
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

Loop = ast.For | ast.While


@dataclass
class Mentions:
    """The names in a function's body."""

    paths: set[tuple[str, ...]] = field(default_factory=set)  # each longest `a.b.c`
    bound: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    optional_attributes: set[str] = field(default_factory=set)  # of `getattr` and `hasattr`
    computes_attribute_names: bool = False


def mentions(function: ast.FunctionDef) -> Mentions:
    found = Mentions()
    pending: list[ast.AST] = list(function.body)
    while pending:
        node, attributes = pending.pop(), []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        found.attributes.update(attributes)
        match node:
            case ast.Name(name, context):
                found.paths.add((name, *reversed(attributes)))
                if isinstance(context, ast.Store):
                    found.bound.add(name)
                continue
            case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(str(name)), *_]):
                found.optional_attributes.add(name)
            case ast.Call(ast.Name("getattr" | "hasattr")):
                found.computes_attribute_names = True
        pending.extend(ast.iter_child_nodes(node))
    return found


def assigned(statements: Iterable[ast.AST]) -> set[str]:
    """The variables that `statements` may assign to, as a whole or in part."""
    names = set()
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                names.add(node.id)
        elif grown := grown_list(node):
            names.add(grown.id)
    return names


def grown_list(statement: ast.AST) -> ast.Name | None:
    """`items`, if the statement is `items.append(x)` or `items.extend(x)`."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name() as name, "append" | "extend"), [_], [])):
            return name
    return None


_outliving: weakref.WeakKeyDictionary[ast.FunctionDef, set[ast.For]] = weakref.WeakKeyDictionary()


def is_read_after(loop: ast.For, function: ast.FunctionDef) -> bool:
    """Whether the value that `loop` leaves in its variable may be read."""
    if function not in _outliving:
        _outliving[function] = _loops_read_after(function)
    return loop in _outliving[function]


def _loops_read_after(function: ast.FunctionDef) -> set[ast.For]:
    """A read belongs to the nearest `for` around it that binds its name, or else to the function.

    It may see what another loop left if that loop lies in the same owner, and either comes before
    the read or can run again by way of a loop around both.
    """
    # For each name and owner, the line of the last read. A read in a loop may come after all of it.
    last_reads: dict[tuple[str, Loop | None], int] = defaultdict(int)
    loops: list[tuple[ast.For, tuple[Loop, ...]]] = []
    pending: list[tuple[ast.AST, tuple[Loop, ...]]] = [(function, ())]
    while pending:
        node, around = pending.pop()
        if name := _name_read(node):
            binders = [place for place, loop in enumerate(around) if _variable(loop) == name]
            owner = around[binders[-1]] if binders else None
            repeating = around[binders[-1] + 1 :] if binders else around
            reach = repeating[0] if repeating else node
            last_reads[name, owner] = max(last_reads[name, owner], _last_line(reach))
        if isinstance(node, ast.For):
            loops.append((node, around))
            pending.append((node.iter, around))
            pending += [(child, (*around, node)) for child in node.body]
        else:
            inside = (*around, node) if isinstance(node, ast.While) else around
            pending += [(child, inside) for child in ast.iter_child_nodes(node)]
    return {
        loop
        for loop, around in loops
        for owner in (None, *around)
        if last_reads[_variable(loop), owner] >= _last_line(loop)
    }


def _name_read(node: ast.AST) -> str:
    if isinstance(node, ast.AugAssign):
        return node.target.id if isinstance(node.target, ast.Name) else ""
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) else ""


def _variable(loop: Loop) -> str:
    return loop.target.id if isinstance(loop, ast.For) and isinstance(loop.target, ast.Name) else ""


def _last_line(node: ast.AST) -> int:
    return getattr(node, "end_lineno", 0)
