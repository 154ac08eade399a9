"""Integer ops on known scalars. Each gives what the op would give at run time."""

from __future__ import annotations

import operator
from collections.abc import Callable

from .._mlir.dialects import arith
from ._ir import OpClass
from ._types import dtype, get_int_dtype
from ._values import wrap


def _quotient(a: int, b: int) -> int:
    """Rounds toward zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _remainder(a: int, b: int) -> int:
    return a - b * _quotient(a, b)


_TOTAL: dict[OpClass, Callable[[int, int], int]] = {
    arith.AddIOp: operator.add,
    arith.SubIOp: operator.sub,
    arith.MulIOp: operator.mul,
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    arith.MaxSIOp: max,
    arith.MaxUIOp: max,
    arith.MinSIOp: min,
    arith.MinUIOp: min,
}
_DIVISIONS: dict[OpClass, Callable[[int, int], int]] = {
    arith.DivSIOp: _quotient,
    arith.DivUIOp: _quotient,
    arith.RemSIOp: _remainder,
    arith.RemUIOp: _remainder,
}


def fold(op: OpClass, a: int, b: int, type: dtype) -> int | None:
    """The result of `op` on two values of `type`, or None if that is not for the front end to say.

    A signed result that overflows is left to the passes, which compute it exactly for an address.
    """
    if op in _TOTAL:
        exact = _TOTAL[op](a, b)
        result = wrap(exact, type)
        return None if result != exact and type.is_int32() else result
    if op in _DIVISIONS:
        return wrap(_DIVISIONS[op](a, b), type) if b else None
    return wrap(_shift(op, a, b, type.int_bitwidth), type)


def _shift(op: OpClass, value: int, count: int, bits: int) -> int:
    if not 0 <= count < bits:
        count = bits  # Every bit is shifted out.
    if op is arith.ShLIOp:
        return value << count
    return wrap(value, get_int_dtype(bits, signed=op is arith.ShRSIOp)) >> count
