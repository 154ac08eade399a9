"""The language under the name `tl.core`, through which some kernels reach it."""

from typing import Any

from .. import language as _language
from ._types import constexpr, get_int_dtype

__all__ = ["CONSTEXPR_0", "get_int_dtype"]

CONSTEXPR_0 = constexpr(0)


def __getattr__(name: str) -> Any:
    if name not in _language.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_language, name)
