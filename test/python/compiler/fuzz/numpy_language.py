"""The part of `tl` that the random kernels use, in numpy. It shares no code with blockdsl."""

import functools
import itertools
import operator
import types

import numpy as np
from compiler.fuzz.numpy_memory import EXACT_SUM, Pointer, atomic, load, store
from compiler.fuzz.numpy_values import (
    DTYPES,
    Block,
    alone,
    any_overflowed,
    elementwise,
    is_float,
    on_lone_constants,
    promoted,
    raw,
    require,
)

EXACT_OPERAND = 2**11  # what tensor cores surely keep
MAX_TRIPS = 40  # of one loop; longer ones are slow and show nothing new


def rearranging(function):
    return lambda x, *arguments: Block(function(x.array, *arguments), x.overflowed)


def folding(function):
    """A reduction or a scan. Its result is wider than blockdsl's, so kernels convert it."""

    def apply(x, axis, reverse=False):
        value = raw(x)
        most = abs(value.astype(np.float64)).sum(axis).max()
        require(not is_float(value.dtype) or most < EXACT_SUM)
        overflowed = x.overflowed or most >= 2**31
        if reverse:
            return Block(np.flip(function(np.flip(value, axis), axis), axis), overflowed)
        return Block(function(value, axis), overflowed)

    return apply


def dot(a, b, acc=0):
    x, y, start = (np.asarray(raw(each), np.float64) for each in (a, b, acc))
    require(max(abs(x).max(), abs(y).max()) <= EXACT_OPERAND)
    require(abs(x) @ abs(y) + abs(start) < EXACT_SUM)
    return Block((x @ y + start).astype(np.float32 if is_float(a.array.dtype) else np.int32))


def cat(a, b, dim):
    return Block(np.concatenate([a.array, b.array], dim), any_overflowed(a, b))


def gather(x, at, axis):
    return Block(np.take_along_axis(x.array, at.array, axis), x.overflowed)


def block_range(*bounds, num_stages=None):
    typed = promoted(list(map(alone, bounds)))
    values = range(*map(int, typed))
    require(not values[MAX_TRIPS:])
    return (Block(np.array(i, typed[0].dtype), any_overflowed(*bounds)) for i in values)


def unchanged(x):
    return x


def multiple_of(x, factor):
    """Of a block, the kernels promise this only for runs of that length."""
    require(not any_overflowed(x))
    require(np.ravel(raw(x))[::factor] % factor == 0)
    return x


def promising_runs(step):
    def promise(x, length):
        require(np.diff(raw(x).reshape(-1, length)) == step)
        return x

    return promise


_LANGUAGE = DTYPES | {
    "arange": lambda start, end: Block(np.arange(start, end, dtype=np.int32)),
    "full": lambda shape, value, dtype: Block(np.full(shape, value, dtype)),
    "cast": lambda x, dtype: alone(x).to(dtype),
    "constexpr": unchanged,
    "multiple_of": multiple_of,
    "max_contiguous": promising_runs(1),
    "max_constancy": promising_runs(0),
    "cat": cat,
    "gather": gather,
    "range": block_range,
    "debug_barrier": lambda: None,
    "load": load,
    "store": store,
    "dot": dot,
    "abs": abs,
    "erf": unchanged,  # Kernels use only its sign.
    "where": elementwise(np.where),
    "permute": rearranging(np.transpose),
    "xor_sum": folding(np.bitwise_xor.reduce),
    "atomic_add": atomic(np.add),
    "atomic_max": atomic(np.maximum),
    "atomic_min": atomic(np.minimum),
}
for _wrap, _names in [
    (on_lone_constants, "minimum maximum"),
    (rearranging, "reshape broadcast_to expand_dims flip sort"),
    (folding, "sum max min argmax argmin cumsum"),
]:
    _LANGUAGE |= {name: _wrap(getattr(np, name)) for name in _names.split()}


def interpret(source, grid, arguments):
    """Runs the function `kernel` of `source`. Each argument is a `Pointer`, a `Block` or an int."""
    tl = types.SimpleNamespace(**_LANGUAGE)
    blockdsl = types.SimpleNamespace(jit=unchanged, constexpr_function=unchanged)
    scope = {"tl": tl, "blockdsl": blockdsl, "range": block_range}
    exec(source, scope)
    memories = [x.memory for x in arguments if isinstance(x, Pointer)]
    with np.errstate(all="ignore"):
        for number, program in enumerate(itertools.product(*map(range, grid))):
            tl.program_id = functools.partial(operator.getitem, Block(np.int32(program)))
            tl.num_programs = functools.partial(operator.getitem, Block(np.int32(grid)))
            for memory in memories:
                memory.program = number
            scope["kernel"](*arguments)
