"""Nothing touches the result of a `wgmma` before its wait. Only the machine code can tell."""

import re

import pytest
import torch
from compiler.tensors import small

import blockdsl
import blockdsl.language as tl

INSTRUCTION = re.compile(r"^(\.L_\w+):|/\*[0-9a-f]{4,}\*/\s+(@\S+ )?(\S+)(.*?);", re.MULTILINE)


def early_uses(sass):
    """Follows every path, with the registers of each group of products that is under way."""
    code, labels = [], {}
    for label, *instruction in INSTRUCTION.findall(sass):
        if label:
            labels[label] = len(code)
        else:
            code.append(instruction)
    found, seen, paths = set(), set(), [(0, (frozenset(),))]
    while paths:
        if (state := paths.pop()) in seen or state[0] == len(code):
            continue
        seen.add(state)
        place, groups = state  # The last group is still open.
        guard, name, operands = code[place]
        registers = [int(number) for number in re.findall(r"\bR(\d+)", operands)]
        if product := re.match(r"\wGMMA\.64x(\d+)", name):
            results = range(registers[0], registers[0] + int(product[1]) // 2)
            groups = (*groups[:-1], groups[-1].union(results))
            groups += (frozenset(),) * ("gsb0" in operands)
        elif name.startswith("WARPGROUP.DEPBAR"):
            groups = groups[-1 - int(operands.split(",")[1], 16) :]
        elif any(group.intersection(registers) for group in groups):
            found.add(name + operands)
        if name.startswith("BRA"):
            paths.append((labels[re.search(r"\.L_\w+", operands)[0]], groups))
        if guard or "," in operands or name not in ("BRA", "EXIT"):
            paths.append((place + 1, groups))
    return found


def test_a_use_before_the_wait_is_found():
    lines = [
        "HGMMA.64x16x16.F32 R24, gdesc[UR12], R24, gsb0",
        "FMUL R0, R31, R1",
        "WARPGROUP.DEPBAR.LE gsb0, 0x0",
        "FADD R0, R31, R1",
    ]
    assert early_uses("".join(f"/*0000*/ {line};\n" for line in lines)) == {"FMUL R0, R31, R1"}


@blockdsl.jit
def short_product(a, b, out, K: tl.constexpr):
    """LLVM unrolls a loop of a few steps whole."""
    m = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    n = tl.arange(0, 128)[None, :]
    acc = tl.zeros((128, 128), tl.float32)
    for start in range(0, K, 64):
        k = start + tl.arange(0, 64)
        acc += tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + k[:, None] + n * K))
    tl.store(out + m * 128 + n, acc.to(tl.float16))


def operands(device, k):
    out = torch.full((256, 128), float("nan"), dtype=torch.float16, device=device)
    return small(device, 256, k), small(device, 128, k), out


@pytest.mark.parametrize("steps", [2, 3, 8])
def test_sums_are_read_after_their_wait(steps):
    k, schedule = 64 * steps, {"warps": 8, "producers": 1}
    kernel = short_product.compile(*operands("cpu", k), k, target="sm_90", schedule=schedule)
    assert "HGMMA" in kernel.asm["sass"] and not early_uses(kernel.asm["sass"])


@pytest.mark.parametrize("steps", [2, 3])
def test_a_short_loop_gives_the_product(device, steps):
    a, b, out = operands(device, 64 * steps)
    short_product[(2,)](a, b, out, 64 * steps, num_warps=8)
    assert torch.equal(out, (a.float() @ b.float().T).half())
