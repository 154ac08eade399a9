"""The page on layouts shows what its examples give."""

import doctest
import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/layouts.md").read_text()
EXAMPLE = ROOT / "examples/matmul_views.py"


def test_sessions_and_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGE, re.DOTALL))
    sessions = doctest.DocTestParser().get_doctest(text, runpy.run_path(EXAMPLE), "page", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(sessions)
    assert attempted and not failed
    for image in re.findall(r"\]\((images/.*?)\)", PAGE):
        fresh = tmp_path / Path(image).name
        assert (ROOT / "docs" / image).read_text() == fresh.read_text(), f"copy {fresh} to docs"


def test_the_kernel_is_the_examples():
    (kernel,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert kernel in EXAMPLE.read_text()
