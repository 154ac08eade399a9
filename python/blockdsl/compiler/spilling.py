"""Gives up a schedule that spills for one of the planner's others. Only ptxas can tell which do."""

import contextlib
import dataclasses
from collections.abc import Callable

from ..artifact import Artifact
from ..errors import TritonError
from . import occupancy, ptxas
from .options import Options

# In bytes. Up to this many cost less than the next schedule, on the targets where that was timed.
_TOLERATED = {"sm_90": 192}
_MOST_ATTEMPTS = 2
_ENOUGH_WARPS = 8  # Two for each scheduler.
# The other choices make little difference to the registers.
_SHARING_OF_REGISTERS = ("warps", "producers", "blocks")


def without_spills(
    first: Artifact, options: Options, compile_with: Callable[[Options], Artifact]
) -> Artifact:
    """`first`, unless it spills and one of its best alternatives does not."""

    def spills(artifact: Artifact) -> bool:
        return ptxas.spilled_bytes(artifact.ptxas_log) > _TOLERATED.get(options.target, 0)

    # A launch picks the multicast variant by its grid, so both must compute alike.
    if not spills(first) or options.multicast:
        return first
    schedules = [first.interface.schedule, *first.interface.alternatives]
    candidates = _best_of_each_kind(schedules)[1 : 1 + _MOST_ATTEMPTS]
    if first.interface.merged > 1 and "merge" not in dict(options.schedule):
        candidates.append({"merge": 1})
    for schedule in candidates:
        choices = schedule | dict(options.schedule)
        with contextlib.suppress(TritonError):
            other = compile_with(options.with_choices(choices))
            if not spills(other) and _busy_warps(other, options) >= _busy_warps(first, options):
                interface = dataclasses.replace(
                    other.interface,
                    could_multicast=False,
                    alternatives=[each for each in schedules if each != other.interface.schedule],
                )
                return dataclasses.replace(other, interface=interface, forced_choices=choices)
    return first


def _busy_warps(artifact: Artifact, options: Options) -> int:
    """Those that compute on a multiprocessor. Too few of them cost more than spills do."""
    interface, registers = artifact.interface, ptxas.registers(artifact.ptxas_log)
    limits = occupancy.block_limits(
        options.target, interface.threads, registers, interface.shared_bytes
    )
    return min(min(limits.values()) * interface.schedule["warps"], _ENOUGH_WARPS)


def _best_of_each_kind(schedules: list[dict[str, int]]) -> list[dict[str, int]]:
    best: dict[tuple[int | None, ...], dict[str, int]] = {}
    for schedule in schedules:
        best.setdefault(tuple(map(schedule.get, _SHARING_OF_REGISTERS)), schedule)
    return list(best.values())
