"""A kernel's Python source, its parameters, and the scope around it."""

from __future__ import annotations

import ast
import contextlib
import contextvars
import hashlib
import inspect
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from .._dynamo import traced_as
from .._once import once
from ..errors import CompilationError, SourcePosition
from ..language._interface import dtype, dtype_named, unwrap
from .definitions import Definition
from .names import Mentions, mentions

MISSING: object = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel.

    `dtype` is the type that its annotation fixes, if any. `default` is `MISSING` if it has none.
    """

    name: str
    index: int
    is_constexpr: bool
    dtype: dtype | None
    default: object
    annotation: str = ""
    do_not_specialize: bool = False
    do_not_specialize_on_alignment: bool = False

    @property
    def num(self) -> int:
        """Triton's name for `index`."""
        return self.index

    @property
    def is_const(self) -> bool:
        return self.annotation.rpartition(".")[2] == "const"

    @property
    def has_default(self) -> bool:
        return self.default is not MISSING


def is_constexpr_annotation(annotation: object) -> bool:
    """Whether an annotation, evaluated or as text, marks a compile-time value."""
    return "constexpr" in str(annotation)


def _annotation_text(annotation: object) -> str:
    return "" if annotation is MISSING else str(getattr(annotation, "__name__", annotation))


def _annotated_dtype(annotation: object) -> dtype | None:
    if isinstance(annotation, dtype):
        return annotation
    name = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")
    name = name.strip("'\"").rpartition(".")[2]
    return dtype_named({"float": "float32", "bool": "int1"}.get(name, name))


class Observer(Protocol):
    """Is told of each way in which a translation reads the Python program around the kernel."""

    def inlining(self, source: KernelSource) -> None: ...

    def called(
        self,
        function: constexpr_function,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        result: object,
    ) -> None: ...


_observer = contextvars.ContextVar[Observer | None]("observer", default=None)


@contextlib.contextmanager
def observed_by(observer: Observer | None) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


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
        # A path need not be UTF-8, but the IR's text must.
        self.filename = function.__code__.co_filename.encode(errors="backslashreplace").decode()
        self.signature = inspect.signature(function)
        self.parameters = tuple(
            Parameter(
                name,
                index,
                is_constexpr_annotation(parameter.annotation),
                _annotated_dtype(parameter.annotation),
                unwrap(parameter.default),
                _annotation_text(parameter.annotation),
            )
            for index, (name, parameter) in enumerate(self.signature.parameters.items())
        )
        self.function = function
        self._definition = Definition(function)

    @property
    def src(self) -> str:
        """The text of the definition, as it stands in its file."""
        return self._definition.text()[1]

    @once
    def tree(self) -> ast.FunctionDef:
        """The definition's syntax tree, with the lines and columns of its file."""
        place = [SourcePosition(self.filename, self.function.__code__.co_firstlineno, 1)]
        if self._definition.was_edited():
            raise CompilationError(
                f"the file of `{self.__name__}` was edited after Python loaded it; "
                "reload its module, or start the program again",
                place,
            )
        tree = self._definition.parse()
        if isinstance(tree, ast.AsyncFunctionDef):
            raise CompilationError("a kernel cannot be `async`", place)
        if tree is None:
            raise CompilationError(
                f"cannot read the source of `{self.__name__}`; "
                "define it in a file or a notebook cell",
                place,
            )
        return tree

    @once
    def mentions(self) -> Mentions:
        return mentions(self.tree)

    @once
    def local_names(self) -> frozenset[str]:
        """The names that the function binds."""
        return frozenset(self.mentions.bound.union(self.signature.parameters))

    @property
    def cache_key(self) -> str:
        """A digest of this function's text, and of the functions and constants that it names.

        It is for libraries' own caches. blockdsl's cache has the IR as its key.
        """
        digest, sources = hashlib.sha256(), [self]
        for source in sources:
            digest.update(source.src.encode(errors="backslashreplace"))
            for value in map(unwrap, source._named_values()):
                if isinstance(value, KernelSource) and value not in sources:
                    sources.append(value)
                elif isinstance(value, int | float | str | dtype):
                    digest.update(ascii(value).encode())
        return digest.hexdigest()

    def _named_values(self) -> Iterator[object]:
        """What the body's names outside the function hold, also as attributes of modules."""
        scope = self.outer_scope()
        for node in ast.walk(self.tree):
            match node:
                case ast.Attribute(ast.Name(name), attribute) if inspect.ismodule(scope.get(name)):
                    yield getattr(scope[name], attribute, None)
                case ast.Name(name) if name not in self.local_names:
                    yield scope.get(name)

    def position_of(self, node: ast.stmt | ast.expr) -> SourcePosition:
        """Where `node` of `tree` stands. The tree counts columns in UTF-8 bytes."""
        text = self._definition.lines[node.lineno - 1]
        encoded = text.encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        before, marked = encoded[: node.col_offset], encoded[node.col_offset : end]
        column, width = len(before.decode()) + 1, len(marked.decode())
        return SourcePosition(self.filename, node.lineno, column, width, self.__name__, text)

    def outer_scope(self) -> Mapping[str, object]:
        """The globals and the enclosing functions' variables, for translating the body."""
        if observer := _observer.get():
            observer.inlining(self)
        function = self.function
        if not function.__closure__:
            return function.__globals__
        cells = zip(function.__code__.co_freevars, function.__closure__, strict=True)
        enclosing = {name: _cell_contents(cell) for name, cell in cells}
        return function.__globals__ | {k: v for k, v in enclosing.items() if v is not MISSING}


class constexpr_function(KernelSource):
    """Decorates a Python function that kernels may call on compile-time values."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args = tuple(map(unwrap, args))
        kwargs = {name: unwrap(value) for name, value in kwargs.items()}
        if (observer := _observer.get()) is None:
            return self.fn(*args, **kwargs)
        with observed_by(None):
            result = self.fn(*args, **kwargs)
        observer.called(self, args, kwargs, result)
        return result

    def _call_plainly(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*[unwrap(x) for x in args], **{k: unwrap(x) for k, x in kwargs.items()})

    traced_as(__call__, _call_plainly)


def _cell_contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def is_ours(value: object) -> bool:
    """Whether `value` is one of blockdsl's own modules, functions or classes."""
    attribute = "__name__" if isinstance(value, types.ModuleType) else "__module__"
    module = getattr(value, attribute, None)
    return isinstance(module, str) and module.partition(".")[0] == "blockdsl"
