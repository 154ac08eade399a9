"""Writes products with adjacent tiles, whose iterations and programs can mostly merge."""

from compiler.fuzz.expressions import along, coordinate
from compiler.fuzz.products import Products


class Neighbours(Products):
    """The programs of a row share their left operand. The grid has the rows, or is flat."""

    def __init__(self, random):
        self.across, self.down = random.choice([1, 2, 3, 4, 5, 7]), random.choice([1, 1, 2])
        self.is_flat = random.random() < 0.4
        programs = max(self.across * self.down - random.choice([0, 0, 1, 2]), 1)
        grid = (programs, 1) if self.is_flat else (self.across, self.down)
        super().__init__(random, [], random.choice([16, 16, 32, 64]), grid, is_large=False)
        self.lines, self.counters = ["pid = tl.program_id(1)"], ["row"]
        self.loads_numbers = False  # a stride that the loop loads could differ in each iteration

    def size(self, tiles, extent):
        return max(tiles * extent - self.pick(0, 0, 8, extent - 1, 3), 0)

    def bound(self, size):
        return self.number(size, max(size - 3, 0), 1) if self.chance(0.7) else None

    def masking(self, axes):
        masking = super().masking(axes)
        return masking[:-1] + "2" if masking and self.chance(0.15) else masking

    def adjacent(self, shape, axis, origin, dtype):
        """A value that broadcasts to `shape`, and that moves along `axis` with `origin`."""
        at, source = f"({origin} + {coordinate(shape, axis)})", self.input(dtype)
        other = coordinate(shape, 1 - axis)
        return self.pick(
            f"tl.load({source} + {at})",
            f"tl.load({source} + {at} // {self.number(self.pick(2, 8, 24))} * 64 + {other})",
            f"tl.load({source} + {origin} * 3 + {other})",
            f"tl.load({source} + {origin})",
            f"(({at} + {other}) % {self.number(3)}).to(tl.{dtype})",
            f"({at} >= {other} * 2).to(tl.{dtype})",
        )

    def changed(self, block, shape, axis, origin, dtype):
        """Mostly keeps the instances side by side along `axis`."""
        match self.random.randrange(10):
            case 0 | 1 | 2:
                return f"({block} {self.pick(*'+*')} {self.adjacent(shape, axis, origin, dtype)})"
            case 3:
                return f"tl.flip({block}, {1 - axis})"
            case 4:
                peak = f"tl.max({block}, {1 - axis}).to(tl.{dtype})"
                return f"({block} - {along(peak, axis, 2)})"
            case 5 if self.chance(0.5):
                return self.arithmetic(shape, dtype, 1, block)
        return block

    def write(self):
        m, n, k = self.extents
        place = "tl.program_id(0)"
        length = self.let(self.number(self.across))
        self.emit(f"row = {f'{place} // {length}' if self.is_flat else 'tl.program_id(1)'}")
        left = self.let(f"{place} % {length} * {n}" if self.is_flat else f"{place} * {n}")
        if self.chance(0.15):
            with self.suite(f"if {self.condition(0)}:"):
                self.emit("return")
        rows = self.axis(f"row * {m}", m, self.size(self.down, m))
        columns = self.axis(left, n, self.size(self.across, n))
        acc = self.let(f"tl.full({(m, n)}, {self.pick(0, 0, 1)}, tl.{self.total})")
        depth = self.size(self.random.randint(2, 7), k)
        lhs, rhs = self.stream(rows, 1, "k", depth), self.stream(columns, 0, "k", depth)
        with self.suite(f"for k in {self.range(f'0, {self.number(depth, 0, 1, 16)}, {k}')}:", "k"):
            a = self.changed(lhs.load(), (m, k), 1, "k", self.element)
            b = self.changed(rhs.load(), (k, n), *self.pick((0, "k"), (1, left)), self.element)
            self.accumulate(acc, a, b)
        for _ in range(self.pick(1, 1, 2)):
            self.store_part(self.changed(acc, (m, n), 1, left, self.total), left)

    def store_part(self, value, left):
        m, n, _ = self.extents
        sizes = self.size(self.down, m), self.size(self.across, n)
        pitch = sizes[1] + self.pick(0, 16 + -sizes[1] % 16)
        out = self.output(self.total, sizes[0] * pitch)
        i, j = f"(row * {m} + {coordinate((m, n), 0)})", f"({left} + {coordinate((m, n), 1)})"
        mask = f"({i} < {self.number(sizes[0])}) & ({j} < {self.number(sizes[1])})"
        write = self.pick("store", "store", "atomic_add")
        self.emit(f"tl.{write}({out} + {i} * {self.number(pitch)} + {j}, {value}, {mask})")
