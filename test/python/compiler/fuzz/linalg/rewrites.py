"""What upstream's passes and transform scripts may do to a module before it is compiled."""

from compiler.fuzz.linalg.writer import listed

PASSES = [
    "linalg-generalize-named-ops",
    "linalg-generalize-named-ops,linalg-specialize-generic-ops",
    "linalg-specialize-generic-ops",
    "linalg-generalize-named-ops,linalg-fuse-elementwise-ops",
    "linalg-fuse-elementwise-ops",
    "linalg-generalize-named-ops,linalg-fold-unit-extent-dims",
    "linalg-fold-unit-extent-dims{use-rank-reducing-slices=true}",
    "convert-elementwise-to-linalg",
    "linalg-inline-scalar-operands",
    "canonicalize,cse",
]
SCRIPT = """\
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
    %op = transform.structured.match attributes {{fuzz.op = {mark}}} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled:{count} = transform.structured.{how}
        : (!transform.any_op) -> ({types})
    transform.yield
  }}
}}
"""


def any_passes(w):
    passes = w.generator.sample(PASSES, w.pick([0, 0, 1, 1, 1, 2]))
    # Upstream fuses such an update into a consumer with more loops, which then repeats it.
    return [each for each in passes if not (w.updates_in_place and "fuse" in each)]


def any_script(w):
    """One that tiles an op, or None. The size for one loop need not divide it."""
    if not w.loops or w.random() < 0.6:
        return None
    mark, loops = w.pick(list(w.loops.items()))
    way = w.pick(["tile_using_for"] * 3 + ["tile_using_forall", "fuse"])
    sizes = [
        w.pick([0, *(size for size in range(1, extent) if extent % size == 0)])
        if is_parallel or way == "tile_using_for"
        else 0
        for extent, is_parallel in loops
    ]
    uneven = w.pick(range(len(loops))) if loops else None
    if loops and sizes[uneven] and w.random() < 0.4:
        sizes[uneven] = w.pick(range(loops[uneven][0] // 3 + 1, loops[uneven][0] + 1))
    if not any(sizes):
        return None
    count = 2 if way == "tile_using_forall" else 1 + sum(map(bool, sizes))
    types = listed(["!transform.any_op"] * count)
    return SCRIPT.format(mark=mark, count=count, how=f"{way} %op tile_sizes {sizes}", types=types)
