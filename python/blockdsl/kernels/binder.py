"""Writes each kernel's launch as a Python function with the kernel's own signature.

The interpreter then binds the arguments, which is far quicker than `inspect` is.
"""

import inspect
from collections.abc import Callable
from typing import Any

from .._dynamo import never_compiled
from ..errors import CheckError, CompilationError, OutOfResources
from ..frontend import KernelSource

# Each `$` becomes a prefix that keeps the helpers apart from the kernel's parameters.
_TEMPLATE = """
def launch{signature}:
    if $surplus:
        $refuse($surplus)
    if $callable($grid):
        $grid = $grid({{{by_name}**$options}})
    try:
        return $dispatch($grid, $options, ({in_order}))
    except $kernel_errors as $error:
        raise $error.with_traceback(None)
"""
_PREFIX = "_blockdsl_"


def make_binder(source: KernelSource, dispatch: Callable[..., Any]) -> Callable[..., Any]:
    """The function calls `dispatch` with the grid, the options, and the arguments in order."""

    def refuse(surplus: tuple[Any, ...]) -> None:
        # The interpreter's own message would count the grid.
        count = source.function.__code__.co_argcount
        raise TypeError(
            f"{source.__name__}() takes {count} positional arguments, "
            f"but {count + len(surplus)} were given"
        )

    helpers = {
        "refuse": refuse,
        "dispatch": dispatch,
        "kernel_errors": (CheckError, CompilationError, OutOfResources),
        "callable": callable,
    }
    parameters = [inspect.Parameter(_PREFIX + "grid", inspect.Parameter.POSITIONAL_ONLY)]
    for name, parameter in source.signature.parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(f"a launched kernel cannot have the parameter {parameter}")
        parameters.append(inspect.Parameter(name, parameter.kind))
    parameters.append(inspect.Parameter(_PREFIX + "surplus", inspect.Parameter.VAR_POSITIONAL))
    parameters.append(inspect.Parameter(_PREFIX + "options", inspect.Parameter.VAR_KEYWORD))
    parameters.sort(key=lambda parameter: parameter.kind)

    text = _TEMPLATE.format(
        signature=inspect.Signature(parameters),
        in_order="".join(f"{name}, " for name in source.signature.parameters),
        by_name="".join(f"{name!r}: {name}, " for name in source.signature.parameters),
    )
    scope: dict[str, Any] = {_PREFIX + name: helper for name, helper in helpers.items()}
    exec(compile(text.replace("$", _PREFIX), "<blockdsl launch>", "exec"), scope)
    launch: Callable[..., Any] = scope["launch"]
    launch.__qualname__ = source.__name__
    launch.__defaults__ = source.function.__defaults__
    launch.__kwdefaults__ = source.function.__kwdefaults__
    never_compiled(launch)
    return launch
