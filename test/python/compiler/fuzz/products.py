"""Writes loops that feed dots, in the forms that take wgmma, TMA, cp.async and clusters."""

from compiler.fuzz.expressions import along
from compiler.fuzz.statements import Statements


class Products(Statements):
    def __init__(self, random, rows, grid):
        super().__init__(random, rows * 64, grid)
        self.m = rows
        self.n, self.k = self.pick(16, 32, 32, 40, 64, 64), self.pick(16, 32, 32, 48, 64)
        self.extents = [self.m, self.n, self.k]
        self.element = self.pick(*["float16"] * 4, "bfloat16", "bfloat16", "float32", "int8")
        self.total = "int32" if self.element == "int8" else "float32"
        self.tidy = self.chance(0.6)  # whether to leave out most of what TMA cannot do

    def rarely(self):
        return self.chance(0.02 if self.tidy else 0.2)

    def size(self, tiles, extent):
        """The size of an axis of the matrices, whose last tile may be partial."""
        return max(tiles * extent - self.pick(0, 0, 16, 16, 0 if self.tidy else 3), 0)

    def axis(self, origin, extent, size):
        """The coordinates of a tile along one axis, their bound if they have one, and the size."""
        at = f"({origin} + tl.arange(0, {extent}))"
        if size and self.rarely():
            return f"({at} % {self.number(size)})", None, size
        if self.rarely():
            return f"({at} + tl.load({self.input('int32')} + {at}))", None, size
        if self.rarely():
            at = f"({at} - {self.pick(1, 16)})"
        return at, self.number(size) if self.chance(0.7) else None, size

    def matrix(self, *axes):
        """A tile's pointers, the other arguments of its load, and the strides."""
        outer = self.pick(0, 0, 1)
        pitch = axes[1 - outer][2] + 16
        pitch += self.pick(1, 2, 4, 8) if self.rarely() else -pitch % 16
        strides = [self.number(pitch if axis == outer else 1) for axis in range(2)]
        name = self.input(self.element)
        if self.tidy:
            self.arguments[name] = (array := self.arguments[name])._replace(
                origin=array.origin // 16 * 16
            )
        terms, bounds = [name, self.pick("0", "0", "4096", "pid // 2 * 64")], []
        for axis, (at, bound, _) in enumerate(axes):
            terms.append(f"{along(at, axis, 2)} * {strides[axis]}")
            bounds += [f"({along(at, axis, 2)} < {bound})"] if bound else []
        if self.rarely():
            bounds.append(self.condition(0))
        rest = f", {' & '.join(bounds)}, {int(self.rarely())}" if bounds else ""
        return " + ".join(terms), rest, strides

    def stream(self, fixed, axis, start, size):
        """A function that writes the load of an operand whose `axis` moves with `start`."""
        carried, bound = self.chance(0.5), self.number(size) if self.chance(0.7) else None
        moving = f"tl.arange(0, {self.k})"
        at = moving if carried else f"({start} + {moving})"
        limit = f"{bound} - {start}" if carried and bound else bound
        pointers, rest, strides = self.matrix(*[(at, limit, size), fixed][:: 1 - 2 * axis])
        if carried:
            pointers = self.let(pointers, "p")

        def load():
            tile = self.let(f"tl.load({pointers}{rest})")
            if carried:
                self.emit(f"{pointers} += {self.k} * {strides[axis]}")
            return tile

        return load

    def touched(self, tile, shape):
        return self.arithmetic(shape, self.element, 0, tile) if self.chance(0.12) else tile

    def accumulate(self, acc, a, b):
        self.emit(self.pick(f"{acc} = tl.dot({a}, {b}, {acc})", f"{acc} += tl.dot({a}, {b})"))

    def product(self):
        m, n, k = self.extents
        rows = self.axis(f"tl.program_id(0) * {m}", m, self.size(self.grid[0], m))
        columns = self.axis(f"tl.program_id(1) * {n}", n, self.size(self.grid[1], n))
        start, depth = f"k{next(self.names)}", self.size(self.pick(0, 1, 2, 3, 4, 5, 6), k)
        first = f"tl.full({(m, n)}, {self.pick(0, 0, 0, 1)}, tl.{self.total})"
        first = self.value((m, n), self.total, 0) if self.chance(0.15) else first
        acc = self.define(first, (m, n), self.total)
        write = self.chained if self.chance(0.4) else self.plain
        body = write(acc, rows, columns, start, depth)
        end = self.number(depth) + self.pick("", "", "", f" - tl.program_id(0) * {k}")
        stages = self.pick("", "", "", f", num_stages={self.pick(1, 2, 3)}")
        with self.suite(f"for {start} in tl.range(0, {end}, {k}{stages}):", start):
            body()
            if self.chance(0.15):
                self.statements(1)
        return acc

    def plain(self, acc, rows, columns, start, depth):
        lhs, rhs = self.stream(rows, 1, start, depth), self.stream(columns, 0, start, depth)
        second = self.chance(0.2) and self.stream(columns, 0, start, depth)
        shape, dtype = self.variables[acc]
        other = second and self.pick(acc, self.define(acc, shape, dtype))
        sums = self.chance(0.15) and self.define(
            f"tl.full(({self.m},), 0, tl.int32)", shape[:1], "int32"
        )

        def body():
            a, b = self.touched(lhs(), (self.m, self.k)), self.touched(rhs(), (self.k, self.n))
            if self.chance(0.1):
                with self.suite(f"if {self.condition(0)}:"):
                    self.accumulate(acc, a, b)
            else:
                self.accumulate(acc, a, b)
            if second:
                self.accumulate(other, a, second())
            if sums:
                self.emit(f"{sums} += tl.sum({a}.to(tl.int32), 1)")

        return body

    def chained(self, acc, rows, columns, start, depth):
        """As in attention: a fixed tile times a stream, and the outcome times another stream."""
        m, k, width = self.m, self.k, self.pick(16, 32, 64)
        inner = self.axis("0", width, width)
        query = self.let("tl.load({}{})".format(*self.matrix(rows, inner)))
        keys, values = self.stream(inner, 1, start, depth), self.stream(columns, 0, start, depth)
        peak, mass = (
            self.define(f"tl.full(({m},), 0, tl.{self.total})", (m,), self.total) for _ in "ab"
        )

        def body():
            scores = self.let(f"tl.dot({query}, {keys()})")
            if self.chance(0.3):
                self.emit(f"{scores} = tl.where({self.mask((m, k), 0)}, {scores}, 0)")
            if self.chance(0.6):
                higher = self.let(f"tl.maximum({peak}, tl.max({scores}, 1))")
                scale = self.let(f"tl.where({higher} > {peak}, -1, 1).to(tl.{self.total})")
                self.emit(f"{scores} -= {higher}[:, None]")
                self.emit(f"{peak}, {mass} = {higher}, {mass} * {scale}")
                self.emit(f"{acc} *= {scale}[:, None]")
            if self.chance(0.6):
                self.emit(f"{mass} += tl.sum({scores}, 1)")
            self.accumulate(acc, f"{scores}.to(tl.{self.element})", values())

        return body

    def store_tile(self, acc):
        """Stores this program's part of one matrix."""
        dtype = self.pick(self.total, self.element)
        sizes = [self.size(tiles, n) for tiles, n in zip(self.grid, self.extents, strict=False)]
        pitch = self.number(sizes[1])
        out = self.output(dtype, sizes[0] * sizes[1])
        i = self.let(f"tl.program_id(0) * {self.m} + tl.arange(0, {self.m})[:, None]")
        j = self.let(f"tl.program_id(1) * {self.n} + tl.arange(0, {self.n})[None, :]")
        mask = f"({i} < {self.number(sizes[0])}) & ({j} < {pitch})"
        self.emit(f"tl.store({out} + {i} * {pitch} + {j}, {acc}.to(tl.{dtype}), {mask})")

    def write(self):
        if self.chance(0.15):
            self.statements(1)
        if self.chance(0.2):
            counter = f"i{next(self.names)}"
            loop = f"for {counter} in range({self.number(self.pick(0, 2, 3))}):"
            branch = f"if {self.condition(0)}:"
            with self.suite(loop, counter) if self.chance(0.6) else self.suite(branch):
                self.product()
                self.store_variables()
        for _ in range(self.pick(1, 1, 1, 1, 1, 2)):
            acc = self.product()
            self.statements(self.pick(0, 0, 0, 1))
            if self.chance(0.7):
                self.store_tile(acc)
                del self.variables[acc]
        self.store_variables()
