"""How `torch.compile` traces a launch. Dynamo runs this code, on symbolic arguments.

A graph can hold tensors, numbers, strings and tuples of those. So this spells the other arguments
in such tuples, and hands them all to `graph_operator.record`, which Dynamo does not look into.

A grid function cannot be kept, since it may close over symbolic sizes. So it is traced once for
each configuration that tuning may choose, and the graph gets all those grids.
"""

import enum
import functools
from collections.abc import Callable
from typing import Any

from .._dynamo import is_being_traced
from ..frontend import KernelSource
from ..language import _types
from ..runtime.arrays import is_torch_tensor
from ..runtime.descriptors import TensorDescriptor
from ..runtime.wrappers import TensorWrapper


def on_grid(self: Any, grid: Any) -> Callable[..., object]:
    """What `kernel[grid]` is in a graph."""
    return functools.partial(launch, self, grid)


def run(kernel: Any, /, *args: object, **kwargs: object) -> Any:
    """What `kernel.run` is in a graph."""
    from . import graph_operator

    if kwargs.pop("warmup", False):
        return graph_operator.run_outside(kernel, args, {**kwargs, "warmup": True})
    grid = kwargs.pop("grid", None)
    return launch(kernel, grid, *args, **kwargs)


def launch(kernel: Any, grid: Any, /, *args: object, **kwargs: object) -> Any:
    if not is_being_traced():  # The graph has ended here.
        return kernel[grid](*args, **kwargs)
    from . import graph_operator

    unknown: list[object] = []
    given = _encoded((args, tuple(kwargs.items())), unknown)
    named = {**dict(zip(kernel.arg_names, args, strict=False)), **kwargs}
    function, choices = _choices(kernel, named)
    added = _encoded([tuple(each.items()) for each in choices], unknown)
    if callable(grid):
        defaults = {p.name: p.default for p in function.parameters if p.has_default}
        # It gets no options, which tuning may change without changing the grid.
        chosen = [{k: x for k, x in each.items() if k in kernel.arg_names} for each in choices]
        grids = [grid({**defaults, **named, **each}) for each in chosen]
    else:
        grids = [grid]
    extents = _encoded(grids, unknown)
    if unknown:
        return graph_operator.run_outside(kernel, args, {**kwargs, "grid": grid, "warmup": False})
    graph_operator.record(id(kernel), given, added, extents)
    return None


def _choices(kernel: Any, named: dict[str, object]) -> tuple[Any, list[dict[str, object]]]:
    """The `@jit` function, and each set of keywords that its decorators may add."""
    choices: list[dict[str, object]] = [{}]
    while not isinstance(kernel, KernelSource):
        if hasattr(kernel, "_choices"):
            choices = [
                {**earlier, **more}
                for earlier in choices
                for more in kernel._choices({**named, **earlier})
            ]
        kernel = kernel.fn
    return kernel, choices


def _encoded(value: Any, unknown: list[object]) -> object:
    """`value` as `plans.decoded` reads it. Adds to `unknown` what has no such spelling."""
    if value is None or is_torch_tensor(type(value)):
        return value
    if isinstance(value, (int, str, enum.Enum)):
        return value
    if isinstance(value, float):
        from . import graph_operator

        return graph_operator.guard_scalar(value)  # The operator takes no symbolic floats.
    if isinstance(value, dict):
        return "dict", _encoded(tuple(value.items()), unknown)
    if isinstance(value, TensorWrapper):
        return "wrapper", _encoded((value.base, value.dtype), unknown)
    if isinstance(value, (tuple, list)):
        names = value._fields if hasattr(value, "_fields") else None
        return "tuple", tuple([_encoded(item, unknown) for item in value]), names
    if isinstance(value, _types.constexpr):
        return "constexpr", _encoded(value.value, unknown)
    if isinstance(value, KernelSource) and hasattr(value, "arg_names"):
        return "function", id(value)
    if type(value) is _types.dtype:
        return "dtype", value.name
    if isinstance(value, TensorDescriptor):
        sizes = value.shape, value.strides, value.block_shape
        fields = value.base, *sizes, value.padding, value.round_f32_to_tf32
        return "descriptor", _encoded(fields, unknown)
    unknown.append(value)
    return None
