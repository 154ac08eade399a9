"""Has blockdsl compile the kernels that Inductor, the compiler behind `torch.compile`, generates.

Inductor still fuses, writes the kernels and tunes them. But each kernel's file gets one more line
of imports, which puts blockdsl in Triton's place in that file alone. See `generated.py`.

`private.py` lists the private names of torch that this takes. Importing the package loads no torch.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence

__all__ = ["backend"]


def backend(
    graph: object,
    inputs: Sequence[object],
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Callable[..., object]:
    """What `torch.compile(backend="blockdsl")` calls. `mode` and `options` are Inductor's."""
    from . import private

    if misfit := private.misfit("inductor"):
        raise RuntimeError(misfit)
    from . import hooks

    return hooks.compile_graph(graph, inputs, mode, options)


def _fits(part: str) -> bool:
    """Only warns if not, since the program may never compile anything."""
    from . import private

    if misfit := private.misfit(part):
        warnings.warn(misfit, RuntimeWarning, stacklevel=1)
    return not misfit


def _stand_in_for_dynamo() -> None:
    if _fits("dynamo"):
        from . import tracing

        tracing.install()


def _stand_in_for_inductor() -> None:
    if _fits("inductor"):
        from . import hooks

        hooks.install()


# What `blockdsl.compat` calls when each of these modules has been imported.
STAND_IN_HOOKS = {
    "torch._dynamo": _stand_in_for_dynamo,
    "torch._inductor.compile_fx": _stand_in_for_inductor,
}
