"""Finds out when a translation of a kernel no longer holds, without translating it again.

A translation is a function of the kernel's source, of its arguments, and of what it reads from the
Python program around it. It can read in three ways, and each read leaves a *guard*:

- a name or a dotted name, such as `SCALE` or `settings.scale`, must give the same object;
- an object that the kernel gets hold of, by such a name or as an argument, must keep its state and
  each attribute that the kernel's source mentions;
- a call of a `constexpr_function` must give the same result. It is made again to see, unless the
  function reads only what the first kind of guard covers.

Where none of these will do, a guard never holds, and each launch translates the kernel again.
"""

import dis
import enum
import functools
import inspect
import math
import operator
import types
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from ..language._interface import Aggregate, constexpr, tensor, unwrap
from .constants import constant_key
from .source import MISSING, KernelSource, constexpr_function, is_ours

# It holds while the function returns that very object. python/bindings/Launches.cpp checks it too.
Guard = tuple[Callable[[], object], object]

_NEVER: Guard = (lambda: False, True)
_PURE_MODULES = (math, operator)
_BUILTINS_THAT_LOOK_AROUND = {"__import__", "eval", "exec", "globals", "input", "open", "vars"}


def all_hold(guards: Iterable[Guard]) -> bool:
    try:
        for read, value in guards:
            if read() is not value:
                return False
    except Exception:  # Translating again reports it, if the kernel still reads that.
        return False
    return True


class Dependencies:
    """The `Observer` of one translation."""

    def __init__(self) -> None:
        self._guards: dict[Hashable, Guard] = {}
        self._seen: dict[int, object] = {}
        self._followed: dict[types.FunctionType, bool] = {}
        self._sources: set[KernelSource] = set()
        self._held: list[object] = []  # by the kernel, which may do anything with them
        self._attributes: set[str] = set()
        self._optional_attributes: set[str] = set()
        self._computes_attribute_names = False

    def guards(self, arguments: Iterable[object]) -> tuple[Guard, ...]:
        """Once the translation is done. The caller compares `arguments` by their `constant_key`."""
        for value in self._held:
            self._watch(value, self._attributes, with_state=True)
        for value in arguments:
            self._watch(value, self._attributes, with_state=False)
        return tuple(self._guards.values())

    def inlining(self, source: KernelSource) -> None:
        if source in self._sources:
            return
        self._sources.add(source)
        self._held += [p.default for p in source.parameters if p.has_default]
        mentions = source.mentions
        self._attributes |= mentions.attributes
        self._optional_attributes |= mentions.optional_attributes
        self._computes_attribute_names |= mentions.computes_attribute_names
        for name, *attributes in sorted(mentions.paths):
            if name not in source.local_names:
                value = self._read_variable(source.function, name)
                for attribute in attributes:
                    if _is_fixed(value):
                        break
                    value = self._read_attribute(value, attribute)
                self._held.append(value)

    def called(
        self,
        function: constexpr_function,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        result: object,
    ) -> None:
        self._held.append(result)
        if _are_plain((*args, *kwargs.values())) and self._is_self_contained(function.fn):
            return
        call = functools.partial(function.fn, *args, **kwargs)
        self._guard_state((function, constant_key((*args, *kwargs.items()))), call, result)

    def _read_variable(self, function: types.FunctionType, name: str) -> object:
        """A global of `function` or a variable of an enclosing one, or MISSING."""
        read: Callable[[], object]
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            owner, read = id(cell), functools.partial(getattr, cell, "cell_contents")
        else:
            owner = id(function.__globals__)
            read = functools.partial(operator.getitem, function.__globals__, name)
        try:
            value = read()
        except (KeyError, ValueError):
            return MISSING
        if not (isinstance(value, types.ModuleType) and _is_fixed(value)):
            self._guards[owner, name] = read, value
        return self._unwrapped(value)

    def _read_attribute(self, owner: object, name: str) -> object:
        read = functools.partial(getattr, owner, name, MISSING)
        try:
            value = read()
            is_made_anew = read() is not value
        except Exception:  # The translation succeeded, so the kernel does not read this.
            return MISSING
        if is_made_anew:
            self._guard_state((id(owner), name), read, value)
        else:
            self._guards[id(owner), name] = read, value
        return self._unwrapped(value)

    def _unwrapped(self, value: object) -> object:
        if isinstance(value, constexpr):
            return self._read_attribute(value, "value")
        return value

    def _guard_state(self, name: Hashable, read: Callable[[], object], value: object) -> None:
        state = constant_key(value)
        self._guards[name] = (lambda: constant_key(read()) == state), True

    def _watch(self, value: object, names: set[str], with_state: bool) -> None:
        """Guards what the kernel can find out about a value that it holds."""
        if _is_fixed(value) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, constexpr):
            return self._watch(self._unwrapped(value), names, with_state)
        if isinstance(value, types.MethodType | property):
            return self._watch_method(value)
        if isinstance(value, type) and issubclass(value, Aggregate):
            if not self._is_self_contained(getattr(value, "_initialise", None)):
                self._guards["never"] = _NEVER
        if inspect.isroutine(value):  # Only a `constexpr_function` can call it.
            return None
        if with_state and _has_state(value):
            self._guard_state(id(value), lambda: value, value)
            with_state = False
        for item in _items(value):
            self._watch(item, names, with_state)
        if type(value) not in (tuple, list, set, frozenset, dict):
            self._watch_attributes(value, names)

    def _watch_attributes(self, owner: object, names: set[str]) -> None:
        if self._computes_attribute_names:
            self._guards["never"] = _NEVER
        for name in sorted(self._optional_attributes.union(names.intersection(dir(owner)))):
            if isinstance(owner, enum.Enum) and name in ("name", "value"):
                self._watch(getattr(owner, name), names, with_state=True)
                continue
            value = self._read_attribute(owner, name)
            # An attribute such as a matrix's `T` makes new objects without end.
            _, expected = self._guards.get((id(owner), name), _NEVER)
            is_stored = unwrap(expected) is value
            self._watch(value, names if is_stored else names - {name}, with_state=is_stored)

    def _watch_method(self, method: types.MethodType | property) -> None:
        """A kernel can make named tuples and enums, and call their methods, with no guard."""
        if isinstance(method, property):
            is_safe = self._is_self_contained(method.fget)
        else:
            is_callable = isinstance(method.__self__, str | int | float | tuple | enum.Enum)
            is_safe = not is_callable or self._is_self_contained(method.__func__)
        if not is_safe:
            self._guards["never"] = _NEVER

    def _is_self_contained(self, value: object) -> bool:
        """Whether `value` can change only in ways that this guards: by a name being rebound."""
        if isinstance(value, constexpr_function):
            value = value.fn
        if isinstance(value, types.FunctionType) and not is_ours(value):
            if value not in self._followed:
                self._followed[value] = True  # for a recursion
                self._followed[value] = self._follow(value)
            return self._followed[value]
        return _are_plain((value,))

    def _follow(self, function: types.FunctionType) -> bool:
        steps = list(_instructions(function.__code__))
        names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        if names & _BUILTINS_THAT_LOOK_AROUND or any(s.opname == "IMPORT_NAME" for s in steps):
            return False
        variables = sorted(names.union(function.__code__.co_freevars))
        values = [self._read_variable(function, name) for name in variables]
        values += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        return not vars(function) and all(map(self._is_self_contained, values))


def _is_fixed(value: object) -> bool:
    """Whether nothing that a kernel can read of `value` ever changes."""
    if isinstance(value, constexpr):
        return False
    if value is None or value is MISSING or type(value) in (bool, int, float, str, bytes):
        return True
    is_pure_module = any(value is module for module in _PURE_MODULES)
    return is_pure_module or isinstance(value, KernelSource | tensor) or is_ours(value)


def _are_plain(values: Iterable[object]) -> bool:
    """Whether a function that is given `values` can reach nothing else through them."""
    return all(
        _are_plain(value)
        if type(value) is tuple
        else _is_fixed(value) and not isinstance(value, constexpr_function)
        for value in values
    )


def _has_state(value: object) -> bool:
    """Whether `value` itself can change, and not just the attributes of a class or a module."""
    if isinstance(value, type | types.ModuleType | enum.Enum | tuple | frozenset):
        return False
    has_fields = hasattr(value, "__dict__") or hasattr(value, "__slots__")
    return has_fields or not isinstance(value, Hashable)


def _items(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return (*value, *value.values())
    return value if isinstance(value, tuple | list | set | frozenset) else ()


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)
