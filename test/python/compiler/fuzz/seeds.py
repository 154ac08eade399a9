"""Makes a random program from a seed.

Compiling takes most of a test's time, so most programs are short, with few elements for each thread
and one feature of `hazards.py`. A few are large, or have all the features.
"""

import math
import random

from compiler.fuzz.arguments import Array, Constant
from compiler.fuzz.constants import WAYS
from compiler.fuzz.hazards import Hazards
from compiler.fuzz.neighbours import Neighbours
from compiler.fuzz.numpy_values import Unsuitable
from compiler.fuzz.products import Addends, Chains, Meetings, Peeled, Products, Ragged
from compiler.fuzz.programs import Launch, Program
from compiler.fuzz.uneven import Uneven

FEATURES = ["overlap", "counts", "wrapping", "special"]
# Seeds take these in turn: whether the kernel has loops of dots, and its theme. That is a feature,
# or else: "ordinary" has none and "mixed" all, "successive" has several loops of dots, with
# "constant" a compile-time number changes between two launches, "merging" has adjacent tiles,
# "uneven" has programs that share an operand but not their trip counts, "ragged" can multicast,
# with "meetings" producers have to wait at stores, with "addends" they also load what joins a
# result, in "chains" a result becomes an operand of 8 or 32 bits, and with "peeled" a loop's last
# iteration stands after it.
THEMES = [
    (True, "ordinary"),
    (False, "overlap"),
    (False, "wrapping"),
    (True, "overlap"),
    (False, "special"),
    (False, "ordinary"),
    (True, "counts"),
    (False, "wrapping"),
    (False, "constant"),
    (True, "ragged"),
    (False, "counts"),
    (False, "mixed"),
    (True, "wrapping"),
    (False, "overlap"),
    (False, "ordinary"),
    (True, "mixed"),
    (True, "peeled"),
    (False, "special"),
    (True, "successive"),
    (False, "ordinary"),
    (False, "overlap"),
    (True, "meetings"),
    (False, "special"),
    (True, "merging"),
    (True, "merging"),
    (True, "uneven"),
    (True, "uneven"),
    (True, "addends"),
    (True, "chains"),
]
LARGE_SHARE = 0.03
WIDE_SHARE = 0.15
MAX_CHOSEN_STAGES = 32
MANY_PROGRAMS_SHARE = 0.25  # of the kernels without dots
LONG_ROWS_SHARE = 0.3  # of the kernels without dots or features
PLANNED_SHARE = 0.25  # of the kernels, whose whole schedule is left to the planner
# The most characters in a small kernel without dots, for each loop of dots, and in a large kernel.
MAX_PLAIN_SOURCE, MAX_LOOP_SOURCE, MAX_LARGE_SOURCE = 650, 1250, 3000
# How often there is a second launch, by theme.
RELAUNCHES = {"constant": 1, "overlap": 0.25, "special": 0.3, "mixed": 0.15}
# A tile's rows and the warps, where they suit wgmma. Eight or more warps can multicast.
WGMMA_SHAPES = [(64, 4)] * 9 + [(128, 8)] * 4 + [(64, 8), (64, 8), (128, 4), (192, 12)]


def write_products(generator, features, is_large, loops):
    pick = generator.choice
    rows, warps = pick(WGMMA_SHAPES)
    if generator.random() < 0.25:
        warps = generator.randint(1, 32)
        rows = pick([16, 32, 48, 64]) if warps % 4 else 64
    # The emulator has two blocks, which a persistent kernel gives turns from three programs on.
    grid = pick([(1, 1), (1, 1), (2, 1), (3, 1), (3, 1), (2, 2)] if warps <= 12 else [(1, 1)])
    if is_large or (warps <= 8 and generator.random() < 0.1):
        grid = pick([1, 2, 3, 4]), pick([1, 1, 2, 3])
    writer = Products(generator, features, rows, grid, is_large)
    writer.write(loops)
    return writer, warps


def write_statements(generator, features, is_large):
    pick = generator.choice
    warps = pick([1, 2, 4, 4, 8, *(generator.randint(1, 32) for _ in range(3))])
    grid = pick([1, 2, 3]), pick([1, 1, 2] if is_large else [1, 1, 1, 1, 2])
    max_elements = min(512 * warps, 4096) if is_large else min(128 * warps, 1024)
    has_many_programs = generator.random() < MANY_PROGRAMS_SHARE
    if has_many_programs:
        grid = pick([(5, 1), (19, 1), (37, 1), (3, 7), (1, 9), (2, 3, 4), (5, 1, 2)])
        max_elements = min(max_elements, 256)
    writer = Hazards(generator, features, max_elements, grid)
    if not features and generator.random() < LONG_ROWS_SHARE:
        writer.long_rows()
    elif is_large or not features:
        writer.assign()
    if features:
        writer.feature()
    if has_many_programs:  # which one block may run together, although they part ways
        pick([writer.branch, writer.branch, writer.loop])()
    writer.statements(generator.randint(1, 3) if is_large else pick([0, 1, 1, 2]))
    return writer, warps


def vary(generator, writer):
    """The arguments of another launch."""
    return writer.arguments | {
        name: generator.choice(values)
        for name, values in writer.alternatives.items()
        if generator.random() < (0.9 if isinstance(values[0], Array) else 0.5)
    }


def draw_options(generator, warps, stages, has_dots, theme):
    options = {"num_warps": warps, "num_stages": stages}
    if generator.random() < PLANNED_SHARE:
        return options
    if theme == "merging":
        counts = [(name, generator.choice([1, 2, 2, 3, 4])) for name in ("merge", "iterations")]
        return options | {"schedule": dict(generator.sample(counts, 2))}
    if theme == "uneven":
        extra = generator.choice([{}, {}, {"producers": 0}, {"persistent": 2}, {"dynamic": 1}])
        return options | {"schedule": {"merge": generator.choice([2, 3, 4, 4, 8])} | extra}
    if theme in ("ragged", "meetings", "addends", "peeled"):
        schedule = {"warps": warps, "stages": min(stages, MAX_CHOSEN_STAGES), "producers": 1}
        extras = [{"persistent": 1}] + [{}, {"dynamic": 1}] * (theme != "ragged")
        schedule |= generator.choice(extras)
        if theme == "addends":
            schedule |= generator.choice([{"addends": 0}, {"addends": 1}, {}, {}])
        return options | {"schedule": schedule}
    # Those that are most often refused come last.
    choices = {"prefetch": [0, 16, 64], "persistent": [0, 1, 1, 2]}
    if has_dots:
        choices |= {"registers": [128, 168], "blocks": [1, 2], "producers": [0, 0, 1]}
        choices |= {"dynamic": [0, 1, 1], "iterations": [1, 2, 3, 4]}
    else:
        choices |= {"merge": [1, 2, 3, 4, 8]}
    schedule = {"warps": warps, "stages": min(stages, MAX_CHOSEN_STAGES)}
    for name, values in choices.items():
        if generator.random() < (0.6 if name == "merge" else 0.3):
            schedule[name] = generator.choice(values)
            if name == "persistent" and schedule[name]:
                schedule["order"] = generator.choice([1, 2, 3, 8])
    return options | {"schedule": schedule}


def draft(seed, generator, is_large):
    has_dots, theme = THEMES[seed % len(THEMES)]
    features = [feature for feature in FEATURES if theme in (feature, "mixed")]
    if theme in ("merging", "uneven"):
        writer = Neighbours(generator) if theme == "merging" else Uneven(generator)
        warps, max_source = 4, 2 * MAX_LOOP_SOURCE
        writer.write()
    elif theme == "ragged":
        rows, warps = generator.choice([shape for shape in WGMMA_SHAPES if shape[1] >= 8])
        writer, max_source = Ragged(generator, rows), MAX_LOOP_SOURCE
        writer.write(1)
    elif theme == "meetings":
        (rows, warps), loops = generator.choice(WGMMA_SHAPES), generator.choice([1, 2])
        writer, max_source = Meetings(generator, rows), MAX_LOOP_SOURCE * loops
        writer.write(loops)
    elif theme == "peeled":
        rows, warps = generator.choice([*WGMMA_SHAPES, (16, 4), (16, 4), (32, 2)])
        writer, max_source = Peeled(generator, rows), 3 * MAX_LOOP_SOURCE
        writer.write(generator.choice([1, 1, 1, 2]))
    elif theme in ("addends", "chains"):
        rows, warps = generator.choice([*WGMMA_SHAPES, (16, 1), (32, 2), (48, 3)])
        writer = (Addends if theme == "addends" else Chains)(generator, rows)
        max_source = 2 * MAX_LOOP_SOURCE
        writer.write(generator.choice([1, 1, 1, 2]))
    elif has_dots:
        loops = generator.choice([1, 1, 2, 3] if is_large else [1] * 7 + [2])
        loops = max(loops, 2) if theme == "successive" else loops
        writer, warps = write_products(generator, features, is_large, loops)
        max_source = MAX_LOOP_SOURCE * loops
    else:
        writer, warps = write_statements(generator, features, is_large)
        max_source = MAX_PLAIN_SOURCE * (2 if math.prod(writer.grid) > 4 else 1)
    settings, way = generator.sample(range(-2, 9), 2), None
    if theme == "constant":
        way = generator.choice([None, None, *WAYS])
        use = way.use if way else writer.argument("C", Constant(settings[0]))
        writer.define(f"pid + {use}", (), "int32")
    writer.store_variables()
    if len(writer.source()) > (MAX_LARGE_SOURCE if is_large else max_source):
        raise Unsuitable

    launches = [Launch(writer.arguments, settings[0])]
    if theme == "constant":
        changed = {} if way else {use: Constant(settings[1])}
        launches.append(Launch(writer.arguments | changed, settings[1]))
    elif generator.random() < RELAUNCHES.get(theme, 0.05):
        launches.insert(generator.choice([0, 0, 1]), Launch(vary(generator, writer)))
    stages = generator.choice([2, 2, 3, 3, 4, generator.randint(1, 4), generator.randint(1, 8)])
    if generator.random() < 0.02:
        stages = generator.choice([9, 12, 16, generator.randint(9, 64)])
    return Program(
        seed,
        f"{theme} dots" if has_dots else theme,
        (way.definitions if way else "") + writer.source(),
        writer.grid,
        draw_options(generator, warps, stages, has_dots, theme),
        launches,
        rebinds=bool(way and way.is_rebound),
        # With 64-bit offsets, a sum that has an offset as a term may be compared without wrapping.
        is_wide="wrapping" not in features and generator.random() < WIDE_SHARE,
    )


def generate(seed):
    """The first suitable program of this seed, and its result."""
    generator = random.Random(seed)
    is_large = generator.random() < LARGE_SHARE
    while True:
        try:
            program = draft(seed, generator, is_large)
            return program, program.expected()
        except Unsuitable:
            continue
