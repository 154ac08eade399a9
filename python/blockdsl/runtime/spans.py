"""Ranges of addresses, and how those of a launch's pointers lie to each other."""

import collections
import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple


class Span(NamedTuple):
    """The addresses from `begin` up to `end`."""

    begin: int
    end: int

    def meets(self, other: "Span") -> bool:
        return self.begin < other.end and other.begin < self.end

    def holds(self, other: "Span") -> bool:
        return self.begin <= other.begin and other.end <= self.end

    def moved(self, distance: int) -> "Span":
        return Span(self.begin + distance, self.end + distance)


EVERYWHERE = Span(0, 2**64)


def strided_span(
    address: int, element_bytes: int, shape: Sequence[int], strides: Sequence[int] | None
) -> Span:
    """From an array's lowest element to its highest. `strides` count bytes; None is contiguous."""
    if strides is None or 0 in shape:
        return Span(address, address + element_bytes * math.prod(shape))
    begin, end = address, address + element_bytes
    for extent, stride in zip(shape, strides, strict=True):
        if stride < 0:
            begin += (extent - 1) * stride
        else:
            end += (extent - 1) * stride
    return Span(begin, end)


def meeting_pairs(spans: Mapping[int, Span]) -> list[tuple[int, int]]:
    """The numbers of each two spans that share an address."""
    pairs = []
    reaching: list[tuple[int, int]] = []  # the end and number of each earlier span that still may
    for (begin, end), number in sorted(zip(spans.values(), spans, strict=True)):
        if begin < end:
            reaching = [other for other in reaching if other[0] > begin]
            pairs += [(other, number) for _, other in reaching]
            reaching.append((end, number))
    return pairs


class Overlap(NamedTuple):
    """How the pointer parameter `number` lies to earlier ones."""

    number: int
    overlaps: int  # the first of those that it is joined to
    equals: int | None  # the first of those that has its address


def overlaps_with_writes(
    pairs: Sequence[tuple[int, int]], addresses: Mapping[int, int], written: Collection[int]
) -> tuple[Overlap, ...]:
    """Joins the pointers of each of `meeting_pairs` of which the kernel may write one.

    Overlap between arrays that are only read changes no result, so it leaves no trace.
    """
    groups: dict[int, set[int]] = {}
    for one, other in pairs:
        if one in written or other in written:
            group = groups.setdefault(one, {one})
            if other not in group:
                group |= groups.get(other, {other})
                groups |= dict.fromkeys(group, group)
    at_address = collections.defaultdict(list)
    overlaps = []
    for number, group in sorted(groups.items()):
        at_address[min(group), addresses[number]].append(number)
    for (first, _), equal in at_address.items():
        is_written = any(number in written for number in equal)
        for number in equal:
            if number != first:
                equals = equal[0] if is_written and number != equal[0] else None
                overlaps.append(Overlap(number, first, equals))
    return tuple(sorted(overlaps))
