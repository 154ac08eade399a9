"""Each link of these chains uses the one before twice. An analysis that forgot what it had seen
would take 2**48 steps, and the test would not end."""

import numpy as np
import pytest
import torch
from compiler.tensors import assert_equal
from language.harness import import_file

LINKS = 48
TEMPLATE = """
import blockdsl
import blockdsl.language as tl

@blockdsl.jit
def kernel(x, out, n):
    i = tl.arange(0, 32)
    h = {first}
    for j in tl.static_range({links}):
        h = {link}
    at = i
    for _ in range(n):
        at += h
    tl.store(out + i, tl.load(x + (at & 31), mask=h + i < 16, other=0) + h)
"""
FIRSTS = {"scalar": "n", "uniform": "n + tl.zeros((32,), tl.int32)", "indices": "n + i"}
CHAINS = {"squares": "h * h + 2", "sums": "h + h + h", "choices": "tl.where(h > j, h - 3, h + 2)"}


@pytest.mark.parametrize("first", FIRSTS)
@pytest.mark.parametrize("chain", CHAINS)
def test_a_chain_that_feeds_an_address_a_mask_and_a_loop(device, chain, first, tmp_path):
    source = TEMPLATE.format(first=FIRSTS[first], link=CHAINS[chain], links=LINKS)
    x, out = torch.randint(1, 100, (2, 32), dtype=torch.int32).to(device)
    import_file(tmp_path / "chain.py", source)["kernel"][(1,)](x, out, 3, schedule={"warps": 1})

    i = np.arange(32, dtype=np.int32)
    h = 3 + i * (first == "indices")
    for j in range(LINKS):
        h = eval(CHAINS[chain], {"tl": np, "h": h, "j": j})
    assert_equal(out, np.where(h + i < 16, x.cpu().numpy()[(i + 3 * h) & 31], 0) + h)
