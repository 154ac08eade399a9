"""`@autotune` and `@heuristics`: decorators that choose a kernel's compile-time arguments."""

import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..errors import CompileTimeAssertionFailure, OutOfResources
from ..frontend import fingerprint
from . import cache, timing
from .arrays import HOST, is_torch_tensor
from .compiler import describe_host
from .jit import JITFunction, KernelInterface
from .place import Place
from .specialization import Specialization

_DOES_NOT_FIT = (OutOfResources, CompileTimeAssertionFailure)
_WARMUP_MS, _REP_MS = 5, 25
# Threads that tuned at once would spoil each other's times.
_tuning = threading.RLock()


class Config:
    """One choice of compile-time arguments and options for `autotune` to try.

    `pre_hook` is called with the arguments by name before each launch with this choice.
    """

    def __init__(
        self,
        kwargs: Mapping[str, Any],
        num_warps: int = 4,
        num_stages: int = 3,
        num_ctas: int = 1,
        maxnreg: int | None = None,
        pre_hook: Callable[[dict[str, Any]], object] | None = None,
        ir_override: None = None,
    ) -> None:
        if ir_override is not None:
            raise ValueError("ir_override is not supported: blockdsl cannot read Triton's IR")
        self.kwargs = dict(kwargs)
        self.num_warps = num_warps
        self.num_stages = num_stages
        self.num_ctas = num_ctas
        self.maxnreg = maxnreg
        self.pre_hook = pre_hook

    def all_kwargs(self) -> dict[str, Any]:
        """The keywords that this choice adds to a launch."""
        names = ("num_warps", "num_ctas", "num_stages", "maxnreg")
        options = {name: getattr(self, name) for name in names}
        return self.kwargs | {name: value for name, value in options.items() if value is not None}

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.all_kwargs().items())

    def __repr__(self) -> str:
        return f"Config({self})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Config):
            return NotImplemented
        return (self.all_kwargs(), self.pre_hook) == (other.all_kwargs(), other.pre_hook)

    def __hash__(self) -> int:
        return hash((frozenset(self.all_kwargs()), self.num_warps, self.num_stages))


class _Decorator(KernelInterface):
    def __init__(self, fn: Any, arg_names: Sequence[str]) -> None:
        self.fn = fn
        self.arg_names = list(arg_names)

    def _by_name(self, args: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.arg_names, args, strict=False))


class Heuristics(_Decorator):
    """What `@heuristics` returns."""

    def __init__(
        self, fn: Any, arg_names: Sequence[str], values: Mapping[str, Callable[..., Any]]
    ) -> None:
        super().__init__(fn, arg_names)
        self.values = values

    def _complete(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        positional, kwargs = self._by_name(args), dict(kwargs)
        for name, compute in self.values.items():
            kwargs[name] = compute(positional | kwargs)
        return kwargs

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn.run(*args, **self._complete(args, kwargs))

    def compile(self, *args: Any, **kwargs: Any) -> Any:
        """As `JITFunction.compile`, with the computed arguments added."""
        return self.fn.compile(*args, **self._complete(args, kwargs))


class Autotuner(_Decorator):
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
        self.keys = list(key)
        self.cache: dict[Hashable, Config] = {}
        self.reset_to_zero = list(reset_to_zero or ())
        self.restore_value = list(restore_value or ())
        self.user_defined_pre_hook = pre_hook is not None
        self.user_defined_post_hook = post_hook is not None
        self.pre_hook = pre_hook or self._save_and_reset
        self.post_hook = post_hook or self._restore
        pruning = prune_configs_by or {}
        self.early_config_prune = pruning.get("early_config_prune")
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)
        self.cache_results = cache_results
        self.best_config: Config | None = None
        self.configs_timings: dict[Config, float] = {}
        self._durations = _WARMUP_MS if warmup is None else warmup, _REP_MS if rep is None else rep
        self._do_bench = do_bench
        self._saved: dict[str, Any] = {}

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("warmup"):
            configs = self._prune(args, kwargs)
            return list(self._compile_all(self.fn.run, configs, args, kwargs).values())
        config = self.configs[0]
        if len(self.configs) > 1:
            key = self._key(self._by_name(args) | kwargs)
            if key not in self.cache:
                with _tuning:
                    if key not in self.cache:
                        self.cache[key] = self._choose(key, args, kwargs)
            config = self.cache[key]
        self.best_config = config
        return self._launch(config, args, kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> list[Any]:
        """As `JITFunction.compile`, for each configuration that fits."""
        configs = self._prune(args, kwargs)
        return list(self._compile_all(self.fn.compile, configs, args, kwargs).values())

    def _key(self, named: dict[str, Any]) -> tuple[Any, ...]:
        arrays = [named[name] for name in self.arg_names if hasattr(named.get(name), "dtype")]
        devices = [str(getattr(array, "device", "")) for array in arrays[:1]]
        values = [named[name] for name in self.keys if name in named and name in self.arg_names]
        # An array would hash by identity, and be tuned for anew at each launch.
        values = [tuple(value.shape) if getattr(value, "ndim", 0) else value for value in values]
        return *values, *(str(array.dtype) for array in arrays), *devices

    def _keywords(self, config: Config, kwargs: dict[str, Any]) -> dict[str, Any]:
        if repeated := sorted(kwargs.keys() & config.kwargs.keys()):
            raise ValueError(f"autotune chooses {', '.join(repeated)}; leave it out of the launch")
        return config.all_kwargs() | kwargs

    def _launch(self, config: Config, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        keywords = self._keywords(config, kwargs)
        if config.pre_hook is not None:
            config.pre_hook(self._by_name(args) | keywords)
        return self.fn.run(*args, **keywords)

    def _prune(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Config]:
        configs, positional = self.configs, self._by_name(args)
        if self.early_config_prune:
            configs = list(self.early_config_prune(configs, positional, **kwargs))
            if not configs:
                raise ValueError("early_config_prune must keep at least one configuration")
        top_k = self.configs_top_k
        count = max(int(len(self.configs) * top_k), 1) if isinstance(top_k, float) else top_k
        if (model := self.perf_model) and len(configs) > count:
            ranked = sorted(configs, key=lambda c: model(**positional, **self._keywords(c, kwargs)))
            return ranked[:count]
        return configs

    def _compile_all(
        self,
        compile_one: Callable[..., Any],
        configs: list[Config],
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> dict[Config, Any]:
        """The configurations that fit, with their kernels. Raises if there is none."""

        def attempt(config: Config) -> Any:
            try:
                return compile_one(*args, **self._keywords(config, kwargs))
            except _DOES_NOT_FIT as error:
                return error

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            results = list(self._progress("compiling", pool.map(attempt, configs), len(configs)))
        pairs = zip(configs, results, strict=True)
        if fitting := {c: result for c, result in pairs if not isinstance(result, Exception)}:
            return fitting
        results[0].add_note(f"None of autotune's {len(configs)} configurations fits.")
        raise results[0]

    def _choose(self, key: tuple[Any, ...], args: Sequence[Any], kwargs: dict[str, Any]) -> Config:
        configs = self._prune(args, kwargs)
        if len(configs) == 1:
            return configs[0]
        specialization = self._specialize_arrays(args, kwargs)
        place = specialization.place()
        choices = fingerprint([config.all_kwargs() for config in configs])
        where = specialization.options_here(), _hardware(place)
        disk_key = cache.make_key(self._kernel().digest(), fingerprint(key), choices, where)
        if self.cache_results and (index := cache.load(disk_key)) is not None:
            return configs[int(index)]

        start = time.perf_counter()
        fitting = self._compile_all(self.fn.run, configs, args, kwargs | {"warmup": True})
        self.configs_timings = times = {
            config: self._time(config, place, args, kwargs)
            for config in self._progress("timing", fitting, len(fitting))
        }
        self.bench_time = time.perf_counter() - start
        best = min(times, key=times.__getitem__)
        self.pre_hook(self._by_name(args) | self._keywords(best, kwargs), reset_only=True)
        if self.cache_results:
            cache.store(disk_key, configs.index(best))
        return best

    def _kernel(self) -> JITFunction:
        inner = self.fn
        while not isinstance(inner, JITFunction):
            inner = inner.fn
        return inner

    def _specialize_arrays(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Specialization:
        """Of the run-time arguments alone, which is enough to tell where the launch runs."""
        kernel, named = self._kernel(), self._by_name(args) | kwargs
        return Specialization(kernel, {k: v for k, v in named.items() if k in kernel._readers}, {})

    def _time(
        self, config: Config, place: Place, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> float:
        named = self._by_name(args) | self._keywords(config, kwargs)

        def call() -> None:
            self.pre_hook(named)
            try:
                self._launch(config, args, kwargs)
            except Exception as error:
                self.post_hook(named, exception=error)
                raise
            self.post_hook(named, exception=None)

        if self._do_bench is None:
            return statistics.median(timing.measure(call, place, *self._durations))
        result = self._do_bench(call, quantiles=(0.5, 0.2, 0.8))
        return float(result[0] if isinstance(result, Sequence) else result)

    def _save_and_reset(self, named: dict[str, Any], reset_only: bool = False) -> None:
        for array in _arrays(named, self.reset_to_zero).values():
            array[...] = 0
        if not reset_only:
            self._saved = {
                name: array.clone() if is_torch_tensor(type(array)) else array.copy()
                for name, array in _arrays(named, self.restore_value).items()
            }

    def _restore(self, named: dict[str, Any], exception: Exception | None) -> None:
        for name, array in _arrays(named, self._saved).items():
            array[...] = self._saved.pop(name)

    def _progress(self, action: str, items: Iterable[Any], count: int) -> Iterable[Any]:
        if not sys.stderr.isatty():
            yield from items
            return
        try:
            for number, item in enumerate(items, 1):
                line = f"autotune {self._kernel().__name__}: {action} {number}/{count}"
                print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
                yield item
        finally:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _arrays(named: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of the named arguments that are given, as views that autograd does not watch."""
    given = {name: named[name] for name in names if named.get(name) is not None}
    return {name: a.data if is_torch_tensor(type(a)) else a for name, a in given.items()}


def _hardware(place: Place) -> object:
    if place.device == HOST:
        return describe_host(), len(os.sched_getaffinity(0))
    from . import driver

    return driver.device(place.device).multiprocessors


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

    The kernel runs many times meanwhile: name the arrays that it updates in `reset_to_zero` or
    `restore_value`. A configuration that is out of resources or fails a `static_assert` is
    skipped. `cache_results` keeps the choice on disk for later processes.
    """

    def decorate(fn: Any) -> Autotuner:
        return Autotuner(
            fn,
            _parameters_of(fn, "autotune"),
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


def heuristics(values: Mapping[str, Callable[..., Any]]) -> Callable[[Any], Heuristics]:
    """Computes each named argument at launch, by a function of the other arguments by name."""
    return lambda fn: Heuristics(fn, _parameters_of(fn, "heuristics"), values)


def _parameters_of(fn: Any, decorator: str) -> list[str]:
    if not hasattr(fn, "arg_names"):
        raise TypeError(f"@{decorator} goes above @jit, but {fn!r} is not a kernel")
    return list(fn.arg_names)
