"""The CUDA driver. Importing this module loads `cuda.bindings`, so only GPU launches do."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from cuda.bindings import driver as cuda

from .tensor_maps import TensorMap, driver_names

TENSOR_MAP_BYTES = 128


def check(name: str, status: int) -> None:
    if status:
        description = cuda.cuGetErrorString(cuda.CUresult(status))[1] or b"unknown error"
        raise RuntimeError(f"{name} failed: {description.decode()} ({cuda.CUresult(status).name})")


def call(name: str, *arguments: object) -> Any:
    """The first result of the driver function `name`, if it has one."""
    status, *results = getattr(cuda, name)(*arguments)
    check(name, status)
    return results[0] if results else None


@functools.cache
def initialize() -> None:
    try:
        call("cuInit", 0)
    except RuntimeError as error:
        raise RuntimeError(
            f"a launch on GPU arrays needs NVIDIA's driver and a GPU: {error}"
        ) from None


def version() -> tuple[int, int]:
    """The latest CUDA that the driver is for."""
    number = int(call("cuDriverGetVersion"))
    return number // 1000, number % 1000 // 10


def require_for(major: int, minor: int) -> None:
    """Raises unless the driver loads this ptxas's cubins, as any of its major release does."""
    initialize()
    if (own := version())[0] < major:
        raise RuntimeError(
            f"NVIDIA's driver here is for CUDA {own[0]}.{own[1]}, and cannot load what ptxas "
            f"{major}.{minor} assembles. Install a driver for CUDA {major}.0 or later"
        )


def list_gpus() -> list[tuple[str, int]]:
    """Each one's name and compute capability. This creates no context."""
    call("cuInit", 0)
    handles = [call("cuDeviceGet", index) for index in range(call("cuDeviceGetCount"))]
    names = [call("cuDeviceGetName", 256, each).partition(b"\0")[0].decode() for each in handles]
    return list(zip(names, map(_capability, handles), strict=True))


def _attribute(handle: object, name: str) -> int:
    attribute = getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call("cuDeviceGetAttribute", attribute, handle))


def _capability(handle: object) -> int:
    major, minor = (_attribute(handle, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    return 10 * major + minor


def device_of(address: int) -> int:
    """The number of the GPU that holds `address`."""
    initialize()
    attribute = cuda.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", attribute, address))


def is_on_a_gpu(address: int) -> bool:
    attribute = cuda.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
    unknown, kind = cuda.cuPointerGetAttribute(attribute, address)
    return not unknown and int(kind) != int(cuda.CUmemorytype.CU_MEMORYTYPE_HOST)


@functools.cache
def launch_function() -> int:
    """The address of `cuLaunchKernelEx`."""
    return int(call("cuGetProcAddress", b"cuLaunchKernelEx", 12000, 0))


class Device:
    """One GPU, used through its primary context, which torch and CuPy share."""

    def __init__(self, index: int) -> None:
        initialize()
        self.index = index
        self._handle = call("cuDeviceGet", index)
        self._context = call("cuDevicePrimaryCtxRetain", self._handle)
        # A function stays loaded, because a CUDA graph may outlive its kernel. So that a kernel
        # which is defined again and again costs no memory, each cubin is loaded only once.
        self.load = functools.cache(self._load)
        self.capability = _capability(self._handle)
        self.multiprocessors = self.attribute("MULTIPROCESSOR_COUNT")
        self.shared_bytes = self.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")

    def attribute(self, name: str) -> int:
        """The driver's `CU_DEVICE_ATTRIBUTE_<name>`."""
        return _attribute(self._handle, name)

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    def finish(self, stream: int) -> None:
        """Waits for the work on `stream`."""
        with self.current():
            call("cuStreamSynchronize", stream)

    def _load(self, image: bytes, name: str, shared_bytes: int) -> int:
        """The function's handle. `image` is a cubin, or PTX that ends in a NUL."""
        limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        with self.current():
            function = call("cuModuleGetFunction", call("cuModuleLoadData", image), name.encode())
            call("cuFuncSetAttribute", function, limit, shared_bytes)
        return int(function)

    def resident_blocks(self, function: int, threads: int, shared_bytes: int) -> int:
        """How many blocks of `function` the whole GPU runs at once."""
        query = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        with self.current():
            blocks = call(query, cuda.CUfunction(function), threads, shared_bytes)
        return int(blocks) * self.multiprocessors


device = functools.cache(Device)


class Rows(NamedTuple):
    """One side of a copy: rows that start `pitch` bytes apart."""

    address: int
    pitch: int
    on_host: bool


def copy_rows(source: Rows, target: Rows, width: int, rows: int, stream: int) -> None:
    """Copies the first `width` bytes of each row, in the current context."""
    if rows == 1:
        call("cuMemcpyAsync", target.address, source.address, width, stream)
        return
    copy, kinds = cuda.CUDA_MEMCPY2D(), cuda.CUmemorytype
    copy.WidthInBytes, copy.Height = width, rows
    for side, (address, pitch, on_host) in (("src", source), ("dst", target)):
        kind = kinds.CU_MEMORYTYPE_HOST if on_host else kinds.CU_MEMORYTYPE_UNIFIED
        setattr(copy, f"{side}MemoryType", kind)
        setattr(copy, f"{side}Host" if on_host else f"{side}Device", address)
        setattr(copy, f"{side}Pitch", pitch)
    call("cuMemcpy2DAsync", copy, stream)


@functools.lru_cache(maxsize=4096)
def encode(gpu: Device, tensor_map: TensorMap) -> bytes | None:
    """The bytes of a CUtensorMap, or None if the driver refuses to make it."""
    rank = len(tensor_map.extents)
    element, swizzle = driver_names(tensor_map.element_bytes, tensor_map.swizzle_bytes)
    with gpu.current():
        status, encoded = cuda.cuTensorMapEncodeTiled(
            getattr(cuda.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{element}"),
            rank,
            tensor_map.address,
            [cuda.cuuint64_t(extent) for extent in tensor_map.extents],
            # The driver wants an array even where it reads nothing from it.
            [cuda.cuuint64_t(stride) for stride in tensor_map.strides or [0]],
            [cuda.cuuint32_t(extent) for extent in tensor_map.box],
            [cuda.cuuint32_t(1)] * rank,
            cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            getattr(cuda.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
            cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            cuda.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    return None if status else ctypes.string_at(encoded.getPtr(), TENSOR_MAP_BYTES)
