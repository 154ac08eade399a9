"""Writes the statements of a random kernel. Programs store to memory of their own."""

import contextlib
import itertools
import math

from compiler.fuzz.expressions import Array, Expressions, coordinate

MARGIN = 64  # elements around an output, which must stay as they were


class Statements(Expressions):
    def __init__(self, random, max_elements, grid):
        super().__init__(random, max_elements)
        self.grid = grid
        self.lines = [f"pid = tl.program_id(0) + tl.program_id(1) * {grid[0]}"]
        self.level = self.loops = 0
        self.walkers = {}  # blocks of pointers, by name: (shape, dtype)
        self.names = itertools.count()

    def source(self):
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"def kernel({', '.join(self.arguments)}):\n{body}"

    def emit(self, line):
        self.lines.append("    " * self.level + line)

    def let(self, text, prefix="t"):
        name = f"{prefix}{next(self.names)}"
        self.emit(f"{name} = {text}")
        return name

    def define(self, text, shape, dtype):
        name = self.let(text, "v")
        self.variables[name] = shape, dtype
        return name

    @contextlib.contextmanager
    def suite(self, header, counter=None):
        self.emit(header)
        saved = dict(self.variables), dict(self.walkers), list(self.counters), self.loops
        self.level += 1
        if counter:
            self.counters += [counter] * 2
            self.loops += 1
        yield
        self.level -= 1
        self.variables, self.walkers, self.counters, self.loops = saved

    def statements(self, count):
        for _ in range(count):
            forms = [self.assign, self.assign, self.walk, self.store, self.atomic, self.exchange]
            forms += [self.update] * (2 + 4 * self.level) * bool(self.variables)
            forms += [self.advance] * 4 * bool(self.walkers)
            forms += [self.loop, self.loop, self.branch] * (self.level < 2)
            forms += [self.leave] * self.loops
            self.pick(*forms)()

    def kind(self):
        """A shape and a dtype. The shape is often that of a variable, which can then be used."""
        shapes = [shape for shape, _ in self.variables.values()]
        return self.pick(*shapes) if shapes and self.chance(0.6) else self.shape(), self.dtype()

    def assign(self):
        shape, dtype = self.kind()
        self.define(self.value(shape, dtype, self.pick(0, 1, 2)), shape, dtype)

    def update(self):
        name = self.pick(*self.variables)
        shape, dtype = self.variables[name]
        twins = [other for other, kind in self.variables.items() if kind == (shape, dtype)]
        if (twin := self.pick(*twins)) != name and self.chance(0.4):
            self.emit(f"{name}, {twin} = {twin}, {name}")
        elif self.chance(0.7):
            self.emit(f"{name} = {self.arithmetic(shape, dtype, 1, name)}")
        else:
            self.emit(f"{name} = {self.value(shape, dtype, 2)}")

    def walk(self):
        shape, dtype = self.kind()
        self.walkers[self.let(self.pointers(shape, dtype), "p")] = shape, dtype

    def advance(self):
        name = self.pick(*self.walkers)
        shape, dtype = self.walkers[name]
        steps = [self.shift(), self.shift(), *(coordinate(shape, i) for i in range(len(shape)))]
        self.emit(f"{name} += {self.pick(*steps)}")
        loaded = self.load(shape, dtype, 1, name)
        totals = [total for total, (its, _) in self.variables.items() if its == shape]
        if totals:
            total = self.pick(*totals)
            self.emit(f"{total} += {self.convert(loaded, dtype, self.variables[total][1])}")
        else:
            self.store(self.define(loaded, shape, dtype))

    def output(self, dtype, size):
        origin = MARGIN + self.pick(0, 0, 0, 0, 1, 2)
        return self.argument("out", Array(dtype, size + 2 * MARGIN, origin, False))

    def region(self, shape, dtype):
        """A function that gives pointers to a new output: the same memory, in varying orders."""
        strides, span = self.strides(shape)
        start = f"{self.output(dtype, span * math.prod(self.grid))} + pid * {self.number(span)}"

        def term(axis):
            at, extent = coordinate(shape, axis), shape[axis]
            turned = f"(({at} + {self.pick(1, 4, 'pid')}) % {self.number(extent)})"
            at = self.pick(at, at, at, at, at, f"({extent - 1} - {at})", turned)
            return f"{at} * {self.number(strides[axis])}"

        return lambda: " + ".join([start, *map(term, range(len(shape)))])

    def maybe_mask(self, shape):
        return f", {self.mask(shape, 1)}" if self.chance(0.4) else ""

    def store(self, name=None):
        shape, dtype = self.variables[name] if name else self.kind()
        value = name or self.operand(shape, dtype, 2)
        self.emit(f"tl.store({self.region(shape, dtype)()}, {value}{self.maybe_mask(shape)})")

    def exchange(self):
        """Stores a block and loads it back, which needs a barrier if other threads load it."""
        shape, dtype = self.kind()
        pointers = self.region(shape, dtype)
        self.emit(f"tl.store({pointers()}, {self.value(shape, dtype, 1)}{self.maybe_mask(shape)})")
        if self.chance(0.3):
            self.emit("tl.debug_barrier()")
        self.define(f"tl.load({pointers()})", shape, dtype)

    def atomic(self):
        shape, dtype = self.kind()[0], self.pick("int32", "uint32", "int64", "float32", "float64")
        name, value = self.pick("add", "add", "max", "min"), self.value(shape, dtype, 1)
        sem = self.pick("", ", sem='relaxed'")
        if self.chance(0.4):
            pointers = self.region(shape, dtype)()
            self.define(f"tl.atomic_{name}({pointers}, {value}{sem})", shape, dtype)
        else:
            bins = f"{self.output(dtype, 32)} + 16 + {self.value(shape, 'int32', 0)} % 16"
            self.emit(f"tl.atomic_{name}({bins}, {value}{self.maybe_mask(shape)}{sem})")

    def loop(self):
        counter, trips = f"i{next(self.names)}", self.pick(0, 1, 2, 3, 3, 5)
        start, step = self.pick(0, 0, 0, 2, -3), self.pick(1, 1, 1, 2, 16, -1, -3)
        end = self.number(start + trips * step) + self.pick("", "", " + pid % 3")
        if self.chance(0.5):
            self.walk()
        if self.chance(0.2):
            self.emit(f"{counter} = pid % 2")
            with self.suite(f"while {counter} < {self.number(trips)}:", counter):
                self.emit(f"{counter} += 1")
                self.statements(self.pick(1, 2))
        else:
            with self.suite(
                f"for {counter} in range({start}, {end}, {self.number(step)}):", counter
            ):
                self.statements(self.pick(1, 2, 3))

    def branch(self):
        with self.suite(f"if {self.condition()}:"):
            self.statements(self.pick(1, 2))
            if self.chance(0.1):
                self.emit("return")
        if self.chance(0.5):
            with self.suite("else:"):
                self.statements(1)

    def leave(self):
        with self.suite(f"if {self.condition()}:"):
            self.emit(self.pick("break", "break", "continue"))

    def store_variables(self):
        for name in list(self.variables):
            self.store(name)
