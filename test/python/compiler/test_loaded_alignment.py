"""A kernel that loads its pointers and strides gets a version for when they are aligned."""

import torch
from compiler.tensors import assert_equal, assert_nothing_else_is_written, small, window

import blockdsl
import blockdsl.language as tl

# The offset of each matrix, the padding behind its rows, and how many columns it has.
PLACES = [(0, 0, 64), (8, 8, 56), (1, 0, 64), (0, 3, 64), (0, 3, 61), (4, 4, 60)]


@blockdsl.jit
def tile_of(table, number):
    entry = table + 4 * number
    base = tl.load(entry).to(tl.pointer_type(tl.float16))
    rows, columns = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    at = base + rows * tl.load(entry + 1) + columns * tl.load(entry + 2)
    return at, columns < tl.load(entry + 3)


def table_of(*matrices):
    entries = [[each.data_ptr(), *each.stride(), each.shape[1]] for each in matrices]
    return torch.tensor(entries, device=matrices[0].device)


@blockdsl.jit
def negate(table):
    source, inside = tile_of(table, 0)
    destination, _ = tile_of(table, 1)
    tl.store(destination, -tl.load(source, mask=inside), mask=inside)


def test_a_copy_at_every_alignment(device):
    for offset, padding, columns in PLACES:
        by_rows = window(device, 64, columns, offset, padding)
        by_columns = window(device, columns, 64, offset, padding).T
        for x in by_rows, by_columns:
            out = window(device, 64, columns, offset, padding)
            negate[(1,)](table_of(x.copy_(small(device, 64, columns)), out))
            assert_equal(out, -x)
            assert_nothing_else_is_written(out)


@blockdsl.jit
def gram(table, out, steps):
    at, inside = tile_of(table, 0)
    acc, stride = tl.zeros((64, 64), tl.float32), tl.load(table + 1)
    for _ in range(steps):
        x = tl.load(at, mask=inside, other=0.0)
        acc = tl.dot(x.T, x, acc)
        at += 64 * stride
    i = tl.arange(0, 64)
    tl.store(out + i[:, None] * 64 + i[None, :], acc)


def test_a_loop_of_dots_at_every_alignment(device):
    for offset, padding, columns in PLACES:
        x = window(device, 256, columns, offset, padding).copy_(small(device, 256, columns))
        out = window(device, 64, 64, dtype=torch.float32)
        gram[(1,)](table_of(x), out, 4)
        padded = torch.nn.functional.pad(x.float(), (0, 64 - columns))
        assert_equal(out, padded.T @ padded)
