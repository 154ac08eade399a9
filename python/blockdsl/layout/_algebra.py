"""The basic operations. The compiler's C++ library computes them on flat layouts."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeVar, overload

from .._mlir._mlir_libs import _site_initialize_0 as native
from ._layout import (
    AnyLayout,
    ComposedLayout,
    Layout,
    Tiler,
    check_range,
    cosize,
    from_flat,
    join,
    plain,
    rank,
    reach,
    reindexed,
    size,
)
from ._nested import integer, spell, unflatten
from ._swizzle import Swizzle

_Result = TypeVar("_Result")


def as_layout(tiler: object) -> Layout:
    """A tiler that is not a tuple. The integer `n` stands for `n:1`."""
    if isinstance(tiler, Layout):
        return tiler
    if not isinstance(tiler, SupportsIndex):
        raise TypeError(f"a tiler is a Layout, an integer or a tuple of those, not {tiler!r}")
    return Layout(integer(tiler, "each extent of a layout"))


def paired(
    layout: Layout, tiler: Sequence[Tiler]
) -> tuple[list[tuple[Layout, Tiler]], list[Layout]]:
    """The leading modes of `layout`, each with its entry of a tuple, and the modes left over."""
    if len(tiler) > rank(layout):
        raise ValueError(
            f"{spell(tuple(tiler))} has {len(tiler)} modes, but {layout} has only {rank(layout)}"
        )
    modes = list(layout)
    return list(zip(modes, tiler, strict=False)), modes[len(tiler) :]


def by_mode(operation: Callable[[Layout, Layout], Layout], layout: Layout, tiler: Tiler) -> Layout:
    """Applies `operation` to the whole of `layout`, or for a tuple to each of its leading modes."""
    if not isinstance(tiler, tuple | list):
        return layout if tiler is None else operation(layout, as_layout(tiler))
    pairs, others = paired(layout, tiler)
    return join([*(by_mode(operation, mode, entry) for mode, entry in pairs), *others])


def _explained(failure: str, operation: Callable[..., _Result], *arguments: object) -> _Result:
    try:
        return operation(*arguments)
    except ValueError as error:
        raise ValueError(f"{failure}: {error}") from None


def coalesce(layout: AnyLayout, profile: Tiler = 1) -> AnyLayout:
    """The same function of an index, with the fewest modes.

    A tuple as `profile`, such as `(1, 1)`, keeps the modes that it has and simplifies each.
    """

    def simplify(mode: Layout, _: Layout) -> Layout:
        return from_flat(native.layout.coalesce(mode._flat))

    return reindexed(layout, "`coalesce`", lambda whole: by_mode(simplify, whole, profile))


@overload
def composition(outer: Swizzle, inner: Layout | ComposedLayout) -> ComposedLayout: ...
@overload
def composition(outer: AnyLayout, inner: Tiler) -> AnyLayout: ...
def composition(outer: Swizzle | Layout | ComposedLayout, inner: Any) -> Layout | ComposedLayout:
    """The layout `R` with the modes of `inner` and `R(c) == outer(inner(c))`.

    Past its size, `outer` continues along its last mode, even one of extent 1. A tuple as `inner`
    composes mode by mode, and drops the modes that it leaves out. `outer` may be a `Swizzle`.
    """
    if isinstance(outer, ComposedLayout):
        return outer._around(_compose(outer.layout, inner))
    if not isinstance(outer, Swizzle):
        return _compose(plain(outer, "`composition`"), inner)
    if isinstance(inner, ComposedLayout) and inner.swizzle is None:
        return ComposedLayout(inner.layout, inner.offset, outer)
    return ComposedLayout(plain(inner, "`composition` with a Swizzle"), 0, outer)


def _compose(outer: Layout, tiler: Tiler) -> Layout:
    if isinstance(tiler, tuple | list):
        return join(_compose(mode, entry) for mode, entry in paired(outer, tiler)[0])
    if tiler is None:
        return outer
    inner = as_layout(tiler)
    farthest = max((abs(stride) * max(extent - 1, 1) for extent, stride in inner._flat), default=0)
    check_range((farthest // size(outer) + 1) * reach(outer), "the composition")
    failure = f"cannot compose {outer} with {inner}"
    # The library drops modes of extent 1, and never reads the extent of the last mode that is left.
    endless = outer._flat[:-1] + [(max(extent, 2), stride) for extent, stride in outer._flat[-1:]]
    pieces = _explained(failure, native.layout.compose, endless, inner._flat)
    modes = [from_flat(each) for each in pieces]
    return Layout(
        unflatten((mode.shape for mode in modes), inner.shape),
        unflatten((mode.stride for mode in modes), inner.shape),
    )


def complement(layout: Layout, size: int | None = None) -> Layout:
    """The increasing offsets at which copies of `layout` fill, without overlap, all below `size`.

    `size` defaults to the layout's `cosize`.
    """
    plain(layout, "`complement`")
    size = cosize(layout) if size is None else check_range(integer(size, "`size`"), "`size`")
    if size < 1:
        raise ValueError(f"the size to fill must be positive, not {size}")
    failure = f"{layout} has no complement"
    return from_flat(_explained(failure, native.layout.complement, layout._flat, size))


def right_inverse(layout: Layout) -> Layout:
    """A layout `R` with `layout(R(i)) == i`, as long as whole modes of `layout` allow."""
    return from_flat(native.layout.right_inverse(plain(layout, "`right_inverse`")._flat))


def left_inverse(layout: Layout) -> Layout:
    """A layout `L` with `L(layout(i)) == i`, for each `i` that is 0 in the modes of stride 0."""
    modes = plain(layout, "`left_inverse`")._flat
    sparseness = cosize(layout) // math.prod(extent for extent, stride in modes if stride)
    check_range(sparseness * size(layout), "the inverse")
    with contextlib.suppress(ValueError):
        # As in CuTe, the gaps between the offsets get indices of their own, where they can.
        return right_inverse(join([layout, complement(layout)]))
    return from_flat(_explained(f"cannot invert {layout}", native.layout.left_inverse, modes))
