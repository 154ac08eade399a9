"""Reads the launch interface from the attributes that the passes leave on a module."""

from .._mlir import ir
from ..artifact import Accesses, Interface, Polynomial, Recipe, Site
from ..errors import source_positions


def read_signature(module: ir.Module) -> tuple[str, list[str]]:
    """The kernel's name and the types of its parameters, at the block stage."""
    function = module.body.operations[0]
    parameters = function.regions[0].blocks[0].arguments
    return function.attributes["sym_name"].value, [str(each.type) for each in parameters]


def read_accesses(module: ir.Module) -> Accesses:
    """From the linalg stage on."""
    attributes = module.operation.attributes
    return Accesses(
        read=_integers(attributes["block.read"]),
        written=_integers(attributes["block.written"]),
        writes_elsewhere="block.writes_elsewhere" in attributes,
    )


def read_interface(module: ir.Module, name: str, parameters: list[str]) -> Interface:
    """At the stage that `pipeline.interface_stage` names."""
    attributes = module.operation.attributes

    def integer(key: str, default: int) -> int:
        return int(attributes[key].value) if key in attributes else default

    def records(key: str) -> list[ir.DictAttr]:
        return [ir.DictAttr(each) for each in attributes[key]] if key in attributes else []

    return Interface(
        name=name,
        parameters=parameters,
        accesses=read_accesses(module),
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
