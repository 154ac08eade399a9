"""The exact form of results, the text of layouts, and what is refused."""

import re

import numpy
import pytest

import blockdsl
from blockdsl.layout import Layout

SCOPE = vars(blockdsl.layout) | {"buffers": Layout((128, 4, 2)), "numpy": numpy}

RESULTS = {
    "Layout(4, 2)": "4:2",
    "Layout((4,), (2,))": "(4):(2)",
    "Layout([numpy.int64(3), [2, 1]])": "(3,(2,1)):(1,(3,0))",
    "Layout('(_8, (_2,3)) : (_1,(_-8, 16))')": "(8,(2,3)):(1,(-8,16))",
    "Layout('(8,4)')": "(8,4):(1,8)",
    "Layout('(8,(2,3))')[-1]": "(2,3):(8,16)",
    "cosize(Layout((4, 3), (-1, 8)))": "20",
    "coalesce(Layout((2, (1, 6)), (1, (6, 2))))": "12:1",
    "composition(Layout((6, 2), (8, 2)), Layout((4, 3), (3, 1)))": "((2,2),3):((24,2),8)",
    "composition(buffers, (Layout(4, 2), None))": "(4,4):(2,128)",
    "composition(Swizzle(3, 0, 3), Layout(64))": "Sw<3,0,3> o 0 + 64:1",
    "complement(Layout((2, 2), (1, 6)), 24)": "(3,2):(2,12)",
    "right_inverse(Layout((8, 4), (4, 1)))": "(4,8):(8,1)",
    "left_inverse(Layout(2, 3))": "(3,2):(2,1)",
    "left_inverse(Layout((2, 2), (1, 3)))": "(3,2):(1,2)",
    "composition(Layout(1, 5), 3)": "3:5",
    "logical_divide(Layout((12, 32)), Layout((4, 8)))": "((4,8),12):((1,4),32)",
    "logical_divide(Layout((12, 32)), (4, 8))": "((4,3),(8,4)):((1,4),(12,96))",
    "zipped_divide(buffers, (8, 4))": "((8,4),(16,1,2)):((1,128),(8,0,512))",
    "logical_product(Layout((2, 3)), (4, 2))": "((2,4),(3,2)):((1,2),(2,1))",
    "local_tile(buffers, (8, 4), 17)": "520 + (8,4):(1,128)",
    "local_tile(buffers, (8, 4), (3,))": "24 + (8,4,1,2):(1,128,0,512)",
    "local_tile(Layout((8, 6)), (4, 9, 2), (1, 7, None), (1, None, 1))": "4 + (4,2,3):(1,8,16)",
    "local_partition(Layout((8, 6)), Layout((4, 2)), 5, (1, None))": "1 + (2,6):(4,8)",
    "local_partition(Layout((8, 6)), Layout((4, 2)), 7, (None, 1))": "1 + (4,6):(2,8)",
}

VALUE_ERRORS = {
    "Layout((4, 0))": "each extent must be positive",
    "Layout((4, 2), (1, (4, 8)))": "have different modes",
    "Layout((2**40, 2**40))": "too large",
    "Layout('(4,2:(1,4)')": "expected ',' or ')', but found ':' at column 5",
    "Layout('4:')": "but found the end",
    "Layout('(' * 999)": "expected an integer",
    "buffers(128, 0, 0)": "128 is outside mode 128:1 of (128,4,2):(1,128,512)",
    "buffers(-1)": "-1 is outside",
    "buffers(1, 2)": "has 2 entries",
    "composition(Layout((4, 6, 8), (2, 3, 5)), Layout(6, 3))": "mode 6:3",
    "composition(Layout((4, 4), (1, 5)), Layout((3, 3), (1, 1)))": "overruns mode 4:1",
    "composition(Layout(2, 2**50), Layout(2, 2**50))": "too large",
    "complement(Layout((2, 2), (2, 3)))": "modes 2:2 and 2:3",
    "complement(Layout(4, -1))": "negative stride",
    "complement(Layout(4), 0)": "must be positive",
    "left_inverse(Layout((4, 2), (1, 2)))": "modes 4:1 and 2:2",
    "zipped_divide(buffers, (2, 2, 2, 2))": "has 4 modes",
    "local_tile(buffers, (8, 4), 32)": "32 is outside mode (16,1,2):(8,0,512)",
    "local_tile(buffers, (8, 4), (0, 1))": "1 is outside mode 1:0",
    "local_tile(buffers, (8, 4), (0, 0, 0, 0))": "has 4 entries",
    "local_tile(buffers, (8, 4), 0, (1, 1))": "`proj` must be a tuple",
    "local_partition(buffers, Layout(4, 2), 3)": "no thread 3",
    "Swizzle(3, 0, 2)": "overlap",
    "Swizzle(3, 30, 3)": "the limit is 31",
}

TYPE_ERRORS = {
    "Layout((4, 2.0))": "must be an integer, not 2.0",
    "buffers(0, None, 0)": "`slice` keeps modes",
    "size((4, 2))": "takes a Layout",
    "logical_divide(buffers, 'x')": "a tiler is a Layout",
    "complement(local_tile(buffers, 8, 1))": "takes a plain Layout",
}


@pytest.mark.parametrize("expression", RESULTS)
def test_result(expression):
    assert str(eval(expression, SCOPE)) == RESULTS[expression]


@pytest.mark.parametrize("expression", VALUE_ERRORS | TYPE_ERRORS)
def test_refusal(expression):
    kind = ValueError if expression in VALUE_ERRORS else TypeError
    with pytest.raises(kind, match=re.escape((VALUE_ERRORS | TYPE_ERRORS)[expression])):
        eval(expression, SCOPE)


def test_every_public_name_has_a_docstring():
    assert [name for name in blockdsl.layout.__all__ if not SCOPE[name].__doc__] == []
