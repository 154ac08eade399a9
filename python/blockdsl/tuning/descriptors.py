"""A configuration's `pre_hook` gives the host's descriptors their tiles, which a compile needs."""

import copy
from collections.abc import Callable, Iterator

import numpy

from ..runtime.arrays import is_torch_tensor
from ..runtime.descriptors import TensorDescriptor

Named = dict[str, object]


def with_tiles_from(hook: Callable[[Named], object], named: Named) -> Named:
    """`named` with copies of its descriptors, as `hook` leaves them.

    Such a hook may also clear an array. This is no launch, so it gets stand-ins for the arrays.
    """
    if not any(_descriptors(tuple(named.values()))):
        return named
    copies = {name: _mapped(_copied, value) for name, value in named.items()}
    descriptors = list(_descriptors(tuple(copies.values())))
    bases = [descriptor.base for descriptor in descriptors]
    for descriptor in descriptors:
        descriptor.base = _stand_in(descriptor.base)
    hook({name: _mapped(_stand_in, value) for name, value in copies.items()})
    for descriptor, base in zip(descriptors, bases, strict=True):
        descriptor.base = base
    return copies


def _descriptors(value: object) -> Iterator[TensorDescriptor]:
    if isinstance(value, TensorDescriptor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _descriptors(item)


def _mapped(function: Callable[[object], object], value: object) -> object:
    if not isinstance(value, tuple | list):
        return function(value)
    return getattr(value, "_make", type(value))([_mapped(function, item) for item in value])


def _copied(value: object) -> object:
    if not isinstance(value, TensorDescriptor):
        return value
    copied = copy.copy(value)
    copied.block_shape = copy.copy(value.block_shape)
    return copied


def _stand_in(value: object) -> object:
    if is_torch_tensor(type(value)):
        return value.detach().to("meta")  # type: ignore[attr-defined]
    return numpy.empty_like(value) if isinstance(value, numpy.ndarray) else value
