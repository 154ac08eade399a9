"""Damages the kernels of originals.py, and compiles them.

`python -m compiler.fuzz.mutants FIRST END FOLDER` prints a line of JSON for each seed, and leaves
each mutant in FOLDER. Mutants are never launched: one may rightly loop forever.
"""

import ast
import contextlib
import copy
import inspect
import io
import json
import random
import re
import runpy
import signal
import sys
import warnings
from pathlib import Path

from compiler.fuzz import originals

import blockdsl
import blockdsl.language as tl

SOURCE = Path(originals.__file__).read_text()
TARGETS = ["cpu", "sm_90", "cpu", "sm_80"]
CPU_SECONDS = 120  # A mutant that takes more hangs.

ODD_VALUES = """
    0; 1; -1; 2; 3; 17; 64; 2**31; -2**31; 2**63; 2**64; 10**30; 0.5; -0.0; 1e300; float('nan');
    True; False; None; ...; ''; 'ieee'; b'x'; 1j; (); (1,); (0, 1); (1, 0, 2); (-1, 4); ((2, 2), 4);
    []; [n, 2]; {}; {1}; x; h; t; n; -n; scale; B; n > 0; (x, n); x + tl.arange(0, B); tl.load(x);
    tl.arange(0, 1); tl.arange(0, B); tl.arange(0, B) > 2; tl.zeros((B, B), tl.float16);
    tl.zeros((), tl.int8); tl.full((2, 1, 3), 7, tl.uint64); tl; tl.load; tl.float32; tl.int1;
    x.dtype; larger; halves; range(3); slice(1, n); int; missing; tl.make_view(x, (4, 4))
"""
DTYPES = "int1 int8 uint8 int16 uint32 int64 uint64 float8e4nv float16 bfloat16 float64".split()
SUBSCRIPTS = "0; -1; n; None; :; ::-1; 1:3; :, None; None, :; ..., 0; 0, 0; 99; t; ::0; (); 0.5"
WRAPPERS = """
    -$; ~$; not $; $.T; $.shape; $.dtype; $.numel; ($,); [*$]; $ if n else scale; $ if n > 1 else $;
    $ and n; n < $ < B; $ in (1, 2); $(); f'{$}'; [k for k in $]; (y := $); lambda: $; len($);
    int($); max($, 1); abs($); halves($); tl.constexpr($); $.to(x.dtype); $ ** 2; $ @ $
"""
HEADERS = """
    if n > 1; if B; if tl.arange(0, 2); while n; while True; for k in range(n); for n in range(B);
    for k in range(n, 0, -2); for k in tl.static_range(2); for k, j in ((1, 2), (x, n)); with x
"""
STATEMENTS = """
    break; continue; return; return n; pass; del n; assert n; assert B < 0; raise; import os;
    global x; x = n; n = scale; n += 0.5; B = 2; x += 1; x, h = h, x; n: tl.constexpr = n; x[0] = 1;
    x.y = 1; *n, B = 1, 2, 3; yield n; print(x, n); def f(): pass
"""
OPERATORS = [*ast.operator.__subclasses__()]
COMPARISONS = [*ast.cmpop.__subclasses__()]
FUNCTIONS = sorted(name for name in tl.__all__ if callable(getattr(tl, name)))

# A verifier's words, or an exception that no computation on constants would raise.
INTERNAL = re.compile(
    r"internal compiler error|'[\w.]+' op |incompatible function arguments|^(Assertion|Attribute"
    r"|Key|MLIR|Memory|Name|NotImplemented|Runtime|System|UnboundLocal)Error|^StopIteration"
)


def one_of(rng, choices):
    return rng.choice(choices.split(";")).strip()


def expression(text):
    return ast.parse(text, mode="eval").body


def places(function, kind):
    """Each node of this kind in the body that is not assigned to, with a function to replace it."""
    found = []
    for parent in ast.walk(ast.Module(function.body, [])):
        for field, value in ast.iter_fields(parent):
            owner, keys = (
                (value, range(len(value))) if isinstance(value, list) else (vars(parent), [field])
            )
            for key in keys:
                node = owner[key]
                if isinstance(node, kind) and not isinstance(getattr(node, "ctx", None), ast.Store):
                    found.append(
                        (node, lambda new, owner=owner, key=key: owner.__setitem__(key, new))
                    )
    return found


def values(function):
    """The expressions that are worth replacing: not the `tl` or the `tl.load` of a call."""
    skipped = [node.func for node, _ in places(function, ast.Call)]
    return [
        (node, put)
        for node, put in places(function, ast.expr)
        if node not in skipped and getattr(node, "id", "") not in ("tl", "libdevice")
    ]


def replace_a_value(rng, function):
    _, put = rng.choice(values(function))
    other = copy.deepcopy(rng.choice(values(function))[0])
    put(other if rng.random() < 0.3 else expression(one_of(rng, ODD_VALUES)))


def wrap_a_value(rng, function):
    node, put = rng.choice(values(function))
    forms = [
        one_of(rng, WRAPPERS),
        f"$[{one_of(rng, SUBSCRIPTS)}]",
        f"$.to(tl.{rng.choice(DTYPES)})",
        f"tl.{rng.choice(FUNCTIONS)}($)",
        f"tl.{rng.choice(FUNCTIONS)}($, {one_of(rng, ODD_VALUES)})",
    ]
    put(expression(rng.choice(forms).replace("$", f"({ast.unparse(node)})")))


def change_an_operator(rng, function):
    node, put = rng.choice(places(function, ast.operator | ast.cmpop))
    put(rng.choice(OPERATORS if isinstance(node, ast.operator) else COMPARISONS)())


def change_a_name(rng, function):
    node, _ = rng.choice(places(function, ast.Attribute))
    is_dtype = isinstance(getattr(tl, node.attr, None), tl.dtype)
    node.attr = rng.choice(DTYPES if is_dtype else [*FUNCTIONS, node.attr + "s"])


def change_the_arguments(rng, function):
    call, _ = rng.choice(places(function, ast.Call))
    callee, value = getattr(tl, getattr(call.func, "attr", ""), None), one_of(rng, ODD_VALUES)
    if inspect.isfunction(callee) and rng.random() < 0.7:
        names = list(inspect.signature(callee).parameters)[len(call.args) :] or ["axis"]
        name = rng.choice(names)
        call.keywords = [keyword for keyword in call.keywords if keyword.arg != name]
        call.keywords.append(ast.keyword(name, expression(value)))
    else:
        call.args.append(expression(value))
        rng.shuffle(call.args)
        del call.args[: rng.randrange(3)]


def change_a_statement(rng, function):
    node, put = rng.choice(places(function, ast.stmt))
    new = ast.parse(f"{one_of(rng, HEADERS)}: pass" if rng.random() < 0.6 else "if 1: pass").body[0]
    other = copy.deepcopy(rng.choice(places(function, ast.stmt))[0])
    added = ast.parse(one_of(rng, STATEMENTS)).body[0]
    new.body = rng.choice([[node], [node], [added, node], [node, added], [other, node], [added]])
    put(new)


MUTATIONS = {
    replace_a_value: 4,
    wrap_a_value: 4,
    change_an_operator: 1,
    change_a_name: 2,
    change_the_arguments: 3,
    change_a_statement: 3,
}


def mutant(seed):
    """The text of a module that Python accepts, whose `kernel` is damaged."""
    rng = random.Random(seed)
    while True:
        statements = ast.parse(SOURCE).body[1:]
        kernels = [s for s in statements if getattr(s, "name", "").startswith("kernel_")]
        function = rng.choice(kernels)
        function.name = "kernel"
        with contextlib.suppress(SyntaxError, IndexError, ValueError):
            for mutate in rng.choices(list(MUTATIONS), MUTATIONS.values(), k=rng.choice([1, 1, 2])):
                mutate(rng, function)
            kept = [s for s in statements if s not in kernels] + [function]
            text = ast.unparse(ast.fix_missing_locations(ast.Module(kept, []))) + "\n"
            compile(text, "mutant", "exec")
            return text


def outcome(seed, path):
    """One of "compiled", "refused" and "fault", and the message."""
    path.write_text(mutant(seed))
    kernel = runpy.run_path(str(path))["kernel"]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            kernel.compile(*originals.ARGUMENTS, target=TARGETS[seed % len(TARGETS)], debug=True)
    except blockdsl.OutOfResources as error:
        return "refused", str(error)
    except blockdsl.CompilationError as error:
        is_placed = any(place.filename == str(path) for place in error.positions)
        return "refused" if is_placed and not INTERNAL.search(error.message) else "fault", str(
            error
        )
    except Exception as error:
        return "fault", repr(error)
    return "compiled", ""


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    first, end, folder = sys.argv[1:]
    for seed in range(int(first), int(end)):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        print(json.dumps([seed, *outcome(seed, Path(folder, f"mutant_{seed}.py"))]), flush=True)
