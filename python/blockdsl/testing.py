"""Timing, comparing and reports for kernels, with Triton's interface."""

import csv
import dataclasses
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy

from .runtime import timing
from .runtime.arrays import is_torch_tensor
from .runtime.peaks import get_dram_gbps, get_max_simd_tflops, get_max_tensorcore_tflops, nvsmi
from .runtime.place import default_place

__all__ = [
    "Benchmark",
    "allclose",
    "assert_close",
    "do_bench",
    "do_bench_cudagraph",
    "get_dram_gbps",
    "get_max_simd_tflops",
    "get_max_tensorcore_tflops",
    "nvsmi",
    "perf_report",
]

# A number, or a function from a dtype to one.
_Tolerance = float | Callable[[Any], float] | None

_SUMMARIES: dict[str, Callable[[list[float]], Any]] = {
    "min": min,
    "max": max,
    "mean": statistics.mean,
    "median": statistics.median,
    "all": list,
}
_CALLS_PER_GRAPH = 16


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """The milliseconds that `fn` takes, over about `rep` ms of calls after `warmup` ms.

    If torch uses a GPU, this is time on its current stream, from a cold L2 cache. Otherwise it is
    time on the clock. The result is the `quantiles` if given, else what `return_mode` names:
    "min", "max", "mean", "median" or "all". The tensors in `grad_to_none` lose their gradients
    before each call.
    """
    summarize = _summary(quantiles, return_mode)
    tensors = list(grad_to_none or ())
    fn()
    return summarize(
        timing.measure(fn, default_place(), warmup, rep, lambda: _clear_gradients(tensors))
    )


def do_bench_cudagraph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """As `do_bench`, but replays the calls from a CUDA graph, so host time does not count."""
    import torch

    summarize = _summary(quantiles, return_mode)
    tensors = list(grad_to_none or ())
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        fn()
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(_CALLS_PER_GRAPH):
            _clear_gradients(tensors)
            fn()
    times = timing.measure(graph.replay, default_place(), 0, rep)
    return summarize([time / _CALLS_PER_GRAPH for time in times])


def _clear_gradients(tensors: Iterable[Any]) -> None:
    for tensor in tensors:
        tensor.grad = None


def _summary(quantiles: Sequence[float] | None, mode: str) -> Callable[[list[float]], Any]:
    if mode not in _SUMMARIES:
        raise ValueError(f"return_mode must be one of {', '.join(_SUMMARIES)}, not {mode!r}")
    if quantiles is None:
        return _SUMMARIES[mode]
    wanted = quantiles[0] if len(quantiles) == 1 else list(quantiles)
    return lambda times: numpy.quantile(times, wanted).tolist()


def _summarize_statistics(times: list[float], quantiles: Sequence[float] | None, mode: str) -> Any:
    """Helion's own timers call this."""
    return _summary(quantiles, mode)(times)


def assert_close(
    x: Any, y: Any, atol: _Tolerance = None, rtol: _Tolerance = None, err_msg: str = ""
) -> None:
    """Raises AssertionError unless two arrays or numbers are close, or NaN in the same places.

    `atol` is 0.01 by default, and `rtol` is 0.
    """

    def tolerance(given: _Tolerance, default: float) -> float:
        if callable(given):
            return given(x.dtype if hasattr(x, "dtype") else numpy.asarray(x).dtype)
        return default if given is None else given

    numpy.testing.assert_allclose(
        _on_host(x), _on_host(y), tolerance(rtol, 0), tolerance(atol, 0.01), err_msg=err_msg
    )


def allclose(x: Any, y: Any, atol: _Tolerance = None, rtol: _Tolerance = None) -> bool:
    """Whether `assert_close` would pass."""
    try:
        assert_close(x, y, atol, rtol)
    except AssertionError:
        return False
    return True


def _on_host(array: Any) -> Any:
    if not is_torch_tensor(type(array)):
        return array
    return (array.double() if array.is_floating_point() else array).numpy(force=True)


@dataclasses.dataclass
class Benchmark:
    """A table for `perf_report`: a row for each of `x_vals`, a column for each of `line_vals`."""

    x_names: Sequence[str]
    x_vals: Sequence[Any]
    line_arg: str
    line_vals: Sequence[Any]
    line_names: Sequence[str]
    plot_name: str
    args: dict[str, Any]
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    styles: Sequence[tuple[str, str]] | None = None


class Mark:
    """What `perf_report` makes of a function."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | Sequence[Benchmark]) -> None:
        self.fn = fn
        self.benchmarks = benchmarks

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str | Path = "",
        return_df: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Measures each table. Plots need matplotlib, and `return_df` needs pandas."""
        several = not isinstance(self.benchmarks, Benchmark)
        frames = []
        for table in (
            self.benchmarks if isinstance(self.benchmarks, Sequence) else [self.benchmarks]
        ):
            header = [*table.x_names, *table.line_names]
            rows = [self._measure_row(table, x, kwargs) for x in table.x_vals]
            if print_data:
                _print_table(table.plot_name, header, rows)
            if save_path:
                Path(save_path).mkdir(parents=True, exist_ok=True)
                with _file(save_path, table, "csv").open("w", newline="") as file:
                    csv.writer(file).writerows([header, *rows])
            if show_plots or save_path:
                _plot(table, rows, show_plots, save_path)
            if return_df:
                import pandas

                frames.append(pandas.DataFrame(rows, columns=header))
        return (frames if several else frames[0]) if return_df else None

    def _measure_row(self, table: Benchmark, x: Any, kwargs: dict[str, Any]) -> list[Any]:
        row = list(x) if isinstance(x, tuple | list) else [x] * len(table.x_names)
        if len(row) != len(table.x_names):
            raise ValueError(f"{x!r} needs one value for each of {list(table.x_names)}")
        named = dict(zip(table.x_names, row, strict=True)) | table.args | kwargs
        results = [self.fn(**named, **{table.line_arg: line}) for line in table.line_vals]
        return row + [r[0] if isinstance(r, tuple | list) else r for r in results]


def _file(folder: str | Path, table: Benchmark, suffix: str) -> Path:
    return Path(folder, f"{table.plot_name.replace('/', '_')}.{suffix}")


def _print_table(title: str, header: list[str], rows: list[list[Any]]) -> None:
    cells = [[f"{v:.6g}" if isinstance(v, float) else str(v) for v in r] for r in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"{title}:")
    for row in cells:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))


def _plot(table: Benchmark, rows: list[list[Any]], show: bool, folder: str | Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots()
    for line, name in enumerate(table.line_names):
        color, style = table.styles[line] if table.styles else (None, None)
        heights = [row[len(table.x_names) + line] for row in rows]
        axes.plot([row[0] for row in rows], heights, label=name, color=color, linestyle=style)
    axes.set(title=table.plot_name, xlabel=table.xlabel or table.x_names[0], ylabel=table.ylabel)
    axes.set(xscale="log" if table.x_log else "linear", yscale="log" if table.y_log else "linear")
    axes.legend()
    if folder:
        figure.savefig(_file(folder, table, "png"))
    if show:
        pyplot.show()
    pyplot.close(figure)


def perf_report(
    benchmarks: Benchmark | Sequence[Benchmark],
) -> Callable[[Callable[..., Any]], Mark]:
    """Decorates a function that returns one measurement. Its `run()` makes the whole table."""
    return lambda fn: Mark(fn, benchmarks)
