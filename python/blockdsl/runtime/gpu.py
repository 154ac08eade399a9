"""Launches on a GPU. The C header of an exported kernel does the same, and a test compares them."""

import functools
import struct
from collections.abc import Sequence

from .._mlir._mlir_libs import _site_initialize_0 as native
from . import counters, driver, tensor_maps
from .arrays import torch_stream_getter
from .grid import (
    MAX_GPU_EXTENT,
    MAX_PROGRAMS,
    blocks_for,
    most_blocks,
    require_all_at_once,
    resolve,
)
from .launcher import Executable, Manner

_pack_grid = struct.Struct("<3q").pack
_pack_address = struct.Struct("<Q").pack
_ATTRIBUTES = driver.cuda.CUlaunchAttributeID
_COOPERATIVE = int(_ATTRIBUTES.CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
_EARLY = int(_ATTRIBUTES.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)


class GpuLauncher:
    """The `Launcher` of one kernel on the GPU with the number `index`."""

    def __init__(self, kernel: Executable, index: int, manner: Manner) -> None:
        device, interface = driver.device(index), kernel.artifact.interface
        threads, shared_bytes = interface.threads, interface.shared_bytes
        image = kernel.artifact.ptx.encode() + b"\0" if manner.from_ptx else kernel.artifact.binary
        handle = device.load(image, interface.name, shared_bytes)
        slots = len(interface.parameters) + interface.added_slots

        self._kernel, self._device, self._interface = kernel, device, interface
        self._manner = manner
        attributes = [_COOPERATIVE] if manner.cooperative else []
        # A kernel that never waits for the previous one would race with it.
        if manner.early and "griddepcontrol.wait" in kernel.artifact.ptx:
            attributes.append(_EARLY)
        self._function = native.GpuFunction(
            driver.launch_function(), handle, threads, shared_bytes, slots, attributes
        )
        self._resident = max(
            device.resident_blocks(handle, threads, shared_bytes), interface.cluster
        )
        self._read_used = tensor_maps.slot_reader(interface.tensor_maps, len(interface.parameters))
        self._maps = functools.lru_cache(maxsize=1024)(self._encode)
        self._variant = functools.cache(self._launcher_of_variant)
        if not (interface.tensor_maps or interface.dynamic or manner.cooperative):
            most = most_blocks(interface, self._resident) if interface.takes_grid else 0
            self.direct = native.DirectStart(self._function, kernel, index, interface.merged, most)

    def __call__(self, grid: Sequence[int], slots: bytes, stream: int | None = None) -> Executable:
        x, y, z = resolve(grid, MAX_GPU_EXTENT)
        if not (x and y and z):
            return self._kernel
        interface = self._interface
        maps = self._maps(self._read_used(slots)) if interface.tensor_maps else b""
        if not isinstance(maps, bytes):
            return maps(grid, slots, stream)
        if self._manner.cooperative:
            require_all_at_once(x * y * z, self._resident)
        if stream is None:
            stream = torch_stream_getter()(self._device.index)
        if interface.takes_grid:
            slots += _pack_grid(x, y, z)
            resident = self._resident
            if interface.dynamic:
                has_turns = x * y * z > resident * interface.merged
                counter = counters.of(self._device).for_stream(stream) if has_turns else 0
                slots += _pack_address(counter)
                # Without a counter each program gets a block, and the hardware evens them out.
                resident = resident if counter else MAX_PROGRAMS
            x, y, z = blocks_for(x * y * z, interface, resident), 1, 1
        launch = (x, y, z), stream, slots + maps
        if self._function.start(*launch):
            # This thread has no context, or another GPU's. Asking first would slow every launch.
            with self._device.current():
                driver.check("cuLaunchKernelEx", self._function.start(*launch))
        return self._kernel

    def _encode(self, used: tuple[int, ...]) -> "bytes | GpuLauncher":
        """The tensor maps for these values of the arguments that they use, or a better variant."""
        recipes = self._interface.tensor_maps
        values = dict(zip(tensor_maps.arguments_used(recipes), used, strict=True))
        maps = [tensor_maps.evaluate(recipe, values) for recipe in recipes]
        if changes := tensor_maps.variant_for(maps, self._interface):
            return self._variant(**changes)
        encoded = [driver.encode(self._device, each) for each in maps]
        return b"".join(filter(None, encoded)) if all(encoded) else self._variant(tma=False)

    def _launcher_of_variant(self, **changes: bool) -> "GpuLauncher":
        return GpuLauncher(self._kernel.variant(**changes), self._device.index, self._manner)
