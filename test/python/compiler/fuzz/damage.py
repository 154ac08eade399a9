"""Small random edits of MLIR text, of which many still parse."""

import re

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
    ["parallel", "reduction"],
    ["ieee", "tf32"],
]
VALUE = r"%\w+(?:#\d+)?"
EXTENT = r"(?<=[<x])\d+(?=x)"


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


def change_a_list(rng, text):
    """Such as the offsets of a slice, or the digits of a layout."""
    pattern = r"(?:(?<=\[)|(?<=, )|(?<=\d:))\d+(?=[],:]| d\d)"
    return replace_one(rng, text, pattern, lambda _: rng.choice([0, 1, 2, 4, *EXTENTS, *NUMBERS]))


def change_an_axis(rng, text):
    """In an indexing map or a layout."""
    choices = ["d0", "d1", "d2", "d0", "d1", "0", "d0 + d1", "d0 floordiv 2"]
    return replace_one(rng, text, r"\bd\d\b(?![^(]*\) ->)", lambda _: rng.choice(choices))


MUTATIONS = {
    resize_an_extent: 4,
    swap_a_word: 4,
    change_a_number: 3,
    rewire_an_operand: 3,
    add_an_attribute: 1,
    move_a_line: 1,
    add_a_statement: 2,
    change_a_list: 2,
    change_an_axis: 2,
}


def damaged(rng, text):
    for mutation in rng.choices(list(MUTATIONS), MUTATIONS.values(), k=rng.randint(1, 3)):
        text = mutation(rng, text)
    return text
