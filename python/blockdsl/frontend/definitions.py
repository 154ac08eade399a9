"""Finds the syntax of a function in its file, and checks that it is the code that Python loaded."""

import __future__

import ast
import importlib.machinery
import inspect
import itertools
import linecache
import os
import re
import time
import tokenize
import types
import warnings
from collections.abc import Iterator
from pathlib import Path

_DEF = re.compile(r"\s*(async\s+)?def\b")
_LEADING_FORM_FEEDS = re.compile(r"\A[ \t\f]*\f")
# Python warned of such things as bad escapes when it loaded the file, so this name is silenced.
_COPY = "<blockdsl source>"


def _process_start() -> float:
    """In seconds since the epoch. /proc/self/stat has it in ticks since boot, in field 22."""
    ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


# A file's times come from a coarser clock, so one second before counts too.
_RECENT = _process_start() - 1


class Definition:
    """The lines of a function's file, as they are when it is made a kernel."""

    def __init__(self, function: types.FunctionType) -> None:
        self._code = code = function.__code__
        linecache.checkcache(code.co_filename)
        self.lines = linecache.getlines(code.co_filename, function.__globals__)
        # Code from an import hook, such as pytest's, may differ from its text on purpose.
        loader = type(function.__globals__.get("__loader__"))
        is_as_written = loader in (importlib.machinery.SourceFileLoader, type(None))
        self._may_be_edited = is_as_written and _changed_recently(code.co_filename)

    def text(self) -> tuple[int, str]:
        """The number of the line with `def`, and the text from there. Empty if there is none."""
        first = self._code.co_firstlineno  # that of a decorator, if there is one
        numbered = enumerate(itertools.islice(self.lines, first - 1, None), first)
        start = next((number for number, line in numbered if _DEF.match(line)), len(self.lines) + 1)
        try:
            return start, "".join(inspect.getblock(self.lines[start - 1 :]))
        except (SyntaxError, tokenize.TokenError):
            return start, ""

    def parse(self) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        """The syntax tree, with the lines and columns of the file. None if it is not there."""
        start, text = self.text()
        indented = _LEADING_FORM_FEEDS.sub("", text)[:1].isspace()
        try:
            _silence_copies()
            above = "\n" * (start - 1 - indented) + "if 1:\n" * indented
            body = ast.parse(above + text, _COPY).body
        except (SyntaxError, ValueError):
            return None
        match body[0].body if body and isinstance(body[0], ast.If) else body:
            case [ast.FunctionDef(name) | ast.AsyncFunctionDef(name) as tree, *_]:
                if name == self._code.co_name:
                    _mangle_private_names(tree, self._code.co_qualname)
                    return tree
        return None

    def was_edited(self) -> bool:
        """Whether the file no longer gives the code that Python is running."""
        if not self._may_be_edited:
            return False
        flags = self._code.co_flags & __future__.annotations.compiler_flag
        try:
            _silence_copies()
            module = compile("".join(self.lines), _COPY, "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError):
            return True
        return self._code not in _nested_code(module)


def _silence_copies() -> None:
    warnings.filterwarnings("ignore", module=re.escape(_COPY))


def _changed_recently(filename: str) -> bool:
    """Only a file that changed since the process began can differ from what was loaded."""
    try:
        return os.stat(filename).st_ctime > _RECENT
    except OSError:  # a notebook's cell
        return False


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested_code(constant)


def _mangle_private_names(tree: ast.AST, qualified_name: str) -> None:
    """Inside `class A`, Python spells `__x` as `_A__x`."""
    scopes = itertools.pairwise(qualified_name.split("."))
    classes = [outer for outer, inner in scopes if "<locals>" not in (outer, inner)]
    if not classes or not (prefix := classes[-1].lstrip("_")):
        return
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg"}
    for node in ast.walk(tree):
        field = fields.get(type(node))
        if field and re.fullmatch(r"__.*(?<!__)", name := getattr(node, field)):
            setattr(node, field, f"_{prefix}{name}")
