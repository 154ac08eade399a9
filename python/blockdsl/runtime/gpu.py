"""Launches on a GPU."""

import ctypes
import functools
import operator
import struct
import threading
from typing import Any

from . import driver, tensor_maps
from .arrays import torch_stream_getter
from .compiled import CompiledKernel
from .grid import MAX_GPU_EXTENT, persistent_blocks, resolve
from .place import Place
from .specialization import Launcher, Specialization

# A CUlaunchConfig: the grid, the block, shared memory, the stream, and no attributes.
_CONFIG = "<7I4xQ16x"
_SLOT_BYTES = 8


class _Buffer(threading.local):
    """A launch's configuration and then its parameters, with the pointers that the driver takes.

    Each thread has its own, because the driver reads it while other threads run.
    """

    def __init__(self, sizes: list[int]) -> None:
        offsets = [struct.calcsize(_CONFIG) + sum(sizes[:i]) for i in range(len(sizes) + 1)]
        memory = (ctypes.c_uint64 * (offsets[-1] // _SLOT_BYTES))()
        base = ctypes.addressof(memory)
        pointers = (ctypes.c_void_p * len(sizes))(*(base + offset for offset in offsets[:-1]))
        self.parts = memoryview(memory).cast("B"), ctypes.byref(memory), ctypes.byref(pointers)


def gpu_launcher(specialization: Specialization, place: Place) -> Launcher:
    kernel = specialization.compile(specialization.options_here())
    return specialization.launcher(kernel, _launcher(specialization, kernel, place))


def _launcher(specialization: Specialization, kernel: CompiledKernel, place: Place) -> Launcher:
    index, stream = place
    device, interface = driver.device(index), kernel._interface
    threads, shared_bytes, cluster = interface.threads, interface.shared_bytes, interface.cluster
    persistent, recipes = interface.persistent, interface.tensor_maps
    if index not in kernel._handles:
        kernel._handles[index] = device.load(kernel._artifact.binary, interface.name, shared_bytes)
    handle = kernel._handles[index]
    resident = max(device.resident_blocks(handle, threads, shared_bytes), cluster)

    slots = len(interface.parameters) + 3 * persistent
    buffer = _Buffer([_SLOT_BYTES] * slots + [driver.TENSOR_MAP_BYTES] * len(recipes))
    layout = interface.slot_format() + "3q" * persistent
    pack = struct.Struct(_CONFIG + layout + f"{driver.TENSOR_MAP_BYTES}s" * len(recipes)).pack_into
    start, function = driver.launch_function(), ctypes.c_void_p.from_param(handle)
    current_stream = torch_stream_getter() if stream is None else lambda _: stream

    used = tensor_maps.arguments_used(recipes) or [0]
    select = operator.itemgetter(*used, used[0])  # The repeat makes even one value a tuple.

    @functools.lru_cache(maxsize=1024)
    def encode(selected: tuple[int, ...]) -> list[bytes | None] | None:
        values = dict(zip(used, selected, strict=False))
        maps = [tensor_maps.evaluate(recipe, values) for recipe in recipes]
        encoded = [driver.encode(device, each) if each else None for each in maps]
        return encoded if all(encoded) else None

    @functools.cache
    def without_tma() -> Launcher:
        return _launcher(specialization, specialization.compile_without_tma(kernel._options), place)

    def launch(grid: Any, values: list[Any]) -> CompiledKernel:
        x, y, z = resolve(grid, MAX_GPU_EXTENT)
        if not (x and y and z):
            return kernel
        if recipes and (maps := encode(select(values))) is None:
            return without_tma()(grid, values)
        if persistent:
            values += x, y, z
            x, y, z = persistent_blocks(x * y * z, cluster, resident), 1, 1
        if recipes:
            values += maps or ()
        memory, config, pointers = buffer.parts
        pack(memory, 0, x, y, z, threads, 1, 1, shared_bytes, current_stream(index), *values)
        if start(config, function, pointers, None):
            # This thread has no context, or another GPU's. Asking first would slow every launch.
            with device.current():
                driver.check("cuLaunchKernelEx", start(config, function, pointers, None))
        return kernel

    return launch
