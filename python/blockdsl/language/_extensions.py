"""How a library adds functions and types of its own to the language."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self, TypeVar

from ._ir import LanguageError, builder
from ._tensor import Aggregate, describe, static
from ._types import unwrap

_Function = TypeVar("_Function", bound=Callable[..., object])
_Value = TypeVar("_Value")

# Triton's own mark. torch sets it on some of Inductor's helpers without a decorator of Triton's.
_MARK = "__triton_builtin__"


def builtin(function: _Function) -> _Function:
    """Lets kernels call a function, which is inlined as a `@jit` function is.

    A parameter named `_semantic`, `_builder` or `_generator` gets None, and may be passed on.
    """
    setattr(function, _MARK, True)
    return function


def is_builtin(function: object) -> bool:
    """Whether `builtin` has marked `function`."""
    return bool(getattr(function, _MARK, False))


def must_use_result(function: Any, message: object = True) -> Any:
    """A decorator that has no effect. It may be given a message first."""
    return must_use_result if isinstance(function, str) else function


class _Record(Aggregate):
    """What `aggregate` makes of a class."""

    _fields_in_order: ClassVar[tuple[str, ...]]
    _initialise: ClassVar[Callable[..., None] | None]

    def __init__(self, *args: object, **kwargs: object) -> None:
        kind = type(self)
        if kind._initialise is None:
            given = kind.__signature__.bind(*args, **kwargs)  # type: ignore[attr-defined]
            given.apply_defaults()
            vars(self).update(given.arguments)
        else:
            kind._initialise(self, *args, **kwargs)
        if odd := vars(self).keys() ^ set(kind._fields_in_order):
            problem = "does not annotate" if odd & vars(self).keys() else "gives no value to"
            raise LanguageError(f"`{kind.__name__}` {problem} its field `{min(odd)}`")
        self._settle()

    def _settle(self) -> None:
        for name, value in vars(self).items():
            what = f"the field `{name}` of `{type(self).__name__}`"
            value = tuple(value) if isinstance(value, list) else unwrap(value)
            vars(self)[name] = value if name in self._dynamic else static(value, what)

    def _replaced(self, changes: dict[str, object]) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self) | changes)
        return copy

    def _with_fields(self, values: Iterable[object]) -> Self:
        return self._replaced(dict(zip(self._dynamic, values, strict=True)))


def _as_method(function: object) -> Callable[..., object]:
    return lambda *args, **kwargs: builder().call(function, args, kwargs)


def aggregate(cls: type) -> type:
    """Makes a class a record that kernels can create, pass on and carry through loops.

    Its annotations are its fields, and those of `tl.constexpr` are part of its type. Its methods
    are `@jit` functions. An `__init__` runs in Python, and only stores the fields.
    """
    fields: dict[str, object] = {}
    for ancestor in reversed(cls.__mro__):
        if ancestor not in _Record.__mro__:
            fields |= inspect.get_annotations(ancestor)
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [inspect.Parameter(n, kind, default=getattr(cls, n, empty)) for n in fields]
    members: dict[str, object] = {
        name: _as_method(member)
        for name, member in vars(cls).items()
        if name != "__init__" and (hasattr(member, "signature") or is_builtin(member))
    }
    own = vars(cls).get("__init__")
    members |= {
        "__module__": cls.__module__,
        "__qualname__": cls.__qualname__,
        "__doc__": cls.__doc__,
        "__init__": _Record.__init__,
        "__signature__": inspect.Signature(parameters),
        "_fields_in_order": tuple(fields),
        "_dynamic": tuple(name for name, note in fields.items() if "constexpr" not in str(note)),
        "_initialise": staticmethod(getattr(own, "fn", own)) if own else None,
    }
    return type(cls.__name__, (cls,) if issubclass(cls, _Record) else (cls, _Record), members)


def aggregate_replace(instance: _Value, **changes: object) -> _Value:
    """A copy of an aggregate, with other values in some fields."""
    if not isinstance(instance, _Record):
        raise LanguageError(f"`aggregate_replace` takes an aggregate, not {describe(instance)}")
    if unknown := changes.keys() - vars(instance).keys():
        raise LanguageError(f"`{type(instance).__name__}` has no field `{min(unknown)}`")
    copy = instance._replaced(changes)
    copy._settle()
    return copy
