"""Damaged IR must compile or get a diagnostic: no signal, no assertion and no hang.

The kernels of test/lit are the originals. BLOCKDSL_TEST_IR=0:2000 chooses the range of seeds.
"""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

import blockdsl

OPT = Path(blockdsl.__file__).parent / "_mlir" / "_mlir_libs" / "blockdsl-opt"
LIT = Path(__file__).parents[2] / "lit"
SEEDS = range(*map(int, os.environ.get("BLOCKDSL_TEST_IR", "100").split(":")))
BATCH = 25
SECONDS_FOR_A_BATCH = 180
SEPARATOR = "// -----"
FOLLOW_THE_SCHEDULE = (
    "--pass-pipeline=builtin.module(block-to-linalg,block-linalg-to-gpu,block-gpu-to-nvvm)"
)

EXTENTS = [1, 2, 3, 8, 16, 17, 24, 32, 64, 80, 128]
NUMBERS = [0, 1, -1, 2, 3, 7, 16, 64, -64, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
ATTRIBUTES = ["axis", "width", "root", "block.num_stages", "block.divisibility"]
# Words that can stand for each other without breaking the syntax.
FAMILIES = [
    ["f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2"],
    ["i1", "i8", "i16", "i32", "i64"],
    ["addi", "subi", "muli", "divsi", "remsi", "remui", "shli", "shrsi", "andi", "xori", "minsi"],
    ["addf", "subf", "mulf", "divf", "remf", "maxnumf", "minimumf"],
    ["exp", "exp2", "sqrt", "rsqrt", "log", "erf", "absf", "floor"],
    ["slt", "sle", "sgt", "sge", "ult", "eq", "ne"],
    ["add", "max", "umin", "xor", "exchange"],
    ["relaxed", "acquire", "release", "acq_rel"],
    ["tma", "async", "inline"],
    ["warpgroup", "warp", "fma"],
    ["ieee", "tf32"],
]
VALUE = r"%[a-z]\w*(?:#\d)?"
EXTENT = r"(?<=[<x])\d+(?=x)"


def kernels(scheduled=False):
    """The tests' whole kernels, without comments: in the source language, or with a schedule."""
    for path in sorted(LIT.rglob("*.mlir")):
        text = path.read_text()
        if re.search(r"RUN:.*%s.*--block-to-(linalg|nvvm)", text):
            for part in text.split(SEPARATOR):
                if ("linalg.contract" in part) == scheduled:
                    yield re.sub(r"(?m)^ *(//.*)?\n", "", part)


def replace_one(rng, text, pattern, replacement):
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    match = rng.choice(matches)
    return text[: match.start()] + str(replacement(match)) + text[match.end() :]


def resize_an_extent(rng, text):
    old, new = rng.choice(re.findall(EXTENT, text) or ["1"]), rng.choice(EXTENTS)
    return re.sub(rf"(?<=[<x]){old}(?=x)", str(new), text)


def swap_a_word(rng, text):
    def pattern(word):
        return rf"(?:(?<![\w%@!])|(?<=\dx)){word}\b"

    present = [(w, family) for family in FAMILIES for w in family if re.search(pattern(w), text)]
    word, family = rng.choice(present or [("ieee", FAMILIES[-1])])
    if rng.random() < 0.8:
        return re.sub(pattern(word), rng.choice(family), text)
    return replace_one(rng, text, pattern(word), lambda _: rng.choice(family))


def change_a_number(rng, text):
    pattern = r"(?:(?<=constant )|(?<=dense<)|(?<== )|(?<=axis ))-?\d+(?![\d.])"
    return replace_one(rng, text, pattern, lambda _: rng.choice(NUMBERS))


def rewire_an_operand(rng, text):
    def earlier(match):
        return rng.choice(re.findall(VALUE, text[: match.start()])[-12:] or [match[0]])

    return replace_one(rng, text, VALUE + r"(?![\w#]|:| =)", earlier)


def add_an_attribute(rng, text):
    attribute = f"{{{rng.choice(ATTRIBUTES)} = {rng.choice(NUMBERS)}}}"
    pattern = r"(?m)block\.(load|store|atomic)[^{:\n]*(?=:)|^ +}$"
    return replace_one(rng, text, pattern, lambda match: f"{match[0]} {attribute} ")


def move_a_line(rng, text):
    lines = text.splitlines(keepends=True)
    line = lines.pop(rng.randrange(len(lines)))
    for _ in range(rng.choice([0, 1, 1, 2])):
        lines.insert(rng.randint(len(lines) // 2, len(lines)), line)
    return "".join(lines)


def add_a_statement(rng, text):
    statement = rng.choice(["block.barrier", 'block.print "here"', *re.findall("block.st.*", text)])
    wrapper = rng.choice(["{}", "scf.for %again = %n to %c64 step %c64 : i32 {{\n{}\n}}"])
    statement = wrapper.format(statement)
    return replace_one(rng, text, r"scf\.yield|return", lambda m: f"{statement}\n{m[0]}")


MUTATIONS = [
    resize_an_extent,
    swap_a_word,
    change_a_number,
    rewire_an_operand,
    add_an_attribute,
    move_a_line,
    add_a_statement,
]


def mutate(originals, seed):
    rng = random.Random(seed)
    text = rng.choice(originals)
    for mutation in rng.choices(MUTATIONS, [4, 4, 3, 3, 1, 1, 2], k=rng.randint(1, 3)):
        text = mutation(rng, text)
    return text


def pipelines(seed):
    rng = random.Random(seed)
    options = (
        f"target={rng.choice(['sm_80', 'sm_86', 'sm_90', 'sm_90'])} "
        f"num-warps={rng.choice([1, 3, 4, 4, 8, 8, 12, 32])} num-stages={rng.randint(0, 4)}"
    )
    host = rng.choice(["block-to-cpu", "block-set-target{target=cpu},block-to-checked-cpu"])
    return [f"--pass-pipeline=builtin.module({p})" for p in (f"block-to-nvvm{{{options}}}", host)]


def compile_all(modules, pipeline):
    """How many of the modules compiled, and what went wrong if the tool itself did."""
    command = [OPT, pipeline, "--split-input-file", "--mlir-diagnostic-verbosity-level=errors"]
    try:
        run = subprocess.run(
            command,
            input=f"\n{SEPARATOR}\n".join(modules),
            capture_output=True,
            text=True,
            timeout=SECONDS_FOR_A_BATCH,
        )
    except subprocess.TimeoutExpired:
        return 0, "it hung"
    compiled = sum(bool(part.strip()) for part in run.stdout.split(SEPARATOR))
    if run.returncode not in (0, 1) or "LLVM ERROR" in run.stderr:
        return compiled, f"it crashed with status {run.returncode}:\n{run.stderr[-8000:]}"
    if run.stderr.count("error: ") < len(modules) - compiled:
        return compiled, "it failed without a message"
    return compiled, None


@pytest.mark.parametrize("scheduled", [False, True], ids=["source", "scheduled"])
@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_mutants_compile_or_get_a_diagnostic(first, scheduled, tmp_path):
    originals = list(kernels(scheduled))
    mutants = [mutate(originals, seed) for seed in range(first, first + BATCH)]
    for pipeline in [FOLLOW_THE_SCHEDULE] if scheduled else pipelines(first):
        compiled, fault = compile_all(mutants, pipeline)
        print(f"{compiled} of {BATCH} compiled by {pipeline}")
        if fault:
            culprits = (m for m in mutants if compile_all([m], pipeline)[1])
            path = tmp_path / "mutant.mlir"
            path.write_text(next(culprits, f"\n{SEPARATOR}\n".join(mutants)))
            pytest.fail(f"blockdsl-opt {path} --split-input-file '{pipeline}'\n{fault}")
        assert compiled > 0, "no mutant got past the parser, so nothing was tested"
