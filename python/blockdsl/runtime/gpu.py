"""Launches on a GPU."""

import functools
import struct
from typing import Any

from .._mlir._mlir_libs import _site_initialize_0 as native
from . import driver, tensor_maps
from .arrays import torch_stream_getter
from .compiled import CompiledKernel
from .grid import MAX_GPU_EXTENT, persistent_blocks, resolve
from .place import Place
from .specialization import Launcher, Specialization

_pack_grid = struct.Struct("<3q").pack


def gpu_launcher(specialization: Specialization, place: Place) -> Launcher:
    kernel = specialization.compile(specialization.options_here())
    return specialization.launcher(kernel, _GpuLauncher(specialization, kernel, place))


class _GpuLauncher:
    def __init__(
        self, specialization: Specialization, kernel: CompiledKernel, place: Place
    ) -> None:
        index, stream = place
        device, interface = driver.device(index), kernel._interface
        threads, shared_bytes = interface.threads, interface.shared_bytes
        if index not in kernel._handles:
            binary = kernel._artifact.binary
            kernel._handles[index] = device.load(binary, interface.name, shared_bytes)
        handle = kernel._handles[index]
        slots = len(interface.parameters) + 3 * interface.persistent

        self._specialization, self._kernel, self._place = specialization, kernel, place
        self._device, self._interface = device, interface
        self._function = native.GpuFunction(
            driver.launch_function(), handle, threads, shared_bytes, slots
        )
        self._stream = (
            functools.partial(torch_stream_getter(), index) if stream is None else lambda: stream
        )
        self._resident = max(
            device.resident_blocks(handle, threads, shared_bytes), interface.cluster
        )
        self._read_used = tensor_maps.slot_reader(interface.tensor_maps, len(interface.parameters))
        self._maps = functools.lru_cache(maxsize=1024)(self._encode)
        self._variant = functools.cache(self._compile_variant)
        if not interface.persistent and not interface.tensor_maps:
            self.direct = native.DirectStart(self._function, kernel, index)

    def __call__(self, grid: Any, slots: bytes) -> CompiledKernel:
        x, y, z = resolve(grid, MAX_GPU_EXTENT)
        if not (x and y and z):
            return self._kernel
        interface = self._interface
        maps = self._maps(self._read_used(slots)) if interface.tensor_maps else b""
        if not isinstance(maps, bytes):
            return maps(grid, slots)
        if interface.persistent:
            slots += _pack_grid(x, y, z)
            x, y, z = persistent_blocks(x * y * z, interface.cluster, self._resident), 1, 1
        launch = (x, y, z), self._stream(), slots + maps
        if self._function.start(*launch):
            # This thread has no context, or another GPU's. Asking first would slow every launch.
            with self._device.current():
                driver.check("cuLaunchKernelEx", self._function.start(*launch))
        return self._kernel

    def _encode(self, used: tuple[int, ...]) -> "bytes | _GpuLauncher":
        """The tensor maps for these values of the arguments that they use, or a better variant."""
        recipes = self._interface.tensor_maps
        values = dict(zip(tensor_maps.arguments_used(recipes), used, strict=True))
        maps = [tensor_maps.evaluate(recipe, values) for recipe in recipes]
        if changes := tensor_maps.variant_for(maps, self._interface.could_multicast):
            return self._variant(**changes)
        encoded = [driver.encode(self._device, each) for each in maps]
        return b"".join(filter(None, encoded)) if all(encoded) else self._variant(tma=False)

    def _compile_variant(self, **changes: bool) -> "_GpuLauncher":
        kernel = self._specialization.compile_variant(self._kernel, **changes)
        return _GpuLauncher(self._specialization, kernel, self._place)
