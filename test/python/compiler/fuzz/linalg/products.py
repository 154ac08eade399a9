"""Contractions in each spelling, convolutions and pooling."""

import math

import numpy as np
from compiler.fuzz.linalg.scalars import binary
from compiler.fuzz.linalg.writer import EXTENTS, listed, require_exact, typed
from compiler.fuzz.numpy_values import Unsuitable

MAX_ITERATIONS = 2**17
CONTRACTIONS = {
    "matmul": "mk,kn->mn",
    "batch_matmul": "bmk,bkn->bmn",
    "batch_reduce_matmul": "bmk,bkn->mn",
    "matvec": "mk,k->m",
    "vecmat": "k,kn->n",
    "batch_matvec": "bmk,bk->bm",
    "batch_vecmat": "bk,bkn->bn",
    "dot": "k,k->",
    "mmt4d": "mkpl,nkql->mnpq",
    "batch_mmt4d": "bmkpl,bnkql->bmnpq",
}
# These take `indexing_maps`, for their loops in this order.
LOOPS = {"matmul": "mnk", "batch_matmul": "bmnk", "batch_reduce_matmul": "bmnk"}
# The operands' elements and the result's.
TYPES = [("f16", "f16", "f32")] * 5 + [("f32", "f32", "f32")] * 3
TYPES += [
    ("f16", "f16", "f16"),
    ("bf16", "bf16", "f32"),
    ("f64", "f64", "f64"),
    ("i8", "i8", "i32"),
    ("i8", "i8", "i32"),
    ("i32", "i32", "i32"),
    ("f16", "i8", "f32"),
    ("f32", "f32", "f16"),
]
# The axis H of an image is read at h * stride + p * dilation.
WINDOWS = {"H": "hp", "W": "wq", "D": "dr"}
CONVOLUTIONS = {
    "conv_1d": "H,p->h",
    "conv_2d": "HW,pq->hw",
    "conv_3d": "HWD,pqr->hwd",
    "conv_1d_nwc_wcf": "nHc,pcf->nhf",
    "conv_1d_ncw_fcw": "ncH,fcp->nfh",
    "conv_2d_nhwc_hwcf": "nHWc,pqcf->nhwf",
    "conv_2d_nhwc_fhwc": "nHWc,fpqc->nhwf",
    "conv_2d_nchw_fchw": "ncHW,fcpq->nfhw",
    "conv_2d_ngchw_gfchw": "ngcHW,gfcpq->ngfhw",
    "conv_3d_ndhwc_dhwcf": "nHWDc,pqrcf->nhwdf",
    "depthwise_conv_1d_nwc_wc": "nHc,pc->nhc",
    "depthwise_conv_2d_nhwc_hwc": "nHWc,pqc->nhwc",
    "depthwise_conv_2d_nchw_chw": "ncHW,cpq->nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nHWc,pqcf->nhwcf",
}
POOLS = {
    **{f"pooling_nwc_{kind}": "nHc,p->nhc" for kind in ("sum", "max", "min")},
    **{f"pooling_nhwc_{kind}": "nHWc,pq->nhwc" for kind in ("sum", "max", "min")},
    **{f"pooling_nchw_{kind}": "ncHW,pq->nchw" for kind in ("sum", "max")},
}


def axes_of(formula):
    return formula.replace("->", ",").split(",")


def shuffled(w, letters):
    return "".join(w.generator.sample(letters, len(letters)))


def maps_of(loops, operands):
    return listed(f"affine_map<({listed(loops)}) -> ({listed(axes)})>" for axes in operands)


def any_formula(w):
    """One or two of each kind of loop, or none, in any order."""
    b, m, n, k = (
        letters[: w.pick(counts)]
        for letters, counts in {
            "ba": [0, 0, 0, 1, 2],
            "mp": [0, 1, 1, 1, 1, 2],
            "nq": [0, 1, 1, 1, 1, 2],
            "kl": [1, 1, 1, 2],
        }.items()
    )
    return [shuffled(w, axes) for axes in (b + m + k, b + k + n, b + m + n)]


def contraction(w):
    name = w.pick([*CONTRACTIONS, *["matmul", "contract", "generic"] * 4])
    axes = axes_of(CONTRACTIONS[name]) if name in CONTRACTIONS else any_formula(w)
    loops = LOOPS.get(name) or shuffled(w, sorted(set("".join(axes))))
    has_maps = name in ("contract", "generic") or (name in LOOPS and w.random() < 0.5)
    if has_maps and name in LOOPS:
        axes[:2] = (x[:-2] + shuffled(w, x[-2:]) for x in axes[:2])
    sizes = [16, 16, 32, 64, 24, 5, 1] if len(loops) <= 3 else [1, 2, 3, 4, 8, 16]
    extents = {loop: w.pick(sizes if w.random() < 0.7 else EXTENTS) for loop in loops}
    elements = w.pick(TYPES)
    if w.values and len(w.values[-1].shape) == len(axes[0]) and w.random() < 0.7:
        lhs = w.use(w.values[-1])
        extents.update(zip(axes[0], lhs.shape, strict=True))
        elements = w.pick([types for types in TYPES if types[0] == lhs.element])
    else:
        lhs = w.operand([extents[loop] for loop in axes[0]], elements[0])
    if math.prod(extents.values()) > MAX_ITERATIONS:
        raise Unsuitable
    rhs = w.operand([extents[loop] for loop in axes[1]], elements[1])
    start = w.initial([extents[loop] for loop in axes[2]], result := elements[2])

    attributes, arrays = [], [lhs.array, rhs.array]
    if name in ("matmul", "contract") and elements[0] == "i8" and w.random() < 0.5:
        attributes.append("cast = #linalg.type_fn<cast_unsigned>")
        arrays = [array % 256 for array in arrays]
    if has_maps or name in LOOPS:
        attributes.append(w.mark([extents[x] for x in loops], [x in axes[2] for x in loops]))
    maps = f"indexing_maps = [{maps_of(loops, axes)}]"
    operands = f"ins({typed(lhs, rhs)}) outs({typed(start)})"
    if name == "generic":
        kinds = listed('"parallel"' if loop in axes[2] else '"reduction"' for loop in loops)
        with w.region() as body:
            factors = [w.convert("%a", lhs.element, result), w.convert("%b", rhs.element, result)]
            product = binary(w, "mul", *w.generator.sample(factors, 2), result)
            total = binary(w, "add", *w.generator.sample([product, "%c"], 2), result)
            w.lines.append(f"linalg.yield {total} : {result}")
        text = (
            f"linalg.generic {{{maps}, iterator_types = [{kinds}], {attributes[0]}}} {operands} "
            f"{{\n^bb0(%a: {lhs.element}, %b: {rhs.element}, %c: {result}):{body[0]}}} -> $"
        )
    else:
        text = f"linalg.{name} {maps * has_maps} {{{listed(attributes)}}} {operands} -> $"
    formula = "{},{}->{}".format(*axes)
    require_exact(np.einsum(formula, *map(np.abs, arrays)) + np.abs(start.array), result)
    for array in arrays:
        require_exact(array, result)
    w.define(text, result, np.einsum(formula, *arrays) + start.array)


def window(w):
    """A convolution or a pooling."""
    name, formula = w.pick(list(w.pick([CONVOLUTIONS, CONVOLUTIONS, POOLS]).items()))
    image_axes, filter_axes, result_axes = axes_of(formula)
    windows = [WINDOWS[axis] for axis in image_axes if axis in WINDOWS]
    loops = sorted(set(filter_axes + result_axes))
    extents = {loop: w.pick([1, 2, 3] if loop in "npqrg" else [1, 2, 3, 4, 8]) for loop in loops}
    has_steps = name not in ("conv_1d", "conv_2d", "conv_3d")
    steps = {loop: w.pick([1, 1, 2]) if has_steps else 1 for pair in windows for loop in pair}
    if math.prod(extents.values()) > MAX_ITERATIONS // 16:
        raise Unsuitable

    at = dict(zip(loops, np.indices([extents[loop] for loop in loops]), strict=True))
    at |= {x: sum(at[k] * steps[k] for k in WINDOWS[x]) for x in image_axes if x in WINDOWS}
    lhs, rhs, result = w.pick(TYPES)
    image = w.operand([at[axis].max() + 1 for axis in image_axes], lhs)
    weights = (w.empty if name in POOLS else w.operand)([extents[x] for x in filter_axes], rhs)
    start = w.initial([extents[axis] for axis in result_axes], result)

    def spread(value, axes):
        require_exact(value.array, result)
        return value.array[tuple(at[axis] for axis in axes)]

    terms = spread(image, image_axes) * (1 if name in POOLS else spread(weights, filter_axes))
    total, bound = start.array.copy(), np.abs(start.array)
    places = tuple(at[axis] for axis in result_axes)
    {"max": np.maximum, "min": np.minimum}.get(name[-3:], np.add).at(total, places, terms)
    np.add.at(bound, places, np.abs(terms))
    require_exact(bound, result)
    attributes = listed(
        f"{key} = dense<{[steps[pair[place]] for pair in windows]}> : tensor<{len(windows)}xi64>"
        for place, key in enumerate(["strides", "dilations"] * has_steps)
    )
    operands = f"ins({typed(image, weights)}) outs({typed(start)})"
    w.define(f"linalg.{name} {{{attributes}}} {operands} -> $", result, total)
