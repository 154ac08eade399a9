"""`x[...]`, and the block that `x[...] = y` binds to `x`."""

from __future__ import annotations

from collections.abc import Sequence

from ._arithmetic import where
from ._ir import LanguageError
from ._shapes import cat, coordinates, expand_dims, gather, reshape, take_ranges
from ._tensor import (
    Integer,
    Operand,
    Sign,
    as_constant,
    as_tuple,
    describe,
    known,
    method,
    tensor,
)
from ._values import cast, insert_axis, integer, offset_dtype, stretch

_EVERYTHING = slice(None)


def is_everything(entry: object) -> bool:
    return isinstance(entry, slice) and all(
        part is None for part in (entry.start, entry.stop, entry.step)
    )


def _is_block(chosen: range | tensor) -> bool:
    return isinstance(chosen, tensor) and bool(chosen.shape)


def one_entry_per_axis(
    index: object, shape: Sequence[Integer], new_axes: bool = True
) -> list[object]:
    """The entries of `index`, with `...` and the axes left out written as `:`."""
    entries = list(as_tuple(index))
    ellipses = [place for place, entry in enumerate(entries) if entry is Ellipsis]
    used = sum(not (entry is Ellipsis or (new_axes and entry is None)) for entry in entries)
    if len(ellipses) > 1:
        raise LanguageError("an index can hold only one `...`")
    if used > len(shape):
        raise LanguageError(f"the index names {used} axes, but the shape is {shape}")
    place = ellipses[0] if ellipses else len(entries)
    entries[place : place + 1] = [_EVERYTHING] * (len(shape) - used)
    return entries


def _select(entry: object, extent: int) -> range | tensor:
    """The positions that one entry of an index names on an axis."""
    entry = as_constant(entry)
    if isinstance(entry, slice):
        given = known((entry.start, entry.stop, entry.step))
        parts = [part for part in given if part is None or isinstance(part, int)]
        if len(parts) < len(given):
            raise LanguageError(
                "the bounds of a slice must be integers known at compile time; "
                "for a run-time start, write `x[start + tl.arange(0, N)]`"
            )
        if parts[2] == 0:
            raise LanguageError("the step of a slice cannot be zero")
        positions = range(extent)[slice(*parts)]
        if not positions:
            text = ":".join("" if part is None else str(part) for part in parts).removesuffix(":")
            raise LanguageError(f"the slice `{text}` of an axis of extent {extent} is empty")
        return positions
    if isinstance(entry, int):
        if not -extent <= entry < extent:
            raise LanguageError(f"the index {entry} is outside an axis of extent {extent}")
        return range(entry % extent, entry % extent + 1)
    position = integer(entry, "an index")
    if position.dtype.is_bool() or len(position.shape) > 1:
        raise LanguageError(
            f"cannot index with {describe(position)}; use `tl.where` or `tl.gather`"
        )
    position = cast(position, offset_dtype(position.dtype))
    if position._sign is Sign.NONNEGATIVE:
        return position
    return where(position < 0, position + extent, position)


def _selections(
    value: tensor, index: object
) -> tuple[dict[int, range | tensor], tuple[int, ...], tuple[int, ...]]:
    """What `index` picks on each axis; the shape of that part; the shape that the user sees."""
    selections: dict[int, range | tensor] = {}
    part, visible = [], []
    for entry in one_entry_per_axis(index, value.shape):
        if entry is None:
            visible.append(1)
            continue
        axis = len(selections)
        chosen = selections[axis] = _select(entry, value.shape[axis])
        part.append(len(chosen) if isinstance(chosen, range) else chosen.numel)
        if isinstance(entry, slice) or _is_block(chosen):
            visible.append(part[-1])
    if sum(_is_block(chosen) for chosen in selections.values()) > 1:
        raise LanguageError("an index can hold only one block; index one axis at a time")
    return selections, tuple(part), tuple(visible)


def _take(value: tensor, axis: int, chosen: range | tensor) -> tensor:
    if isinstance(chosen, range):
        return take_ranges(value, {axis: chosen})
    others = [other for other in range(len(value.shape)) if other != axis or not chosen.shape]
    return gather(value, expand_dims(chosen, others), axis)


@method
def __getitem__(value: tensor, index: object) -> tensor:
    entries = as_tuple(index)
    if all(entry is None or is_everything(entry) for entry in entries):
        # Triton ignores a `:` that has no axis, and kernels rely on it for scalars.
        places = [place for place, entry in enumerate(entries) if entry is None]
        if not value.shape or all(p <= len(value.shape) + n for n, p in enumerate(places)):
            for place in places:
                value = insert_axis(value, min(place, len(value.shape)))
            return value
    selections, _, visible = _selections(value, index)
    value = take_ranges(value, {a: s for a, s in selections.items() if isinstance(s, range)})
    for axis, chosen in selections.items():
        if isinstance(chosen, tensor):
            value = _take(value, axis, chosen)
    if tuple(e for e in visible if e != 1) == value.shape and value.shape:
        return expand_dims(value, [axis for axis, extent in enumerate(visible) if extent == 1])
    return reshape(value, visible)


def with_assigned(value: tensor, index: object, update: Operand) -> tensor:
    """`value` with the part that `index` names replaced by `update`."""
    selections, part, visible = _selections(value, index)
    if any(_is_block(chosen) for chosen in selections.values()):
        raise LanguageError("cannot assign through a block of indices; use `tl.where`")
    update = cast(update, value.dtype)
    if update.shape:
        update = reshape(stretch(update, visible, "the assigned value"), part)
    return _replace(value, list(selections.items()), stretch(update, part))


def _replace(value: tensor, selections: list[tuple[int, range | tensor]], update: tensor) -> tensor:
    """Takes the part along one axis, updates it along the others, and puts it back."""
    if not selections:
        return update
    (axis, chosen), *others = selections
    part = _replace(_take(value, axis, chosen), others, update) if others else update
    extent = value.shape[axis]
    if isinstance(chosen, range) and chosen == range(extent):
        return part
    position = coordinates(value.shape, axis)
    if isinstance(chosen, tensor):
        return where(position == chosen, part, value)
    if len(chosen) == 1:
        return where(position == chosen.start, part, value)
    if chosen.step == 1:
        before, after = range(chosen.start), range(chosen.stop, extent)
        pieces = [_take(value, axis, r) if r else None for r in (before, after)]
        return cat(*(p for p in (pieces[0], part, pieces[1]) if p is not None), axis=axis)
    place = (position - chosen.start) // chosen.step
    hit = (place * chosen.step + chosen.start == position) & (place >= 0) & (place < len(chosen))
    return where(hit, gather(part, place, axis), value)
