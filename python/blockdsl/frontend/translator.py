"""Inlines calls, keeps the chain of callers, and turns every failure into a `CompilationError`."""

from __future__ import annotations

import contextlib
import enum
import inspect
from collections.abc import Callable, Iterator, Sequence

from .._mlir import ir
from ..errors import CompilationError, CompileTimeAssertionFailure
from ..language._interface import (
    Aggregate,
    Builder,
    LanguageError,
    Options,
    StaticAssertionError,
    as_constant,
    describe,
    dtype,
    is_builtin,
    known,
    spelling_of,
    tensor,
    to_tensor,
)
from . import structure
from .expressions import suggestion
from .lessons import Lessons
from .python_builtins import REPLACEMENTS
from .source import KernelSource, constexpr_function, is_ours
from .statements import Frame

MAX_CALL_DEPTH = 32
# By identity, since a callable value need not be hashable.
_REPLACED = frozenset(map(id, REPLACEMENTS))
# The keywords through which Triton's built-in functions pass its compiler on.
_PLUMBING = frozenset({"_builder", "_generator", "_semantic"})


_Locations = dict[tuple[int, int], ir.Location]


class Translator(Builder):
    """Builds one kernel. `entry` is the location of its definition."""

    def __init__(self, options: Options, block: ir.Block, entry: ir.Location) -> None:
        super().__init__(options, block)
        self._entry = entry
        self._lessons = Lessons()
        self._builtins: dict[object, KernelSource] = {}
        # For each inlined call: its frame, its caller's location, and the locations made so far.
        self._calls: list[tuple[Frame, ir.Location | None, _Locations]] = []

    @property
    def location(self) -> ir.Location:
        if not self._calls:
            return self._entry
        frame, caller, locations = self._calls[-1]
        key = frame.node.lineno, frame.node.col_offset
        if key not in locations:
            place = frame.source.position_of(frame.node)
            own = ir.Location.file(place.filename, place.line, place.column)
            locations[key] = own if caller is None else ir.Location.callsite(own, [caller])
        return locations[key]

    @contextlib.contextmanager
    def translating(self, kernel: KernelSource) -> Iterator[None]:
        """Activates this builder, and reports what goes wrong at the syntax being translated."""
        try:
            with self.active():
                yield
        except CompilationError:
            raise
        except Exception as error:
            places = [frame.source.position_of(frame.node) for frame, _, _ in self._calls[::-1]]
            asserted = isinstance(error, StaticAssertionError)
            kind = CompileTimeAssertionFailure if asserted else CompilationError
            raise kind(_message(error), places or [kernel.position_of(kernel.tree)]) from error

    def run_function(self, source: KernelSource, arguments: dict[str, object]) -> object:
        """Inlines `source` at the current place, and gives the value that it returns."""
        if self._calls:
            return self._inline(source, arguments)
        return self._run_kernel(source, arguments)

    def _run_kernel(self, source: KernelSource, arguments: dict[str, object]) -> object:
        """An argument's known value decides nothing, unless the kernel is wrong without it.

        A kernel that compiles for other values therefore means the same for this one. One that
        does not, such as `tl.arange(0, 8 if n == 1 else 16)`, is translated again with the value.
        """
        block = self.insertion_point.block
        prologue = len(block.operations)
        try:
            return self._inline(source, dict(arguments))
        except Exception:
            if not self.withheld_a_value:
                raise
        for op in reversed(list(block.operations)[prologue:]):
            op.erase()
        self._calls.clear()
        self._lessons, self.spent, self.combiner = Lessons(), 0, None
        self.reveals_known_values = True
        return self._inline(source, arguments)

    def _inline(self, source: KernelSource, arguments: dict[str, object]) -> object:
        if len(self._calls) >= MAX_CALL_DEPTH:
            raise LanguageError(
                f"calls are nested more than {MAX_CALL_DEPTH} deep; every call is inlined, so a "
                "recursion must end on a compile-time condition"
            )
        frame = Frame(source, arguments, self._lessons)
        self._calls.append((frame, self.location if self._calls else None, {}))
        result = frame.run_body()
        self._calls.pop()
        return result

    def call(self, function: object, args: Sequence[object], kwargs: dict[str, object]) -> object:
        if isinstance(function, KernelSource) and not isinstance(function, constexpr_function):
            return self.run_function(function, _bind(function, args, kwargs))
        kwargs = {name: value for name, value in kwargs.items() if name not in _PLUMBING}
        if inspect.isfunction(function) and is_builtin(function):
            return self._call_builtin(function, args, kwargs)
        if not callable(function):
            raise LanguageError(f"cannot call {describe(function)}")
        if function is tensor:
            raise LanguageError("`tl.tensor` is a type; make a block with `tl.full` or `tl.arange`")
        if id(function) in _REPLACED:
            try:
                return REPLACEMENTS[function](*args, **kwargs)
            except TypeError:
                _bind(REPLACEMENTS[function], args, kwargs, getattr(function, "__name__", ""))
                raise
        if _is_part_of_language(function):
            return _call_python(function, args, kwargs)
        _require_pure(function)
        return _call_on_constants(function, tuple(args), kwargs)

    def _call_builtin(
        self, function: Callable[..., object], args: Sequence[object], kwargs: dict[str, object]
    ) -> object:
        """It is inlined, as if it had `@jit`."""
        if function not in self._builtins:
            self._builtins[function] = KernelSource(function)
        source = self._builtins[function]
        plumbing = dict.fromkeys(_PLUMBING.intersection(source.signature.parameters))
        return self.run_function(source, _bind(source, args, kwargs | plumbing))


def _call_on_constants(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    """Calls plain Python. What it computes from an argument's known value is a run-time value."""
    read = as_constant if is_ours(function) else known  # Ours, such as `cdiv`, take tensors too.
    result = _call_python(function, read(args), {name: read(x) for name, x in kwargs.items()})
    given = structure.leaves(as_constant((*args, *kwargs.values())))
    if any(known(leaf) is not leaf for leaf in given):
        return structure.map_leaves(_typed, result)
    return result


def _call_python(
    function: Callable[..., object], args: Sequence[object], kwargs: dict[str, object]
) -> object:
    try:
        return structure.normalise(function(*args, **kwargs))
    except TypeError:
        is_class = isinstance(function, type) and is_ours(function)
        if is_class or inspect.isfunction(function) or inspect.ismethod(function):
            _bind(function, args, kwargs)
        raise


def _typed(leaf: object) -> object:
    return to_tensor(leaf) if type(leaf) in (bool, int, float) else leaf


def _is_part_of_language(function: object) -> bool:
    if isinstance(function, type) and (
        hasattr(function, "_fields") or issubclass(function, Aggregate)
    ):
        return True
    module = getattr(function, "__module__", None) or ""
    return module.startswith("blockdsl.language") and module != dtype.__module__


def _require_pure(function: object) -> None:
    """Refuses a Python function whose result the cache could not safely keep."""
    if not (
        isinstance(function, constexpr_function | enum.EnumType)
        or is_ours(function)
        or getattr(function, "__module__", None) == "math"
        or isinstance(getattr(function, "__self__", None), str | int | float | tuple | enum.Enum)
    ):
        _refuse_host_library(function)
        raise LanguageError(
            f"a kernel cannot call the Python function {describe(function)}; decorate it with "
            "@blockdsl.jit, or with @blockdsl.constexpr_function if it computes a constant"
        )


def _refuse_host_library(function: object) -> None:
    library = str(getattr(function, "__module__", "")).partition(".")[0]
    if library in ("torch", "numpy"):
        name = getattr(function, "__name__", "")
        ours = spelling_of(name)
        advice = f"write `{ours}`" if ours else "use the functions of `tl`"
        raise LanguageError(f"a kernel cannot call {library}'s `{name}`; {advice}")


def _bind(
    function: KernelSource | Callable[..., object],
    args: Sequence[object],
    kwargs: dict[str, object],
    name: str = "",
) -> dict[str, object]:
    signature = (
        function.signature if isinstance(function, KernelSource) else inspect.signature(function)
    )
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        unknown = [keyword for keyword in kwargs if keyword not in signature.parameters]
        hint = suggestion(unknown[0], signature.parameters) if unknown else ""
        called = f"{name or function.__name__}({', '.join(signature.parameters)})"
        raise LanguageError(f"wrong arguments for `{called}`: {error}{hint}") from None
    bound.apply_defaults()
    return {name: structure.normalise(value) for name, value in bound.arguments.items()}


def _message(error: Exception) -> str:
    if isinstance(error, LanguageError):
        return str(error)
    if isinstance(error, RecursionError):
        return "the kernel is nested too deeply; split this expression or chain of branches"
    return f"{type(error).__name__}: {error}"
