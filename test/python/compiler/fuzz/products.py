"""Writes loops that feed dots, in the forms that take wgmma, TMA, cp.async and clusters."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from compiler.fuzz.expressions import along
from compiler.fuzz.hazards import Hazards

INT_MAX = 2**31 - 1
MAX_TILES = 6  # along K

TIDY_GRIDS = [(1, 1), (2, 1), (3, 1), (1, 3), (2, 2)]


class Axis(NamedTuple):
    """One axis of a tile: its coordinates, their bound if they have one, and the matrix's size."""

    at: str
    bound: str | None
    size: int
    extent: int


class Matrix(NamedTuple):
    start: str
    strides: list
    is_in_workspace: bool

    def offsets(self, axes):
        terms = (f"{along(x.at, i, 2)} * {self.strides[i]}" for i, x in enumerate(axes))
        return " + ".join(terms)


class Stream(NamedTuple):
    """Functions that write an iteration's load of an operand, and a store over its tiles."""

    load: Callable
    overwrite: Callable | None


class Products(Hazards):
    def __init__(self, random, features, rows, grid, is_large):
        super().__init__(random, features, rows * (64 if is_large else 32), grid)
        self.is_large = is_large
        self.element = self.pick(*["float16"] * 5, "bfloat16", "bfloat16", "float32", "int8")
        self.total = "int32" if self.element == "int8" else "float32"
        self.m, self.n, self.k = rows, self.width(), self.width()
        if self.chance(0.1):
            self.n = self.pick(8, 24, 40)
        self.extents = [self.m, self.n, self.k]
        self.tidy = self.chance(0.75)  # whether to leave out most of what TMA cannot do
        # Scales the chance of each addition. Persistence and multicast need a kernel with few.
        self.richness = 2 if is_large else self.pick(0.3, 1)
        self.products = 0  # loops so far
        self.loaded = None  # a scalar from memory, for the current loop's trip count or offsets
        # With overlap, operands and results can lie in one workspace, which has two arguments.
        self.views = []
        if "overlap" in features:
            pitch = max(rows * grid[0], 64 * grid[1]) * (MAX_TILES * self.k + 128)
            owner = self.workspace(self.element, pitch)
            view, _ = self.view(owner, [0, 0, 16, 64] if self.tidy else [0, 1, 16])
            self.views = [f"{name} + pid * {pitch}" for name in (owner, view)]

    def width(self):
        if self.is_large:
            return self.pick(16, 32, 32, 48, 64, 64)
        return 32 if self.element == "int8" else self.pick(16, 16, 16, 32)

    def rarely(self):
        return self.chance(0.01 if self.tidy else 0.15)

    def sometimes(self, probability):
        """Whether to add something that makes the kernel longer."""
        return self.chance(probability * self.richness)

    def size(self, tiles, extent):
        """The size of an axis of the matrices, whose last tile may be partial."""
        overhang = self.pick(0, 0, 16 if extent > 16 else 0, 0 if self.tidy else 3)
        return max(tiles * extent - overhang, 0)

    def axis(self, origin, extent, size):
        at = f"({origin} + tl.arange(0, {extent}))"
        if self.chance(0.045):
            return Axis(f"({at} % {self.number(size)})", None, size, extent)
        if self.rarely():
            return Axis(f"({at} + tl.load({self.input('int32')} + {at}))", None, size, extent)
        if self.rarely():
            at = f"({at} - {self.pick(1, 16)})"
        return Axis(at, self.bound(size), size, extent)

    def bound(self, size):
        return self.number(size, max(size - 3, 0), 1) if self.chance(0.4) else None

    def bound_along_k(self, size):
        return self.bound(size)

    def matrix(self, axes, dtype=None):
        outer = self.pick(0, 0, 1)
        pitch = max(axes[1 - outer].size, axes[1 - outer].extent) + 16
        pitch += self.pick(1, 2, 4, 8) if self.rarely() else -pitch % 16
        strides = [self.number(pitch if axis == outer else 1) for axis in range(2)]
        if self.views and self.chance(0.6):
            return Matrix(self.views[0], strides, True)
        name = self.input(dtype or self.element)
        if self.tidy:
            array = self.arguments[name]
            self.arguments[name] = array._replace(origin=array.origin // 16 * 16)
        start = name + self.pick("", "", " + 4096", " + pid // 2 * 64")
        if self.loaded and self.chance(0.4):
            start += f" + {self.loaded} * 64"
        if self.wants("special", 0.15):
            start += f" + {self.special_scalar()} * 16"
        if self.wants("wrapping", 0.15):
            start += f" + {self.unsigned_offsets(['pid * 64'])}"
        return Matrix(start, strides, False)

    def masking(self, axes):
        """The arguments of a tile's load that follow its pointers."""
        bounds = [f"({along(x.at, i, 2)} < {x.bound})" for i, x in enumerate(axes) if x.bound]
        if self.wants("wrapping", 0.3):
            axis, dtype = self.pick(0, 1), self.pick("int32", "int32", "int64", "uint32")
            at = along(axes[axis].at, axis, 2)
            bounds.append(self.wrapping_bound(at, axes[axis].extent, dtype))
        if self.rarely():
            bounds.append(self.condition(0))
        return f", {' & '.join(bounds)}, {int(self.rarely())}" if bounds else ""

    def stream(self, fixed, axis, start, size):
        """An operand whose `axis` moves with `start`."""

        def axes(at, bound=None):
            return [Axis(at, bound, size, self.k), fixed][:: 1 - 2 * axis]

        carried, bound = self.chance(0.4), self.bound_along_k(size)
        first = f"tl.arange(0, {self.k})"
        if carried:
            tile = axes(first, bound and f"{bound} - {start}")
        else:
            tile = axes(f"({start} + {first})", bound)
        matrix, masking = self.matrix(tile), self.masking(tile)
        pointers = f"{matrix.start} + {matrix.offsets(tile)}"
        if carried:
            pointers = self.let(pointers, "p")

        def load():
            loaded = self.let(f"tl.load({pointers}{masking})")
            if carried:
                self.emit(f"{pointers} += {self.k} * {matrix.strides[axis]}")
            return loaded

        def overwrite():
            """Stores over this iteration's tile, or over a later one."""
            tile = axes(f"({start} + {self.pick(0, 0, self.k)} + {first})")
            value = self.pick("0", "2", f"({start} // {self.k} % 3).to(tl.{self.element})")
            self.emit(f"tl.store({self.any_view()} + {matrix.offsets(tile)}, {value})")

        return Stream(load, overwrite if matrix.is_in_workspace else None)

    def any_view(self):
        return self.pick(*self.views, *self.views[1:] * 2)

    def perhaps_in_branch(self, write, probability):
        if self.chance(probability):
            with self.suite(f"if {self.condition(0)}:"):
                write()
        else:
            write()

    def interfere(self, *streams):
        """Perhaps a store. A loop's body calls this between its steps."""
        stores = [stream.overwrite for stream in streams if stream.overwrite]
        stores += [self.overwrite] * bool(self.counts)
        if stores and self.chance(0.25):
            self.perhaps_in_branch(self.pick(*stores), 0.6)

    def touched(self, tile, shape, start):
        if self.sometimes(0.04):  # as with quantised weights: one factor for a group along K
            group = f"({start} + tl.arange(0, {self.k})) // {self.pick(4, 8, 16)}"
            at = along(f"({group})", shape.index(self.k), 2)
            return f"({tile} * tl.load({self.input(self.element)} + {at}))"
        return self.arithmetic(shape, self.element, 0, tile) if self.sometimes(0.04) else tile

    def accumulate(self, acc, a, b):
        self.emit(self.pick(f"{acc} = tl.dot({a}, {b}, {acc})", f"{acc} += tl.dot({a}, {b})"))

    def range(self, bounds):
        """Loops in a row often differ in their stages, and so in how their tiles arrive."""
        if self.products > 1 and self.chance(0.5):
            return f"tl.range({bounds}, num_stages={self.pick(1, 1, 2, 3)})"
        return super().range(bounds) if self.chance(0.6) else f"range({bounds})"

    def loop_header(self, start, depth):
        """The header of a loop along K, and the statement that gives `start`, if it needs one."""
        step, counter = self.k, f"j{next(self.names)}"
        if self.wants("counts", 0.6):
            return f"for {counter} in {self.range(self.loaded)}:", f"{start} = {counter} * {step}"
        if self.wants("wrapping", 0.4):
            low = self.pick(INT_MAX - depth, INT_MAX - depth, -INT_MAX - 1)
            low, high = self.number(low), self.number(low + depth)
            if self.chance(0.5):
                bounds, offset = f"{low}, {high}, {step}", f"{counter} - {low}"
            else:
                bounds, offset = f"{high}, {low}, -{step}", f"{high} - {counter}"
            return f"for {counter} in {self.range(bounds)}:", f"{start} = {offset}"
        end = self.number(depth, 0, 1, 16)
        if self.sometimes(0.15):
            end += f" - tl.program_id(0) * {step}"
        if self.chance(0.15):
            self.emit(f"{counter} = pid * 0")
            return (
                f"while {counter} < {end}:",
                f"{start}, {counter} = {counter}, {counter} + {step}",
            )
        return f"for {start} in {self.range(f'0, {end}, {step}')}:", None

    def is_chained(self):
        return self.chance(0.25 if self.m > 64 else 0.55)

    def product(self, acc=None):
        """A loop that adds to `acc`, or to a new accumulator."""
        m, n, k = self.extents
        self.products += 1
        self.loaded = self.count() if "counts" in self.features else None
        rows = self.axis(f"tl.program_id(0) * {m}", m, self.size(self.grid[0], m))
        columns = self.axis(f"tl.program_id(1) * {n}", n, self.size(self.grid[1], n))
        start = f"k{next(self.names)}"
        depth = self.size(self.pick(0, 1, 2, 2, 3, 3, 4, 4, 5, MAX_TILES), k)
        if not acc:
            first = f"tl.full({(m, n)}, {self.pick(0, 0, 0, 1)}, tl.{self.total})"
            first = self.value((m, n), self.total, 0) if self.sometimes(0.06) else first
            acc = self.define(first, (m, n), self.total)
        write = self.chained if self.is_chained() else self.plain
        body = write(acc, rows, columns, start, depth)
        header, offset = self.loop_header(start, depth)
        is_read_afterwards = not offset and self.wants("special", 0.3)
        with self.last_value(start, is_read_afterwards), self.suite(header, start):
            if offset:
                self.emit(offset)
            body()
            if self.sometimes(0.06):
                self.emit(f"{acc} += tl.load({self.input(self.total)} + {start})")
            if self.sometimes(0.05):
                self.perhaps_in_branch(lambda: self.store(acc), 0.5)
            if self.sometimes(0.08):
                self.statements(1)
        return acc

    def plain(self, acc, rows, columns, start, depth):
        lhs, rhs = self.stream(rows, 1, start, depth), self.stream(columns, 0, start, depth)
        second = self.sometimes(0.1) and self.stream(columns, 0, start, depth)
        shape, dtype = self.variables[acc]
        other = second and (acc if self.chance(0.5) else self.define(acc, shape, dtype))
        sums = self.sometimes(0.06) and self.define(
            f"tl.full(({self.m},), 0, tl.int32)", shape[:1], "int32"
        )

        def body():
            self.interfere(lhs, rhs)
            a = (
                self.touched(lhs.load(), (self.m, self.k), start)
                if self.m != self.k
                else lhs.load()
            )
            b = self.touched(rhs.load(), (self.k, self.n), start)
            self.interfere(lhs, rhs)
            self.perhaps_in_branch(lambda: self.accumulate(acc, a, b), 0.1 * self.richness)
            if second:
                self.accumulate(other, a, second.load())
            if sums:
                self.emit(f"{sums} += tl.sum({a}.to(tl.int32), 1)")
            self.interfere(lhs, rhs)

        return body

    def chained(self, acc, rows, columns, start, depth):
        """As in attention: a fixed tile times a stream, and the outcome times another stream."""
        m, k, width = self.m, self.k, self.width()
        inner = self.axis("0", width, width)
        matrix, masking = self.matrix([rows, inner]), self.masking([rows, inner])
        query = self.let(f"tl.load({matrix.start} + {matrix.offsets([rows, inner])}{masking})")
        keys, values = self.stream(inner, 1, start, depth), self.stream(columns, 0, start, depth)
        zeros = f"tl.full(({m},), 0, tl.{self.total})"
        mass = self.chance(0.35) and self.define(zeros, (m,), self.total)
        peak = self.sometimes(0.2) and self.let(zeros)

        def body():
            order = self.pick("values first", "keys first", "between the dots")
            value = values.load() if order == "values first" else None
            key = keys.load()
            value = values.load() if order == "keys first" else value
            scores = self.let(f"tl.dot({query}, {key})")
            if self.sometimes(0.12):
                self.emit(f"{scores} = tl.where({self.mask((m, k), 0)}, {scores}, 0)")
            if peak:
                higher = self.let(f"tl.maximum({peak}, tl.max({scores}, 1))")
                scale = self.let(f"tl.where({higher} > {peak}, -1, 1).to(tl.{self.total})")
                self.emit(f"{scores}, {peak} = {scores} - {higher}[:, None], {higher}")
                self.emit(f"{acc} *= {scale}[:, None]")
            if mass:
                kept = f"{mass} * {scale}" if peak else mass
                self.emit(f"{mass} = {kept} + tl.sum({scores}, 1)")
            self.interfere(keys, values)
            self.accumulate(acc, f"{scores}.to(tl.{self.element})", value or values.load())
            self.interfere(keys, values)
            self.interfere(values)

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

    def access_workspace(self, value=None):
        """Stores `value` over the start of the workspace, where the operands lie, or loads that."""
        shape = self.m, self.n
        pointers = self.arranged(self.any_view(), shape, [self.n + -self.n % 16, 1])
        if value:
            self.emit(f"tl.store({pointers}, {value})")
        else:
            self.define(f"tl.load({pointers})", shape, self.element)

    def write(self, loops):
        if self.sometimes(0.05):
            self.statements(1)
        if self.wants("overlap", 0.3):
            self.access_workspace(f"pid.to(tl.{self.element})")
        if self.sometimes(0.1):
            branch = self.suite(f"if {self.condition(0)}:") if self.chance(0.4) else None
            with branch or self.short_loop():
                self.product()
                self.store_variables()
            if loops == 1:
                return
        acc = self.product()
        for _ in range(loops - 1):
            if self.wants("overlap", 0.5):
                self.access_workspace(f"tl.minimum(tl.abs({acc}), 3).to(tl.{self.element})")
            acc = self.product(self.pick(acc, acc, None))
        if self.sometimes(0.08):
            self.statements(1)
        if self.wants("overlap", 0.3):
            self.access_workspace(f"{acc}.to(tl.{self.element})")
            self.access_workspace(self.pick(None, None, "1"))
            del self.variables[acc]
        elif self.chance(0.7):
            self.store_tile(acc)
            del self.variables[acc]


class Ragged(Products):
    """A lone product whose operands both end within a tile along K, so that it has padding."""

    def __init__(self, random, rows):
        super().__init__(random, [], rows, random.choice(TIDY_GRIDS), is_large=False)
        self.element, self.total = self.pick("float16", "bfloat16"), "float32"
        self.k = self.extents[2] = self.pick(32, 48, 64)
        self.loads_numbers, self.tidy, self.richness = False, True, 0.3

    def is_chained(self):
        return False

    def bound_along_k(self, size):
        return self.number(max(size - self.pick(0, 8, 16, 16, 32), 0), 16)


class Meetings(Products):
    """Loops whose counts and operands the kernel overwrites, but only outside the loops."""

    def __init__(self, random, rows):
        grid = random.choice(TIDY_GRIDS)
        super().__init__(random, ["counts", "overlap"], rows, grid, is_large=False)
        self.tidy, self.richness = True, 0.3

    def wants(self, feature, probability):
        return super().wants(feature, probability + 0.4)

    def interfere(self, *streams):
        pass


class Addends(Products):
    """Products that are joined by tiles of their own shape, which producers may load ahead."""

    def __init__(self, random, rows):
        features = random.choice([[], [], ["counts"], ["overlap"]])
        super().__init__(random, features, rows, random.choice(TIDY_GRIDS), is_large=False)
        self.tidy, self.richness = True, 0.3

    def addend(self):
        axes = [
            self.axis(f"tl.program_id({i}) * {extent}", extent, self.size(self.grid[i], extent))
            for i, extent in enumerate((self.m, self.n))
        ]
        matrix = self.matrix(axes, self.pick(self.element, self.total, self.dtype()))
        load = f"tl.load({matrix.start} + {matrix.offsets(axes)}{self.masking(axes)})"
        return f"{load}.to(tl.{self.total})"

    def product(self, acc=None):
        early = self.chance(0.35) and self.let(self.addend())
        if early and not acc and self.chance(0.6):
            acc = self.define(early, (self.m, self.n), self.total)
        acc = super().product(acc)
        for _ in range(self.pick(1, 1, 2)):
            term = early if early and self.chance(0.5) else self.addend()
            self.perhaps_in_branch(partial(self.emit, f"{acc} {self.pick(*'+-*')}= {term}"), 0.1)
        return acc


class Chains(Products):
    """Chained dots whose operands do not lie in the lanes as a result does: tf32 and int8."""

    def __init__(self, random, rows):
        super().__init__(random, [], rows, random.choice(TIDY_GRIDS), is_large=False)
        self.element, self.total = self.pick(*[("float32", "float32")] * 2, ("int8", "int32"))
        self.k = self.pick(32, 32, 48, 64) if self.element == "int8" else self.pick(8, 16, 24, 32)
        self.extents[2], self.richness = self.k, 0.3

    def is_chained(self):
        return True


class Peeled(Products):
    """Loops whose last iteration stands after them, where its tiles may share their rings."""

    def __init__(self, random, rows):
        features = random.choice([[], [], [], ["overlap"]])
        super().__init__(random, features, rows, random.choice(TIDY_GRIDS), is_large=False)
        self.richness = 0.3
        self.body = None  # writes an iteration of the current loop
        self.last = None  # the name of its position along K, and the value for its last iteration

    def plain(self, *arguments):
        self.body = super().plain(*arguments)
        return self.body

    def chained(self, *arguments):
        self.body = super().chained(*arguments)
        return self.body

    def loop_header(self, start, depth):
        end = self.number(max(depth - 1, 0) // self.k * self.k, 0)
        self.last = start, end
        return f"for {start} in {self.range(f'0, {end}, {self.k}')}:", None

    def product(self, acc=None):
        acc = super().product(acc)
        body, (start, end) = self.body, self.last
        self.emit(f"{start} = {end} + pid * 0")
        self.perhaps_in_branch(body, 0.2)
        return acc
