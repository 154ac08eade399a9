"""Passes the compiler's warnings on, and stops a launch that would lose elements."""

import linecache
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from ..artifact import Note
from ..errors import OverlappingStoreWarning, SourcePosition, describe_chain
from ..runtime.arrays import Array

_shown: dict[Any, Any] = {}  # the registry that `warnings` keeps


def warn_at(message: str, category: type[Warning], filename: str, line: int, module: str) -> None:
    warnings.warn_explicit(message, category, filename, line, module, _shown)


def report_warnings(
    notes: Iterable[Note], module: str, arrays: Mapping[int, tuple[str, Array]], is_launch: bool
) -> None:
    """`module` is the kernel's. `arrays` has a name and an array for parameters' numbers."""
    for note in notes:
        if note.kind != "overlapping_store":
            warn_at(note.message, UserWarning, note.filename, note.line, module)
            continue
        message = note.message
        if named := arrays.get(int(note.facts["argument"])):
            message += _advice(*named, int(note.facts["axis"]), int(note.facts["stride"]))
        if is_launch and not _is_let_through(message, module, note.line):
            raise OverlappingStoreWarning(message + describe_chain([_start_of_line(note)]))
        warn_at(message, OverlappingStoreWarning, note.filename, note.line, module)


def _start_of_line(note: Note) -> SourcePosition:
    text = linecache.getline(note.filename, note.line)
    return SourcePosition(note.filename, note.line, len(text) - len(text.lstrip()) + 1)


def _is_let_through(message: str, module: str, line: int) -> bool:
    """Whether the user's filters ask for a warning in place of the error.

    A filter for all warnings is no such choice, unless it shows every one, as `pytest.warns` does.
    """
    for action, text, category, modules, only_line in warnings.filters:
        applies = (
            issubclass(OverlappingStoreWarning, category)
            and (text is None or text.match(message))
            and (modules is None or modules == module or _matches(modules, module))
            and only_line in (0, line)
        )
        is_specific = category is OverlappingStoreWarning or text is not None
        if applies and (is_specific or action in ("always", "error")):
            return action != "error"
    return False


def _matches(pattern: Any, module: str) -> bool:
    """Python's own filters name a module by a string, and users' by a pattern."""
    return not isinstance(pattern, str) and bool(pattern.match(module))


def _advice(name: str, array: Array, axis: int, stride: int) -> str:
    """Which of the compiler's two remedies suits `array`, where its strides tell."""
    own = [step // array.element_bytes for step in array.strides]
    outer = sorted(map(abs, own))[1:]
    if not outer:
        return ""
    if abs(stride) in outer:
        return f". `{name}` itself has the stride {stride}, so it is the mask that is missing"
    rows = f"its own row stride is {own[-2]}" if abs(own[-2]) in outer else "the kernel's differ"
    return (
        f". But `{name}` has the strides {tuple(own)}: {rows}, and the kernel uses {stride} along "
        f"axis {axis}. Pass the array's strides, because a mask alone would leave the result wrong"
    )
