"""Counter-based random numbers: Philox 4x32 and 4x64 (Salmon et al., 2011).

The same seed and offset give the same number on every device, and the same as in Triton.
"""

from __future__ import annotations

import math as _math

from . import _arithmetic, _tensor, _types, _values
from . import math as _functions
from ._tensor import Operand, tensor

__all__ = [
    "pair_uniform_to_normal",
    "philox",
    "philox_impl",
    "rand",
    "rand4x",
    "randint",
    "randint4x",
    "randn",
    "randn4x",
    "uint_to_uniform_float",
]

N_ROUNDS_DEFAULT = 10
# For each word size: the two multipliers, and the two steps of the key.
_MULTIPLIERS = {32: (0xD2511F53, 0xCD9E8D57), 64: (0xD2E7470EE14C6C93, 0xCA5A826395121157)}
_KEY_STEPS = {32: (0x9E3779B9, 0xBB67AE85), 64: (0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B)}
# The largest factors that keep every product below 1 in fp32.
_UNIFORM_SCALES = {32: 4.6566127342e-10, 64: 1.0842020432385337e-19}


def _word_bits(value: Operand) -> int:
    return max(_values.integer(value, "a random number generator").dtype.int_bitwidth, 32)


def philox_impl(
    c0: Operand,
    c1: Operand,
    c2: Operand,
    c3: Operand,
    k0: Operand,
    k1: Operand,
    n_rounds: int = N_ROUNDS_DEFAULT,
) -> tuple[tensor, ...]:
    """The Philox rounds on four counter words and two key words."""
    bits = _word_bits(c0)
    word = _types.get_int_dtype(bits, False)
    c0, c1, c2, c3, k0, k1 = (_values.cast(x, word) for x in (c0, c1, c2, c3, k0, k1))
    m0, m1 = (_values.constant(multiplier, word) for multiplier in _MULTIPLIERS[bits])
    for _ in range(_tensor.static_int(n_rounds, "`n_rounds`")):
        high0, high1 = _arithmetic.umulhi(m0, c0), _arithmetic.umulhi(m1, c2)
        c0, c1, c2, c3 = high1 ^ c1 ^ k0, m1 * c2, high0 ^ c3 ^ k1, m0 * c0
        k0, k1 = k0 + _KEY_STEPS[bits][0], k1 + _KEY_STEPS[bits][1]
    return tuple(_values.stretch_all(c0, c1, c2, c3))


def philox(
    seed: Operand,
    c0: Operand,
    c1: Operand,
    c2: Operand,
    c3: Operand,
    n_rounds: int = N_ROUNDS_DEFAULT,
) -> tuple[tensor, ...]:
    """Four random words for each counter, which is four words of 32 or 64 bits."""
    key = _values.cast(_values.integer(seed, "the seed"), _types.uint64)
    return philox_impl(c0, c1, c2, c3, key, key >> 32 if _word_bits(c0) == 32 else 0, n_rounds)


def randint4x(
    seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT
) -> tuple[tensor, ...]:
    """Four random uint32 values for each offset."""
    high = _values.to_tensor(offset) >> 32 if _word_bits(offset) == 64 else 0
    return philox(seed, _values.cast(offset, _types.uint32), high, 0, 0, n_rounds)


def randint(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    """A random uint32 for each offset."""
    return randint4x(seed, offset, n_rounds)[0]


def uint_to_uniform_float(x: Operand) -> tensor:
    """Maps random words to fp32 values in [0, 1)."""
    bits = _word_bits(x)
    signed = _values.cast(x, _types.get_int_dtype(bits, True))
    return _arithmetic.where(signed < 0, ~signed, signed) * _UNIFORM_SCALES[bits]


def rand(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    """A uniform fp32 value in [0, 1) for each offset."""
    return uint_to_uniform_float(randint(seed, offset, n_rounds))


def rand4x(seed: Operand, offsets: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> tuple[tensor, ...]:
    """Four uniform fp32 values in [0, 1) for each offset."""
    return tuple(map(uint_to_uniform_float, randint4x(seed, offsets, n_rounds)))


def pair_uniform_to_normal(u1: Operand, u2: Operand) -> tuple[tensor, tensor]:
    """Two normal values from two uniform ones, by the Box-Muller transform."""
    radius = _functions.sqrt(-2.0 * _functions.log(_arithmetic.maximum(1e-7, u1)))
    angle = _math.tau * u2
    return radius * _functions.cos(angle), radius * _functions.sin(angle)


def randn(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    """A standard normal fp32 value for each offset."""
    return pair_uniform_to_normal(*rand4x(seed, offset, n_rounds)[:2])[0]


def randn4x(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> tuple[tensor, ...]:
    """Four standard normal fp32 values for each offset."""
    uniform = rand4x(seed, offset, n_rounds)
    return pair_uniform_to_normal(*uniform[:2]) + pair_uniform_to_normal(*uniform[2:])
