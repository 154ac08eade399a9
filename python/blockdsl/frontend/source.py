"""A kernel's Python source, its parameters, and the digest that names it in the cache."""

from __future__ import annotations

import ast
import enum
import functools
import hashlib
import inspect
import linecache
import tokenize
import types
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import CompilationError, SourcePosition
from ..language import _types

MISSING: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel.

    `dtype` is the type that its annotation fixes, if any. `default` is `MISSING` if it has none.
    """

    name: str
    index: int
    is_constexpr: bool
    dtype: _types.dtype | None
    default: Any

    @property
    def has_default(self) -> bool:
        return self.default is not MISSING


def is_constexpr_annotation(annotation: Any) -> bool:
    """Whether an annotation, evaluated or as text, marks a compile-time value."""
    return "constexpr" in str(annotation)


def _annotated_dtype(annotation: Any) -> _types.dtype | None:
    if isinstance(annotation, _types.dtype):
        return annotation
    name = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")
    name = name.strip("'\"").rpartition(".")[2]
    return _types.dtype_named({"float": "float32", "bool": "int1"}.get(name, name))


class KernelSource:
    """A Python function as the front end sees it. Kernels can call any instance.

    Construction only keeps the lines of the function's file. The body is parsed, and its names are
    resolved, when a kernel is first compiled.
    """

    __iter__ = None  # Python would otherwise iterate forever through a subclass's `[grid]`.

    def __init__(self, fn: Callable[..., Any]) -> None:
        function = inspect.unwrap(fn) if isinstance(fn, types.FunctionType) else fn
        if not isinstance(function, types.FunctionType) or function.__name__ == "<lambda>":
            raise TypeError(f"@jit takes a function defined with `def`, not {fn!r}")
        self.fn = fn
        self.__name__ = fn.__name__
        self.__qualname__ = fn.__qualname__
        self.__module__ = fn.__module__
        self.__doc__ = fn.__doc__
        self.filename = function.__code__.co_filename
        self.signature = inspect.signature(function)
        self.parameters = tuple(
            Parameter(
                name,
                index,
                is_constexpr_annotation(parameter.annotation),
                _annotated_dtype(parameter.annotation),
                _types.unwrap(parameter.default),
            )
            for index, (name, parameter) in enumerate(self.signature.parameters.items())
        )
        self._function = function
        linecache.checkcache(self.filename)
        self._file_lines = linecache.getlines(self.filename, function.__globals__)
        self._last_digest: _Digest | None = None

    @functools.cached_property
    def src(self) -> str:
        """The text of the definition, as it stands in its file."""
        lines = self._file_lines[self._function.__code__.co_firstlineno - 1 :]
        try:
            return "".join(inspect.getblock(lines))
        except (SyntaxError, tokenize.TokenError):
            return ""

    @functools.cached_property
    def tree(self) -> ast.FunctionDef:
        """The definition's syntax tree, with the lines and columns of its file."""
        code = self._function.__code__
        indented = self.src[:1].isspace()
        try:
            body = ast.parse("if 1:\n" * indented + self.src).body
        except SyntaxError:
            body = []
        if body and isinstance(body[0], ast.If):
            body = body[0].body
        place = [SourcePosition(self.filename, code.co_firstlineno, 1)]
        if body and isinstance(body[0], ast.AsyncFunctionDef):
            raise CompilationError("a kernel cannot be `async`", place)
        if not body or not isinstance(body[0], ast.FunctionDef) or body[0].name != code.co_name:
            raise CompilationError(
                f"cannot read the source of `{self.__name__}`; "
                "define it in a file or a notebook cell",
                place,
            )
        return ast.increment_lineno(body[0], code.co_firstlineno - 1 - indented)

    @functools.cached_property
    def local_names(self) -> frozenset[str]:
        """The names that the function binds."""
        names = (node for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        assigned = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        return frozenset(assigned.union(self.signature.parameters))

    def position_of(self, node: ast.stmt | ast.expr) -> SourcePosition:
        """Where `node` of `tree` stands. The tree counts columns in UTF-8 bytes."""
        text = self._file_lines[node.lineno - 1]
        encoded = text.encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        before, marked = encoded[: node.col_offset], encoded[node.col_offset : end]
        column, width = len(before.decode()) + 1, len(marked.decode())
        return SourcePosition(self.filename, node.lineno, column, width, self.__name__, text)

    def outer_scope(self) -> Mapping[str, Any]:
        """The globals and the enclosing functions' variables."""
        function = self._function
        if not function.__closure__:
            return function.__globals__
        cells = zip(function.__code__.co_freevars, function.__closure__, strict=True)
        enclosing = {name: _cell_contents(cell) for name, cell in cells}
        return function.__globals__ | {k: v for k, v in enclosing.items() if v is not MISSING}

    def digest(self) -> str:
        """A hash of this source, of every function it calls and of the globals that they read.

        It changes when one of those globals is rebound.
        """
        return self._current_digest().value

    def _current_digest(self) -> _Digest:
        last = self._last_digest
        if last is not None:
            for read, value in last.reads:
                if read() is not value:
                    break
            else:
                return last
        self._last_digest = _Digest(self)
        return self._last_digest


class constexpr_function(KernelSource):
    """Decorates a Python function that kernels may call on compile-time values."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        arguments = {name: _types.unwrap(value) for name, value in kwargs.items()}
        return self.fn(*map(_types.unwrap, args), **arguments)


def fingerprint(value: Any) -> str:
    """A hash of a compile-time value that is the same in every process, for cache keys."""
    return _Digest(value).value


def _cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _dotted_names(node: ast.AST) -> Iterator[tuple[str, ...]]:
    """Each longest `a.b.c` that occurs under `node`."""
    pending = [node]
    while pending:
        node, attributes = pending.pop(), []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            yield (node.id, *reversed(attributes))
        else:
            pending.extend(ast.iter_child_nodes(node))


def is_ours(value: Any) -> bool:
    """Whether `value` is one of blockdsl's own modules, functions or classes."""
    is_module = isinstance(value, types.ModuleType)
    module = value.__name__ if is_module else getattr(value, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] == "blockdsl"


class _Digest:
    """Hashes a value and all that it refers to, and remembers the bindings that it read."""

    def __init__(self, root: Any) -> None:
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._reads: dict[tuple[int, str], tuple[Callable[[], Any], Any]] = {}
        self._pending = [root]
        while self._pending:
            self._add(_types.unwrap(self._pending.pop()))
        self.value = self._hash.hexdigest()
        self.reads = tuple(self._reads.values())

    def _write(self, *parts: Any) -> None:
        self._hash.update(repr(parts).encode(errors="backslashreplace"))

    def _read(self, owner: Any, name: str, read: Callable[[], Any]) -> Any:
        value = read()
        if not (isinstance(value, types.ModuleType) and is_ours(value)):
            self._reads[id(owner), name] = read, value
        return _types.unwrap(value)

    def _add(self, value: Any) -> None:
        if value is None or isinstance(value, int | float | str | bytes | _types.dtype | enum.Enum):
            self._write(value)
        elif id(value) in self._seen:
            self._write("again", self._seen[id(value)][0])
        else:
            if not isinstance(value, tuple):
                self._seen[id(value)] = len(self._seen), value
            self._add_object(value)

    def _add_object(self, value: Any) -> None:
        if isinstance(value, KernelSource):
            self._add_source(value)
        elif isinstance(value, tuple | list):
            self._write(len(value), getattr(value, "_fields", ()))
            self._pending.extend(value)
        elif isinstance(value, dict):
            self._pending.append(tuple(value.items()))
        elif isinstance(value, set | frozenset):
            self._pending.append(tuple(sorted(value, key=repr)))
        elif isinstance(value, types.FunctionType) and not is_ours(value):
            code = value.__code__
            literals = [c for c in code.co_consts if not isinstance(c, types.CodeType)]
            self._write(value.__module__, value.__qualname__, code.co_code, code.co_names, literals)
        elif isinstance(value, type) and issubclass(value, enum.Enum):
            self._write(list(value))
        elif isinstance(value, type) and not is_ours(value):
            self._write(value.__module__, value.__qualname__)
            members = inspect.getmembers_static(value, lambda x: not hasattr(x, "__get__"))
            self._pending.append(tuple(pair for pair in members if not pair[0].startswith("__")))
        elif isinstance(value, types.ModuleType | type) or inspect.isroutine(value):
            self._write(getattr(value, "__module__", None), value.__name__)
        elif isinstance(getattr(value, "fn", None), KernelSource):
            self._pending.append(value.fn)
        elif type(value).__repr__ is object.__repr__ and hasattr(value, "__slots__"):
            self._pending.append((type(value), value.__getstate__()))
        elif type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__"):
            self._pending.append((type(value), vars(value)))
        else:
            self._write(value)

    def _add_source(self, source: KernelSource) -> None:
        function = source._function
        code = function.__code__
        self._write(type(source) is constexpr_function, source.filename, code.co_firstlineno)
        self._write(source.src, [(p.is_constexpr, p.dtype) for p in source.parameters])
        self._pending.append(tuple(p.default for p in source.parameters))
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        scope = function.__globals__
        paths = {path for statement in source.tree.body for path in _dotted_names(statement)}
        for name, *attributes in sorted(paths):
            if name in cells:
                value = self._read(cells[name], "", functools.partial(_cell_contents, cells[name]))
            elif name in scope and name not in source.local_names:
                value = self._read(scope, name, functools.partial(scope.get, name, MISSING))
            else:
                continue
            for attribute in attributes:
                if is_ours(value) or isinstance(value, KernelSource | int | float | str):
                    break
                read = functools.partial(getattr, value, attribute, MISSING)
                if read() is not read():  # A method or a property: its owner stands for it.
                    break
                value = self._read(value, attribute, read)
            self._write(name, attributes)
            self._pending.append(value)
