"""The ops that only move elements, most of which are in the tensor dialect."""

import math

import numpy as np
from compiler.fuzz.linalg import scalars
from compiler.fuzz.linalg.writer import LIKELY_ELEMENTS, listed


def any_slice(w, x):
    """Its text, its slices for numpy, and its shape, which may leave out axes of extent 1."""
    offsets, sizes, steps = [], [], []
    for extent in x.shape:
        is_whole = w.random() < 0.4
        steps.append(1 if is_whole else w.pick([1, 1, 1, 2, 3]))
        offsets.append(0 if is_whole else w.pick(range(extent)))
        room = len(range(offsets[-1], extent, steps[-1]))
        sizes.append(room if is_whole else w.generator.randint(1, room))
    starts = [w.index(offset) if w.random() < 0.25 else offset for offset in offsets]
    slices = tuple(slice(o, o + n * s, s) for o, n, s in zip(offsets, sizes, steps, strict=True))
    shape = [size for size in sizes if size > 1 or w.random() < 0.6]
    return f"[{listed(starts)}] {sizes} {steps}", slices, shape


def extract_slice(w):
    x = w.subject()
    text, slices, shape = any_slice(w, x)
    text = f"tensor.extract_slice {x.name}{text} : {x.type} to $"
    w.define(text, x.element, x.array[slices].reshape(shape))


def insert_slice(w):
    x = w.subject()
    text, slices, shape = any_slice(w, x)
    part, array = w.operand(shape, x.element), x.array.copy()
    array[slices] = part.array.reshape(array[slices].shape)
    text = f"tensor.insert_slice {part.name} into {x.name}{text} : {part.type} into $"
    w.define(text, x.element, array)


def of_coordinates(w, shape, element):
    """The region of a pad or a generate, and what it gives at each place."""
    with w.region() as body:
        axes = [axis for axis in range(len(shape)) if w.random() < 0.4]
        grids = np.indices(shape)
        read = [scalars.converted(w, f"%i{axis}", grids[axis], "index", element) for axis in axes]
        name, array = scalars.expression(w, read, element)
        w.lines.append(f"tensor.yield {name} : {element}")
    arguments = listed(f"%i{axis}: index" for axis in range(len(shape)))
    return f"{{\n^bb0({arguments}):{body[0]}}}", np.broadcast_to(array, shape).copy()


def pad(w):
    x = w.subject()
    low, high = ([w.pick([0, 0, 1, 3]) for _ in x.shape] for _ in range(2))
    region, array = of_coordinates(w, np.sum([low, x.shape, high], 0).tolist(), x.element)
    array[tuple(slice(a, a + n) for a, n in zip(low, x.shape, strict=True))] = x.array
    text = f"tensor.pad {x.name} low{low} high{high} {region} : {x.type} to $"
    w.define(text, x.element, array)


def generate(w):
    element = w.pick(LIKELY_ELEMENTS)
    region, array = of_coordinates(w, w.shape(w.pick([1, 2, 3])), element)
    w.define(f"tensor.generate {region} : $", element, array)


def concat(w):
    x = w.subject()
    axis = w.pick(range(x.array.ndim))
    parts = [x] + [
        w.operand([*x.shape[:axis], w.pick([1, 3, x.shape[axis]]), *x.shape[axis + 1 :]], x.element)
        for _ in range(w.pick([0, 1, 1, 2, 3]))
    ]
    w.generator.shuffle(parts)
    text = f"tensor.concat dim({axis}) {listed(part.name for part in parts)}"
    text += f" : ({listed(part.type for part in parts)}) -> $"
    w.define(text, x.element, np.concatenate([part.array for part in parts], axis))


def collapse(w):
    x, groups = w.subject(range(2, 6)), [[0]]
    for axis in range(1, x.array.ndim):
        groups += [[]] * (w.random() < 0.4)
        groups[-1].append(axis)
    shape = [math.prod(x.shape[axis] for axis in group) for group in groups]
    text = f"tensor.collapse_shape {x.name} {groups} : {x.type} into $"
    w.define(text, x.element, x.array.reshape(shape))


def expand(w):
    x, groups, shape = w.subject(range(1, 4)), [], []
    for extent in x.shape:
        factor = w.pick([n for n in range(1, extent + 1) if extent % n == 0])
        factors = w.pick([[extent], [factor, extent // factor]])
        groups.append([len(shape) + place for place in range(len(factors))])
        shape += factors
    text = f"tensor.expand_shape {x.name} {groups} output_shape {shape} : {x.type} into $"
    w.define(text, x.element, x.array.reshape(shape))


def element_of(w, x):
    """The text of any place in `x`, and the place."""
    place = tuple(w.pick(range(extent)) for extent in x.shape)
    return f"{x.name}[{listed(map(w.index, place))}] : {x.type}", place


def any_scalar(w, x):
    text, place = element_of(w, x)
    return w.emit(f"tensor.extract {text}"), x.array[place]


def from_elements(w):
    x, shape = w.subject(range(4)), w.pick([(), (1,), (3,), (2, 2), (2, 1, 3)])
    names, numbers = zip(*(any_scalar(w, x) for _ in range(math.prod(shape))), strict=True)
    w.define(f"tensor.from_elements {listed(names)} : $", x.element, np.reshape(numbers, shape))


def splat(w):
    x, shape = w.subject(range(4)), w.shape(w.pick([1, 2]))
    name, number = any_scalar(w, x)
    w.define(f"tensor.splat {name} : $", x.element, np.full(shape, number))


def insert(w):
    x = w.subject(range(4))
    (name, number), (text, place), array = any_scalar(w, x), element_of(w, x), x.array.copy()
    array[place] = number
    w.define(f"tensor.insert {name} into {text}", x.element, array)


def pack(w):
    """Cuts a matrix into tiles, and half of the time joins them again."""
    x, tiles = w.subject([2]), [w.pick([1, 2, 4]) for _ in range(2)]
    padding = [(0, -extent % tile) for extent, tile in zip(x.shape, tiles, strict=True)]
    array = np.pad(x.array, padding, constant_values=1)
    array = array.reshape(len(array) // tiles[0], tiles[0], -1, tiles[1]).swapaxes(1, 2)
    how = f"inner_dims_pos = [0, 1] inner_tiles = {tiles}"
    text = f"linalg.pack {x.name} padding_value({w.scalar(1, x.element)} : {x.element}) {how}"
    packed = w.define(
        f"{text} into {w.empty(array.shape, x.element).name} : {x.type} -> $", x.element, array
    )
    if w.random() < 0.5:
        text = f"linalg.unpack {w.use(packed).name} {how} into {w.empty(x.shape, x.element).name}"
        w.define(f"{text} : {packed.type} -> $", x.element, x.array)
