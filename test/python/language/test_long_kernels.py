"""Generated kernels: long chains become shallow IR, and nested loops do not multiply the work."""

import textwrap

import pytest
import torch
from language.harness import import_file, poisoned, translate

import blockdsl.language as tl

TEMPLATE = """
import blockdsl
import blockdsl.language as tl

@blockdsl.jit
def function(x):
{}

@blockdsl.jit
def kernel(inputs, out):
    tl.store(out + tl.program_id(0), function(tl.load(inputs + tl.program_id(0))))
"""


def elif_arms(count):
    arms = [f"elif x == {i}: y = {i * i % 97}" for i in range(count)]
    return ["if x < 0: y = -1", "elif False: y = None", *arms, "else: y = x * 2", "return y"]


def elif_jumps(count):
    arms = [f"    elif x == {i}: {('break', 'continue', 'x += 2')[i % 3]}" for i in range(count)]
    return ["for _ in range(3):", "    if x < 0: return 5", *arms, "    x += 1", "return x"]


def early_returns(count):
    return [*(f"if x == {2 * i}: return {i % 7}\nx += 1" for i in range(count)), "return x"]


def early_continues(count):
    tests = [f"    if x % 211 == {i}: continue\n    x += 2" for i in range(count)]
    return ["for _ in range(2):", *tests, "return x"]


def conditional_expressions(count):
    return ["return " + "".join(f"{i % 9} if x <= {i} else " for i in range(count)) + "x"]


def conjunctions(count):
    return ["return " + " and ".join(f"x != {3 * i}" for i in range(count))]


def sums(count):
    return ["return " + " + ".join(f"(x ^ {i})" for i in range(count))]


CHAINS = [elif_arms, elif_jumps, early_returns, early_continues]
CHAINS += [conditional_expressions, conjunctions, sums]


def module_of(lines, tmp_path):
    body = textwrap.indent("\n".join(lines), "    ")
    return import_file(tmp_path / "long.py", TEMPLATE.format(body))


@pytest.mark.parametrize("chain", CHAINS)
def test_a_long_chain_agrees_with_python(device, chain, tmp_path):
    module, values = module_of(chain(200), tmp_path), [-1, 0, 1, 7, 8, 9, 31, 100, 198, 199, 200]
    out = poisoned(len(values), dtype=torch.int64, device=device)
    module["kernel"][out.shape](torch.tensor(values, device=device), out, num_warps=1)
    assert out.tolist() == [module["function"].fn(x) for x in values]


@pytest.mark.parametrize("chain", [elif_arms, early_returns, conditional_expressions, sums])
def test_a_very_long_chain_nests_little(chain, tmp_path):
    pointer = tl.pointer_type(tl.int32)
    text = str(translate(module_of(chain(2000), tmp_path)["kernel"], pointer, pointer))
    assert max(len(line) - len(line.lstrip()) for line in text.splitlines()) < 2 * 16


def test_tests_of_a_long_chain_run_only_until_one_holds(device, tmp_path):
    arms = [f"elif tl.atomic_add(x, 1) == 12: y = {i}" for i in range(30)]
    module = module_of(["if False: y = 0", *arms, "else: y = -1", "tl.store(x + 1, y)"], tmp_path)
    out = torch.zeros(2, dtype=torch.int32, device=device)
    module["function"][(1,)](out)
    assert out.tolist() == [13, 12]


def test_nested_loops_that_each_need_a_second_attempt(tmp_path):
    depth = 18
    lines = ["total = 0"]
    for level in range(depth):
        inside = [f"c{level}: tl.constexpr = 0", "for _ in range(x):", f" c{level} += 1"]
        lines += textwrap.indent("\n".join([*inside, f" total += c{level}"]), " " * level).split(
            "\n"
        )
    module = module_of([*lines, "return total"], tmp_path)
    out = poisoned(2, dtype=torch.int32)
    module["kernel"][(2,)](torch.tensor([1, 2], dtype=torch.int32), out)
    assert out.tolist() == [module["function"].fn(x) for x in (1, 2)]
