"""Writes a kernel in MLIR, and keeps beside each value the array that it must hold.

Values are small whole numbers, so that sums are exact in any order and in any type.
"""

import contextlib
import math
from typing import NamedTuple

import ml_dtypes
import numpy as np
from compiler.fuzz.numpy_values import Unsuitable


class Element(NamedTuple):
    numpy: type
    parameter: str  # as `blockdsl.parameters` has it
    limit: int  # Whole numbers up to this are exact.


ELEMENTS = {
    "f32": Element(np.float32, "fp32", 4096),
    "f16": Element(np.float16, "fp16", 2048),
    "bf16": Element(ml_dtypes.bfloat16, "bf16", 256),
    "f64": Element(np.float64, "fp64", 4096),
    "i32": Element(np.int32, "i32", 4096),
    "i8": Element(np.int8, "i8", 127),
}
LIKELY_ELEMENTS = ["f32"] * 5 + ["f16"] * 3 + ["i32"] * 3 + ["bf16", "f64", "i8"]
EXTENTS = [1, 1, 2, 3, 4, 4, 5, 6, 8, 8, 12, 16, 17, 32]
MAX_ELEMENTS, MAX_CONSTANT_ELEMENTS = 4096, 256


class Value(NamedTuple):
    name: str
    element: str
    array: np.ndarray

    @property
    def shape(self):
        return self.array.shape

    @property
    def type(self):
        return tensor_type(self.shape, self.element)


def tensor_type(shape, element):
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def is_float(element):
    return "f" in element


def listed(items):
    return ", ".join(map(str, items))


def typed(*values):
    return f"{listed(x.name for x in values)} : {listed(x.type for x in values)}"


def require_exact(array, element):
    if np.abs(array).max() > ELEMENTS[element].limit:
        raise Unsuitable


class Writer:
    """`stage` is "block", where arrays are pointers, or "linalg", where they are integers."""

    def __init__(self, generator, stage):
        self.generator, self.stage = generator, stage
        self.pick, self.random = generator.choice, generator.random
        self.lines, self.count = [], 0
        self.inputs, self.outputs = [], []  # values, under the names of their pointers
        self.values, self.used = [], set()
        self.updates_in_place = False  # Whether a generic with no reduced loop reads its output.
        self.loops = {}  # By the mark of an op that can be tiled: each (extent, is_parallel).

    @contextlib.contextmanager
    def attempt(self):
        """Takes back what was written, if it turns out unsuitable."""
        kept = {k: x.copy() for k, x in vars(self).items() if isinstance(x, list | set | dict)}
        try:
            yield
        except Unsuitable:
            vars(self).update(kept)

    def emit(self, text, results=1):
        """Gives the name of the op's results."""
        self.count += 1
        name = f"%v{self.count}"
        self.lines.append(f"{name}{f':{results}' * (results > 1)} = {text}")
        return name

    def record(self, name, element, array):
        array = np.asarray(array, np.int64)
        if array.size > MAX_ELEMENTS:
            raise Unsuitable
        require_exact(array, element)
        self.values.append(Value(name, element, array))
        return self.values[-1]

    def define(self, text, element, array):
        """`$` stands for the type of the result."""
        name = self.emit(text.replace("$", tensor_type(np.shape(array), element)))
        return self.record(name, element, array)

    @contextlib.contextmanager
    def region(self):
        """Gives a list that in the end has the region's text."""
        outer, self.lines, text = self.lines, [], []
        yield text
        text.append("".join(f"\n  {line}" for line in "\n".join(self.lines).splitlines()) + "\n")
        self.lines = outer

    def mark(self, extents, parallel):
        """An attribute by which a transform script finds the next op."""
        self.loops[number := len(self.loops)] = list(zip(extents, parallel, strict=True))
        return f"fuzz.op = {number}"

    # Scalars

    def scalar(self, number, element):
        return self.emit(f"arith.constant {number}{'.0' * is_float(element)} : {element}")

    def convert(self, name, old, new):
        if old == new:
            return name
        if ("index" in (old, new) and is_float(old + new)) or {old, new} == {"f16", "bf16"}:
            middle = "i32" if "index" in (old, new) else "f32"
            return self.convert(self.convert(name, old, middle), middle, new)
        if "index" in (old, new):
            op = "index_cast"
        elif is_float(old) != is_float(new):
            op = "fptosi" if is_float(old) else "sitofp"
        else:
            widens = int(new.lstrip("bfi")) > int(old.lstrip("bfi"))
            op = (["truncf", "extf"] if is_float(old) else ["trunci", "extsi"])[widens]
        return self.emit(f"arith.{op} {name} : {old} to {new}")

    def index(self, number):
        """Half of them are known only at run time."""
        if self.random() < 0.5:
            return self.scalar(number, "index")
        total = self.emit(f"arith.addi %zero, {self.scalar(number, 'i32')} : i32")
        return self.convert(total, "i32", "index")

    # Operands

    def numbers(self, shape):
        return np.random.default_rng(self.generator.getrandbits(32)).integers(-3, 4, shape)

    def shape(self, rank):
        while math.prod(shape := tuple(self.pick(EXTENTS) for _ in range(rank))) > 1024:
            pass
        return shape

    def subject(self, ranks=range(1, 5)):
        """What an op works on, which is mostly a recent result."""
        recent = [x for x in self.values[-3:] if len(x.shape) in ranks]
        if recent and self.random() < 0.8:
            return self.use(recent[-1])
        return self.operand(self.shape(self.pick(ranks)), self.pick(LIKELY_ELEMENTS))

    def use(self, value):
        self.used.add(value.name)
        return value

    def operand(self, shape, element):
        shape = tuple(shape)
        if math.prod(shape) > MAX_ELEMENTS:
            raise Unsuitable
        alike = [x for x in self.values if (x.shape, x.element) == (shape, element)]
        if alike and self.random() < 0.4:
            return self.use(self.pick(alike))
        if not shape or self.random() < 0.1:
            return self.use(self.uniform(shape, element))
        if math.prod(shape) <= MAX_CONSTANT_ELEMENTS and self.random() < 0.15:
            return self.use(self.dense(shape, element))
        return self.use(self.load(shape, element))

    def empty(self, shape, element):
        """Its elements must not be read."""
        name = self.emit(f"tensor.empty() : {tensor_type(shape, element)}")
        return Value(name, element, np.zeros(shape, np.int64))

    def output(self, shape, element):
        """For an op that overwrites all of it."""
        return (self.empty if self.random() < 0.85 else self.operand)(shape, element)

    def initial(self, shape, element):
        """What a reduction starts from."""
        if self.random() < 0.5:
            return self.use(self.uniform(shape, element))
        return self.operand(shape, element)

    def uniform(self, shape, element):
        number, way = self.pick([0, 0, 0, 1, -2]), self.random()
        if way < 0.2:
            text = f"arith.constant dense<{number}{'.0' * is_float(element)}> : $"
        elif way < 0.4:
            text = f"tensor.splat {self.scalar(number, element)} : $"
        else:
            scalar, empty = self.scalar(number, element), self.empty(shape, element)
            text = f"linalg.fill ins({scalar} : {element}) outs({typed(empty)}) -> $"
        return self.define(text, element, np.full(shape, number))

    def dense(self, shape, element):
        array = self.numbers(shape)
        literal = array.astype(float if is_float(element) else int).tolist()
        return self.define(f"arith.constant dense<{literal}> : $", element, array)

    # Memory

    def pointer_type(self, element):
        return f"!block.ptr<{element}>" if self.stage == "block" else "i64"

    def tile(self, shape):
        strides = [self.scalar(math.prod(shape[axis + 1 :]), "i64") for axis in range(len(shape))]
        limits = [self.scalar(extent, "i32") for extent in shape]
        return f"strides[{listed(strides)}] limits[{listed(limits)}]"

    def load(self, shape, element):
        pointer = Value(f"%in{len(self.inputs)}", element, self.numbers(shape))
        self.inputs.append(pointer)
        text = f"block.load_tile {pointer.name} {self.tile(shape)} : {self.pointer_type(element)}"
        return self.define(f"{text} -> $", element, pointer.array)

    def store(self, value):
        pointer, type = f"%out{len(self.outputs)}", self.pointer_type(value.element)
        self.outputs.append(value._replace(name=pointer))
        if value.shape:
            text = f"block.store_tile {pointer}, {value.name} {self.tile(value.shape)}"
            self.lines.append(f"{text} : {type}, {value.type}")
        else:
            scalar = self.emit(f"tensor.extract {value.name}[] : {value.type}")
            self.lines.append(f"block.store {pointer}, {scalar} : {type}, {value.element}")

    def module(self):
        """The kernel takes its inputs, its outputs and the number 0."""
        for value in self.values:
            if value.name not in self.used:
                self.store(value)
        arrays = self.inputs + self.outputs
        numbers = list(range(len(arrays)))
        read, written = numbers[: len(self.inputs)], numbers[len(self.inputs) :]
        parts = [f'"{x.name[1:]}: *{ELEMENTS[x.element].parameter}"' for x in arrays]
        attributes = f"""blockdsl.parameters = [{listed([*parts, '"zero: i32"'])}]"""
        if self.stage == "linalg":
            attributes += f", block.arrays = #block.arrays<read = {read}, written = {written}>"
        arguments = listed(f"{x.name}: {self.pointer_type(x.element)}" for x in arrays)
        body = "".join(f"    {line}\n" for line in "\n".join(self.lines).splitlines())
        return (
            f"module attributes {{{attributes}}} {{\n"
            f"  func.func @kernel({arguments}, %zero: i32) {{\n{body}    return\n  }}\n}}\n"
        )
