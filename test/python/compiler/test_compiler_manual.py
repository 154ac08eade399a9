"""The pages about the compiler say what it does today."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import blockdsl

ROOT = Path(__file__).parents[3]
TOOLS = [Path(blockdsl.__file__).parent / "_mlir" / "_mlir_libs", Path(sys.executable).parent]
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
PASSES = (ROOT / "docs" / "passes.md").read_text(encoding="utf-8")
EXCERPTS = re.findall(r"```\w+\n// (.*?)\n(.*?)```", ARCHITECTURE, re.DOTALL)
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
PASS_ENTRIES = dict(re.findall(r"### `(--block-.*?)`\n(.*?)(?=\n### |\Z)", REFERENCE, re.DOTALL))
PASS_PROGRAMS = {
    flag: (program, earlier, flag + rest)
    for program in (Path(__file__).parent / "pass_examples.mlir").read_text().split("// -----")
    for earlier, flag, rest in re.findall(r"(?m)^// EXAMPLE:(.*)=> ([\w-]+)(.*)", program)
}


def run(command, folder, **variables):
    path = os.pathsep.join([*map(str, TOOLS), os.environ["PATH"]])
    environment = os.environ | variables | {"PATH": path}
    result = subprocess.run(
        command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def without_names(text):
    return re.sub(r"\s", "", re.sub(r"%\w+(#\d+)?", "%", text))


def assert_quotes(excerpt, output):
    """The excerpt's lines are in the output, in order. `...` stands for any text."""
    rest = without_names(output)
    for piece in re.split(r"\n|\.\.\.", excerpt):
        start = rest.find(without_names(piece))
        assert start >= 0, f"the output lacks `{piece.strip()}` after what the page has before it"
        rest = rest[start + len(without_names(piece)) :]


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("architecture")
    (folder / "kernel.py").write_text(re.findall(r"```python\n(.*?)```", ARCHITECTURE, re.S)[0])
    run(f"'{sys.executable}' kernel.py", folder, BLOCKDSL_DUMP_DIR=str(folder / "dump"))
    (dump,) = (folder / "dump").iterdir()
    return dump


@pytest.mark.parametrize(("command", "excerpt"), EXCERPTS, ids=[each[0] for each in EXCERPTS])
def test_the_architecture_quotes_real_output(stages, command, excerpt):
    assert_quotes(excerpt, run(command, stages))


@pytest.mark.parametrize("flag", PASS_ENTRIES)
def test_each_pass_does_what_its_example_shows(tmp_path, flag):
    program, earlier, flags = PASS_PROGRAMS[flag]
    before, after = re.findall(r"// Before\n(.*)// After\n(.*)```", PASS_ENTRIES[flag], re.S)[0]
    (tmp_path / "example.mlir").write_text(program)
    command = f"blockdsl-opt example.mlir {earlier}"
    if re.search(r"#block\.(layout|shared)<", before + after):
        command += " --mlir-print-local-scope"
    given, result = run(command, tmp_path), run(f"{command} {flags} 2>&1", tmp_path)
    assert result != given
    assert_quotes(before, given)
    assert_quotes(after, result)


def test_the_example_of_a_pass_passes(tmp_path):
    example, output = re.findall(r"```mlir\n(.*?)```", PASSES, re.DOTALL)
    (tmp_path / "example.mlir").write_text(example)
    command = re.findall("RUN: (.*)", example)[0].replace("%s", "example.mlir")
    run(command.replace("FileCheck", "filecheck"), tmp_path)
    assert run(command.partition("|")[0], tmp_path).strip() == output.strip()


def test_every_pass_and_pipeline_is_listed_and_tested(tmp_path):
    def flags(text):
        return set(re.findall(r"--block-[a-z-]+", text))

    registered = flags(run("blockdsl-opt --help", tmp_path))
    registered.discard("--block-factors")  # an option of an upstream pass
    tests = "".join(path.read_text() for path in (ROOT / "test" / "lit").rglob("*.mlir"))
    assert flags("".join(re.findall(r"(?m)^(?:###|\|) `.*?`", REFERENCE + PASSES))) == registered
    assert flags(" ".join(re.findall("RUN:.*", tests))) == registered


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["render"](), "run `python scripts/reference.py`"
