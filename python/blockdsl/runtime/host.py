"""Launches on CPU arrays: compiled for the host, or as an emulated GPU."""

import ctypes
import functools
import itertools
import math
import os
import weakref
from collections.abc import Sequence

from .._mlir._mlir_libs import _site_initialize_0 as native
from . import tensor_maps
from .grid import MAX_GPU_EXTENT, MAX_PROGRAMS, blocks_for, require_all_at_once, resolve
from .launcher import Executable, Manner

# So few that each block of a persistent kernel takes several programs.
_EMULATED_CLUSTERS = 2
_MAX_RANK = 5
_seeds = itertools.count()
_loaded: weakref.WeakValueDictionary[bytes, native.HostCode] = weakref.WeakValueDictionary()


def load(binary: bytes) -> native.HostCode:
    """An object file, linked into this process once, and for as long as something holds it."""
    if (code := _loaded.get(binary)) is None:
        code = _loaded[binary] = native.HostCode(binary)
    return code


def words_of(slots: bytes) -> list[int]:
    return memoryview(slots).cast("Q").tolist()


class CpuLauncher:
    """The `Launcher` of a kernel that is compiled for the CPU."""

    def __init__(self, kernel: Executable, manner: Manner) -> None:
        self._kernel, self._code, self._manner = kernel, load(kernel.artifact.binary), manner

    def __call__(self, grid: Sequence[int], slots: bytes, stream: int | None = None) -> Executable:
        extents = resolve(grid, MAX_PROGRAMS)
        if all(extents):
            interface = self._kernel.artifact.interface
            # OMP_PROC_BIND leaves this thread one core, and gives the others to its team.
            workers = max(len(os.sched_getaffinity(0)), native.cores_of_bound_team())
            if self._manner.cooperative:
                require_all_at_once(math.prod(extents), workers)
            native.launch_on_cpu(
                self._code,
                words_of(slots),
                extents,
                interface.stack_bytes,
                workers,
                interface.in_order,
            )
        return self._kernel


class EmulatedLauncher:
    """The `Launcher` of a kernel that is compiled for the emulator of a GPU."""

    def __init__(self, kernel: Executable, manner: Manner) -> None:
        self._kernel, self._code, self._manner = kernel, load(kernel.artifact.binary), manner
        self._variant = functools.cache(
            lambda **changes: EmulatedLauncher(kernel.variant(**changes), manner)
        )

    def __call__(self, grid: Sequence[int], slots: bytes, stream: int | None = None) -> Executable:
        x, y, z = resolve(grid, MAX_GPU_EXTENT)
        if not (x and y and z):
            return self._kernel
        if self._manner.cooperative:
            require_all_at_once(x * y * z, 1)  # The emulator runs one block at a time.
        interface, values = self._kernel.artifact.interface, memoryview(slots).cast("q")
        maps = [tensor_maps.evaluate(recipe, values) for recipe in interface.tensor_maps]
        if changes := tensor_maps.variant_for(maps, interface):
            return self._variant(**changes)(grid, slots)
        words = words_of(slots)
        if interface.takes_grid:
            words += x, y, z
            resident = _EMULATED_CLUSTERS * interface.cluster
            x, y, z = blocks_for(x * y * z, interface, resident), 1, 1
        counter = ctypes.c_uint32()
        words += [ctypes.addressof(counter)] * interface.dynamic
        records = [_emulated_tensor_map(tensor_map) for tensor_map in maps if tensor_map]
        native.launch_emulated(
            self._code,
            [*words, *map(ctypes.addressof, records)],
            (x, y, z),
            interface.threads,
            interface.shared_bytes,
            interface.cluster,
            next(_seeds),
        )
        return self._kernel


def _emulated_tensor_map(tensor_map: tensor_maps.TensorMap) -> ctypes.Array[ctypes.c_uint64]:
    """An `EmulatedTensorMap` of lib/Runtime/Launch.h."""
    element_bytes, swizzle_bytes, extents, box, address, strides = tensor_map
    unused = [0] * (_MAX_RANK - len(extents))
    fields = [address, element_bytes, swizzle_bytes, len(extents)]
    fields += [*extents, *unused, *strides, *unused, *box, *unused]
    return (ctypes.c_uint64 * len(fields))(*fields)
