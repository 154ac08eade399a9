"""Writes statements that a compiler gets wrong if it assumes too much.

Each belongs to a feature, and a program has only some of the features:

    overlap   accesses to one workspace through several arguments
    counts    offsets and trip counts that are loaded and then overwritten
    wrapping  integers that wrap, loops near their limits, divisions by zero that are discarded
    special   arguments that a launch specialises on, loop variables that are read afterwards
"""

import math

import numpy as np
from compiler.fuzz.arguments import Array, Role
from compiler.fuzz.expressions import coordinate
from compiler.fuzz.numpy_values import DTYPES
from compiler.fuzz.statements import MARGIN, Statements

INTEGERS = ["int8", "uint8", "int16", "int32", "int32", "uint32", "int64"]
SHIFTS = [0, 0, 0, 1, 4, 16, 16]  # how far one view of a workspace may start after another
ATOMIC_DTYPES = ["int32", "uint32", "int64", "float32", "float64"]


class Hazards(Statements):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.workspaces = []  # each is a function that writes one access
        self.counts = []  # each is a list of pointers to one scalar of this program

    def forms_of(self, feature):
        return {
            "overlap": [self.overlap],
            "counts": [self.counted_loop, self.counted_loop, self.offset_load, self.countdown],
            "wrapping": [self.far_loop, self.division, self.integer_update, self.masked_copy],
            "special": [self.special_value, self.integer_update, self.loop_with_last_value],
        }[feature]

    def forms(self):
        forms = super().forms() + self.workspaces * 6 + [self.overwrite] * 4 * bool(self.counts)
        if self.level < 2:
            forms += [form for feature in self.features for form in self.forms_of(feature)]
        return forms

    def feature(self):
        """One statement that has one of the program's features."""
        forms = [form for feature in self.features for form in self.forms_of(feature)]
        self.pick(*forms or [self.assign])()

    def view(self, owner, shifts, dtype=None):
        """Another argument in the memory of `owner`. A second launch may move it, or part them."""
        whole = self.arguments[owner]
        dtype = dtype or whole.dtype
        ratio = DTYPES[whole.dtype].itemsize // DTYPES[dtype].itemsize
        views = [
            Array(dtype, whole.size * ratio, whole.origin * ratio + shift, whole.role, owner)
            for shift in shifts
        ]
        apart = [view._replace(owner=None) for view in views]
        return self.argument("view", self.pick(*views), *views, *apart, *apart), ratio

    def workspace(self, dtype, pitch, role=Role.WORKSPACE):
        """An array with `pitch` elements for each program."""
        size = pitch * math.prod(self.grid) + 2 * MARGIN
        return self.argument("work", Array(dtype, size, MARGIN, role))

    def overlap(self):
        shape, dtype = self.kind()
        strides, span = self.strides(shape)
        pitch = span + self.pick(0, 16, 16 + -span % 16, 16 + -span % 16)
        owner = self.workspace(dtype, pitch)
        views = [(f"{owner} + pid * {self.number(pitch)}", dtype)]
        for _ in range(self.pick(1, 1, 1, 2)):
            its = self.pick("int8", "int16", dtype) if dtype in ("int32", "int64") else dtype
            name, ratio = self.view(owner, SHIFTS, its)
            views.append((f"{name} + pid * {self.number(pitch * ratio)}", its))

        def access(writes=None):
            views.append(views.pop(0 if self.chance(0.85) else -1))
            start, dtype = views[-1]
            pointers = self.arranged(start, shape, strides)
            if not (self.chance(0.5) if writes is None else writes):
                self.keep(self.load(shape, dtype, 0, pointers), shape, dtype)
            elif dtype in ATOMIC_DTYPES and self.chance(0.2):
                value = self.value(shape, dtype, 0)
                self.emit(f"tl.atomic_add({pointers}, {value}{self.ordering()})")
            else:
                value = self.value(shape, dtype, 0)
                self.emit(f"tl.store({pointers}, {value}{self.maybe_mask(shape)})")

        self.workspaces.append(access)
        first, second = self.pick((False, True), (True, False), (True, False), (True, True))
        if self.chance(0.25):
            with self.short_loop():
                access(first)
                access(second)
        else:
            access(first)
            access(second)

    def count(self):
        """Loads a small scalar. It is overwritten at once, or perhaps by a later statement."""
        owner = self.workspace(self.pick("int32", "int32", "int64"), 1, Role.COUNTS)
        names = [owner, self.view(owner, [0])[0]] if self.wants("overlap", 0.6) else [owner]
        self.counts.append([f"{name} + pid" for name in names])
        name = self.let(f"tl.load({owner} + pid).to(tl.int32)", "c")
        self.counters += [name] * 3
        if self.chance(0.7):
            self.overwrite()
        return name

    def overwrite(self):
        pointer, value = self.counts[-1][-1], f"({self.pick(*self.counters)} + 1) % 4"
        if self.chance(0.2):
            self.emit(f"tl.atomic_max({pointer}, {value} + 2{self.ordering()})")
        else:
            self.emit(f"tl.store({pointer}, {self.pick('0', value)})")

    def counted_loop(self):
        self.need_variable()
        counter = f"i{next(self.names)}"
        with self.suite(f"for {counter} in {self.range(self.count())}:", counter):
            self.update()
            self.statements(self.pick(0, 0, 1))

    def offset_load(self):
        shape, dtype = self.kind()
        offset = f"{self.count()} * {self.pick(1, 16)}"
        pointers = f"{self.pointers(shape, dtype)} + {offset}"
        self.define(self.load(shape, dtype, 0, pointers), shape, dtype)

    def countdown(self):
        """A loop whose condition is in memory. Its body leaves that to the last statement."""
        self.need_variable()
        self.count()
        pointer = self.counts[-1][0]
        with self.suite(f"while tl.load({pointer}) > 0:"):
            self.update()
            self.emit(f"tl.store({pointer}, tl.load({pointer}) - 1)")

    def far_bounds(self, dtype):
        """The bounds of a few trips that start or end near a limit, perhaps across the type."""
        limits, trips = np.iinfo(dtype), self.pick(0, 1, 2, 3, 5)
        step = self.pick(1, 3, 16, 10**6, limits.max // 5, limits.max // 2)
        length = min(max(trips * step - self.pick(0, step // 2), 0), limits.max - limits.min - 2)
        gap = self.pick(0, 0, 1, 2)
        low = self.pick(limits.min + gap, limits.max - gap - length, limits.max - gap - length)
        is_up = dtype == "uint32" or self.chance(0.5)
        bounds = (low, low + length, step) if is_up else (low + length, low, -step)
        if dtype == "int32":
            return ", ".join(map(self.number, bounds))
        return ", ".join(f"tl.cast({self.number(bound)}, tl.{dtype})" for bound in bounds)

    def far_loop(self):
        dtype = self.pick("int32", "int32", "int32", "int64", "uint32")
        trips = self.define("pid * 0", (), "int32")
        mixed = self.define(f"pid.to(tl.{dtype})", (), dtype)
        counter = f"i{next(self.names)}"
        header = f"for {counter} in {self.range(self.far_bounds(dtype))}:"
        with self.suite(header, f"({counter} & 3).to(tl.int32)"):
            self.emit(f"{trips}, {mixed} = {trips} + 1, {mixed} * 3 + {counter}")
            if self.chance(0.5):
                with self.suite(f"if {trips} > {self.pick(1, 3, 9, 9)}:"):
                    self.emit("break")
            self.statements(self.pick(0, 0, 1))

    def division(self):
        """Divides by numbers of which some are zero, and discards those results."""
        shape, dtype = self.kind()[0], self.pick(*INTEGERS)
        x = self.value(shape, dtype, 0)
        divisors = [self.value(shape, dtype, 0), f"tl.cast({self.special()}, tl.{dtype})"]
        d = self.let(self.pick(divisors[0], divisors[0], divisors[1], f"pid.to(tl.{dtype})"))
        result, guard = self.let(f"{x} {self.pick('//', '%')} {d}"), f"({d} != 0)"
        match self.random.randrange(5):
            case 0:
                self.define(f"tl.where({guard}, {result}, 7)", shape, dtype)
            case 1:
                self.define(f"{result} * {guard}", shape, dtype)
            case 2:
                pointers = f"{self.input('int32')} + ({result} & 63)"
                self.define(f"tl.load({pointers}, {guard}, 5)", shape, "int32")
            case 3 if not shape:
                with self.suite(f"if {guard}:"):
                    self.emit(f"tl.store({self.region(shape, dtype)()}, {result})")
            case _:
                self.emit(f"tl.store({self.region(shape, dtype)()}, {result}, {guard})")

    def integer_update(self):
        shape, dtype = self.kind()[0], self.pick(*INTEGERS)
        x = self.value(shape, dtype, 0)
        if "special" in self.features and not self.wants("wrapping", 0.5):
            self.define(self.with_special(x, dtype), shape, dtype)
        else:
            self.define(self.wrapping(x, shape, dtype), shape, dtype)

    def masked_copy(self):
        shape, dtype = self.kind()
        shape = shape or (self.extent(self.max_elements),)
        mask = self.wrapping_mask(shape, self.random.randrange(len(shape)))
        if self.chance(0.3):
            mask = f"{mask} & {self.mask(shape, 0)}"
        if self.chance(0.6):
            self.define(f"tl.load({self.pointers(shape, dtype)}, {mask}, 0)", shape, dtype)
        else:
            value = self.value(shape, dtype, 0)
            self.emit(f"tl.store({self.region(shape, dtype)()}, {value}, {mask})")

    def special_value(self):
        shape = self.kind()[0]
        terms = ["pid", self.special_scalar(), *(coordinate(shape, i) for i in range(len(shape)))]
        self.define(" + ".join(terms), shape, "int32")

    def loop_with_last_value(self):
        self.need_variable()
        self.loop(is_read_afterwards=True)
