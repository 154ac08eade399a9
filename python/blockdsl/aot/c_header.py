"""Writes the C header of an exported kernel.

Its launch function does what runtime/gpu.py does. test/python/runtime/fake_gpu/cases.py runs both
against one driver.
"""

import re
import string
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..artifact import Artifact, Polynomial, Recipe
from ..frontend import Argument
from ..language import _types
from ..runtime import tensor_maps
from ..runtime.arrays import LARGE_ELEMENTS
from ..runtime.grid import MAX_PROGRAMS

C_TYPES = {
    _types.int1: "bool",
    _types.float32: "float",
    _types.float64: "double",
    **{_types.dtype(f"{u}int{n}"): f"{u}int{n}_t" for u in ("", "u") for n in (8, 16, 32, 64)},
}

_HEADER = string.Template("""\
/* The kernel $symbol for $targets, exported by blockdsl. Link with -lcuda. */

#ifndef BLOCKDSL_${name}_H
#define BLOCKDSL_${name}_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The kernel, loaded into one context. */
typedef struct {
  CUmodule modules[$count];
  CUfunction functions[$count];
  int resident_blocks[$count];
} ${name}_kernel;

$images
static inline void ${name}_unload(${name}_kernel *kernel) {
  for (int i = 0; i < $count; ++i)
    if (kernel->modules[i])
      cuModuleUnload(kernel->modules[i]);
  memset(kernel, 0, sizeof *kernel);
}

static inline CUresult ${name}_load_images(${name}_kernel *kernel, int first, int end) {
  const void *images[] = {$image_names};
  const int threads[] = {$threads}, shared_bytes[] = {$shared_bytes};
  CUdevice device;
  int multiprocessors = 0;
  memset(kernel, 0, sizeof *kernel);
  CUresult status = cuCtxGetDevice(&device);
  if (!status)
    status = cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                  device);
  for (int i = first; i < end && !status; ++i) {
    status = cuModuleLoadData(&kernel->modules[i], images[i]);
    if (!status)
      status = cuModuleGetFunction(&kernel->functions[i], kernel->modules[i], "$symbol");
    if (!status)
      status = cuFuncSetAttribute(kernel->functions[i],
                                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes[i]);
    if (!status)
      status = cuOccupancyMaxActiveBlocksPerMultiprocessor(
          &kernel->resident_blocks[i], kernel->functions[i], threads[i], (size_t)shared_bytes[i]);
    kernel->resident_blocks[i] *= multiprocessors;
  }
  if (status)
    ${name}_unload(kernel);
  return status;
}

/* Loads the kernel into the current context: its cubins, or else its PTX. */
static inline CUresult ${name}_load(${name}_kernel *kernel) {
  CUresult status = ${name}_load_images(kernel, 0, $cubins);
  if (status == CUDA_ERROR_NO_BINARY_FOR_GPU && $cubins < $count)
    status = ${name}_load_images(kernel, $cubins, $count);
  return status;
}

$helpers/* Launches one program for each point of the grid. Returns CUDA_ERROR_INVALID_VALUE if an
 * argument breaks a promise of the exported signature. */
static inline CUresult ${name}_launch(
    const ${name}_kernel *kernel, CUstream stream,
    unsigned grid_x, unsigned grid_y, unsigned grid_z$parameters) {
$body}

#endif
""")

# The range is all that was reserved, so it holds an array even if that is mapped in several pieces.
_ARE_SEPARATE = string.Template("""\
/* Whether the allocations behind the pointers prove that no array is large, and that none which the
 * kernel writes overlaps another. */
static inline bool ${name}_are_separate(const CUdeviceptr pointers[$count]) {
  const uint64_t large_bytes[] = {$large_bytes};
  const bool written[] = {$written};
  CUdeviceptr starts[$count] = {0};
  for (int i = 0; i < $count; ++i) {
    size_t bytes = 0;
    if (!pointers[i])
      continue;
    if (cuPointerGetAttribute(&starts[i], CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, pointers[i]) ||
        cuPointerGetAttribute(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, pointers[i]) ||
        bytes >= large_bytes[i])
      return false;
    for (int j = 0; j < i; ++j)
      if (starts[i] == starts[j] && (written[i] || written[j]))
        return false;
  }
  return true;
}

""")

_COUNT_BLOCKS = string.Template("""\
  uint64_t programs = (uint64_t)grid_x * grid_y;
  if (programs > $limit || (programs *= grid_z) > $limit)
    return CUDA_ERROR_INVALID_VALUE;
  unsigned needed = (unsigned)((programs + $each - 1) / $each);
  unsigned most = (unsigned)($most) / $cluster;
  unsigned blocks = (needed < most ? needed : most) * $cluster;
""")

_ENCODE = string.Template("""\
  if (encoded) {
    const cuuint64_t address = $address;
    const cuuint64_t extents[] = {$extents}, strides[] = {$strides};
    const cuuint32_t box[] = {$box}, steps[] = {1, 1, 1, 1, 1};
    encoded = address && address % $alignment == 0 && strides[0] < ${first_limit}ull;
    for (int i = 0; i < $rank - 1; ++i)
      encoded = encoded && strides[i] % $alignment == 0 && strides[i] && strides[i] < ${limit}ull;
    encoded = encoded && !cuTensorMapEncodeTiled(
        &maps[$number], CU_TENSOR_MAP_DATA_TYPE_$element, $rank, (void *)(uintptr_t)address,
        extents, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_$swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }
""")


class Variants(NamedTuple):
    """One module, compiled with tensor maps if it can use any, and without."""

    with_tma: Artifact | None
    plain: Artifact


class Build(NamedTuple):
    """A kernel's code for one target."""

    target: str
    separate: Variants  # for small arrays that do not overlap, and for all if there is no `general`
    general: Variants | None

    @property
    def artifacts(self) -> list[Artifact]:
        return list(filter(None, (*self.separate, *(self.general or ()))))


def write_header(
    name: str, parameters: Mapping[str, Argument], own: Build, portable: Build | None
) -> str:
    """It holds the cubins of `own`, and the PTX of `portable` for GPUs that cannot load those."""
    names = [f"arg{i}_{re.sub('[^A-Za-z0-9_]', '_', text)}" for i, text in enumerate(parameters)]
    arguments = dict(zip(names, parameters.values(), strict=True))
    builds, targets, cubins = [own], own.target, len(own.artifacts)
    images = {f"{name}_cubin{i}": each.binary for i, each in enumerate(own.artifacts)}
    launches = _choose_and_launch(name, arguments, own, 0)
    if portable:
        builds.append(portable)
        targets += f", and as PTX for {portable.target} and later"
        for i, each in enumerate(portable.artifacts):
            images[f"{name}_ptx{i}"] = each.ptx.encode() + b"\0"
        from_ptx = _choose_and_launch(name, arguments, portable, cubins)
        launches = _if("!kernel->functions[0]", from_ptx) + launches
    artifacts = [artifact for build in builds for artifact in build.artifacts]
    needs_test = any(build.general for build in builds)
    return _HEADER.substitute(
        name=name,
        symbol=artifacts[0].interface.name,
        targets=targets,
        count=len(artifacts),
        cubins=cubins,
        images="\n".join(_byte_array(*item) for item in images.items()),
        image_names=", ".join(images),
        threads=_list([artifact.interface.threads for artifact in artifacts]),
        shared_bytes=_list([artifact.interface.shared_bytes for artifact in artifacts]),
        helpers=_are_separate(name, arguments, builds) if needs_test else "",
        parameters="".join(f",\n    {_c_type(a.dtype)} {n}" for n, a in arguments.items()),
        body=_checks(arguments) + launches,
    )


def _are_separate(name: str, arguments: Mapping[str, Argument], builds: list[Build]) -> str:
    pointers = {n: each for n, each in enumerate(arguments.values()) if each.dtype.is_ptr()}
    written = {n for build in builds for n in build.separate.plain.interface.accesses.written}
    return _ARE_SEPARATE.substitute(
        name=name,
        count=len(pointers),
        large_bytes=_list([f"{_large_bytes(each)}ull" for each in pointers.values()]),
        written=_list([str(number in written).lower() for number in pointers]),
    )


def _choose_and_launch(
    name: str, arguments: Mapping[str, Argument], build: Build, first: int
) -> str:
    """Statements that end in a launch. The build's images are numbered from `first`."""
    separate = _launches(list(arguments), build.separate, first)
    if build.general is None:
        return separate
    pointers = [text for text, each in arguments.items() if each.dtype.is_ptr()]
    return (
        f"  const CUdeviceptr pointers[] = {{{_list(pointers)}}};\n"
        + _if(f"{name}_are_separate(pointers)", separate)
        + _launches(list(arguments), build.general, first + 1 + bool(build.separate.with_tma))
    )


def _large_bytes(pointer: Argument) -> int:
    assert isinstance(pointer.dtype, _types.pointer_type)
    return LARGE_ELEMENTS * max(pointer.dtype.element_ty.primitive_bitwidth // 8, 1)


def _if(condition: str, statements: str) -> str:
    return f"  if ({condition}) {{\n{textwrap.indent(statements, '  ')}  }}\n"


def _c_type(dtype: _types.dtype) -> str:
    return "CUdeviceptr" if dtype.is_ptr() else C_TYPES[dtype]


def _list(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def _byte_array(name: str, data: bytes) -> str:
    rows = "".join(f"  {_list(data[i : i + 19])},\n" for i in range(0, len(data), 19))
    return f"static const unsigned char {name}[] __attribute__((aligned(16))) = {{\n{rows}}};\n"


def _checks(arguments: Mapping[str, Argument]) -> str:
    broken = [f"{n} % {a.divisibility}" for n, a in arguments.items() if a.divisibility > 1]
    broken += [f"{n} >> {a.dtype.int_bitwidth - 1}" for n, a in arguments.items() if a.nonnegative]
    checks = "".join(f"  if ({test})\n    return CUDA_ERROR_INVALID_VALUE;\n" for test in broken)
    return checks + "  if (!grid_x || !grid_y || !grid_z)\n    return CUDA_SUCCESS;\n"


def _launches(names: list[str], variants: Variants, first: int) -> str:
    """Statements that end in a launch of one of `variants`, whose images start at `first`."""
    with_tma, plain = variants
    last = _launch(first + bool(with_tma), plain, names)
    if with_tma is None:
        return last
    recipes = with_tma.interface.tensor_maps
    text = f"  CUtensorMap maps[{len(recipes)}] __attribute__((aligned(64)));\n"
    text += "  bool encoded = true;\n"
    text += "".join(_encode(number, recipe, names) for number, recipe in enumerate(recipes))
    return text + _if("encoded", _launch(first, with_tma, names)) + last


def _launch(variant: int, artifact: Artifact, names: list[str]) -> str:
    interface = artifact.interface
    text, grid, values = "", ["grid_x", "grid_y", "grid_z"], list(names)
    if interface.takes_grid:
        most = f"kernel->resident_blocks[{variant}]"
        most += f" * {interface.waves} - 1" if interface.waves else ""
        text = _COUNT_BLOCKS.substitute(
            limit=MAX_PROGRAMS,
            each=interface.merged * interface.cluster,
            most=most if interface.persistent and not interface.dynamic else MAX_PROGRAMS,
            cluster=interface.cluster,
        )
        values, grid = values + grid, ["blocks", "1", "1"]
    if interface.dynamic:  # Each program gets a block.
        text += "  CUdeviceptr no_counter = 0;\n"
        values.append("no_counter")
    values += [f"maps[{number}]" for number in range(len(interface.tensor_maps))]
    pointers = _list([f"&{value}" for value in values] or ["NULL"])
    return (
        f"{text}  void *parameters[] = {{{pointers}}};\n"
        f"  return cuLaunchKernel(kernel->functions[{variant}], {_list(grid)},\n"
        f"                        {interface.threads}, 1, 1, {interface.shared_bytes}, stream, "
        "parameters, NULL);\n"
    )


def _encode(number: int, recipe: Recipe, names: list[str]) -> str:
    def expression(polynomial: Polynomial) -> str:
        terms = [
            " * ".join([f"{term[0] % 2**64}ull", *(f"(uint64_t){names[n]}" for n in term[1:])])
            for term in polynomial
        ]
        return " + ".join(terms) or "0"

    element, swizzle = tensor_maps.driver_names(recipe["element_bytes"], recipe["swizzle_bytes"])
    return _ENCODE.substitute(
        number=number,
        element=element,
        swizzle=swizzle,
        rank=len(recipe["extents"]),
        address=expression(recipe["address"]),
        extents=_list([f"{extent}ull" for extent in recipe["extents"]]),
        strides=_list([expression(stride) for stride in recipe["strides"] or [[]]]),
        box=_list(recipe["box"]),
        alignment=tensor_maps.ALIGNMENT,
        first_limit=tensor_maps.FIRST_STRIDE_LIMIT,
        limit=tensor_maps.STRIDE_LIMIT,
    )
