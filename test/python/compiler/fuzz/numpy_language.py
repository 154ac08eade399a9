"""The part of `tl` that the random kernels use, in numpy. It shares no code with blockdsl.

Floats only ever hold integers. A program in which a sum or a product would round, so that the
result could depend on the compiler's choices, is `Unsuitable`.
"""

import functools
import itertools
import operator
import types

import ml_dtypes
import numpy as np

DTYPES = {"bfloat16": np.dtype(ml_dtypes.bfloat16)} | {
    name: np.dtype(name)
    for name in "int8 uint8 int16 int32 uint32 int64 float16 float32 float64".split()
}
EXACT_SUM, EXACT_OPERAND = 2**22, 2**11  # what tensor cores surely keep


class Unsuitable(Exception):
    """The program has no single right result."""


def require(condition):
    if not np.all(condition):
        raise Unsuitable


def is_float(dtype):
    return dtype.kind not in "biu"


def raw(x):
    """An operand for numpy. Floats are widened, so that rounding can be seen afterwards."""
    if not isinstance(x, Block):
        return x
    return x.array.astype(np.float64) if is_float(x.array.dtype) else x.array


def exactly(result, dtype):
    block = Block(np.asarray(result).astype(dtype))
    require(not is_float(dtype) or (raw(block) == result) & (abs(result) < 2**40))
    return block


def elementwise(function):
    def apply(*operands):
        result = np.asarray(function(*map(raw, operands)))
        if not is_float(result.dtype):
            return Block(result)
        blocks = [x for x in operands if isinstance(x, Block)]
        return exactly(result, next(x.array.dtype for x in blocks if is_float(x.array.dtype)))

    return apply


def rearranging(function):
    return lambda x, *arguments: Block(function(x.array, *arguments))


class Block:
    def __init__(self, array):
        self.array = np.asarray(array)

    def __bool__(self):
        return bool(self.array)

    def __index__(self):
        return int(self.array)

    def __getitem__(self, index):
        return Block(self.array[index])

    def to(self, dtype):
        value = raw(self)
        if is_float(dtype):
            require(abs(value.astype(np.float64)) < (2**15 if dtype.itemsize == 2 else 2**40))
        elif is_float(self.array.dtype):
            require((np.iinfo(dtype).min <= value) & (value <= np.iinfo(dtype).max))
        return Block(value.astype(dtype))


_OPERATORS = {
    name.strip("_"): getattr(operator, name)
    for name in "add sub mul and_ or_ xor lshift rshift lt le gt ge eq ne neg invert".split()
} | {"mod": np.fmod, "floordiv": lambda x, y: (x - np.fmod(x, y)) // y}
for _name, _function in _OPERATORS.items():
    setattr(Block, f"__{_name}__", elementwise(_function))
    setattr(Block, f"__r{_name}__", elementwise(lambda x, y, f=_function: f(y, x)))


class Pointer:
    def __init__(self, memory, offsets):
        self.memory, self.offsets = memory, np.asarray(offsets, np.int64)

    def __add__(self, offsets):
        return Pointer(self.memory, self.offsets + raw(offsets))

    def lanes(self, mask):
        """Which lanes are enabled, and their offsets."""
        enabled = np.broadcast_to(raw(mask), self.offsets.shape)
        offsets = self.offsets[enabled]
        require((offsets >= 0) & (offsets < self.memory.size))
        return enabled, offsets


def load(pointer, mask=True, other=0):
    enabled, offsets = pointer.lanes(mask)
    result = np.broadcast_to(raw(other), enabled.shape).astype(pointer.memory.dtype)
    result[enabled] = pointer.memory[offsets]
    return Block(result)


def store(pointer, value, mask=True):
    enabled, offsets = pointer.lanes(mask)
    require(np.unique(offsets).size == offsets.size)
    pointer.memory[offsets] = np.broadcast_to(value.array, enabled.shape)[enabled]


def atomic(function):
    def apply(pointer, value, mask=True, sem=None):
        enabled, offsets = pointer.lanes(mask)
        old, values = load(pointer, mask), np.broadcast_to(value.array, enabled.shape)[enabled]
        if is_float(values.dtype):
            require(abs(values).sum() + abs(pointer.memory).max() < EXACT_SUM)
        function.at(pointer.memory, offsets, values)
        return old

    return apply


def folding(function):
    """A reduction or a scan. Its result is wider than blockdsl's, so kernels convert it."""

    def apply(x, axis, reverse=False):
        value = raw(x)
        require(not is_float(value.dtype) or abs(value).sum(axis) < EXACT_SUM)
        if reverse:
            return Block(np.flip(function(np.flip(value, axis), axis), axis))
        return Block(function(value, axis))

    return apply


def dot(a, b, acc=0):
    x, y = raw(a).astype(np.float64), raw(b).astype(np.float64)
    require(max(abs(x).max(), abs(y).max()) <= EXACT_OPERAND)
    require(abs(x) @ abs(y) + abs(raw(acc)) < EXACT_SUM)
    return Block((x @ y + raw(acc)).astype(np.float32 if is_float(a.array.dtype) else np.int32))


def block_range(*bounds, num_stages=None):
    return (Block(np.int32(i)) for i in range(*bounds))


_LANGUAGE = DTYPES | {
    "arange": lambda start, end: Block(np.arange(start, end, dtype=np.int32)),
    "full": lambda shape, value, dtype: Block(np.full(shape, value, dtype)),
    "cat": lambda a, b, dim: Block(np.concatenate([a.array, b.array], dim)),
    "gather": lambda x, at, axis: Block(np.take_along_axis(x.array, at.array, axis)),
    "range": block_range,
    "debug_barrier": lambda: None,
    "load": load,
    "store": store,
    "dot": dot,
    "permute": rearranging(np.transpose),
    "xor_sum": folding(np.bitwise_xor.reduce),
    "atomic_add": atomic(np.add),
    "atomic_max": atomic(np.maximum),
    "atomic_min": atomic(np.minimum),
}
for _wrap, _names in [
    (elementwise, "where minimum maximum abs"),
    (rearranging, "reshape broadcast_to expand_dims flip sort"),
    (folding, "sum max min argmax argmin cumsum"),
]:
    _LANGUAGE |= {name: _wrap(getattr(np, name)) for name in _names.split()}


def interpret(source, grid, arguments):
    """Runs the function `kernel` of `source`. Each argument is a `Pointer` or an integer."""
    tl = types.SimpleNamespace(**_LANGUAGE)
    scope = {"tl": tl, "range": block_range}
    exec(source, scope)
    arguments = [x if isinstance(x, Pointer) else Block(np.int32(x)) for x in arguments]
    with np.errstate(all="ignore"):
        for program in itertools.product(*map(range, grid)):
            tl.program_id = functools.partial(operator.getitem, Block(np.int32(program)))
            scope["kernel"](*arguments)
