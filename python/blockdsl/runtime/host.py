"""Launches on CPU arrays: compiled for the host, or as an emulated GPU."""

import ctypes
import functools
import itertools
import os
from typing import Any

from .._mlir._mlir_libs import _site_initialize_0 as native
from . import tensor_maps
from .arrays import HOST
from .compiled import CompiledKernel
from .grid import MAX_GPU_EXTENT, MAX_PROGRAMS, persistent_blocks, resolve
from .options import host_options
from .specialization import Launcher, Specialization

# So few that each block of a persistent kernel takes several programs.
_EMULATED_CLUSTERS = 2
_MAX_RANK = 5
_seeds = itertools.count()


def host_launcher(specialization: Specialization) -> Launcher:
    @functools.cache
    def launcher_for(emulate: str | None) -> Launcher:
        kernel = specialization.compile(host_options(specialization.options, emulate))
        start = _emulated_launcher(specialization, kernel) if emulate else _cpu_launcher(kernel)
        return specialization.launcher(kernel, start)

    def launch(grid: Any, slots: bytes) -> CompiledKernel:
        return launcher_for(os.environ.get("BLOCKDSL_EMULATE"))(grid, slots)

    return launch


def entry_of(kernel: CompiledKernel) -> int:
    if HOST not in kernel._handles:
        kernel._handles[HOST] = native.load_host_object(kernel._artifact.binary)
    return kernel._handles[HOST]


def words_of(slots: bytes) -> list[int]:
    return memoryview(slots).cast("Q").tolist()


def _cpu_launcher(kernel: CompiledKernel) -> Launcher:
    entry, stack_bytes = entry_of(kernel), kernel._interface.stack_bytes

    def launch(grid: Any, slots: bytes) -> CompiledKernel:
        extents = resolve(grid, MAX_PROGRAMS)
        if all(extents):
            workers = len(os.sched_getaffinity(0))
            native.launch_on_cpu(entry, words_of(slots), extents, stack_bytes, workers)
        return kernel

    return launch


def _emulated_launcher(specialization: Specialization, kernel: CompiledKernel) -> Launcher:
    entry, interface = entry_of(kernel), kernel._interface

    def launch(grid: Any, slots: bytes) -> CompiledKernel:
        x, y, z = resolve(grid, MAX_GPU_EXTENT)
        if not (x and y and z):
            return kernel
        values = memoryview(slots).cast("q")
        maps = [tensor_maps.evaluate(recipe, values) for recipe in interface.tensor_maps]
        if changes := tensor_maps.variant_for(maps, interface.could_multicast):
            variant = specialization.compile_variant(kernel, **changes)
            return _emulated_launcher(specialization, variant)(grid, slots)
        words = words_of(slots)
        if interface.persistent:
            words += x, y, z
            resident = _EMULATED_CLUSTERS * interface.cluster
            x, y, z = persistent_blocks(x * y * z, interface.cluster, resident), 1, 1
        records = [_emulated_tensor_map(tensor_map) for tensor_map in maps if tensor_map]
        native.launch_emulated(
            entry,
            [*words, *map(ctypes.addressof, records)],
            (x, y, z),
            interface.threads,
            interface.shared_bytes,
            interface.cluster,
            next(_seeds),
        )
        return kernel

    return launch


def _emulated_tensor_map(tensor_map: tensor_maps.TensorMap) -> ctypes.Array[ctypes.c_uint64]:
    """An `EmulatedTensorMap` of lib/Runtime/Launch.h."""
    element_bytes, swizzle_bytes, extents, box, address, strides = tensor_map
    unused = [0] * (_MAX_RANK - len(extents))
    fields = [address, element_bytes, swizzle_bytes, len(extents)]
    fields += [*extents, *unused, *strides, *unused, *box, *unused]
    return (ctypes.c_uint64 * len(fields))(*fields)
