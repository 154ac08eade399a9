"""Writes products whose neighbouring programs often share a right operand, but end apart."""

from compiler.fuzz.expressions import coordinate
from compiler.fuzz.products import Axis, Products


class Uneven(Products):
    """Each program has its own rows. Which matrix it multiplies them by depends on a key."""

    def __init__(self, random):
        grid = random.choice([2, 3, 5, 6, 9]), random.choice([1, 1, 2])
        super().__init__(random, [], random.choice([16, 16, 16, 32, 8]), grid, is_large=False)
        self.lines, self.counters = ["pid = tl.program_id(1)"], ["pid"]
        self.loads_numbers, self.tidy = False, True

    def key(self):
        """A small number that neighbours may have in common."""
        match self.random.randrange(5):
            case 0:
                return "0"
            case 1:
                return self.let(f"tl.abs(tl.load({self.input('int32')} + place // 2)) % 2")
            case 2:
                self.emit("found = pid * 0")
                with self.suite(f"while (found + 1) * {self.number(self.pick(2, 3, 5))} <= place:"):
                    self.emit("found += 1")
                return "found"
        return self.let(f"(place + {self.pick(0, 1)}) // {self.number(self.pick(1, 3, 4), 2)}")

    def end(self):
        rising = f"place * {self.pick(1, 3, 8, self.k)} + {self.number(self.pick(0, 5, 40), -9)}"
        return self.let(
            self.pick(
                rising,
                f"tl.minimum({rising}, {self.number(3 * self.k, 1)})",
                f"{self.number(4 * self.k)} - place * {self.pick(5, self.k)}",
                f"tl.load({self.input('int32')} + place) * 7 + {2 * self.k}",
                self.number(2 * self.k + 3),
            )
        )

    def shared(self, fixed, axis, key, end):
        """Writes the load of a tile that only its mask may set apart from the neighbours'."""
        at = f"(k + tl.arange(0, {self.k}))"
        bound = self.pick(end, end, end, f"{end} - 2", f"place + {self.k}", None)
        masked = [Axis(at, bound, 256, self.k), fixed][:: 1 - 2 * axis]
        if self.chance(0.4):
            at = f"({at} + tl.load({self.input('int32')} + {at} // 16) * 16)"
        axes = [Axis(at, None, 256, self.k), fixed][:: 1 - 2 * axis]
        matrix, masking = self.matrix(axes), self.masking(masked)
        masking = masking[:-1] + "2" if masking and self.chance(0.15) else masking
        tile = self.let(f"tl.load({matrix.start} + {key} * 64 + {matrix.offsets(axes)}{masking})")
        return self.pick(
            tile, tile, tile, f"({tile} + 1)", f"({tile} * (k % 3).to(tl.{self.element}))"
        )

    def own(self, width, start="0"):
        """The pointers of a block with the program's rows."""
        shape, repeat = (self.m, width), self.pick(1, 1, 4)
        rows = f"(place * {self.m // repeat} + {coordinate(shape, 0)} // {repeat})"
        return f"{rows} * {self.number(width + 16)} + {start} + {coordinate(shape, 1)}"

    def write(self):
        m, n, k = self.extents
        self.emit("place = tl.program_id(0)")
        if self.chance(0.3):
            with self.suite(f"if place {self.pick('>=', '<', '==', '% 3 ==')} {self.number(2)}:"):
                self.emit("return")
        key, end, source = self.key(), self.end(), self.input(self.element)
        columns, is_chained = self.axis("0", n, n), self.chance(0.5)
        width = self.width() if is_chained else k
        fixed = self.let(f"tl.load({source} + {self.own(width)})")
        acc = self.let(f"tl.full({(m, n)}, {self.pick(0, 0, 1)}, tl.{self.total})")
        mass = self.let(f"tl.full(({m},), 0, tl.{self.total})")
        first = self.pick("0", "0", f"{key} * {k}", f"place // 4 * {k}")
        with self.suite(f"for k in {self.range(f'{first}, {end}, {k}')}:", "k"):
            left = fixed
            if is_chained:
                keys = self.shared(self.axis("0", width, width), 1, key, end)
                scores = self.let(f"tl.dot({fixed}, {keys})")
                if self.element != "int8" and self.chance(0.3):  # Only its sign is exact.
                    small = f"tl.minimum(tl.maximum({scores}, -1), 1)"
                    curve = f"tl.erf({self.pick(scores, small)})"
                    self.emit(f"{scores} = tl.where({curve} > 0, 1, 0).to(tl.{self.total})")
                self.emit(f"{mass} += tl.sum({scores}, 1)")
                left = f"{scores}.to(tl.{self.element})"
            elif self.chance(0.5):
                left = f"tl.load({source} + {self.own(k, 'k')})"
            self.accumulate(acc, left, self.shared(columns, 0, key, end))
            if self.chance(0.3):
                self.emit(f"{acc} += {self.pick('1', 'place', 'k', end)}")
            if self.chance(0.1):
                self.emit(f"tl.atomic_add({self.result()} + {coordinate((m, n), 0)} // 99, {acc})")
        self.emit(f"tl.store({self.result()}, {acc} + {mass}[:, None])")

    def result(self):
        m, n, _ = self.extents
        out = self.output(self.total, self.grid[0] * self.grid[1] * m * n)
        row = f"((pid * {self.grid[0]} + place) * {m} + {coordinate((m, n), 0)})"
        return f"{out} + {row} * {n} + {coordinate((m, n), 1)}"
