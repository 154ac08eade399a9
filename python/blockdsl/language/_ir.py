"""The state of the kernel being built, and the one place where ops are created."""

from __future__ import annotations

import abc
import contextlib
import contextvars
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._mlir import ir
from .._mlir._mlir_libs import _site_initialize_0 as native
from .._mlir.dialects import arith, scf
from . import _types

# Each step costs about the same, and this many can be counted out within three seconds.
MAX_UNROLLED_SIZE = 100_000
STEPS_OF_A_BODY = 4

# One of the classes that MLIR generates for the ops of a dialect.
OpClass = Callable[..., ir.OpView]


class LanguageError(Exception):
    """A mistake in a kernel. The front end adds the source position."""


class StaticAssertionError(LanguageError):
    """A `static_assert` that failed."""


@dataclass(frozen=True)
class Options:
    """What the front end needs to know of a compilation.

    `f32_precision` is the `input_precision` of a `dot` that names none. With `launch_pdl`, the
    kernel may start before the previous one on its stream has ended.
    """

    target: str = "cpu"
    num_warps: int = 4
    num_stages: int = 3
    debug: bool = False
    enable_fp_fusion: bool = True
    f32_precision: str = "tf32"
    launch_pdl: bool = False

    @property
    def likely_warps(self) -> int:
        """If this is a power of two, so are the warps that the planner chooses."""
        return self.num_warps


class Combiner(NamedTuple):
    """The region of the reduction or scan that is being built."""

    body: ir.Block
    assertions: list[tuple[Any, str]]  # what must hold, and the message if it does not


class Builder(abc.ABC):
    """Where the next op goes. The front end supplies source locations and calls."""

    def __init__(self, options: Options, block: ir.Block) -> None:
        self.options = options
        self.insertion_point = ir.InsertionPoint(block)
        self.spent = 0
        self.combiner: Combiner | None = None
        # Whether `as_constant` gives the value of every known scalar, and whether it held one back.
        self.reveals_known_values = False
        self.withheld_a_value = False
        self.types: dict[tuple[str, tuple[int, ...]], ir.Type] = {}
        self.fastmath: dict[arith.FastMathFlags, ir.Attribute] = {}

    @property
    @abc.abstractmethod
    def location(self) -> ir.Location:
        """The location of the next op."""

    @abc.abstractmethod
    def call(self, function: object, args: Sequence[object], kwargs: dict[str, object]) -> object:
        """Calls a function as a kernel would."""

    def spend(self, steps: int = 1) -> None:
        """Counts ops and pieces of syntax toward the limit on a kernel's unrolled size."""
        self.spent += steps
        if self.spent > MAX_UNROLLED_SIZE:
            raise LanguageError(
                f"the kernel unrolls to more than {MAX_UNROLLED_SIZE} steps "
                "(statements, expressions and operations); "
                "use a `range` loop in place of `static_range`, a comprehension or a recursion"
            )

    @contextlib.contextmanager
    def inside(self, block: ir.Block) -> Iterator[None]:
        """Appends ops to `block`."""
        outer, self.insertion_point = self.insertion_point, ir.InsertionPoint(block)
        try:
            yield
        finally:
            self.insertion_point = outer

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Makes the functions of the language use this builder, in this thread."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


_active: contextvars.ContextVar[Builder] = contextvars.ContextVar("builder")


def builder() -> Builder:
    """The builder of the kernel being compiled."""
    try:
        return _active.get()
    except LookupError:
        raise RuntimeError("the kernel language can only be used inside a @jit function") from None


def is_building() -> bool:
    return _active.get(None) is not None


def variable_names(location: ir.Location) -> list[str]:
    """The variables that the value at `location` was assigned to, in the order of assignment."""
    if location.is_a_callsite():
        location = location.callee
    names = []
    while location.is_a_name():
        names.append(location.name_str)
        location = location.child_loc
    return names


def _with_name(location: ir.Location, name: str) -> ir.Location:
    """MLIR prints the outermost name. One around a call site would hide it from the line table."""
    if location.is_a_callsite():
        return ir.Location.callsite(_with_name(location.callee, name), [location.caller])
    names = variable_names(location)
    for _ in names:
        location = location.child_loc
    for each in reversed(dict.fromkeys([*names, name])):
        location = ir.Location.name(each, location)
    return location


_CONTROL_FLOW = scf.IfOp, scf.ForOp, scf.WhileOp


def name_variable(value: ir.Value, name: str) -> None:
    """Records, in the location of `value`, that `name` holds it."""
    owner = value.owner
    if isinstance(owner, ir.Block):
        ir.BlockArgument(value).set_location(_with_name(value.location, name))
    elif not (isinstance(owner, _CONTROL_FLOW) and len(owner.results) > 1):
        owner.location = _with_name(owner.location, name)


def append_block(region: ir.Region, types: Sequence[ir.Type]) -> ir.Block:
    """A new block of `region`, with arguments of `types`."""
    return ir.Block.create_at_start(region, list(types), [builder().location] * len(types))


def require_side_effects_allowed(what: str) -> None:
    """Refuses `what` inside the function given to a reduction or a scan."""
    if builder().combiner:
        raise LanguageError(f"a combine function cannot use {what}; it must only compute")


def text_attribute(text: str, what: str) -> ir.Attribute:
    """The user's `text`, which will become a C string in UTF-8."""
    if unwritable := re.search("[\0\ud800-\udfff]", text):
        raise LanguageError(f"{what} cannot hold the character {unwritable[0]!a}")
    return ir.StringAttr.get(text)


def i64_attribute(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir_type_of_width(64), value)


def fastmath(flags: arith.FastMathFlags) -> ir.Attribute:
    """The attribute for `flags`. Given the enum, an op's class would parse it anew for each op."""
    made = builder().fastmath
    if flags not in made:
        made[flags] = ir.AttrBuilder.get("Arith_FastMathAttr")(flags, context=None)
    return made[flags]


def ir_type_of_width(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


_FLOAT_TYPES = {
    "fp8e4nv": ir.Float8E4M3FNType,
    "fp8e5": ir.Float8E5M2Type,
    "fp16": ir.F16Type,
    "bf16": ir.BF16Type,
    "fp32": ir.F32Type,
    "fp64": ir.F64Type,
}


def stored_dtype(dtype: _types.dtype) -> _types.dtype:
    """The type that stands for `dtype` in memory."""
    if dtype.is_ptr():
        return _types.int64
    return _types.int8 if dtype.is_bool() or dtype.is_void() else dtype


def ir_type(dtype: _types.dtype, shape: tuple[int, ...] = ()) -> ir.Type:
    """The MLIR type of a scalar or a block."""
    types = builder().types
    key = dtype.name, shape
    if key not in types:
        types[key] = ir.RankedTensorType.get(shape, ir_type(dtype)) if shape else _element(dtype)
    return types[key]


def _element(dtype: _types.dtype) -> ir.Type:
    if isinstance(dtype, _types.pointer_type):
        return native.pointer_type(ir_type(stored_dtype(dtype.element_ty)))
    if dtype.is_int():
        return ir_type_of_width(dtype.int_bitwidth)
    if dtype.name not in _FLOAT_TYPES:
        hint = "; the 8-bit floats are tl.float8e4nv and tl.float8e5" if dtype.is_fp8() else ""
        raise LanguageError(f"values of type {dtype!r} are not supported{hint}")
    return _FLOAT_TYPES[dtype.name].get()
