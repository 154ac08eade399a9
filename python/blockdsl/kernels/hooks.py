"""Calls the launch hooks of `knobs.runtime`."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .. import knobs
from ..frontend import Guard
from ..runtime.arrays import HOST
from ..runtime.place import Place
from .compiled import CompiledKernel

# The `launch_metadata` of `@jit`. It takes the grid, the kernel's metadata and the arguments.
Describe = Callable[[object, Any, dict[str, object]], Mapping[str, object]]

_ENTER, _EXIT = knobs.runtime.launch_enter_hook, knobs.runtime.launch_exit_hook
# A shortcut calls no hooks, so it holds only while there are none.
NONE_ARE_SET: tuple[Guard, ...] = ((_ENTER.calls.__len__, 0), (_EXIT.calls.__len__, 0))


class LaunchMetadata:
    """What a hook is given."""

    def __init__(self, facts: dict[str, object], more: Callable[[], Mapping[str, object]]) -> None:
        self._facts, self._more = facts, more

    def get(self) -> dict[str, object]:
        """The kernel's `name` and `stream`, and what its `launch_metadata` adds."""
        return self._facts | dict(self._more())


def are_set() -> bool:
    return bool(_ENTER.calls or _EXIT.calls)


@contextlib.contextmanager
def around(
    kernel: CompiledKernel,
    place: Place,
    grid: object,
    arguments: dict[str, object],
    describe: Describe | None,
) -> Iterator[None]:
    stream = None if place.device == HOST else place.current_stream()
    metadata = LaunchMetadata(
        {"name": kernel.name, "stream": stream},
        lambda: describe(grid, kernel.metadata, arguments) if describe else {},
    )
    _ENTER(metadata)
    try:
        yield
    finally:
        _EXIT(metadata)
