"""The ways in which a number can reach a kernel at compile time, to change between launches."""

from typing import NamedTuple

PLACE = "<number>"


class Way(NamedTuple):
    definitions: str  # goes before the kernel, with the number at PLACE
    use: str
    is_rebound: bool = False  # whether the global SETTING changes, or the file is edited and rerun


_CALLER = "@blockdsl.constexpr_function\ndef constant():\n    return {}\n"
_HELPER = f"def helper():\n    return {PLACE}\n"
_PROPERTY = f"class Box:\n    @property\n    def size(self):\n        return {PLACE}\nBOX = Box()\n"
_SILENT = f"""class Box:
    def __init__(self, size):
        self.size = size
    def __repr__(self):
        return "Box"
BOX = Box({PLACE})
"""

WAYS = [
    Way(f"SETTING = {PLACE}\n", "SETTING", is_rebound=True),
    Way(f"SETTING = {PLACE}\n@blockdsl.jit\ndef inner():\n    return SETTING\n", "inner()", True),
    Way(f"SETTING = {PLACE}\n" + _CALLER.format("SETTING"), "constant()", is_rebound=True),
    Way(f"@blockdsl.jit\ndef inner():\n    return {PLACE}\n", "inner()"),
    Way(f"TABLE = [1, 2]\nTABLE[1] = {PLACE}\n", "TABLE[1]"),
    Way(_HELPER + _CALLER.format("helper()"), "constant()"),
    Way(_HELPER + "def outer():\n    return helper()\n" + _CALLER.format("outer()"), "constant()"),
    Way(f"SIZE = {PLACE}\nrule = lambda: SIZE\n" + _CALLER.format("rule()"), "constant()"),
    Way(f"rule = (lambda n: lambda: n)({PLACE})\n" + _CALLER.format("rule()"), "constant()"),
    Way(f"def rule(n={PLACE}):\n    return n\n" + _CALLER.format("rule()"), "constant()"),
    Way(_PROPERTY, "BOX.size"),
    Way(_PROPERTY + _CALLER.format("BOX.size"), "constant()"),
    Way(_SILENT + _CALLER.format("vars(BOX)['size']"), "constant()"),
    Way(
        f"import numpy\nLONG = numpy.zeros(2000, int)\nLONG[999] = {PLACE}\n"
        + _CALLER.format("int(LONG[999])"),
        "constant()",
    ),
]
