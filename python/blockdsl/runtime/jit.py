"""`@jit`: a kernel that compiles itself for each specialisation of its arguments."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, overload

from .._mlir._mlir_libs import _site_initialize_0 as native
from ..errors import CompilationError, OutOfResources
from ..frontend import KernelSource
from .arguments import Readers
from .compiled import CompiledKernel
from .dispatch import Dispatcher
from .specialization import Specialization


class KernelInterface:
    """What `@jit`, `@autotune` and `@heuristics` have in common."""

    arg_names: list[str]

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """Launches on the keyword `grid`, or with `warmup=True` only compiles."""
        raise NotImplementedError

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        """`kernel[grid](*args)` launches one program for each point of `grid`."""
        return functools.partial(self.run, grid=grid, warmup=False)

    def warmup(self, *args: Any, grid: Any = None, **kwargs: Any) -> Any:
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
        any_value, any_alignment = (
            set(names or ()) for names in (do_not_specialize, do_not_specialize_on_alignment)
        )
        self._readers = {
            p.name: Readers(
                p.dtype,
                on_value=any_value.isdisjoint((p.name, p.index)),
                on_alignment=any_alignment.isdisjoint((p.name, p.index)),
            )
            for p in self.parameters
            if not p.is_constexpr
        }
        self._compiled: dict[str, CompiledKernel] = {}

    def __repr__(self) -> str:
        return f"JITFunction({self.__module__}:{self.__qualname__})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            f"outside a kernel, launch {self.__name__} with a grid: {self.__name__}[(n,)](...)"
        )

    if not TYPE_CHECKING:
        # This way `kernel[grid]` runs no Python either.
        __getitem__ = property(operator.attrgetter("_on_grid"))

    def __deepcopy__(self, memo: object) -> "JITFunction":
        return self

    def __reduce__(self) -> str:
        """Pickles by name, as a function does."""
        return self.__qualname__

    def run(self, *args: Any, grid: Any = None, warmup: bool = False, **kwargs: Any) -> Any:
        return self._compile(args, kwargs, None) if warmup else self._launch(grid, *args, **kwargs)

    def compile(self, *args: Any, target: str | None = None, **kwargs: Any) -> CompiledKernel:
        """Compiles for a launch's arguments without launching. No GPU is needed.

        `target` is "cpu", "sm_80", "sm_86", "sm_89" or "sm_90". It defaults to where the arrays
        live. A kernel's own parameter called `target` must be passed by position.
        """
        try:
            return self._compile(args, kwargs, target)
        except (CompilationError, OutOfResources) as error:
            raise error.with_traceback(None) from None

    def _compile(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], target: str | None
    ) -> CompiledKernel:
        specialization = self._specialize(args, kwargs)
        if target is None:
            kernel = specialization.compile(specialization.options_here())
        else:
            kernel = specialization.compile(specialization.options.for_target(target))
        kernel._warn()
        return kernel

    def _specialize(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Specialization:
        named = {name: value for name, value in kwargs.items() if name in self.arg_names}
        try:
            bound = self.signature.bind(*args, **named)
        except TypeError as error:
            raise TypeError(f"{self.__name__}(): {error}") from None
        bound.apply_defaults()
        keywords = {name: value for name, value in kwargs.items() if name not in named}
        return Specialization(self, bound.arguments, keywords)

    @functools.cached_property
    def _launch(self) -> Callable[..., CompiledKernel]:
        return Dispatcher(self).launch

    @functools.cached_property
    def _on_grid(self) -> Any:
        return native.make_indexer(self._launch)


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
