"""Each example of docs/debugging.md gives the output that the page shows."""

import contextlib
import io
import os
import re
import runpy
import warnings
from pathlib import Path
from unittest import mock

import pytest

import blockdsl

PAGE = (Path(__file__).parents[3] / "docs" / "debugging.md").read_text()
IMPORTS = re.findall(r"```python\n([^`]*)```", PAGE)[0]
EXAMPLES = re.findall(
    r"```python\n([^`]*)```\n\n```text\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE
)
SHOWN_ERRORS = (
    blockdsl.CheckError,
    blockdsl.CompilationError,
    blockdsl.OutOfResources,
    blockdsl.OverlappingStoreWarning,
)


def output_of(code, folder):
    path, scope, printed = folder / "example.py", {}, io.StringIO()
    path.write_text(code)
    exec(IMPORTS, scope)
    with (
        mock.patch.dict(os.environ),
        contextlib.redirect_stdout(printed),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.resetwarnings()
        try:
            runpy.run_path(str(path), scope)
        except SHOWN_ERRORS as error:
            print(f"{type(error).__name__}: {error}")
    shown = [warnings.formatwarning(w.message, w.category, w.filename, w.lineno) for w in caught]
    return "".join([*shown, printed.getvalue()]).replace(str(path), path.name)


def normalised(text):
    """The page wraps long lines, and the count of registers depends on the version of ptxas."""
    return re.sub(r"\d+ registers", "registers", text).split()


@pytest.mark.parametrize(("code", "shown"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(code, shown, tmp_path):
    assert normalised(output_of(code, tmp_path)) == normalised(shown)
