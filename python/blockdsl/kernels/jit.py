"""`@jit`: a kernel that compiles itself for each specialisation of its arguments."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .._mlir._mlir_libs import _site_initialize_0 as native
from .._once import once
from ..errors import CompilationError, OutOfResources
from ..frontend import KernelSource
from .arguments import Readers, with_mocks
from .compiled import CompiledKernel
from .dispatch import Dispatcher

# Up to three extents, or a function that gives them from the arguments by name.
Grid = Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]
_Name = TypeVar("_Name")


def listed_names(option: str, names: Iterable[_Name] | None) -> list[_Name]:
    """A decorator's list of parameters. A bare string would be read letter by letter."""
    if isinstance(names, str):
        raise TypeError(f"`{option}` takes a list of names, as in [{names!r}]")
    return list(names or ())


def check_names(option: str, names: Iterable[object], parameters: Sequence[str]) -> None:
    """Refuses a decorator's list of parameters if it has anything else."""
    for name in names:
        if name not in parameters:
            raise ValueError(
                f"`{option}` names {name!r}, which is no parameter of the kernel "
                f"({', '.join(parameters)})"
            )


class KernelInterface:
    """What `@jit`, `@autotune` and `@heuristics` have in common."""

    arg_names: list[str]

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """Launches on the keyword `grid`, or with `warmup=True` only compiles."""
        raise NotImplementedError

    def __getitem__(self, grid: Grid) -> Callable[..., Any]:
        """`kernel[grid](*args)` launches one program for each point of `grid`."""
        return functools.partial(self.run, grid=grid, warmup=False)

    def warmup(self, *args: Any, grid: Grid | None = None, **kwargs: Any) -> Any:
        """Compiles what a launch with these arguments would run."""
        return self.run(*args, grid=grid, warmup=True, **kwargs)


class JITFunction(KernelSource, KernelInterface):
    """A kernel, or a function that kernels call."""

    def __init__(
        self,
        fn: Callable[..., Any],
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
    ) -> None:
        super().__init__(fn)
        self.arg_names = [parameter.name for parameter in self.parameters]
        self.debug = debug
        any_value = self._named("do_not_specialize", do_not_specialize)
        any_alignment = self._named(
            "do_not_specialize_on_alignment", do_not_specialize_on_alignment
        )
        self._readers = {
            p.name: Readers(
                p.dtype, on_value=p.name not in any_value, on_alignment=p.name not in any_alignment
            )
            for p in self.parameters
            if not p.is_constexpr
        }

    def _named(self, option: str, entries: Iterable[int | str] | None) -> list[int | str]:
        """The parameters that `entries` give by name or by position."""
        by_position: dict[int | str, str] = dict(enumerate(self.arg_names))
        names = [by_position.get(entry, entry) for entry in listed_names(option, entries)]
        check_names(option, names, self.arg_names)
        return names

    # Most of a library's kernels are never launched, so these are made on demand.
    @once
    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self, self._readers, self.debug)

    @once
    def _on_grid(self) -> object:
        return native.make_indexer(self._dispatcher.launch)

    if not TYPE_CHECKING:
        # This way `kernel[grid]` runs no Python either.
        __getitem__ = property(operator.attrgetter("_on_grid"))

    def __repr__(self) -> str:
        return f"JITFunction({self.__module__}:{self.__qualname__})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            f"outside a kernel, launch {self.__name__} with a grid: {self.__name__}[(n,)](...)"
        )

    def __deepcopy__(self, memo: object) -> "JITFunction":
        return self

    def __reduce__(self) -> str:
        """Pickles by name, as a function does."""
        return self.__qualname__

    def run(self, *args: Any, grid: Grid | None = None, warmup: bool = False, **kwargs: Any) -> Any:
        if warmup:
            return self._dispatcher.warm_up(*self._bind(args, kwargs))
        return self._dispatcher.launch(grid, *args, **kwargs)

    def compile(self, *args: Any, target: str | None = None, **kwargs: Any) -> CompiledKernel:
        """Compiles for a launch's arguments without launching. No GPU is needed.

        `target` is "cpu", "sm_80", "sm_86", "sm_89" or "sm_90". It defaults to where the arrays
        live. The arrays are only stand-ins, so they count as separate even if they are one.
        A kernel's own parameter called `target` must be passed by position.
        """
        try:
            return self._dispatcher.compile(*self._bind(args, kwargs), target)
        except (CompilationError, OutOfResources) as error:
            raise error.with_traceback(None) from None

    def _bind(
        self, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> tuple[tuple[object, ...], dict[str, object]]:
        """The arguments in the order of the parameters, and the keywords that are options."""
        named = {name: value for name, value in kwargs.items() if name in self.arg_names}
        try:
            bound = self.signature.bind(*args, **named)
        except TypeError as error:
            raise TypeError(f"{self.__name__}(): {error}") from None
        bound.apply_defaults()
        options = {name: value for name, value in kwargs.items() if name not in named}
        values = [
            with_mocks(value) if name in self._readers else value
            for name, value in bound.arguments.items()
        ]
        return tuple(values), options


@overload
def jit(fn: Callable[..., Any], /) -> JITFunction: ...
@overload
def jit(
    *,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
    noinline: bool | None = None,
    repr: object = None,
    launch_metadata: object = None,
    version: object = None,
) -> Callable[[Callable[..., Any]], JITFunction]: ...
def jit(
    fn: Callable[..., Any] | None = None,
    *,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
    noinline: bool | None = None,
    repr: object = None,
    launch_metadata: object = None,
    version: object = None,
) -> Any:
    """Makes a function a kernel, to be launched as `kernel[grid](*args)` or called by others.

    `do_not_specialize` lists parameters, by name or position, whose values never cause another
    compilation. `do_not_specialize_on_alignment` lists those whose divisibility by 16 does not.
    `debug` turns on `device_assert`. The remaining options are Triton's, and have no effect.
    """
    decorate = functools.partial(
        JITFunction,
        do_not_specialize=do_not_specialize,
        do_not_specialize_on_alignment=do_not_specialize_on_alignment,
        debug=debug,
    )
    return decorate if fn is None else decorate(fn)
