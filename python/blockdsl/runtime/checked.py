"""Checked launches: the kernel runs on the CPU, and shows each access to the checker first."""

from collections.abc import Mapping

from .._mlir._mlir_libs import _site_initialize_0 as native
from ..artifact import Artifact
from .faults import Pointer, explain
from .grid import Grid
from .host import load, words_of
from .place import Place
from .storage import HostCopy


class Checker:
    """Runs an artifact that is compiled for checked launches, up to its first bad access.

    Pointers are given by the numbers of their parameters.
    """

    def __init__(self, artifact: Artifact) -> None:
        self._interface, self._code = artifact.interface, load(artifact.binary)

    def run(self, grid: Grid, slots: bytes, pointers: Mapping[int, Pointer]) -> None:
        """The launch itself, on the host's memory."""
        if not all(grid):
            return
        interface, words = self._interface, words_of(slots)
        # Memory that nothing writes has no races, and costs far less to check.
        roots = {site["argument"] for site in interface.sites if site["kind"] != "load"}
        written = [p.storage for number, p in pointers.items() if number in roots or -1 in roots]
        storages = []
        for number, pointer in pointers.items():
            words[number] = pointer.address
            storages.append((number, *pointer.storage, any(map(pointer.storage.meets, written))))
        fault = native.launch_checked(self._code, words, grid, interface.stack_bytes, storages)
        if fault is None:
            return
        if fault.kind == "assertion":
            raise RuntimeError(fault.message)
        raise explain(fault, interface.sites, pointers)

    def rehearse(
        self, grid: Grid, slots: bytes, pointers: Mapping[int, Pointer], place: Place
    ) -> None:
        """Runs on a copy of a GPU's memory, which stays as it is."""
        copy, moved = HostCopy((pointer.storage for pointer in pointers.values()), place), {}
        for number, (name, address, storage) in pointers.items():
            distance = copy.distance(storage)
            moved[number] = Pointer(name, address + distance, storage.moved(distance))
        self.run(grid, slots, moved)
