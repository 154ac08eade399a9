"""Reads the launch interface from the attributes that the passes leave on a module."""

from typing import NamedTuple

from .._mlir import ir
from .._mlir._mlir_libs import _site_initialize_0 as native
from ..artifact import Accesses, Interface, Polynomial, Recipe, Site
from ..errors import source_positions
from .signature import kernel_attributes


class AssemblyPlan(NamedTuple):
    """What the target and the schedule ask of ptxas."""

    architecture: str
    moves_registers: bool  # from producers to consumers
    wanted_blocks: int  # on a multiprocessor, unless that makes them spill; 0 for no wish


def read_accesses(module: ir.Module) -> Accesses:
    """From the linalg stage on."""
    kernel = native.describe_kernel(module.operation)
    return Accesses(
        read=_integers(kernel["read"]),
        written=_integers(kernel["written"]),
        writes_elsewhere=kernel["writes_elsewhere"].value,
    )


def read_wanted_divisors(module: ir.Module) -> dict[int, int]:
    """At the linalg stage."""
    name, arguments = "block.wanted_divisors", kernel_attributes(module).get("arg_attrs", ())
    return {number: facts[name].value for number, facts in enumerate(arguments) if name in facts}


def read_interface(module: ir.Module, name: str, parameters: list[str]) -> Interface:
    """At the stage that `pipeline.interface_stage` names."""
    kernel = native.describe_kernel(module.operation)

    def integer(key: str, default: int) -> int:
        return int(kernel[key].value) if key in kernel else default

    def records(key: str) -> list[ir.DictAttr]:
        return [ir.DictAttr(each) for each in kernel[key]] if key in kernel else []

    return Interface(
        name=name,
        parameters=parameters,
        accesses=read_accesses(module),
        stack_bytes=integer("stack_bytes", 0),
        threads=integer("threads", 1),
        shared_bytes=integer("shared_bytes", 0),
        cluster=integer("cluster", 1),
        persistent=bool(integer("persistent", 0)),
        tensor_maps=[_read_recipe(recipe) for recipe in records("tensor_maps")],
        could_multicast=kernel["could_multicast"].value,
        sites=[_read_site(site) for site in records("sites")],
        foreign_pointers=kernel["foreign_pointers"].value,
        merged=integer("merged", 1),
        waves=integer("waves", 0),
        dynamic=bool(integer("dynamic", 0)),
        in_order=bool(integer("in_order", 0)),
        schedule={each.name: each.attr.value for chosen in records("choices") for each in chosen},
        alternatives=[
            {each.name: each.attr.value for each in other} for other in records("alternatives")
        ],
    )


def read_assembly_plan(module: ir.Module) -> AssemblyPlan:
    kernel = native.describe_kernel(module.operation)
    return AssemblyPlan(*(kernel[field].value for field in AssemblyPlan._fields))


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
        address=[[1, recipe["argument"].value]],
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
