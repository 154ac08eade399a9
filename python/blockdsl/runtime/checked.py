"""Checked launches: the kernel runs on the CPU, and shows each access to the checker first."""

from collections.abc import Callable, Mapping

from .._mlir._mlir_libs import _site_initialize_0 as native
from ..artifact import Artifact
from .faults import Pointer, Stray, explain, explain_stray
from .grid import Grid
from .host import load, words_of
from .place import Place
from .storage import HostCopy


class Checker:
    """Runs an artifact that is compiled for checked launches, up to its first bad access.

    Pointers are given by the numbers of their parameters. `warn` hears of each load, store or
    atomic that leaves its view, once.
    """

    def __init__(self, artifact: Artifact, warn: Callable[[Stray], None]) -> None:
        self._interface, self._code, self._warn = artifact.interface, load(artifact.binary), warn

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
        views = [(number, *pointer.view) for number, pointer in pointers.items()]
        stack = interface.stack_bytes
        for fault in native.launch_checked(self._code, words, grid, stack, storages, views):
            if fault.kind == "assertion":
                raise RuntimeError(fault.message)
            if fault.kind != "view":
                raise explain(fault, interface.sites, pointers)
            self._warn(explain_stray(fault, interface.sites, pointers))

    def rehearse(
        self, grid: Grid, slots: bytes, pointers: Mapping[int, Pointer], place: Place
    ) -> None:
        """Runs on a copy of a GPU's memory, which stays as it is."""
        copy = HostCopy((pointer.storage for pointer in pointers.values()), place)
        moved = {number: p.moved(copy.distance(p.storage)) for number, p in pointers.items()}
        self.run(grid, slots, moved)
