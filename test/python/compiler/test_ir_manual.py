"""Does the jobs of docs/ir.md and docs/linalg.md in order, as a user would in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import blockdsl

DOCS = Path(__file__).parents[3] / "docs"
TOOLS = [Path(blockdsl.__file__).parent / "_mlir" / "_mlir_libs", Path(sys.executable).parent]


@pytest.mark.parametrize("name", ["ir.md", "linalg.md"])
def test_each_job_prints_what_the_page_shows(tmp_path, name):
    page = (DOCS / name).read_text(encoding="utf-8")
    path = os.pathsep.join([*map(str, TOOLS), os.environ["PATH"]])
    shown = 0
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language in ("python", "mlir"):
            file = tmp_path / text.splitlines()[0].lstrip("#/ ")
            file.parent.mkdir(exist_ok=True)
            file.write_text(text)
        elif language == "sh":
            result = subprocess.run(
                ["bash", "-ec", f'blockdsl() {{ python -m blockdsl "$@"; }}\n{text}'],
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert result.returncode == 0, text + result.stdout
        else:
            pattern = ".*".join(map(re.escape, re.split(r"\n|\.\.\.", text)))
            assert re.search(pattern, result.stdout, re.DOTALL), result.stdout
            shown += 1
    assert shown == page.count("```sh")
