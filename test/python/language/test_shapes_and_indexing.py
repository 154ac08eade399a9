"""Rearranging, slicing and assigning, against the same expressions in torch or numpy."""

import numpy
import pytest
import torch
from language.harness import check, i32, integers, normal

import blockdsl
import blockdsl.language as tl


@pytest.mark.parametrize("num_warps", [1, 4])
def test_rearrangements(device, num_warps):
    @blockdsl.jit
    def function(x):
        return (
            *(tl.reshape(x, (5, -1)), x.reshape(2, 3, 2, 5), x.ravel(), tl.trans(x)),
            *(x.permute(2, 0, 1), tl.flip(x), x.flip(0), tl.expand_dims(x, (0, -1))),
            tl.broadcast_to(x[:, None, 0], (2, 3, 7, 5)),
        )

    x = normal(3, 4, 5)
    expected = [
        *(x.reshape(5, -1), x.reshape(2, 3, 2, 5), x.ravel(), x.mT),
        *(x.permute(2, 0, 1), x.flip(2), x.flip(0), x[None, ..., None]),
        x[:, None, 0].expand(2, 3, 7, 5),
    ]
    check(device, function, [x], expected, num_warps=num_warps)


def test_joining_and_splitting(device):
    @blockdsl.jit
    def function(a, b, c):
        return (
            *(tl.cat(a, b, a, dim=1), tl.cat((a, c), 0), tl.cat(a[0], b[1], can_reorder=True)),
            *(tl.stack(a, -a, a * 2), tl.stack([a, a[0]], 1), tl.join(a, -a), tl.interleave(a, -a)),
            *tl.split(b),
            *tl.split(tl.join(a[0, 0], a[1, 1])),
        )

    a, b, c = normal(3, 5), normal(3, 2), normal(9, 5)
    pairs = torch.stack([a, -a], -1)
    expected = [
        *(torch.cat([a, b, a], 1), torch.cat([a, c]), torch.cat([a[0], b[1]])),
        *(torch.stack([a, -a, a * 2]), torch.stack([a, a[0].expand(3, 5)], 1), pairs),
        *(pairs.flatten(1), b[:, 0], b[:, 1], a[0, 0], a[1, 1]),
    ]
    check(device, function, [a, b, c], expected)


@blockdsl.jit
def subscripts(x, i, j, rows):
    return (
        *(x[8:24, ::2], x[::-3, -4:], x[5], x[-1, 2], x[..., None], x[None, 3:5, ..., 1]),
        *(x[i], x[:, j], x[i, j], x[i, 1:4], x[rows], x[2:4, rows % 7]),
    )


def test_subscripts(device):
    inputs = [normal(26, 7), i32(11), i32(-2), integers(5, low=0, high=26)]
    check(device, subscripts, inputs, subscripts.fn(*(x.numpy() for x in inputs)))


@blockdsl.jit
def assignments(x, row, i):
    a, b, c, d, e = x * 1, x * 1, x * 1, x * 1, x * 1
    a[2:5] = row
    b[1::3, ::-2] = x[:3, :4]
    c[i] = row
    c[:, i] += 1
    d[1:3, 2:6] = 0
    d[-1, 0] = 9
    e[3][1:] = row[:-1]
    return a, b, c, d, e, x


def test_assignment_changes_only_its_own_variable(device):
    inputs = [normal(9, 7), normal(7), i32(4)]
    check(device, assignments, inputs, assignments.fn(*(x.numpy() for x in inputs)))


def test_assignment_in_a_loop(device):
    @blockdsl.jit
    def function(x):
        before = x
        for i in range(1, x.shape[0]):
            x[i] += x[i - 1]
        return x, before

    x = integers(6, 10)
    check(device, function, [x], [i32(x.cumsum(0)), x])


def test_gather(device):
    @blockdsl.jit
    def function(x, rows, columns):
        return tl.gather(x, rows, 0), x.gather(columns, 1), x.gather(columns << 32, -1)

    x, rows = normal(6, 10), integers(9, 10, low=0, high=6)
    columns = integers(6, 3, low=0, high=10, dtype=torch.int64)
    expected = [x.gather(0, rows.long()), x.gather(1, columns), x.gather(1, columns.sign() * 9)]
    check(device, function, [x, rows, columns], expected)


def test_constructors(device):
    @blockdsl.jit
    def function(x):
        count = 5
        return (
            *(tl.arange(-3, 4), tl.arange(0, count * 2), tl.arange(0, tl.cdiv(7, 2))),
            *(tl.full((2, 3), x, tl.float16), tl.full([3], 0.1, tl.float64), tl.zeros_like(x)),
            *tl.swizzle2d(tl.arange(0, 3)[:, None], tl.arange(0, 2)[None, :], 3, 2, 2),
        )

    x = normal()
    expected = [
        *(i32(range(-3, 4)), i32(range(10)), i32(range(4))),
        *(x.half().expand(2, 3), numpy.full(3, 0.1), x * 0),
        *(i32([[0, 1], [0, 1], [2, 2]]), i32([[0, 0], [1, 1], [0, 1]])),
    ]
    check(device, function, [x], expected)
