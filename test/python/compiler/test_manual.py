import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def python_blocks(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def test_the_readmes_kernel_runs(tmp_path):
    script = tmp_path / "readme.py"
    script.write_text(python_blocks((ROOT / "README.md").read_text())[0])
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert ".entry softmax" in result.stdout, result.stderr


def test_the_tutorial_quotes_the_examples():
    text = (ROOT / "docs" / "tutorial.md").read_text().partition("## Looking inside")[0]
    examples = " ".join(" ".join(p.read_text().split()) for p in (ROOT / "examples").glob("*.py"))
    blocks = [" ".join(block.split()) for block in python_blocks(text)]
    assert blocks and [block for block in blocks if block not in examples] == []
