"""The kernel language: what `@jit` functions call. It is usually imported as `tl`."""

from . import core, extra, math, random, standard, target_info
from ._arithmetic import PropagateNan, abs, add, cdiv, clamp, maximum, minimum, mul, sub, umulhi, where
from ._debugging import device_assert, device_print, static_assert, static_print
from ._dot import dot, dot_scaled
from ._inline_asm import inline_asm_elementwise
from ._memory import atomic_add, atomic_and, atomic_cas, atomic_max, atomic_min, atomic_or, atomic_xchg, atomic_xor, debug_barrier, load, store
from ._program import assume, max_constancy, max_contiguous, multiple_of, num_programs, program_id, range, static_range, swizzle2d
from ._reductions import argmax, argmin, associative_scan, cumprod, cumsum, max, min, reduce, reduce_or, softmax, sum, xor_sum
from ._shapes import arange, broadcast, broadcast_to, cat, expand_dims, flip, full, gather, interleave, join, permute, ravel, reshape, split, squeeze, stack, trans, unsqueeze, view, zeros, zeros_like
from ._sorting import bitonic_merge, histogram, sort, topk
from ._tensor import tensor
from ._tiles import advance, load_tensor_descriptor, make_block_ptr, make_tensor_descriptor, store_tensor_descriptor, tensor_descriptor
from ._types import bfloat16, block_type, const, constexpr, dtype, float8e4b8, float8e4b15, float8e4nv, float8e5, float8e5b16, float16, float32, float64, int1, int8, int16, int32, int64, pointer_type, uint8, uint16, uint32, uint64, void
from ._values import cast
from ._views import local_tile, make_view
from .math import ceil, cos, div_rn, erf, exp, exp2, fdiv, floor, fma, log, log2, rsqrt, sigmoid, sin, sqrt, sqrt_rn, tanh
from .random import pair_uniform_to_normal, philox, philox_impl, rand, rand4x, randint, randint4x, randn, randn4x, uint_to_uniform_float

__all__ = [
    "PropagateNan", "abs", "add", "advance", "arange", "argmax", "argmin", "associative_scan",
    "assume", "atomic_add", "atomic_and", "atomic_cas", "atomic_max", "atomic_min", "atomic_or",
    "atomic_xchg", "atomic_xor", "bfloat16", "bitonic_merge", "block_type", "broadcast",
    "broadcast_to", "cast", "cat", "cdiv", "ceil", "clamp", "const", "constexpr", "core", "cos",
    "cumprod", "cumsum", "debug_barrier", "device_assert", "device_print", "div_rn", "dot",
    "dot_scaled", "dtype", "erf", "exp", "exp2", "expand_dims", "extra", "fdiv", "flip", "float16",
    "float32", "float64", "float8e4b15", "float8e4b8", "float8e4nv", "float8e5", "float8e5b16",
    "floor", "fma", "full", "gather", "histogram", "inline_asm_elementwise", "int1", "int16",
    "int32", "int64", "int8", "interleave", "join", "load", "load_tensor_descriptor", "local_tile",
    "log", "log2", "make_block_ptr", "make_tensor_descriptor", "make_view", "math", "max",
    "max_constancy", "max_contiguous", "maximum", "min", "minimum", "mul", "multiple_of",
    "num_programs", "pair_uniform_to_normal", "permute", "philox", "philox_impl", "pointer_type",
    "program_id", "rand", "rand4x", "randint", "randint4x", "randn", "randn4x", "random", "range",
    "ravel", "reduce", "reduce_or", "reshape", "rsqrt", "sigmoid", "sin", "softmax", "sort",
    "split", "sqrt", "sqrt_rn", "squeeze", "stack", "standard", "static_assert", "static_print",
    "static_range", "store", "store_tensor_descriptor", "sub", "sum", "swizzle2d", "tanh",
    "target_info", "tensor", "tensor_descriptor", "topk", "trans", "uint16", "uint32", "uint64",
    "uint8", "uint_to_uniform_float", "umulhi", "unsqueeze", "view", "void", "where", "xor_sum",
    "zeros", "zeros_like",
]  # fmt: skip
