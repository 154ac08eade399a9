"""`@autotune`: chooses a kernel's compile-time arguments by timing them."""

import statistics
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from .. import knobs
from .._dynamo import is_being_traced
from ..compiler import cache
from ..errors import AutotunerError, CompileTimeAssertionFailure, OutOfResources
from ..frontend import constant_key
from ..kernels import footprint, graphs, trials
from ..kernels.jit import JITFunction, check_names, listed_names
from ..kernels.progress import with_progress
from ..kernels.undo import Undo, arrays_in, set_to_zero
from ..runtime import timing
from ..runtime.descriptors import TensorDescriptor
from .config import Config
from .decorator import Decorator, parameters_of
from .descriptors import with_tiles_from

_Result = TypeVar("_Result")

_DOES_NOT_FIT = (OutOfResources, CompileTimeAssertionFailure)


class Autotuner(Decorator):
    """What `@autotune` returns. `best_config` is the choice of the latest launch."""

    def __init__(
        self,
        fn: Any,
        arg_names: Sequence[str],
        configs: Iterable[Config] | None,
        key: Iterable[str],
        reset_to_zero: Iterable[str] | None = None,
        restore_value: Iterable[str] | None = None,
        pre_hook: Callable[..., object] | None = None,
        post_hook: Callable[..., object] | None = None,
        prune_configs_by: Mapping[str, Any] | None = None,
        warmup: float | None = None,
        rep: float | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = False,
    ) -> None:
        super().__init__(fn, arg_names)
        self.configs = list(configs or ()) or [Config({})]
        # Kernels of torchao and of Triton's tutorials list names that they lack. That costs at most
        # some speed, where the same mistake in the other lists would lose data.
        self.keys = listed_names("key", key)
        self.cache: dict[Hashable, Config] = {}
        self.reset_to_zero = self._parameters("reset_to_zero", reset_to_zero)
        self.restore_value = self._parameters("restore_value", restore_value)
        self.user_defined_pre_hook = pre_hook is not None
        self.user_defined_post_hook = post_hook is not None
        self.pre_hook = pre_hook or self._reset
        self.post_hook = post_hook or (lambda named, exception: None)
        pruning = prune_configs_by or {}
        self.early_config_prune = pruning.get("early_config_prune")
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)
        self.cache_results = cache_results or knobs.autotuning.cache
        self.use_cuda_graph = use_cuda_graph  # It has no effect, but torch reads it.
        self.best_config: Config | None = None
        self.configs_timings: dict[Config, float] = {}
        self._durations = (
            trials.WARMUP_MS if warmup is None else warmup,
            trials.REP_MS if rep is None else rep,
        )
        self._do_bench = do_bench

    def _parameters(self, option: str, names: Iterable[str] | None) -> list[str]:
        listed = listed_names(option, names)
        check_names(option, listed, self.arg_names)
        return listed

    def run(self, *args: object, **kwargs: object) -> Any:
        if is_being_traced():
            return graphs.run(self, *args, **kwargs)
        if kwargs.get("warmup"):
            configs = self._prune(args, kwargs)
            return list(self._compile_all(self.fn.run, configs, args, kwargs).values())
        config = self.configs[0]
        if len(self.configs) > 1:
            key = self._key(self._by_name(args) | kwargs)
            if key not in self.cache:
                with trials.alone:
                    if key not in self.cache:
                        self.cache[key] = self._choose(key, args, kwargs)
            config = self.cache[key]
        self.best_config = config
        return self._launch(config, args, kwargs)

    def compile(self, *args: object, **kwargs: object) -> list[Any]:
        """As `JITFunction.compile`, for each configuration that fits."""
        configs = self._prune(args, kwargs)
        return list(self._compile_all(self.fn.compile, configs, args, kwargs).values())

    def _choices(self, named: dict[str, object]) -> list[dict[str, object]]:
        added = [config.all_kwargs() for config in self.configs]
        return [{name: x for name, x in each.items() if name not in named} for each in added]

    def _may_also_write(self) -> list[str]:
        has_hooks = self.user_defined_pre_hook or self.user_defined_post_hook
        if has_hooks or any(config.pre_hook for config in self.configs):
            return self.arg_names
        return self.reset_to_zero + self.restore_value

    def _key(self, named: dict[str, Any]) -> tuple[object, ...]:
        given = (named.get(name) for name in self.arg_names)
        bases = (each.base if isinstance(each, TensorDescriptor) else each for each in given)
        arrays: list[Any] = [each for each in bases if hasattr(each, "dtype")]
        devices = [str(getattr(array, "device", "")) for array in arrays[:1]]
        values = [named[name] for name in self.keys if name in self.arg_names and name in named]
        # An array would hash by identity, and be tuned for anew at each launch.
        values = [tuple(value.shape) if getattr(value, "ndim", 0) else value for value in values]
        return *values, *(str(array.dtype) for array in arrays), *devices

    def _keywords(self, config: Config, kwargs: dict[str, object]) -> dict[str, object]:
        if repeated := sorted(kwargs.keys() & config.kwargs.keys()):
            raise ValueError(f"autotune chooses {', '.join(repeated)}; leave it out of the launch")
        return config.all_kwargs() | kwargs

    def _launch(self, config: Config, args: Sequence[object], kwargs: dict[str, object]) -> Any:
        keywords = self._keywords(config, kwargs)
        if config.pre_hook is not None:
            config.pre_hook(self._by_name(args) | keywords)
        return self.fn.run(*args, **keywords)

    def _prune(self, args: Sequence[object], kwargs: dict[str, object]) -> list[Config]:
        configs, positional = self.configs, self._by_name(args)
        if self.early_config_prune:
            configs = list(self.early_config_prune(configs, positional, **kwargs))
            if not configs:
                raise AutotunerError("early_config_prune must keep at least one configuration")
        top_k = self.configs_top_k
        count = max(int(len(self.configs) * top_k), 1) if isinstance(top_k, float) else top_k
        if (model := self.perf_model) and len(configs) > count:
            ranked = sorted(configs, key=lambda c: model(**positional, **self._keywords(c, kwargs)))
            return ranked[:count]
        return configs

    def _compile_one(
        self,
        compile_one: Callable[..., _Result],
        config: Config,
        args: Sequence[object],
        kwargs: dict[str, object],
    ) -> _Result:
        keywords = self._keywords(config, kwargs)
        if config.pre_hook is not None:
            named = with_tiles_from(config.pre_hook, self._by_name(args) | keywords)
            args = [*(named[name] for name in self._by_name(args)), *args[len(self.arg_names) :]]
            keywords = {name: named[name] for name in keywords}
        return compile_one(*args, **keywords)

    def _compile_all(
        self,
        compile_one: Callable[..., _Result],
        configs: list[Config],
        args: Sequence[object],
        kwargs: dict[str, object],
    ) -> dict[Config, _Result]:
        """The configurations that fit, with their kernels. Raises if there is none."""

        def attempt(config: Config) -> _Result | Exception:
            try:
                return self._compile_one(compile_one, config, args, kwargs)
            except _DOES_NOT_FIT as error:
                return error

        results = list(
            self._progress("compiling", trials.on_all_cores(attempt, configs), len(configs))
        )
        pairs = zip(configs, results, strict=True)
        if fitting := {c: result for c, result in pairs if not isinstance(result, Exception)}:
            return fitting
        raise _none_fits([result for result in results if isinstance(result, Exception)])

    def _choose(
        self, key: tuple[object, ...], args: Sequence[object], kwargs: dict[str, object]
    ) -> Config:
        configs = self._prune(args, kwargs)
        if len(configs) == 1:
            return configs[0]
        if knobs.autotuning.first_that_fits:
            return self._first_that_fits(configs, args, kwargs)
        disk_key = self._disk_key(key, configs, args, kwargs) if self.cache_results else None
        if disk_key and (index := cache.load(disk_key)) is not None:
            if self._footprints_if_it_fits(configs[index], args, kwargs):
                return configs[int(index)]

        start = time.perf_counter()
        fitting = self._compile_all(self._footprints, configs, args, kwargs)
        footprints = [each for launches in fitting.values() for each in launches]
        groups = _equals(fitting)
        if len(groups) == 1 or not self._can_undo(footprints):
            best = next(iter(fitting))
        else:
            times = self._time_all([first for first, *_ in groups], footprints, args, kwargs)
            timed = [group for group in groups if group[0] in times]
            self.configs_timings = {config: times[group[0]] for group in timed for config in group}
            best = min(self.configs_timings, key=self.configs_timings.__getitem__)
        self.bench_time = time.perf_counter() - start
        if knobs.autotuning.print:
            name = self._kernel().__name__
            print(f"autotune {name}: for {key}, chose {best} in {self.bench_time:.2f} s")
        self.pre_hook(self._by_name(args) | self._keywords(best, kwargs), reset_only=True)
        if disk_key:
            cache.store(disk_key, configs.index(best))
        return best

    def _first_that_fits(
        self, configs: list[Config], args: Sequence[object], kwargs: dict[str, object]
    ) -> Config:
        """Leaves the arrays as tuning would, so with those of `reset_to_zero` zeroed."""
        failures: list[Exception] = []
        for config in configs:
            try:
                self._compile_one(self._footprints, config, args, kwargs)
            except _DOES_NOT_FIT as error:
                failures.append(error)
                continue
            self.pre_hook(self._by_name(args) | self._keywords(config, kwargs), reset_only=True)
            return config
        raise _none_fits(failures)

    def _footprints(self, *args: object, **kwargs: object) -> list[footprint.Footprint]:
        """Compiles for a launch, and tells what that would do to memory."""
        with footprint.collecting() as footprints:
            self.fn.run(*args, **kwargs | {"warmup": True})
        return footprints

    def _footprints_if_it_fits(
        self, config: Config, args: Sequence[object], kwargs: dict[str, object]
    ) -> list[footprint.Footprint]:
        try:
            return self._compile_one(self._footprints, config, args, kwargs)
        except _DOES_NOT_FIT:
            return []

    def _disk_key(
        self,
        key: tuple[object, ...],
        configs: list[Config],
        args: Sequence[object],
        kwargs: dict[str, object],
    ) -> str | None:
        """One configuration's module stands for all. An entry only picks among right kernels."""
        for config in configs:
            if footprints := self._footprints_if_it_fits(config, args, kwargs):
                modules, hardware = (
                    [each.key for each in footprints],
                    trials.hardware_of(footprints[0].place),
                )
                return cache.make_key(modules, self._kernel().src, key, configs, hardware)
        return None

    def _can_undo(self, footprints: list[footprint.Footprint]) -> bool:
        """Memory that is no argument's cannot be saved, unless the user's options see to it."""
        has_hooks = self.user_defined_pre_hook or self.user_defined_post_hook
        if has_hooks or self.restore_value or self.reset_to_zero:
            return bool(footprints)
        return bool(footprints) and not any(each.writes_elsewhere for each in footprints)

    def _kernel(self) -> JITFunction:
        inner = self.fn
        while not isinstance(inner, JITFunction):
            inner = inner.fn
        return inner

    def _time_all(
        self,
        configs: list[Config],
        footprints: list[footprint.Footprint],
        args: Sequence[object],
        kwargs: dict[str, object],
    ) -> dict[Config, float]:
        """Leaves the arrays as they were, however it ends."""
        named, times, failures = self._by_name(args) | kwargs, {}, []
        zeroed = [] if self.user_defined_pre_hook else arrays_in(named, self.reset_to_zero)
        with Undo(footprints, arrays_in(named, self.restore_value), zeroed) as undo:
            for config in self._progress("timing", configs, len(configs)):
                try:
                    times[config] = self._time(config, undo, args, kwargs)
                except OutOfResources as error:  # of a variant that only these arguments need
                    failures.append(error)
        if not times:
            raise _none_fits(failures)
        return times

    def _time(
        self, config: Config, undo: Undo, args: Sequence[object], kwargs: dict[str, object]
    ) -> float:
        named = self._by_name(args) | self._keywords(config, kwargs)

        def call() -> None:
            self.pre_hook(named)
            try:
                self._launch(config, args, kwargs)
            except BaseException as error:
                self.post_hook(named, exception=error)
                raise
            self.post_hook(named, exception=None)

        def restore_and_call() -> None:
            undo.restore_inputs()
            call()

        if self._do_bench is None:
            times = timing.measure(call, undo.place, *self._durations, undo.restore_inputs)
            return statistics.median(times)
        result = self._do_bench(restore_and_call, quantiles=(0.5, 0.2, 0.8))
        return float(result[0] if isinstance(result, Sequence) else result)

    def _reset(self, named: dict[str, object], reset_only: bool = False) -> None:
        set_to_zero(arrays_in(named, self.reset_to_zero))

    def _progress(self, action: str, items: Iterable[_Result], count: int) -> Iterator[_Result]:
        return with_progress(f"autotune {self._kernel().__name__}: {action}", items, count)


def _equals(fitting: Mapping[Config, list[footprint.Footprint]]) -> list[list[Config]]:
    """Groups of configurations that differ only in hints, and have led to the same code."""
    groups: dict[Hashable, list[Config]] = {}
    for config, footprints in fitting.items():
        code = tuple(each.code for each in footprints)
        groups.setdefault((code, constant_key(config.kwargs), config.pre_hook), []).append(config)
    return list(groups.values())


def _none_fits(failures: Sequence[Exception]) -> Exception:
    failures[0].add_note(f"None of autotune's {len(failures)} configurations fits.")
    return failures[0]


def autotune(
    configs: Iterable[Config] | None,
    key: Iterable[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Iterable[str] | None = None,
    restore_value: Iterable[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: float | None = None,
    rep: float | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = False,
) -> Callable[[Any], Autotuner]:
    """Times `configs` at the first launch for each value of the arguments that `key` names.

    The kernel runs many times meanwhile, and what it writes to its arrays is undone. A
    configuration that is out of resources or fails a `static_assert` is skipped. `cache_results`
    keeps the choice on disk for later processes.
    """

    def decorate(fn: Any) -> Autotuner:
        return Autotuner(
            fn,
            parameters_of(fn, "autotune"),
            configs,
            key,
            reset_to_zero,
            restore_value,
            pre_hook,
            post_hook,
            prune_configs_by,
            warmup,
            rep,
            use_cuda_graph,
            do_bench,
            cache_results,
        )

    return decorate
