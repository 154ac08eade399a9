"""The bodies of ops. A scalar is a name, with its value at every point of the op's loops."""

import numpy as np
from compiler.fuzz.linalg.writer import is_float, require_exact

# The op for floats, that for integers, and numpy's.
BINARY = {
    "add": (["addf"], "addi", np.add),
    "sub": (["subf"], "subi", np.subtract),
    "mul": (["mulf"], "muli", np.multiply),
    "max": (["maximumf", "maxnumf"], "maxsi", np.maximum),
    "min": (["minimumf", "minnumf"], "minsi", np.minimum),
    "xor": (None, "xori", np.bitwise_xor),
    "or": (None, "ori", np.bitwise_or),
}


def kinds_for(element):
    return [kind for kind, ops in BINARY.items() if ops[0] or not is_float(element)]


def binary(w, kind, a, b, element, type=None):
    floats, integer, _ = BINARY[kind]
    op = w.pick(floats) if is_float(element) else integer
    return w.emit(f"arith.{op} {a}, {b} : {type or element}")


def compare(w, predicate, a, b, element, type=None):
    """`predicate` is "gt", "lt" or "eq"."""
    op = (
        f"cmpf o{predicate}"
        if is_float(element)
        else f"cmpi {'s' * (predicate != 'eq')}{predicate}"
    )
    return w.emit(f"arith.{op}, {a}, {b} : {type or element}")


def converted(w, name, array, old, new):
    require_exact(array, new)
    return w.convert(name, old, new), array


def expression(w, scalars, element):
    """Uses each of `scalars`."""
    if not scalars or w.random() < 0.3:
        number = w.pick([-1, 1, 2, 3])
        scalars = [*scalars, (w.scalar(number, element), np.int64(number))]
    (a, x), *others = w.generator.sample(scalars, len(scalars))
    for b, y in others:
        if w.random() < 0.15:
            test = compare(w, "lt", a, w.scalar(0, element), element)
            a, x = w.emit(f"arith.select {test}, {b}, {a} : {element}"), np.where(x < 0, y, x)
        else:
            kind = w.pick(["add", *kinds_for(element)])
            a, x = binary(w, kind, a, b, element), BINARY[kind][2](x, y)
        require_exact(x, element)
    return a, x


def combine(w, kind, term, accumulator, element):
    """One step of a reduction."""
    operands = [accumulator, term] if kind == "sub" else w.generator.sample([term, accumulator], 2)
    return binary(w, kind, *operands, element)


def reduced(kind, terms, axes, start, element):
    """What the steps of `combine` give in the end."""
    if kind in ("add", "sub"):
        require_exact(np.abs(terms).sum(axes) + np.abs(start), element)
    if kind == "mul":
        sizes = np.maximum(np.abs(terms), 1.0)
        require_exact(2 ** np.log2(sizes).sum(axes).clip(0, 60) * np.abs(start).clip(1), element)
    function = BINARY[kind][2]
    return function(start, (np.add if kind == "sub" else function).reduce(terms, axes))
