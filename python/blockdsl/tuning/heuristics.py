"""`@heuristics`: computes some of a kernel's arguments from the others."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._dynamo import is_being_traced
from ..kernels import graphs
from .decorator import Decorator, parameters_of


class Heuristics(Decorator):
    """What `@heuristics` returns."""

    def __init__(
        self, fn: Any, arg_names: Sequence[str], values: Mapping[str, Callable[..., Any]]
    ) -> None:
        super().__init__(fn, arg_names)
        self.values = values

    def _complete(self, args: Sequence[object], kwargs: dict[str, object]) -> dict[str, object]:
        positional, kwargs = self._by_name(args), dict(kwargs)
        for name, compute in self.values.items():
            kwargs[name] = compute(positional | kwargs)
        return kwargs

    def _choices(self, named: dict[str, object]) -> list[dict[str, object]]:
        completed = self._complete((), named)
        return [{name: completed[name] for name in self.values}]

    def run(self, *args: object, **kwargs: object) -> Any:
        if is_being_traced():
            return graphs.run(self, *args, **kwargs)
        return self.fn.run(*args, **self._complete(args, kwargs))

    def compile(self, *args: object, **kwargs: object) -> Any:
        """As `JITFunction.compile`, with the computed arguments added."""
        return self.fn.compile(*args, **self._complete(args, kwargs))


def heuristics(values: Mapping[str, Callable[..., Any]]) -> Callable[[Any], Heuristics]:
    """Computes each named argument at launch, by a function of the other arguments by name."""
    return lambda fn: Heuristics(fn, parameters_of(fn, "heuristics"), values)
