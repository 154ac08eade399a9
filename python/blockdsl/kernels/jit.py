"""`@jit`: a kernel that compiles itself for each specialisation of its arguments."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MethodType
from typing import Any, Self, TypeVar, overload

from .._dynamo import is_being_traced, never_compiled, traced_as
from .._once import once
from ..errors import CompilationError, OutOfResources
from ..frontend import KernelSource, Parameter
from . import graphs, plans
from .arguments import Readers, with_mocks
from .compiled import CompiledKernel
from .dispatch import Dispatcher
from .hooks import Describe
from .specialization import Kernel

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

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        kernel = super().__new__(cls)
        plans.remember(kernel)
        never_compiled(KernelInterface.warmup, graphs.launch, cls.run)
        return kernel

    def __class_getitem__(cls, _: object) -> type[Self]:
        return cls

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """Launches on the keyword `grid`, or with `warmup=True` only compiles."""
        raise NotImplementedError

    def __getitem__(self, grid: Grid) -> Callable[..., Any]:
        """`kernel[grid](*args)` launches one program for each point of `grid`."""
        return functools.partial(self.run, grid=grid, warmup=False)

    traced_as(__getitem__, graphs.on_grid)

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
        noinline: bool | None = None,
        repr: Callable[[Any], str] | None = None,
        launch_metadata: Describe | None = None,
        version: object = None,
    ) -> None:
        super().__init__(fn)
        self.arg_names = [parameter.name for parameter in self.parameters]
        self.debug, self.noinline, self.launch_metadata = debug, noinline, launch_metadata
        self._choose_name = repr
        self.do_not_specialize = self._named("do_not_specialize", do_not_specialize)
        self.do_not_specialize_on_alignment = self._named(
            "do_not_specialize_on_alignment", do_not_specialize_on_alignment
        )
        self.parameters = tuple(
            dataclasses.replace(
                p,
                do_not_specialize=p.name in self.do_not_specialize,
                do_not_specialize_on_alignment=p.name in self.do_not_specialize_on_alignment,
            )
            for p in self.parameters
        )

    @property
    def params(self) -> list[Parameter]:
        """Triton's name for `parameters`."""
        return list(self.parameters)

    @property
    def constexprs(self) -> list[int]:
        """The positions of the compile-time parameters."""
        return [parameter.index for parameter in self.parameters if parameter.is_constexpr]

    def _named(self, option: str, entries: Iterable[int | str] | None) -> list[int | str]:
        """The parameters that `entries` give by name or by position."""
        by_position: dict[int | str, str] = dict(enumerate(self.arg_names))
        names = [by_position.get(entry, entry) for entry in listed_names(option, entries)]
        check_names(option, names, self.arg_names)
        return names

    # Most of a library's kernels are never launched, so these are made on demand.
    @once
    def _dispatcher(self) -> Dispatcher:
        readers = {
            p.name: Readers(p.dtype, not p.do_not_specialize, not p.do_not_specialize_on_alignment)
            for p in self.parameters
            if not p.is_constexpr
        }
        make_launch = functools.partial(_launch_of_a_copy, self.__getstate__())
        kernel = Kernel(self, readers, self.debug, {}, make_launch, self._choose_name)
        return Dispatcher(kernel, self.launch_metadata)

    @once
    def _launch(self) -> Callable[..., CompiledKernel]:
        return self._dispatcher.launch

    def __getitem__(self, grid: Grid) -> Callable[..., CompiledKernel]:
        try:
            return MethodType(self._launch, grid)
        except TypeError:  # A method cannot belong to None, which the launch refuses by name.
            return functools.partial(self._launch, grid)

    traced_as(__getitem__, graphs.on_grid)

    def __repr__(self) -> str:
        return f"JITFunction({self.__module__}:{self.__qualname__})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            f"outside a kernel, launch {self.__name__} with a grid: {self.__name__}[(n,)](...)"
        )

    def __deepcopy__(self, memo: object) -> "JITFunction":
        return self

    def __getstate__(self) -> dict[str, object]:
        """All but what has been compiled."""
        return {k: v for k, v in vars(self).items() if k not in ("_dispatcher", "_launch", "tree")}

    def __reduce__(self) -> str | tuple[object, ...]:
        """As for a function: by name, except that cloudpickle takes what others cannot import."""
        pickler = sys._getframe(1).f_globals.get("__name__", "")
        if "cloudpickle" in pickler and not _is_importable(self):
            return type(self).__new__, (type(self),), self.__getstate__()
        return self.__qualname__

    def run(self, *args: Any, grid: Grid | None = None, warmup: bool = False, **kwargs: Any) -> Any:
        if is_being_traced():
            return graphs.run(self, *args, grid=grid, warmup=warmup, **kwargs)
        if warmup:
            return self._dispatcher.warm_up(*self._bind(args, kwargs))
        return self._dispatcher.launch(grid, *args, **kwargs)

    def compile(self, *args: Any, target: str | None = None, **kwargs: Any) -> CompiledKernel:
        """Compiles for a launch's arguments without launching. No GPU is needed.

        `target` is "cpu", or a GPU's such as "sm_90". It defaults to where the arrays
        live. The arrays are only stand-ins, so they count as separate even if they are one.
        A kernel's own parameter called `target` must be passed by position.
        """
        try:
            return self._dispatcher.compile(*self._bind(args, kwargs), target)
        except (CompilationError, OutOfResources) as error:
            raise error.with_traceback(None) from None

    def written_arrays(self, target: str, named: Mapping[str, object]) -> list[object] | None:
        """The arrays among `named` that such a launch may write. None if it may write elsewhere."""
        return self._dispatcher.written_arrays(*self._bind((), named), target)

    def with_parameters(self, parameters: Iterable[Parameter]) -> "JITFunction":
        """A copy with nothing compiled, which takes its arguments as `parameters` say."""
        changes = {"parameters": tuple(parameters), "tree": self.tree, "mentions": self.mentions}
        return _from_state(self.__getstate__() | changes)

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
            value if parameter.is_constexpr else with_mocks(value)
            for parameter, value in zip(self.parameters, bound.arguments.values(), strict=True)
        ]
        return tuple(values), options


def _from_state(state: dict[str, object]) -> JITFunction:
    kernel = JITFunction.__new__(JITFunction)
    vars(kernel).update(state)
    return kernel


def _launch_of_a_copy(state: dict[str, object]) -> Callable[..., CompiledKernel]:
    return _from_state(state)._launch


def _is_importable(kernel: JITFunction) -> bool:
    module = None if kernel.__module__ == "__main__" else sys.modules.get(kernel.__module__)
    return getattr(module, kernel.__qualname__, None) is kernel


@overload
def jit(fn: Callable[..., Any], /) -> JITFunction: ...
@overload
def jit(
    *,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
    noinline: bool | None = None,
    repr: Callable[[Any], str] | None = None,
    launch_metadata: Describe | None = None,
    version: object = None,
) -> Callable[[Callable[..., Any]], JITFunction]: ...
def jit(
    fn: Callable[..., Any] | None = None,
    *,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
    noinline: bool | None = None,
    repr: Callable[[Any], str] | None = None,
    launch_metadata: Describe | None = None,
    version: object = None,
) -> Any:
    """Makes a function a kernel, to be launched as `kernel[grid](*args)` or called by others.

    `do_not_specialize` lists parameters, by name or position, whose values never cause another
    compilation. `do_not_specialize_on_alignment` lists those whose divisibility by 16 does not.
    `debug` turns on `device_assert`. `repr` gives the compiled kernel's name, and
    `launch_metadata` adds to what launch hooks are told. `noinline` and `version` have no effect.
    """
    decorate = functools.partial(
        JITFunction,
        do_not_specialize=do_not_specialize,
        do_not_specialize_on_alignment=do_not_specialize_on_alignment,
        debug=debug,
        noinline=noinline,
        repr=repr,
        launch_metadata=launch_metadata,
    )
    return decorate if fn is None else decorate(fn)
