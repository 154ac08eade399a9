"""Writes random expressions of a wanted shape and dtype, as text."""

import math

from compiler.fuzz.arguments import Array, Role
from compiler.fuzz.numpy_values import DTYPES

EXTENTS = [1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 17, 24, 32, 32, 33, 40, 64, 64, 80, 128, 176, 256]
COMMON_DTYPES = [*DTYPES, *["float32", "float16", "int32"] * 3]
INPUT_SIZE, INPUT_ORIGIN = 2**17, 2**14


def along(text, axis, rank):
    """A 1-D block, laid along one axis of `rank`."""
    index = ", ".join(":" if other == axis else "None" for other in range(rank))
    return f"{text}[{index}]" if rank > 1 else text


def coordinate(shape, axis):
    return along(f"tl.arange(0, {shape[axis]})", axis, len(shape))


def replace(shape, axis, *extents):
    return (*shape[:axis], *extents, *shape[axis + 1 :])


class Expressions:
    def __init__(self, random, features, max_elements):
        self.random, self.features, self.max_elements = random, features, max_elements
        self.arguments = {}  # name: an integer or an Array
        self.alternatives = {}  # name: what another launch may pass in its place
        self.variables = {}  # name: (shape, dtype)
        self.counters = ["pid"]  # small run-time integers
        self.extents = random.choices(EXTENTS, k=4)
        self.loads_numbers = self.chance(0.2)  # strides, limits and offsets, aligned or not

    def chance(self, probability):
        return self.random.random() < probability

    def wants(self, feature, probability):
        return feature in self.features and self.chance(probability)

    def pick(self, *choices):
        return self.random.choice(choices)

    def dtype(self):
        return self.pick(*COMMON_DTYPES)

    def extent(self, limit):
        return self.pick(*[n for n in self.extents if n <= limit] or [max(1, min(limit, 3))])

    def shape(self):
        shape = []
        for _ in range(self.pick(0, 1, 1, 1, 2, 2, 2, 2, 2, 3)):
            shape.append(self.extent(self.room(shape)))
        return tuple(self.random.sample(shape, len(shape)))

    def room(self, shape):
        return self.max_elements // math.prod(shape)

    def argument(self, prefix, value, *alternatives):
        name = f"{prefix}{len(self.arguments)}"
        self.arguments[name] = value
        if alternatives:
            self.alternatives[name] = alternatives
        return name

    def number(self, value, *alternatives):
        """A literal, an argument or a loaded scalar with that value."""
        if self.loads_numbers and value in Role.NUMBERS.value and self.chance(0.4):
            table = Array("int32", len(Role.NUMBERS.value), 0, Role.NUMBERS)
            self.arguments.setdefault("numbers", table)
            return f"tl.load(numbers + {value})"
        return self.argument("n", value, *alternatives) if self.chance(0.5) else str(value)

    def input(self, dtype):
        origin = INPUT_ORIGIN + self.pick(0, 0, 0, 0, 0, 1, 2, 4)
        self.arguments.setdefault(f"in_{dtype}", Array(dtype, INPUT_SIZE, origin, Role.INPUT))
        return f"in_{dtype}"

    def shift(self):
        """A scalar that may be negative."""
        step = self.pick(1, 2, 3, 4, 8, 16, 16, 32, -1, -5, -16)
        moving = f"{self.pick(*self.counters)} * {self.number(step, 0, 1, 3, 16, -16)}"
        if step % 4 == 0 and self.chance(0.15):
            moving = f"tl.multiple_of({moving}, {abs(step)})"
        return self.pick(moving, moving, str(step))

    def promised(self, shape, axis):
        """A coordinate with a true promise about its runs."""
        at, run = f"tl.arange(0, {shape[axis]})", math.gcd(shape[axis], self.pick(4, 8, 16))
        start = f"{self.pick(*self.counters)} * {self.number(run * self.pick(1, 3))}"
        gapped = f"{start} + {at} + {at} // {self.number(run)} * {self.number(2 * run)}"
        promise = self.pick(
            f"tl.max_contiguous(tl.multiple_of({start} + {at}, {run}), {run})",
            f"tl.max_contiguous(tl.multiple_of({gapped}, {run}), {run})",
            f"tl.max_contiguous({gapped} + 1, {run})",
            f"tl.max_constancy({at} // {self.number(run)}, {run})",
        )
        return along(promise, axis, len(shape))

    def strides(self, shape):
        """Strides under which no two elements meet, and the size that they span."""
        order = list(reversed(range(len(shape))))
        if self.chance(0.3):
            self.random.shuffle(order)
        strides, span = [0] * len(shape), self.pick(1, 1, 1, 1, 1, 2)
        for axis in order:
            strides[axis], span = span, span * shape[axis]
            span += self.pick(0, 0, -span % 16, -span % 16, 1, 4)
        return strides, span

    def position(self, shape, axis):
        """A coordinate, perhaps moved, wrapped, repeated, reversed or looked up."""
        at, by = coordinate(shape, axis), self.pick(2, 3, 4, 8, 16, 24, shape[axis])
        match self.random.randrange(14):
            case 0 | 1:
                return f"(({at} + {self.shift()}) % {self.number(by)})"
            case 2:
                at = at if self.chance(0.5) else f"({at} + {self.shift()})"
                return f"({at} // {self.number(by)})"
            case 3:
                return f"({self.shift()} - {at})"
            case 4:
                table = f"tl.load({self.input('int32')} + {self.shift()} + {at})"
                return self.pick(table, f"({at} + {table} * {by})")
            case 5:
                return f"({at} + {self.shift()}).to(tl.int64)"
            case 6 | 7:
                return f"({at} + {self.shift()})"
            case 8:
                clamp = f"tl.minimum({at}, {self.number(by)})"
                return self.pick(
                    clamp, f"({at} ^ {by})", f"({at} // {by} * {2 * by} + {at} % {by})"
                )
            case 9 if shape[axis] % 2 == 0:
                return self.promised(shape, axis)
        return at

    def pointers(self, shape, dtype):
        terms = [self.shift()] if self.chance(0.6) else []
        for axis, stride in enumerate(self.strides(shape)[0]):
            stride *= self.pick(*[1] * 12, 0, -1)
            terms.append(f"{self.position(shape, axis)} * {self.number(stride)}")
        offsets = " + ".join(terms) or "0"
        return f"{self.input(dtype)} + {self.pick(offsets, f'({offsets})')}"

    def condition(self, depth=1):
        """A scalar that is true or false."""
        if depth > 0 and self.chance(0.3):
            return f"({self.value((), self.dtype(), depth)} > {self.pick(0, 1)})"
        counter, comparison = self.pick(*self.counters), self.pick("<", ">=", "==", "!=")
        left = self.pick(counter, f"{counter} % 2")
        return f"({left} {comparison} {self.number(self.pick(0, 1, 2))})"

    def mask(self, shape, depth):
        """Booleans that broadcast to `shape`."""
        if not shape or self.chance(0.1):
            return self.condition(depth)
        axis, other = self.random.randrange(len(shape)), self.random.randrange(len(shape))
        at, extent = coordinate(shape, axis), shape[axis]
        limit = self.pick(self.random.randint(-1, extent + 1), extent // 16 * 16, extent // 2)
        match self.random.randrange(12):
            case 0 | 1 | 2:
                joint = self.pick("&", "&", "&", "|")
                return f"({self.mask(shape, depth)} {joint} {self.mask(shape, 0)})"
            case 3:
                return f"(~{self.mask(shape, depth)})"
            case 4:
                return f"({at} + {self.shift()} >= {coordinate(shape, other)})"
            case 5:
                return f"({self.value(shape, self.dtype(), depth - 1)} > {self.pick(0, 1)})"
            case 6 | 7:
                at = self.position(shape, axis)
            case 8:
                return f"({self.number(limit)} - {self.shift()} > {at})"
        comparison = self.pick("<", "<", "<", "<", "<=", ">", ">=", "!=")
        return f"({at} {comparison} {self.number(limit, -1, 0, 1, 5, 16)})"

    def load(self, shape, dtype, depth, pointers=None):
        parts = [pointers or self.pointers(shape, dtype)]
        if self.chance(0.6):
            parts.append(self.mask(shape, depth))
            parts.append(self.operand(shape, dtype, 0) if self.chance(0.2) else self.pick(*"002"))
        return f"tl.load({', '.join(parts)})"

    def convert(self, text, source, dtype):
        if "float" in source and "int" in dtype:
            text = f"{text}.to(tl.int32)"
        elif "int" in source and "float" in dtype:
            text = f"({text} % 5)"
        return text if source == dtype else f"{text}.to(tl.{dtype})"

    def value(self, shape, dtype, depth):
        known = [name for name, (its, _) in self.variables.items() if its == shape]
        if known and self.chance(0.85 if depth <= 0 else 0.2):
            name = self.pick(*known)
            return self.convert(name, self.variables[name][1], dtype)
        if depth <= 0:
            return self.leaf(shape, dtype)
        forms = [self.arithmetic] * 4 + [self.load, self.select, self.cast]
        forms += [self.reduce] * 2 * (len(shape) < 3)
        forms += [self.scan, self.rearrange, self.rearrange] * bool(shape)
        forms += [self.dot] * 2 * (len(shape) > 1)
        return self.pick(*forms)(shape, dtype, depth - 1)

    def leaf(self, shape, dtype):
        if self.chance(0.85):
            return self.load(shape, dtype, 0)
        terms = [self.pick(*self.counters), *(self.position(shape, i) for i in range(len(shape)))]
        return self.convert(f"({' + '.join(terms)}).to(tl.int32)", "int32", dtype)

    def operand(self, shape, dtype, depth):
        """A value that broadcasts to `shape`."""
        if not shape or self.chance(0.5):
            return self.value(shape, dtype, depth)
        if self.chance(0.25):
            return self.value((), dtype, depth)
        axis = self.random.randrange(len(shape))
        return f"tl.expand_dims({self.value(replace(shape, axis), dtype, depth)}, {axis})"

    def arithmetic(self, shape, dtype, depth, x=None):
        x = x or self.value(shape, dtype, depth)
        if "int" in dtype and self.chance(0.25):
            return f"({x} {self.pick('//', '%', '<<', '>>')} {self.pick(1, 2, 3, 4, 7)})"
        if self.chance(0.15):
            return self.pick(f"tl.abs({x})", f"(2 - {x})", f"({x} * 2)")
        y = self.operand(shape, dtype, depth)
        if self.chance(0.2):
            return f"tl.{self.pick('maximum', 'minimum')}({x}, {y}).to(tl.{dtype})"
        return f"({x} {self.pick(*'++--*', *'&|^' * ('int' in dtype))} {y})"

    def select(self, shape, dtype, depth):
        x, y = self.value(shape, dtype, depth), self.operand(shape, dtype, depth)
        return f"tl.where({self.mask(shape, depth)}, {x}, {y})"

    def cast(self, shape, dtype, depth):
        source = self.dtype()
        return self.convert(self.value(shape, source, depth), source, dtype)

    def reduce_whole(self, shape, dtype, depth):
        """A scalar from all of a matrix, spread over `shape`."""
        matrices = [its for its, _ in self.variables.values() if len(its) > 1]
        rows = self.pick(2, 4, 8, 16)
        whole = self.pick((rows, self.extent(self.room((rows,)))), *matrices)
        name = self.pick("sum", "sum", "max", "min")
        total = f"tl.{name}({self.value(whole, dtype, depth)}, None).to(tl.{dtype})"
        return f"tl.broadcast_to({total}, {shape})" if shape else total

    def reduce(self, shape, dtype, depth):
        if len(shape) < 2 and self.chance(0.3):
            return self.reduce_whole(shape, dtype, depth)
        axis = self.random.randint(0, len(shape))
        whole = (*shape[:axis], self.extent(self.room(shape)), *shape[axis:])
        for known, _ in self.variables.values():
            if len(known) == len(whole) and replace(known, axis) == shape:
                whole = known
        name = self.pick("sum", "sum", "max", "min", "argmax", "argmin", "xor_sum")
        source = "int32" if name == "xor_sum" else dtype
        x = self.value(whole, source, depth)
        if self.chance(0.1):
            at = f"{self.pick(*self.counters)} * 0 + {self.random.randrange(whole[axis])}"
            return self.convert(f"{x}[{':, ' * axis}{at}]", source, dtype)
        if name in ("sum", "max", "min"):
            return f"tl.{name}({x}, {axis}).to(tl.{dtype})"
        return self.convert(f"tl.{name}({x}, {axis}).to(tl.int32)", "int32", dtype)

    def scan(self, shape, dtype, depth):
        x, axis = self.value(shape, dtype, depth), self.random.randrange(len(shape))
        if shape[axis] <= 8 and self.chance(0.2):
            return f"tl.sort({x}, {axis})"
        return f"tl.cumsum({x}, {axis}, reverse={self.chance(0.3)}).to(tl.{dtype})"

    def rearrange(self, shape, dtype, depth):
        axis = self.random.randrange(len(shape))
        extent = shape[axis]

        def resized(*extents):
            return self.value(replace(shape, axis, *extents), dtype, depth)

        match self.random.randrange(8):
            case 0 | 1 if len(shape) > 1:
                order = tuple(self.random.sample(range(len(shape)), len(shape)))
                source = tuple(shape[order.index(i)] for i in range(len(shape)))
                return f"tl.permute({self.value(source, dtype, depth)}, {order})"
            case 2:
                source = self.pick(shape[::-1], (math.prod(shape),))
                return f"tl.reshape({self.value(source, dtype, depth)}, {shape})"
            case 3 if extent > 1:
                cut = self.pick(extent // 2, self.random.randrange(1, extent))
                return f"tl.cat({resized(cut)}, {resized(extent - cut)}, dim={axis})"
            case 4:
                whole = self.extent(self.room(replace(shape, axis)))
                at = f"(tl.abs({self.value(shape, 'int32', 0)} % {whole}))"
                return f"tl.gather({resized(whole)}, {at}, {axis})"
            case 5:
                return f"tl.flip({resized(extent)}, {axis})"
            case 6:
                return f"tl.broadcast_to({resized(1)}, {shape})"
        start, step = self.pick(0, 1, 8, extent), self.pick(1, 1, 2)
        if self.room(shape) < 3:
            start, step = min(start, 1), 1
        end = start + extent * step
        return f"{resized(end + self.pick(0, 0, 1))}[{':, ' * axis}{start}:{end}:{step}]"

    def dot(self, shape, dtype, depth):
        *batch, m, n = shape
        k = self.extent(min(self.room((*batch, max(m, n))), 64))
        source = self.pick("float16", "float16", "bfloat16", "float32", "int8")
        a, b = self.value((*batch, m, k), source, depth), self.value((*batch, k, n), source, depth)
        result = "int32" if source == "int8" else "float32"
        acc = f", {self.value(shape, result, 0)}" if self.chance(0.4) else ""
        return self.convert(f"tl.dot({a}, {b}{acc})", result, dtype)
