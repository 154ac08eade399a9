"""Puts what the checker found into words."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy

from .._mlir._mlir_libs import _site_initialize_0 as native
from ..artifact import Site
from ..errors import CheckError, SourcePosition, describe_chain
from .spans import Span
from .views import View

_VERBS = {"load": "loads", "store": "stores to", "atomic": "updates"}


class Pointer(NamedTuple):
    """An argument as the checked code gets it."""

    name: str
    address: int
    storage: Span
    view: View

    def moved(self, distance: int) -> "Pointer":
        storage, view = self.storage.moved(distance), self.view.moved(distance)
        return Pointer(self.name, self.address + distance, storage, view)


class Stray(NamedTuple):
    """What to say, and where, of an access that has left its view."""

    message: str
    filename: str
    line: int


def explain(fault: native.Fault, sites: list[Site], pointers: Mapping[int, Pointer]) -> CheckError:
    """`fault` is a `Fault` of lib/Runtime/Checker.h. `pointers` are by the parameter's number."""
    site, pointer = sites[fault.site], pointers.get(fault.argument)
    program, index, size = tuple(fault.program), _index(site, fault.element), site["element_bytes"]
    action, target = _action(fault, site), _target(fault.address, pointer, size)

    places = describe_chain(_positions(site))
    if fault.kind == "bounds":
        headline = f"out of bounds: {action} {target}, {_extent(pointer, size)}"
        remedy = "Mask the elements that lie outside, or correct the offsets or the grid."
    elif fault.kind == "overflow":
        target = f"`{pointer.name}`" if pointer else "memory"
        headline = f"offset overflow: {action} {target} at an offset that overflowed int32"
        remedy = "Widen before multiplying, as in `tl.program_id(0).to(tl.int64) * stride`."
    elif fault.kind == "collision":
        headline = (
            f"overlapping store: elements {list(_index(site, fault.other_element))} and "
            f"{list(index)} of program {program} store different values to {target}"
        )
        remedy = "Correct the strides, or mask the elements that should not be stored."
    else:
        other, rival = sites[fault.other_site], tuple(fault.other_program)
        headline = (
            f"race: {action} {target}, which program {rival} {_VERBS[other['kind']]}, "
            "and no atomic orders the two"
        )
        places += describe_chain(_positions(other), "and at")
        remedy = "Give each program memory of its own, or use atomics."

    error = CheckError(f"{headline}{places}\n{remedy}")
    error.kind, error.program, error.index = fault.kind, program, index
    error.filename, error.lineno, _ = site["positions"][0]
    error.argument = pointer.name if pointer else None
    return error


def explain_stray(fault: native.Fault, sites: list[Site], pointers: Mapping[int, Pointer]) -> Stray:
    """As `explain`, for a fault of the kind "view"."""
    site, pointer = sites[fault.site], pointers.get(fault.argument)
    if pointer is None:
        target = "an element that is in no argument's view"
    else:
        target = _target(fault.address, pointer, site["element_bytes"])
        if other := pointers.get(fault.other_argument):
            target += f", which is not an element of `{pointer.name}` but of `{other.name}`"
        else:
            target += ", which is in its storage but is none of its elements"
    place, *callers = _positions(site)
    message = f"outside its view: {_action(fault, site)} {target}"
    return Stray(message + describe_chain(callers, "called from"), place.filename, place.line)


def _action(fault: native.Fault, site: Site) -> str:
    actor = f"program {tuple(fault.program)}"
    if index := _index(site, fault.element):
        actor = f"element {list(index)} of {actor}"
    return f"{actor} {_VERBS[site['kind']]}"


def _target(address: int, pointer: Pointer | None, element_bytes: int) -> str:
    if pointer is None:
        return f"the address {address:#x}"
    signed = address - (address >> 63 << 64)
    return f"`{pointer.name}` at offset {(signed - pointer.address) // element_bytes}"


def _index(site: Site, element: int) -> tuple[int, ...]:
    return tuple(map(int, numpy.unravel_index(element, site["shape"])))


def _positions(site: Site) -> list[SourcePosition]:
    return [SourcePosition(*position) for position in site["positions"]]


def _extent(pointer: Pointer | None, element_bytes: int) -> str:
    if pointer is None:
        return "which is in no argument's storage"
    first = -((pointer.address - pointer.storage.begin) // element_bytes)
    last = (pointer.storage.end - pointer.address) // element_bytes - 1
    return f"but its storage has offsets {first} to {last}" if first <= last else "which is empty"
