"""Writes expressions whose integers wrap, lie near their type's limits, or are 0, 1 or 16."""

import numpy as np
from compiler.fuzz.expressions import Expressions, coordinate

MULTIPLIERS = [1103515245, 1664525, 747796405, -1640531535, 2**30, 2**28 + 1, 2**26]
# A launch specialises on 1, on multiples of 16 and on the sign.
SPECIAL = [0, 1, 1, 1, 1, 2, 16, 16, 17, -1, -16]
COMPARISONS = ["<", "<", "<", "<=", "<=", ">", ">="]


def width(dtype):
    return np.iinfo(dtype).bits


class Integers(Expressions):
    def typed(self, value, dtype):
        """A literal or an argument that leaves the type of a block of `dtype` as it is."""
        if self.chance(0.4):
            return str(value)
        name = self.argument("n", value)
        return name if dtype in ("int32", "int64") else f"tl.cast({name}, tl.{dtype})"

    def near_limit(self, dtype, reach):
        """A number within `reach` of a point where the type, or its other signedness, wraps."""
        limits = np.iinfo(dtype)
        gap = self.pick(0, 0, 15, self.random.randint(0, reach), self.random.randint(0, reach))
        values = [limits.max - gap, limits.max - gap, limits.min + gap]
        return self.pick(*values, *[2**31 - 1 - gap] * (limits.max > 2**31))

    def hashed(self, text, dtype):
        limits = np.iinfo(dtype)
        factor = self.pick(*MULTIPLIERS) * (2**32 + 1 if dtype == "int64" else 1)
        factor = (factor - limits.min) % 2 ** width(dtype) + limits.min
        seed = self.pick(self.typed(self.pick(0, 16, 77), dtype), f"pid.to(tl.{dtype})")
        return f"({text} * {self.typed(factor, dtype)} + {seed})"

    def special(self, *, nonzero=False):
        values = [value for value in SPECIAL if value or not nonzero]
        return self.argument("s", self.pick(*values), *values)

    def special_scalar(self):
        """A small int32, which would be another if its argument were one of Python's integers."""
        s, by = self.special(), self.pick(2, 3, 4, -3)
        match self.random.randrange(8):
            case 0 | 1 | 2:
                return f"(({s} - {self.pick(2, 4, 6)}) {self.pick('%', '//')} {by})"
            case 3:
                return f"({self.pick('~', '-')}{s} {self.pick('%', '//')} {by})"
            case 4:
                return f"(({s} - 8) {self.pick('%', '//')} {self.special(nonzero=True)})"
            case 5:
                wrapped = self.pick(f"({s} + {2**31 - 1})", f"({s} << 31)", f"({s} * {2**30} * 3)")
                return f"({wrapped} >> 29)"
            case 6:
                return f"tl.cast(~({s} {self.pick('>', '==')} {self.pick(0, 1)}), tl.int32)"
        return self.pick(s, f"(~{s})")

    def with_special(self, x, dtype):
        """An argument is int32, so a narrower block is widened before it can wrap."""
        s = self.special(nonzero=True)
        if dtype != "uint32" and dtype != "uint8" and self.chance(0.3):
            return f"({x} {self.pick('%', '//')} {s}).to(tl.{dtype})"
        large = f"({x} | {np.iinfo(dtype).max})" if self.chance(0.7) else x
        return f"(({large} {self.pick('+', '+', '-', '*', '<<')} {s}) >> 2).to(tl.{dtype})"

    def long_shift(self, x, shape, dtype):
        """The count can be negative, or the width or more. Mostly those results are discarded."""
        at = coordinate(shape, self.random.randrange(len(shape))) if shape else "pid"
        first = self.number(self.pick(0, -2, width(dtype) - 2, width(dtype), 2 * width(dtype)))
        count = f"({at} * {self.pick(1, 1, 8)} + {first}).to(tl.{dtype})"
        shifted = f"({x} {self.pick('<<', '>>', '>>')} {count})"
        is_short = f"({count} < {width(dtype)})"
        return self.pick(
            shifted, f"({shifted} * {is_short})", f"tl.where({is_short}, {shifted}, 1)"
        )

    def wrapping(self, x, shape, dtype):
        match self.random.randrange(5):
            case 0 | 1:
                x = self.hashed(x, dtype)
            case 2 | 3:
                x = f"({x} {self.pick(*'+-')} {self.typed(self.near_limit(dtype, 3), dtype)})"
            case 4:
                return self.long_shift(x, shape, dtype)
        by = self.pick(2, 3, 16, -1 if dtype.startswith("int") else 7)
        halves = f"({x} {self.pick('//', '%')} {self.typed(by, dtype)})"
        return self.pick(x, halves, f"tl.abs({x})", f"({x} >> 3)", f"({x} > 5).to(tl.{dtype})")

    def wrapping_mask(self, shape, axis):
        dtype = self.pick("int32", "int32", "int32", "int64", "uint32")
        return self.wrapping_bound(coordinate(shape, axis), shape[axis], dtype)

    def wrapping_bound(self, at, extent, dtype):
        """A comparison of the coordinates `at`, which looks like a bound on them."""
        at = at if dtype == "int32" else f"{at}.to(tl.{dtype})"
        comparison = self.pick(*COMPARISONS)

        def large():
            return self.typed(self.near_limit(dtype, extent), dtype)

        def small():
            return self.typed(self.pick(0, 5, 16, extent // 2), dtype)

        match self.random.randrange(6):
            case 0 | 1:
                left, right = self.hashed(at, dtype), self.pick(small, small, large)()
            case 2 | 3:
                left, right = f"{at} {self.pick(*'++-')} {large()}", self.pick(small, large)()
            case 4:
                left, right = f"{at} {self.pick(*'+-')} {small()}", large()
            case 5:
                left, right = at, f"{large()} {self.pick(*'+-')} pid.to(tl.{dtype}) * 16"
        return f"({left} {comparison} {right})"

    def wrapping_position(self, shape, axis):
        """Small signed coordinates, by way of arithmetic that may wrap on its way to an address."""
        at, dtype = coordinate(shape, axis), self.pick("int32", "uint32", "uint32")
        if self.chance(0.2):
            narrow = self.pick("int8", "uint8")
            start = self.number(self.near_limit(narrow, shape[axis]))
            return f"({at} + {start}).to(tl.{narrow}).to(tl.int32)"
        at = f"{at}.to(tl.{dtype})"
        if self.chance(0.3):
            at = self.hashed(at, dtype)
        else:
            at = f"({at} + {self.typed(self.near_limit(dtype, shape[axis]), dtype)})"
        cuts = [f"& {self.pick(7, 31, 60)}", f">> {self.pick(27, 30)}"]
        if dtype == "uint32":
            cuts += [f"% {self.pick(7, 16, 24)}", f"// {2**28}", f"// {self.pick(3, 8)} % 16"]
        return f"({at} {self.pick(*cuts)}).to(tl.{self.pick('int32', 'int64')})"

    def unsigned_offsets(self, terms):
        """What to add to a pointer for the sum of `terms`, with the last step in uint32."""
        start = self.pick(2**31 - 16, 2**31, 3 * 2**30, 2**32 - 2**16, 2**32 - 16, 2**32 - 3)
        first = f"tl.cast({self.number(start)}, tl.uint32)"
        if start % 16 == 0 and self.chance(0.5):
            first = f"tl.cast({self.number(start // 16)}, tl.uint32) * 16"
        total = " + ".join([first, *(f"tl.cast({term}, tl.uint32)" for term in terms)])
        if start > 2**32 - 2**16:
            return f"({total} + {self.typed(2**32 - start, 'uint32')})"
        return f"{self.number(-start)} + ({total})"

    def shift(self):
        return self.special_scalar() if self.wants("special", 0.3) else super().shift()

    def position(self, shape, axis):
        if self.wants("wrapping", 0.2):
            return self.wrapping_position(shape, axis)
        return super().position(shape, axis)

    def pointers(self, shape, dtype):
        if not self.wants("wrapping", 0.12):
            return super().pointers(shape, dtype)
        strides = enumerate(self.strides(shape)[0])
        terms = [f"{coordinate(shape, axis)} * {self.number(stride)}" for axis, stride in strides]
        return f"{self.input(dtype)} + {self.unsigned_offsets(['pid * 16', *terms])}"

    def mask(self, shape, depth):
        if shape and self.wants("wrapping", 0.6):
            return self.wrapping_mask(shape, self.random.randrange(len(shape)))
        return super().mask(shape, depth)

    def arithmetic(self, shape, dtype, depth, x=None):
        if "int" in dtype and self.wants("wrapping", 0.5):
            return self.wrapping(x or self.value(shape, dtype, depth), shape, dtype)
        if "int" in dtype and self.wants("special", 0.5):
            return self.with_special(x or self.value(shape, dtype, depth), dtype)
        return super().arithmetic(shape, dtype, depth, x)
