"""Takes back what timed runs write, so that a tuned launch has the effect of just one."""

import contextlib
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

from ..runtime.arrays import HOST, Array, reader_for
from ..runtime.backup import Backup, backup_of, fill_with_zeros, region_of
from ..runtime.descriptors import TensorDescriptor
from ..runtime.place import Place, stream_of
from .footprint import Footprint


def arrays_in(named: Mapping[str, object], names: Iterable[str]) -> list[Array]:
    """The arrays that are given for those parameters, also inside tuples."""
    return [array for name in names for array in _arrays(named.get(name))]


def _arrays(value: object) -> Iterator[Array]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _arrays(item)
    elif isinstance(value, TensorDescriptor):
        yield from _arrays(value.base)
    elif value is not None and not isinstance(value, numbers.Number):
        array = reader_for(type(value))(value)
        if not array.is_bounded:
            raise TypeError(f"a {type(value).__name__} has no strides, so tuning cannot reset it")
        yield array


def set_to_zero(arrays: Iterable[Array]) -> None:
    for array in arrays:
        if array.read_only or array.flaw:
            raise ValueError("`reset_to_zero` names an array that cannot be written")
        place = Place(array.device, stream_of([array]))
        with _in_order([array], place):
            fill_with_zeros(region_of(array), place)


def _in_order(arrays: Sequence[Array], place: Place) -> contextlib.AbstractContextManager[None]:
    if place.device == HOST:
        return contextlib.nullcontext()
    from ..runtime import streams

    return streams.joined(arrays, place)


class Undo:
    """Saves, on entry, each array that one of `footprints` writes, and restores it on exit.

    Even an output needs that, because configurations may write different elements of it. `restored`
    are saved whether they are written or not. `zeroed` need no copy: they end as zeros.
    """

    def __init__(
        self, footprints: Sequence[Footprint], restored: Sequence[Array], zeroed: Sequence[Array]
    ) -> None:
        self.place = footprints[0].place
        self._arrays = footprints[0].arrays
        self._zeroed = zeroed
        restored = [array for array in restored if not array.read_only]
        written = {region_of(array): array.span for each in footprints for array in each.written}
        read = {array.span for each in footprints for array in each.read}
        # For each region to save: whether a run can see what the one before it wrote there.
        self._regions = {region: any(map(span.meets, read)) for region, span in written.items()}
        self._regions |= dict.fromkeys(map(region_of, restored), True)
        for array in zeroed:
            self._regions.pop(region_of(array), None)
        self._backups: list[tuple[Backup, bool]] = []

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(_in_order(self._arrays, self.place))
            for region, is_input in self._regions.items():
                if region.size:
                    backup = stack.enter_context(backup_of(region, self.place))
                    self._backups.append((backup, is_input))
            self._stack = stack.pop_all()
        return self

    def restore_inputs(self) -> None:
        """Lets the next run start as the first did. Counters, locks and indices depend on it."""
        for backup, is_input in self._backups:
            if is_input:
                backup.restore()

    def __exit__(self, *exception: object) -> None:
        with self._stack:
            try:
                self._restore_all()
            except KeyboardInterrupt:  # Half an array would be worse than a late stop.
                self._restore_all()
                raise

    def _restore_all(self) -> None:
        for backup, _ in self._backups:
            backup.restore()
        set_to_zero(self._zeroed)
