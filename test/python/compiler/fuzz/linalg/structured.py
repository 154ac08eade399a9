"""Generics, and the named ops that are no products."""

import math
import re

import numpy as np
from compiler.fuzz.linalg import scalars
from compiler.fuzz.linalg.writer import (
    LIKELY_ELEMENTS,
    Value,
    is_float,
    listed,
    require_exact,
    typed,
)

EXACT_UNARY = {"abs": np.abs, "negf": np.negative, "square": np.square}
EXACT_UNARY |= dict.fromkeys(["ceil", "floor", "round"], np.positive)
INEXACT = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "reciprocal": np.reciprocal,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "div": np.divide,
    "powf": np.power,
}


def named(w, name, inputs, output):
    """The text of an elementwise op, which has two spellings."""
    mark = w.mark(output.shape, [True] * len(output.shape))
    operands = f"{{{mark}}} ins({typed(*inputs)}) outs({typed(output)}) -> {output.type}"
    if name != "copy" and w.random() < 0.3:
        kind = f"{name}_signed" if name in ("max", "min") else name
        return f"linalg.elementwise kind=#linalg.elementwise_kind<{kind}> {operands}"
    return f"linalg.{name} {operands}"


def elementwise(w):
    x = w.subject(range(5))
    unary = EXACT_UNARY if is_float(x.element) else []
    name = w.pick(["add", "sub", "mul", "max", "min", "copy", *unary])
    inputs, element = [x], w.pick(LIKELY_ELEMENTS) if name == "copy" else x.element
    if {element, x.element} == {"f16", "bf16"}:  # which upstream cannot convert
        element = "f32"
    if name in scalars.BINARY:
        inputs.append(w.operand(x.shape, element))
    function = scalars.BINARY[name][2] if len(inputs) == 2 else EXACT_UNARY.get(name, np.positive)
    text = named(w, name, inputs, w.output(x.shape, element))
    w.define(text, element, function(*(each.array for each in inputs)))


def on_tensors(w):
    """An op of `arith` on whole tensors."""
    x = w.subject()
    y, kind = w.operand(x.shape, x.element), w.pick(scalars.kinds_for(x.element))
    name = scalars.binary(w, kind, x.name, y.name, x.element, x.type)
    w.record(name, x.element, scalars.BINARY[kind][2](x.array, y.array))


def select(w):
    x = w.subject()
    y, z = (w.operand(x.shape, x.element) for _ in range(2))
    test = Value(
        scalars.compare(w, "gt", x.name, y.name, x.element, x.type), "i1", x.array > y.array
    )
    text = named(w, "select", [test, z, x], w.output(x.shape, x.element))
    w.define(text, x.element, np.where(test.array, z.array, x.array))


def inexact(w):
    """The result is stored at once, so that no later op magnifies its error."""
    x, name = w.subject(), w.pick([*INEXACT, *["softmax"] * 4])
    with w.region() as body:
        size = w.emit(f"math.absf {w.convert('%x', x.element, 'f32')} : f32")
        size = w.emit(f"arith.minimumf {size}, {w.scalar(4, 'f32')} : f32")
        w.lines.append(
            f"linalg.yield {scalars.binary(w, 'add', size, w.scalar(1, 'f32'), 'f32')} : f32"
        )
    text = f"linalg.map ins({typed(x)}) outs({typed(w.empty(x.shape, 'f32'))})"
    text += f" (%x: {x.element}, %o: f32) {{{body[0]}}}"
    positive = w.use(w.define(text, "f32", np.abs(x.array).clip(0, 4) + 1))
    array, output = positive.array.astype(float), w.empty(x.shape, "f32")
    if name == "softmax":
        axis = w.pick(range(array.ndim))
        text = f"linalg.softmax dimension({axis}) ins({typed(positive)}) outs({typed(output)})"
        text, result = f"{text} -> {output.type}", np.exp(array)
        result /= result.sum(axis, keepdims=True)
    elif name in ("div", "powf"):
        inputs = [w.operand(x.shape, "f32"), positive][:: 1 if name == "div" else -1]
        require_exact(inputs[1].array * 512, "f32")
        text = named(w, name, inputs, output)
        result = INEXACT[name](*(each.array.astype(float) for each in inputs))
    else:
        text, result = named(w, name, [positive], output), INEXACT[name](array)
    w.store(Value(w.emit(text), "f32", result))


def map_(w):
    x = w.subject(range(5))
    inputs = [x, *(w.operand(x.shape, w.pick(LIKELY_ELEMENTS)) for _ in range(w.pick([0, 1, 2])))]
    output = w.output(x.shape, element := w.pick([x.element, *LIKELY_ELEMENTS[::3]]))
    with w.region() as body:
        read = [
            scalars.converted(w, f"%a{number}", each.array, each.element, element)
            for number, each in enumerate(inputs)
        ]
        name, array = scalars.expression(w, read, element)
        w.lines.append(f"linalg.yield {name} : {element}")
    arguments = listed(f"%a{number}: {x.element}" for number, x in enumerate([*inputs, output]))
    text = f"linalg.map ins({typed(*inputs)}) outs({typed(output)}) ({arguments}) {{{body[0]}}}"
    w.define(text, element, array)


def reduce(w):
    x = w.subject()
    axes = tuple(sorted(w.generator.sample(range(x.array.ndim), w.pick(range(x.array.ndim)) + 1)))
    kind = w.pick(["add", *scalars.kinds_for(x.element)])
    start = w.initial(np.delete(x.shape, axes).tolist(), x.element)
    with w.region() as body:
        name = scalars.combine(w, kind, "%a", "%b", x.element)
        w.lines.append(f"linalg.yield {name} : {x.element}")
    text = f"linalg.reduce ins({typed(x)}) outs({typed(start)}) dimensions = {list(axes)}"
    text += f" (%a: {x.element}, %b: {x.element}) {{{body[0]}}}"
    w.define(text, x.element, scalars.reduced(kind, x.array, axes, start.array, x.element))


def transpose(w):
    x = w.subject()
    order = w.generator.sample(range(x.array.ndim), x.array.ndim)
    output = w.output((array := x.array.transpose(order)).shape, x.element)
    text = f"linalg.transpose ins({typed(x)}) outs({typed(output)}) permutation = {order}"
    w.define(text, x.element, array)


def broadcast(w):
    x, count = w.subject(range(4)), w.pick([1, 1, 2])
    axes = sorted(w.generator.sample(range(x.array.ndim + count), count))
    array = np.expand_dims(x.array, axes)
    shape = [w.pick([1, 2, 3, 8]) if axis in axes else n for axis, n in enumerate(array.shape)]
    output = w.output(shape, x.element)
    text = f"linalg.broadcast ins({typed(x)}) outs({typed(output)}) dimensions = {axes}"
    w.define(text, x.element, np.broadcast_to(array, shape))


def any_coordinate(w, extents):
    """An affine expression that is also one of Python."""
    i, j = (w.pick(range(len(extents))) for _ in range(2))
    rising = [f"d{i} + d{j}", f"d{i} * 2", f"d{i} + 1", f"d{i} // 2"]
    return w.pick([*rising, "0", "1", f"{extents[i] - 1} - d{i}", f"d{i} % 3"])


def generic(w):
    """Its first input spans all loops. It may reduce, read its outputs and have several."""
    x = w.subject()
    rank, element = x.array.ndim, w.pick([x.element] * 3 + LIKELY_ELEMENTS[::4])
    first = w.generator.sample(range(rank), rank)
    extents = [x.shape[first.index(loop)] for loop in range(rank)]
    at = {f"d{loop}": grid for loop, grid in enumerate(np.indices(extents))}
    reducing = tuple(loop for loop in range(rank) if w.random() < 0.3)
    parallel = [loop for loop in range(rank) if loop not in reducing]

    inputs, maps = [x], [[f"d{loop}" for loop in first]]
    for _ in range(w.pick([0, 1, 1, 2])):
        axes = w.generator.sample(list(at), w.generator.randint(0, rank))
        maps.append([any_coordinate(w, extents) if w.random() < 0.15 else axis for axis in axes])
        shape = [int(np.max(eval(axis, {}, at))) + 1 for axis in maps[-1]]
        inputs.append(w.operand(shape, w.pick([element, element, *LIKELY_ELEMENTS[::4]])))
    orders = [
        w.generator.sample(parallel, len(parallel)) if w.random() < 0.4 else parallel
        for _ in range(w.pick([1, 1, 1, 2, 3]))
    ]
    reads = [bool(reducing) or w.random() < 0.3 for _ in orders]
    outputs = [
        (w.initial if is_read else w.output)([extents[loop] for loop in order], element)
        for order, is_read in zip(orders, reads, strict=True)
    ]

    with w.region() as body:
        read = []
        for number, (value, axes) in enumerate(zip(inputs, maps, strict=True)):
            array = value.array[tuple(eval(axis, {}, at) for axis in axes)]
            read.append(scalars.converted(w, f"%a{number}", array, value.element, element))
        if w.random() < 0.25:
            index = w.emit(f"linalg.index {(loop := w.pick(range(rank)))} : index")
            read.append(scalars.converted(w, index, at[f"d{loop}"], "index", element))
        names, arrays = [], []
        for number, (output, order) in enumerate(zip(outputs, orders, strict=True)):
            own, start = f"%a{len(inputs) + number}", output.array.transpose(np.argsort(order))
            is_operand = reads[number] and not reducing
            w.updates_in_place |= is_operand
            name, array = scalars.expression(w, read + [(own, start)] * is_operand, element)
            array = np.broadcast_to(array, extents)
            if reducing:
                kind = w.pick(["add", "add", *scalars.kinds_for(element)])
                name = scalars.combine(w, kind, name, own, element)
                array = scalars.reduced(kind, array, reducing, start, element)
            names.append(name)
            arrays.append(np.transpose(array, [parallel.index(loop) for loop in order]))
        w.lines.append(f"linalg.yield {listed(names)} : {listed([element] * len(names))}")

    maps += [[f"d{loop}" for loop in order] for order in orders]
    write_generic(w, extents, reducing, inputs, outputs, maps, body[0], arrays)


def argmax(w):
    """A reduction whose two results depend on each other. Of equal elements it finds the first."""
    x = w.subject()
    axis, loops = w.pick(range(x.array.ndim)), [f"d{loop}" for loop in range(x.array.ndim)]
    shape, rest = np.delete(x.shape, axis).tolist(), loops[:axis] + loops[axis + 1 :]
    best, place = w.initial(shape, x.element), w.initial(shape, "i32")
    with w.region() as body:
        index = w.convert(w.emit(f"linalg.index {axis} : index"), "index", "i32")
        is_equal = scalars.compare(w, "eq", "%a0", "%a1", x.element)
        is_earlier = scalars.compare(w, "lt", index, "%a2", "i32")
        wins = w.emit(f"arith.andi {is_equal}, {is_earlier} : i1")
        wins = w.emit(f"arith.ori {scalars.compare(w, 'gt', '%a0', '%a1', x.element)}, {wins} : i1")
        larger = w.emit(f"arith.select {wins}, %a0, %a1 : {x.element}")
        found = w.emit(f"arith.select {wins}, {index}, %a2 : i32")
        w.lines.append(f"linalg.yield {larger}, {found} : {x.element}, i32")
    most, first = x.array.max(axis), x.array.argmax(axis)
    wins = (most > best.array) | ((most == best.array) & (first < place.array))
    arrays = [np.where(wins, most, best.array), np.where(wins, first, place.array)]
    write_generic(w, x.shape, [axis], [x], [best, place], [loops, rest, rest], body[0], arrays)


def write_generic(w, extents, reducing, inputs, outputs, maps, body, arrays):
    loops = range(len(extents))
    header = f"({listed(f'd{loop}' for loop in loops)})"
    texts = listed(f"affine_map<{header} -> ({listed(axes)})>" for axes in maps)
    kinds = listed('"reduction"' if loop in reducing else '"parallel"' for loop in loops)
    attributes = f"indexing_maps = [{texts}], iterator_types = [{kinds}]"
    attributes = attributes.replace("//", "floordiv").replace("%", "mod")
    # Upstream's tiling takes a coordinate to be a sum of multiples of loops, and does not check.
    if all(re.fullmatch(r"d\d( \+ d\d| \* 2)?", axis) for axes in maps for axis in axes):
        attributes += ", " + w.mark(extents, [loop not in reducing for loop in loops])
    arguments = listed(f"%a{number}: {x.element}" for number, x in enumerate(inputs + outputs))
    name = w.emit(
        f"linalg.generic {{{attributes}}} ins({typed(*inputs)}) outs({typed(*outputs)}) "
        f"{{\n^bb0({arguments}):{body}}} -> ({listed(x.type for x in outputs)})",
        len(outputs),
    )
    for number, (output, array) in enumerate(zip(outputs, arrays, strict=True)):
        w.record(name + f"#{number}" * (len(outputs) > 1), output.element, array)
