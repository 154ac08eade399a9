"""All of a launch in a `torch.compile` graph, except its tensors and its symbolic integers.

The graph names a plan by a key. To run it, the two are put together again, and the same kernel is
launched through the same decorators as in an ordinary call.
"""

import collections
import dataclasses
import functools
import hashlib
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._once import once
from ..frontend import KernelSource
from ..language import _types
from ..runtime.descriptors import TensorDescriptor
from ..runtime.wrappers import TensorWrapper

# A graph cannot hold a kernel, but it can hold its address.
_kernels: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_plans: dict[str, "Plan"] = {}


def remember(kernel: object) -> None:
    _kernels[id(kernel)] = kernel


def kernel_at(address: int) -> Any:
    return _kernels[address]


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Fields", fields)


def decoded(value: Any) -> Any:
    """The value that `graphs._encoded` has spelt."""
    match value:
        case ("tuple", items, None):
            return tuple(map(decoded, items))
        case ("tuple", items, fields):
            return _named_tuple(tuple(fields))(*map(decoded, items))
        case ("constexpr", inner):
            return _types.constexpr(decoded(inner))
        case ("dict", items):
            return dict(decoded(items))
        case ("wrapper", fields):
            return TensorWrapper(*decoded(fields))
        case ("function", address):
            return kernel_at(address)
        case ("dtype", name):
            return _types.dtype(name)
        case ("descriptor", fields):
            base, shape, strides, tile, *rest = decoded(fields)
            return TensorDescriptor(base, shape, strides, [int(each) for each in tile], *rest)
    return value


def map_leaves(function: Callable[[Any], object], value: Any) -> Any:
    """`value`, with `function` applied to all that may be known only at run time."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)([map_leaves(function, item) for item in value])
    if isinstance(value, TensorDescriptor):
        base, shape, strides = map_leaves(function, (value.base, value.shape, value.strides))
        tile = list(value.block_shape)
        return dataclasses.replace(value, base=base, shape=shape, strides=strides, block_shape=tile)
    if isinstance(value, TensorWrapper):
        return TensorWrapper(function(value.base), value.dtype)
    return function(value)


def leaves_of(value: object) -> list[object]:
    leaves: list[object] = []
    map_leaves(leaves.append, value)
    return leaves


@dataclasses.dataclass(frozen=True)
class Operand:
    """Stands for a tensor or an integer of the graph. The tensors have the first numbers."""

    number: int


@dataclasses.dataclass(frozen=True)
class Plan:
    """`grids` has one grid, or else one for each of the decorators' `choices` of constants."""

    kernel: Any
    args: tuple[object, ...]
    kwargs: Mapping[str, object]
    choices: Sequence[Mapping[str, object]]
    grids: Sequence[object]

    def run(self, operands: Sequence[object]) -> None:
        fill_args, fill_kwargs, fill_grids = self._fillers
        grids = fill_grids(operands)
        grid = grids[0] if len(grids) == 1 else functools.partial(self._chosen_grid, grids)
        kwargs = dict(zip(self.kwargs, fill_kwargs(operands), strict=True))
        self.kernel[grid](*fill_args(operands), **kwargs)

    @once
    def _fillers(self) -> list[Callable[[Sequence[object]], Any]]:
        return [_filler(tuple(each)) for each in (self.args, self.kwargs.values(), self.grids)]

    def _chosen_grid(self, grids: Sequence[object], named: Mapping[str, object]) -> object:
        for choice, grid in zip(self.choices, grids, strict=True):
            if all(named[name] == value for name, value in choice.items()):
                return grid
        raise RuntimeError(
            f"{innermost(self.kernel).__name__} is launched with a configuration that it did not "
            "have when torch.compile traced its grid function"
        )


def _filler(template: Any) -> Callable[[Sequence[object]], Any]:
    """From the operands to `template` with them in place. It is made once, and run each launch."""
    if isinstance(template, Operand):
        return operator.itemgetter(template.number)
    if not any(isinstance(leaf, Operand) for leaf in leaves_of(template)):
        return lambda operands: template
    if type(template) is tuple:
        items = list(map(_filler, template))
        return lambda operands: tuple([fill(operands) for fill in items])
    return lambda operands: map_leaves(lambda leaf: _filler(leaf)(operands), template)


def innermost(kernel: Any) -> Any:
    """The `@jit` function under a kernel's decorators."""
    return kernel if isinstance(kernel, KernelSource) else innermost(kernel.fn)


def key_of(plan: Plan) -> str:
    """The same in another run of the program, so that Inductor's cache of graphs is of use."""
    function, text = innermost(plan.kernel), repr(dataclasses.replace(plan, kernel=None))
    key = f"{function.__name__}-{hashlib.sha256((function.src + text).encode()).hexdigest()[:12]}"
    # Two kernels may have one text.
    while _plans.setdefault(key, plan) != plan:
        key += "+"
    return key


def plan_called(key: str) -> Plan:
    if key not in _plans:
        raise RuntimeError(f"the graph launches {key}, which was traced in another process")
    return _plans[key]
