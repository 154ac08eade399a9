"""Writes each kernel's warm launch path as a Python function with the kernel's own signature.

The interpreter then binds the arguments, which is far quicker than `inspect` is. For
`def add(x, n, BLOCK: tl.constexpr)`, the template's `parts` are:

    readers0[type(x)](x, values), readers1[type(n)](n, values),
    BLOCK if type(BLOCK) is int else constant_key(BLOCK),
"""

import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from ..errors import CompilationError, OutOfResources
from ..frontend import KernelSource
from .arguments import Readers, constant_key

# Each `$` becomes a prefix that keeps the helpers apart from the kernel's parameters.
_TEMPLATE = """
def launch{signature}:
    if $surplus:
        $refuse($surplus)
    $values = []
    try:
        $key = ($digest(), {parts}*$options.items())
        $launcher = $launchers.get($key)
    except $argument_errors:
        $key = $launcher = None
    try:
        if $launcher is None:
            $launcher = $prepare($key, {{{by_name}}}, $options)
        if $callable($grid):
            $grid = $grid({{{by_name}**$options}})
        return $launcher($grid, $values)
    except $kernel_errors as $error:
        raise $error.with_traceback(None)
"""
_PREFIX = "_blockdsl_"


def make_binder(
    source: KernelSource,
    readers: Mapping[str, Readers],
    launchers: Mapping[Hashable, Any],
    prepare: Callable[[Hashable, dict[str, Any], dict[str, Any]], Any],
) -> Callable[..., Any]:
    """`readers` has each run-time parameter. `prepare` must raise when its key is None."""

    def refuse(surplus: tuple[Any, ...]) -> None:
        # The interpreter's own message would count the grid.
        count = source._function.__code__.co_argcount
        raise TypeError(
            f"{source.__name__}() takes {count} positional arguments, "
            f"but {count + len(surplus)} were given"
        )

    helpers = {
        "refuse": refuse,
        "digest": source.digest,
        "constant_key": constant_key,
        "launchers": launchers,
        "prepare": prepare,
        "argument_errors": (TypeError, ValueError),
        "kernel_errors": (CompilationError, OutOfResources),
        "callable": callable,
        "type": type,
        "int": int,
    }
    parameters = [inspect.Parameter(_PREFIX + "grid", inspect.Parameter.POSITIONAL_ONLY)]
    parts = by_name = ""
    for index, (name, parameter) in enumerate(source.signature.parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(f"a launched kernel cannot have the parameter {parameter}")
        parameters.append(inspect.Parameter(name, parameter.kind))
        by_name += f"{name!r}: {name}, "
        if name in readers:
            helpers[f"readers{index}"] = readers[name]
            parts += f"$readers{index}[$type({name})]({name}, $values), "
        else:
            parts += f"{name} if $type({name}) is $int else $constant_key({name}), "
    parameters.append(inspect.Parameter(_PREFIX + "surplus", inspect.Parameter.VAR_POSITIONAL))
    parameters.append(inspect.Parameter(_PREFIX + "options", inspect.Parameter.VAR_KEYWORD))
    parameters.sort(key=lambda parameter: parameter.kind)

    text = _TEMPLATE.format(signature=inspect.Signature(parameters), parts=parts, by_name=by_name)
    scope: dict[str, Any] = {_PREFIX + name: helper for name, helper in helpers.items()}
    exec(compile(text.replace("$", _PREFIX), "<blockdsl launch>", "exec"), scope)
    launch: Callable[..., Any] = scope["launch"]
    launch.__qualname__ = source.__name__
    launch.__defaults__ = source._function.__defaults__
    launch.__kwdefaults__ = source._function.__kwdefaults__
    return launch
