"""Tells `torch.compile` how to trace a function, without importing torch."""

import inspect
import sys
from collections.abc import Callable


def traced_as(function: Callable[..., object], stand_in: Callable[..., object]) -> None:
    """Dynamo then traces `stand_in` where `function` is called. Ordinary calls pay nothing."""
    vars(function)["_torchdynamo_inline"] = stand_in


def never_compiled(*functions: Callable[..., object]) -> None:
    """Keeps Dynamo from starting a graph in these functions, or in anything that they call.

    It would try to when a function that it has given up on launches a kernel.
    """
    frames = sys.modules.get("torch._C._dynamo.eval_frame")
    if frames is not None and hasattr(frames, "_FrameExecStrategy"):
        strategy = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for function in filter(inspect.isfunction, functions):
            frames.set_code_exec_strategy(function.__code__, strategy)


def is_being_traced() -> bool:
    return False


traced_as(is_being_traced, lambda: True)
