"""Has blockdsl compile the kernels that Inductor, the compiler behind `torch.compile`, generates.

Inductor still fuses, writes the kernels and tunes them. But each kernel's file gets one more line
of imports, which puts blockdsl in Triton's place in that file alone. See `generated.py`.

This package holds all the uses of torch's private names, and `private.py` lists them.
"""

import functools
import importlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

__all__ = ["backend"]


def _load(part: str) -> Any:
    """One of the modules that use private names, once those are checked."""
    importlib.import_module(".private", __name__).check(part)
    return importlib.import_module(f".{part}", __name__)


def backend(
    graph: Any,
    inputs: Sequence[object],
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Callable[..., object]:
    """What `torch.compile(backend="blockdsl")` calls. `mode` and `options` are Inductor's."""
    compiled: Callable[..., object] = _load("hooks").compile_graph(graph, inputs, mode, options)
    return compiled


def _stand_in(part: str) -> None:
    try:
        module = _load(part)
    except RuntimeError as misfit:  # The program may never compile anything.
        warnings.warn(str(misfit), RuntimeWarning, stacklevel=1)
    else:
        module.install()


# What `blockdsl.compat` calls when each of these modules has been imported.
STAND_IN_HOOKS = {
    "torch._dynamo": functools.partial(_stand_in, "tracing"),
    "torch._inductor.compile_fx": functools.partial(_stand_in, "hooks"),
}
