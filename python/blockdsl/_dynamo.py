"""Tells `torch.compile` how to trace a function, without importing torch."""

from collections.abc import Callable


def traced_as(function: Callable[..., object], stand_in: Callable[..., object]) -> None:
    """Dynamo then traces `stand_in` where `function` is called. Ordinary calls pay nothing."""
    vars(function)["_torchdynamo_inline"] = stand_in


def is_being_traced() -> bool:
    return False


traced_as(is_being_traced, lambda: True)
