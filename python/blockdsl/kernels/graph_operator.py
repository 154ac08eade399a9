"""The operator that a launch is in a graph. Importing this module loads Dynamo.

It declares that it changes just the tensors that the kernel may write. That is all that torch needs
to know in order to move and to fuse the work around it.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
import torch.fx
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar as guard_scalar
from torch.multiprocessing.reductions import StorageWeakRef

from .._dynamo import never_compiled
from ..errors import TritonError
from ..runtime.wrappers import MockTensor
from . import plans
from .dispatch import emulated_target
from .options import target_for
from .plans import Operand, Plan, decoded, leaves_of, map_leaves

_Value = TypeVar("_Value")
# It is not 1, divisible or positive, so a kernel compiled for it is right for any integer.
_ANY_INTEGER = -3

_library = torch.library.Library("blockdsl", "DEF")


def _launch(plan: str, read: list[Tensor], integers: list[int], *written: Tensor) -> None:
    plans.plan_called(plan).run([*written, *read, *integers])


never_compiled(_launch)


@functools.cache
def _operator(writes: int) -> Callable[..., None]:
    """There is one for each number of written tensors, since `torch.cond` refuses a list."""
    name, written = f"launch_{writes}", "".join(f", Tensor(a{n}!) out{n}" for n in range(writes))
    _library.define(
        f"{name}(str plan, Tensor[] read, SymInt[] integers{written}) -> ()",
        tags=torch.Tag.needs_exact_strides,  # The kernel is given the strides that were traced.
    )
    _library.impl(name, _launch, "CompositeExplicitAutograd")
    torch.library.register_fake(f"blockdsl::{name}", lambda *operands: None, lib=_library)
    return torch.fx.node.has_side_effect(getattr(torch.ops.blockdsl, name).default)


@torch.compiler.disable
def run_outside(kernel: Any, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    """Ends the graph, and calls the kernel as usual."""
    return kernel.run(*args, **kwargs)


@torch.compiler.allow_in_graph
@torch.fx.node.has_side_effect
def record(address: int, given: object, added: object, extents: object) -> None:
    """Calls the operator. The arguments come from `graphs.launch`."""
    kernel = plans.kernel_at(address)
    function = plans.innermost(kernel)
    variables = {p.name for p in function.parameters if not p.is_constexpr}
    fixed = {p.name for p in function.parameters if p.is_constexpr}

    def settled(name: str | None, value: object) -> object:
        return map_leaves(_as_variable if name in variables else _as_constant, value)

    args, keywords = decoded(given)
    names = dict(enumerate(kernel.arg_names))
    args = tuple(settled(names.get(number), value) for number, value in enumerate(args))
    kwargs = {name: settled(name, value) for name, value in keywords}
    choices = [{name: settled(name, value) for name, value in each} for each in decoded(added)]
    grids = decoded(extents)

    leaves = leaves_of((args, tuple(kwargs.values()), grids))
    tensors = _distinct([leaf for leaf in leaves if isinstance(leaf, Tensor)])
    integers = _distinct([leaf for leaf in leaves if isinstance(leaf, torch.SymInt)])
    named = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
    # torch may give the kernel copies of what it writes. Views of one memory must stay together.
    memories = set(map(_memory_of, _written(kernel, named, choices, tensors)))
    written = [tensor for tensor in tensors if _memory_of(tensor) in memories]
    read = [tensor for tensor in tensors if _memory_of(tensor) not in memories]
    operands = {id(each): Operand(n) for n, each in enumerate([*written, *read, *integers])}

    def marked(value: object) -> Any:
        return map_leaves(lambda leaf: operands.get(id(leaf), leaf), value)

    constants = [{k: x for k, x in each.items() if k in fixed} for each in choices]
    kwargs = {name: marked(value) for name, value in kwargs.items()}
    key = plans.key_of(Plan(kernel, marked(args), kwargs, constants, marked(grids)))
    with torch.no_grad():
        _operator(len(written))(key, read, integers, *written)


def _as_variable(leaf: object) -> object:
    """The operator takes no symbolic booleans, so the graph holds for their values."""
    return bool(leaf) if isinstance(leaf, torch.SymBool) else leaf


def _as_constant(leaf: object) -> object:
    return int(leaf) if isinstance(leaf, torch.SymInt) else _as_variable(leaf)


def _distinct(values: list[_Value]) -> list[_Value]:
    return list({id(value): value for value in values}.values())


def _memory_of(tensor: Tensor) -> object:
    return StorageWeakRef(tensor.untyped_storage())


class _AnyTensor(MockTensor):
    """Stands for `tensor`, wherever that will lie."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor.dtype)
        self.tensor = tensor

    @staticmethod
    def data_ptr() -> int:
        return 1


def _stand_in(leaf: object) -> object:
    if isinstance(leaf, Tensor):
        return _AnyTensor(leaf)
    return _ANY_INTEGER if isinstance(leaf, torch.SymInt) else leaf


def _written(
    kernel: Any, named: dict[str, object], choices: list[dict[str, object]], tensors: list[Tensor]
) -> list[Tensor]:
    """Those of `tensors` that a launch may write. Where that cannot be told, it is all."""
    written: list[object] = []
    function = plans.innermost(kernel)
    while kernel is not function:
        for name in getattr(kernel, "_may_also_write", list)():
            written += leaves_of(named.get(name))
        kernel = kernel.fn
    for choice in choices:
        arguments = {name: map_leaves(_stand_in, value) for name, value in (named | choice).items()}
        try:
            mocks = function.written_arrays(_target_of(tensors), arguments)
        except (TritonError, TypeError, ValueError):  # If it is a mistake, the launch reports it.
            return tensors
        if mocks is None:
            return tensors
        written += [mock.tensor for mock in mocks]
    return [each for each in written if isinstance(each, Tensor)]


def _target_of(tensors: list[Tensor]) -> str:
    for tensor in tensors:
        if tensor.is_cuda:
            major, minor = torch.cuda.get_device_capability(tensor.device)
            return target_for(10 * major + minor)
    return emulated_target() or "cpu"
