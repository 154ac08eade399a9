"""Does the jobs of docs/ir.md in order, as a user would in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import blockdsl

PAGE = (Path(__file__).parents[3] / "docs" / "ir.md").read_text(encoding="utf-8")
TOOLS = [Path(blockdsl.__file__).parent / "_mlir" / "_mlir_libs", Path(sys.executable).parent]


def test_each_job_prints_what_the_page_shows(tmp_path):
    path = os.pathsep.join([*map(str, TOOLS), os.environ["PATH"]])
    shown = 0
    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL):
        if language == "python":
            file = tmp_path / text.splitlines()[0].removeprefix("# ")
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
    assert shown == PAGE.count("```sh")
