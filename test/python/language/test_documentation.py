"""The language's reference covers its names, and its examples work."""

import re
from pathlib import Path

import torch
from language.harness import assert_matches, import_file, normal, poisoned

import blockdsl.language as tl

REFERENCE = (Path(__file__).parents[3] / "docs/language.md").read_text()


def test_examples(device, tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL))
    examples = import_file(tmp_path / "examples.py", code)
    x, rotated, sums = normal(11, 70), poisoned(11, 70, device=device), poisoned(11, device=device)
    examples["rotate_halves"][(1,)](x.to(device), rotated, 11, 70)
    examples["row_sums"][(2,)](x.to(device), sums, 11, 70)
    assert_matches(rotated, torch.cat([-x[:, 35:], x[:, :35]], 1))
    assert_matches(sums, x.sum(1), 1e-5)


def test_every_public_name_has_a_docstring():
    assert [name for name in tl.__all__ if not getattr(tl, name).__doc__] == []
