"""Blocks and their operators, in numpy. It shares no code with blockdsl.

Floats only ever hold integers. A program in which a sum or a product would round, so that the
result could depend on the compiler's choices, is `Unsuitable`.

Integers wrap, but a compiler may take the signed sums and products that feed an address as exact.
So a block remembers whether it comes from one that overflowed, and cannot be an offset if it does.
A division by zero gives some number: the kernels discard those themselves.
"""

import operator

import ml_dtypes
import numpy as np

DTYPES = {"bfloat16": np.dtype(ml_dtypes.bfloat16)} | {
    name: np.dtype(name)
    for name in "int8 uint8 int16 int32 uint32 int64 float16 float32 float64".split()
}


class Unsuitable(Exception):
    """The program has no single right result."""


def require(condition):
    if not np.all(condition):
        raise Unsuitable


def is_float(dtype):
    return dtype.kind not in "biu"


class Block:
    def __init__(self, array, overflowed=False):
        self.array = np.asarray(array)
        self.overflowed = overflowed and self.array.dtype.kind == "i"

    def __bool__(self):
        return bool(self.array)

    def __index__(self):
        return int(self.array)

    def __getitem__(self, index):
        return Block(self.array[index], self.overflowed)

    def to(self, dtype):
        value = raw(self)
        if is_float(dtype):
            require(abs(value.astype(np.float64)) < (2**15 if dtype.itemsize == 2 else 2**40))
        elif is_float(self.array.dtype):
            require((np.iinfo(dtype).min <= value) & (value <= np.iinfo(dtype).max))
        return Block(value.astype(dtype), self.overflowed)


def raw(x):
    """An operand for numpy. Floats are widened, so that rounding can be seen afterwards."""
    if not isinstance(x, Block):
        return x
    return x.array.astype(np.float64) if is_float(x.array.dtype) else x.array


def any_overflowed(*operands):
    return any(x.overflowed for x in operands if isinstance(x, Block))


def first_that_holds(value, *dtypes):
    dtype = next(each for each in dtypes if np.iinfo(each).min <= value <= np.iinfo(each).max)
    return Block(dtype(value))


def alone(x):
    """A constant in the type that it has where no block gives it one."""
    return x if isinstance(x, Block) else first_that_holds(x, np.int32, np.uint32, np.int64)


def promoted(operands):
    """Operands for numpy. Integers take the widest type among them, unsigned on a tie."""
    dtypes = [x.array.dtype for x in operands if isinstance(x, Block) and x.array.dtype != bool]
    if not dtypes or any(map(is_float, dtypes)):
        return list(map(raw, operands))
    common = max(dtypes, key=lambda dtype: (dtype.itemsize, dtype.kind == "u"))
    return [np.asarray(raw(x), common) for x in operands]


def exactly(result, dtype):
    block = Block(result.astype(dtype))
    require((raw(block) == result) & (abs(result) < 2**40))
    return block


def elementwise(function, unbounded=None):
    """`unbounded` is the same function on floats, if its integer results can overflow."""

    def apply(*operands):
        values = promoted(operands)
        result = np.asarray(function(*values))
        if is_float(result.dtype):
            dtypes = [x.array.dtype for x in operands if isinstance(x, Block)]
            return exactly(result, next(filter(is_float, dtypes)))
        overflowed = any_overflowed(*operands)
        if unbounded and result.dtype.kind == "i":
            # Wrapping changes a result by twice the type's limit or more, rounding by far less.
            error = unbounded(*(x.astype(np.float64) for x in values)) - result
            overflowed |= bool(np.any(abs(error) > np.iinfo(result.dtype).max))
        return Block(result, overflowed)

    return apply


def on_lone_constants(function):
    apply = elementwise(function)
    return lambda *operands: apply(*map(alone, operands))


def on_bits(function):
    """What this gives may be an offset, however its operands came about."""
    return lambda *operands: Block(function(*promoted(operands)))


def divide_toward_zero(x, y):
    return (x - np.fmod(x, y)) // y


_OPERATORS = {
    "and": on_bits(operator.and_),
    "rshift": on_bits(operator.rshift),
    "lshift": elementwise(operator.lshift, lambda x, count: x * 2**count),
    "floordiv": elementwise(divide_toward_zero, divide_toward_zero),
    "mod": elementwise(np.fmod),
    "or": elementwise(operator.or_),
    "xor": elementwise(operator.xor),
    "invert": elementwise(operator.invert),
}
for _name in "add sub mul neg abs".split():
    _OPERATORS[_name] = elementwise(getattr(operator, _name), getattr(operator, _name))
for _name in "lt le gt ge eq ne".split():
    _OPERATORS[_name] = on_lone_constants(getattr(operator, _name))
for _name, _function in _OPERATORS.items():
    setattr(Block, f"__{_name}__", _function)
    setattr(Block, f"__r{_name}__", lambda x, y, function=_function: function(y, x))
