"""Applies a function of scalars, or one of libdevice's, to each element."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

from . import _ir, _types
from ._inline_asm import group, ungroup
from ._ir import LanguageError
from ._reductions import dtypes_given_by, reduce_blocks
from ._tensor import Operand, as_tuple, static_int, tensor
from ._values import cast, insert_axis, number, stretch, stretch_all, to_tensor, zero
from .extra import libdevice


def map_elementwise(scalar_fn: object, *args: Operand, pack: int = 1) -> object:
    """Calls a `@jit` function of scalars for each element, so its branches choose by element.

    With `pack`, one call takes that many neighbours of each argument, and gives as many of each
    result. The function must only compute.
    """
    pack = static_int(pack, "`pack`")
    if pack < 1 or not args:
        raise LanguageError("`map_elementwise` needs an argument, and a positive `pack`")
    blocks = stretch_all(*(number(each, "`map_elementwise`") for each in args))
    inputs = [part for block in blocks for part in group(block, pack)]

    def call(*scalars: tensor) -> list[tensor]:
        return [to_tensor(each) for each in as_tuple(_ir.builder().call(scalar_fn, scalars, {}))]

    outputs = _for_each(inputs, call)
    if len(outputs) % pack:
        raise LanguageError(f"the function must give {pack} values for each result")
    starts = range(0, len(outputs), pack)
    results = [ungroup(outputs[start : start + pack], blocks[0].shape) for start in starts]
    return results[0] if len(results) == 1 else tuple(results)


def _for_each(inputs: list[tensor], call: Callable[..., list[tensor]]) -> list[tensor]:
    """A reduction's combiner is the one place where scalar code runs for each element.

    So this reduces two copies of each element. Combining keeps the inputs, and computes the
    outputs from them, which gives the same in any order and however often it is done.
    """
    axis = len(inputs[0].shape)
    doubled = [stretch(insert_axis(each, axis), (*each.shape, 2)) for each in inputs]
    count = len(doubled)
    dtypes = dtypes_given_by(lambda *scalars: call(*scalars[:count]), doubled)
    sources = doubled + [zero(dtype, doubled[0].shape) for dtype in dtypes]
    return reduce_blocks(sources, axis, lambda *x: (*x[:count], *call(*x[:count])))[count:]


def extern_elementwise(
    lib_name: str,
    lib_path: str,
    args: Sequence[Operand],
    arg_type_symbol_dict: Mapping[tuple[_types.dtype, ...], tuple[str, _types.dtype]],
    is_pure: bool,
) -> tensor:
    """Calls a function of libdevice, on every target. No other library can be linked.

    The dict leads from the types of `args` to the function's symbol and the type of its result.
    """
    operands = stretch_all(*map(to_tensor, args))
    dtypes = tuple(each.dtype for each in operands)
    if dtypes not in arg_type_symbol_dict:
        known = " or ".join(map(str, arg_type_symbol_dict))
        raise LanguageError(f"the external function takes {known}, not {dtypes}")
    symbol, result = arg_type_symbol_dict[dtypes]
    return cast(_function_of(symbol)(*operands), result)


def _function_of(symbol: str) -> Callable[..., tensor]:
    """C's names spell the operands' type, as `__nv_fadd_rn` and `__nv_clzll` do. Ours do not."""
    stem = symbol.removeprefix("__nv_").replace("fmaf_", "fma_")
    for suffix, prefix in itertools.product(("", "f", "d", "ll"), ("", "f", "d", "u", "ll", "ull")):
        name = stem.removeprefix(prefix).removesuffix(suffix)
        if symbol.startswith("__nv_") and name in libdevice.__all__:
            return getattr(libdevice, name)
    raise LanguageError(f"`{symbol}` is not in libdevice, the only library that kernels can call")
