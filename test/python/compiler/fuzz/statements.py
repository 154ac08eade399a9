"""Writes the statements of a random kernel. Programs store to memory of their own."""

import contextlib
import itertools
import math

from compiler.fuzz.arguments import Array, Constant, Role
from compiler.fuzz.expressions import coordinate
from compiler.fuzz.integers import Integers

MARGIN = 64  # elements around an output, which must stay as they were


class Statements(Integers):
    def __init__(self, random, features, max_elements, grid):
        super().__init__(random, features, max_elements)
        self.grid = grid
        rows = f" + tl.program_id(1) * {grid[0]}" if grid[1] > 1 else ""
        layers = " + tl.program_id(2) * tl.num_programs(0) * tl.num_programs(1)" * (len(grid) > 2)
        self.lines = [f"pid = tl.program_id(0){rows}{layers}"]
        self.level = self.loops = 0
        self.walkers = {}  # blocks of pointers, by name: (shape, dtype)
        self.names = itertools.count()

    def source(self):
        body = "".join(f"    {line}\n" for line in self.lines)
        parameters = [
            f"{name}: tl.constexpr" if isinstance(value, Constant) else name
            for name, value in self.arguments.items()
        ]
        return f"@blockdsl.jit\ndef kernel({', '.join(parameters)}):\n{body}"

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

    def forms(self):
        """The methods that can write a statement here, each as often as it should be chosen."""
        forms = [self.assign, self.assign, self.walk, self.store, self.atomic, self.exchange]
        forms += [self.update] * (2 + 4 * self.level) * bool(self.variables)
        forms += [self.advance] * 4 * bool(self.walkers)
        forms += [self.loop, self.loop, self.branch] * (self.level < 2)
        return forms + [self.leave] * self.loops

    def statements(self, count):
        for _ in range(count):
            self.pick(*self.forms())()

    def kind(self):
        """A shape and a dtype. The shape is often that of a variable, which can then be used."""
        shapes = [shape for shape, _ in self.variables.values()]
        return self.pick(*shapes) if shapes and self.chance(0.6) else self.shape(), self.dtype()

    def assign(self):
        shape, dtype = self.kind()
        self.define(self.value(shape, dtype, self.pick(0, 1, 2)), shape, dtype)

    def long_rows(self):
        """Rows whose length and stride may be whole vectors. Their mask also picks values."""
        shape, dtype = self.pick((1, 512), (2, 256), (4, 128), (8, 64), (3, 176)), self.dtype()
        sizes = [shape[1] - less for less in (1, 4, 8, 8, 8, 12, 16, 24)]
        length, stride = (self.argument("n", self.pick(*sizes), *sizes) for _ in range(2))
        row, column = coordinate(shape, 0), coordinate(shape, 1)
        pointers = f"{self.input(dtype)} + ({row} + pid) * {stride} + {column}"
        mask = self.let(self.pick(f"{column} < {length}", f"{length} > {column}"))
        self.define(f"tl.where({mask}, tl.load({pointers}, {mask}, 0) + 1, 2)", shape, dtype)
        if self.chance(0.5):
            self.define(self.reduce_whole((), dtype, 0), (), dtype)

    def need_variable(self):
        if not self.variables:
            shape, dtype = self.kind()
            self.define(self.value(shape, dtype, 0), shape, dtype)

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
        self.keep(self.load(shape, dtype, 1, name), shape, dtype)

    def keep(self, value, shape, dtype):
        """Makes sure that a value reaches an output, even from inside a loop or a branch."""
        totals = [total for total, (its, _) in self.variables.items() if its == shape]
        if self.level == 0:
            self.define(value, shape, dtype)
        elif totals:
            total = self.pick(*totals)
            self.emit(f"{total} += {self.convert(value, dtype, self.variables[total][1])}")
        else:
            self.store(self.define(value, shape, dtype))

    def output(self, dtype, size):
        origin = MARGIN + self.pick(0, 0, 0, 0, 1, 2)
        return self.argument("out", Array(dtype, size + 2 * MARGIN, origin, Role.OUTPUT))

    def region(self, shape, dtype):
        """A function that gives pointers to a new output: the same memory, in varying orders."""
        strides, span = self.strides(shape)
        start = f"{self.output(dtype, span * math.prod(self.grid))} + pid * {self.number(span)}"
        return lambda: self.arranged(start, shape, strides)

    def arranged(self, start, shape, strides):
        """Pointers to each element of a tile, perhaps reversed or turned along some axes."""

        def term(axis):
            at, extent = coordinate(shape, axis), shape[axis]
            turned = f"(({at} + {self.pick(1, 4, 'pid')}) % {self.number(extent)})"
            at = self.pick(at, at, at, at, at, f"({extent - 1} - {at})", turned)
            return f"{at} * {self.number(strides[axis])}"

        return " + ".join([start, *map(term, range(len(shape)))])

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

    def ordering(self):
        return self.pick("", ", sem='relaxed'")

    def atomic(self):
        shape, dtype = self.kind()[0], self.pick("int32", "uint32", "int64", "float32", "float64")
        name, value = self.pick("add", "add", "max", "min"), self.value(shape, dtype, 1)
        sem = self.ordering()
        if self.chance(0.4):
            pointers = self.region(shape, dtype)()
            self.define(f"tl.atomic_{name}({pointers}, {value}{sem})", shape, dtype)
        else:
            at = f"({self.value(shape, 'int32', 0)} {self.pick('% 16', '& 15')})"
            bins = f"{self.output(dtype, 32)} + 16 + {at}"
            self.emit(f"tl.atomic_{name}({bins}, {value}{self.maybe_mask(shape)}{sem})")

    def range(self, bounds):
        if self.chance(0.7):
            return f"range({bounds})"
        return f"tl.range({bounds}, num_stages={self.pick(1, 1, 1, 2, 2, 3, 4, 6)})"

    def short_loop(self):
        counter = f"i{next(self.names)}"
        trips = self.number(self.pick(0, 2, 2, 3), 1)
        return self.suite(f"for {counter} in {self.range(trips)}:", counter)

    @contextlib.contextmanager
    def last_value(self, counter, is_wanted):
        """Goes around a loop, and keeps what its variable holds afterwards."""
        if is_wanted:
            self.emit(f"{counter} = {self.pick('-7', 'pid - 7')}")
        yield
        if is_wanted:
            self.keep(f"tl.cast({counter}, tl.int32)", (), "int32")

    def loop(self, is_read_afterwards=False):
        counter, trips = f"i{next(self.names)}", self.pick(0, 1, 2, 3, 3, 5)
        start, step = self.pick(0, 0, 0, 2, -3), self.pick(1, 1, 1, 2, 16, -1, -3)
        end = self.number(start + trips * step, 0, 1) + self.pick("", "", " + pid % 3")
        if self.chance(0.4):
            self.walk()
        if not is_read_afterwards and self.chance(0.2):
            self.emit(f"{counter} = pid % 2")
            with self.suite(f"while {counter} < {self.number(trips, 0, 1)}:", counter):
                self.emit(f"{counter} += 1")
                self.statements(self.pick(1, 2))
        else:
            header = f"for {counter} in {self.range(f'{start}, {end}, {self.number(step, 1)}')}:"
            with self.last_value(counter, is_read_afterwards), self.suite(header, counter):
                self.statements(self.pick(1, 1, 2, 3))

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
