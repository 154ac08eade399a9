"""Compiles one specialisation of a kernel, or finds it in the disk cache."""

import functools
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._mlir import ir
from .._mlir._mlir_libs import _site_initialize_0 as native
from ..errors import source_positions
from ..frontend import KernelSource, build_module
from . import cache, ptxas
from .compiled import Artifact, CompiledKernel, Interface, Site
from .options import Options
from .pipeline import Lowering, new_context
from .tensor_maps import Polynomial, Recipe

describe_host = functools.cache(native.describe_host)


def _makes_cubin(options: Options) -> bool:
    return options.target != "cpu" and not options.emulated


def cache_key(source: KernelSource, specialization: str, options: Options) -> str:
    tools = ptxas.version() if _makes_cubin(options) else describe_host()
    return cache.make_key(source.digest(), specialization, options, tools)


def compile_kernel(
    source: KernelSource, arguments: Mapping[str, Any], options: Options, key: str
) -> CompiledKernel:
    dump_root = os.environ.get("BLOCKDSL_DUMP_DIR")
    if not dump_root and (record := cache.load(key)) is not None:
        return CompiledKernel(Artifact.from_json(record), options)

    context = new_context()
    module = build_module(source, arguments, context, options)
    function = module.body.operations[0]
    name = function.attributes["sym_name"].value
    parameters = [str(argument.type) for argument in function.regions[0].blocks[0].arguments]
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    bytecode = stream.getvalue()

    def dump(filename: str, content: bytes) -> None:
        if dump_root:
            folder = Path(dump_root, f"{name[:100]}-{options.target}-{key[:12]}")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / filename).write_bytes(content)

    lowering = Lowering(bytecode, options, context)
    for stage in lowering:
        operation = lowering.module.operation
        if dump_root:
            dump(f"{stage}.mlir", operation.get_asm(enable_debug_info=True).encode())
        if stage == ("llvm" if options.target == "cpu" else "gpu"):
            interface = _read_interface(name, parameters, operation.attributes)

    ptx = log = ""
    try:
        if _makes_cubin(options):
            ptx = native.emit_ptx(operation)
            dump("kernel.ptx", ptx.encode())
            flags = [] if options.enable_fp_fusion else ["--fmad=false"]
            binary, log = ptxas.assemble(ptx, options.target, flags, 32 * options.num_warps)
            dump("kernel.cubin", binary)
            dump("ptxas.log", log.encode())
        else:
            binary = native.emit_host_object(operation)
    except RuntimeError as error:
        raise lowering.internal_error(str(error)) from None

    warnings, remarks = list(lowering.warnings), list(lowering.remarks)
    artifact = Artifact(interface, bytecode, binary, ptx, log, warnings, remarks)
    cache.store(key, artifact.to_json())
    return CompiledKernel(artifact, options)


def _read_interface(name: str, parameters: list[str], attributes: Any) -> Interface:
    def integer(key: str, default: int) -> int:
        return int(attributes[key].value) if key in attributes else default

    def records(key: str) -> list[ir.DictAttr]:
        return [ir.DictAttr(each) for each in attributes[key]] if key in attributes else []

    return Interface(
        name=name,
        parameters=parameters,
        written=_integers(attributes["block.written"]),
        stack_bytes=integer("block.stack_bytes", 0),
        threads=integer("block.threads", 1),
        shared_bytes=integer("block.shared_bytes", 0),
        cluster=integer("block.cluster", 1),
        persistent="block.persistent" in attributes,
        tensor_maps=[_read_recipe(recipe) for recipe in records("block.tensor_maps")],
        could_multicast="block.could_multicast" in attributes,
        sites=[_read_site(site) for site in records("block.sites")],
        foreign_pointers="block.foreign_pointers" in attributes,
    )


def _integers(attribute: ir.Attribute) -> list[int]:
    return list(ir.DenseI64ArrayAttr(attribute))


def _read_polynomial(attribute: ir.Attribute) -> Polynomial:
    return [_integers(term) for term in ir.ArrayAttr(attribute)]


def _read_recipe(recipe: ir.DictAttr) -> Recipe:
    return Recipe(
        element_bytes=recipe["element_bytes"].value,
        swizzle_bytes=recipe["swizzle_bytes"].value,
        extents=_integers(recipe["extents"]),
        box=_integers(recipe["box"]),
        address=_read_polynomial(recipe["address"]),
        strides=[_read_polynomial(stride) for stride in recipe["strides"]],
    )


def _read_site(site: ir.DictAttr) -> Site:
    places = source_positions(ir.Location.from_attr(site["location"], site.context))
    return Site(
        kind=site["kind"].value,
        positions=[(place.filename, place.line, place.column) for place in places],
        shape=_integers(site["shape"]),
        element_bytes=site["element_bytes"].value,
        argument=site["argument"].value,
    )
