"""What the launchers for the host and for a GPU have in common."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..artifact import Artifact


class Executable(Protocol):
    """An artifact, and a way to others of the same kernel that suit other tensor maps."""

    artifact: Artifact

    def variant(self, **changes: bool) -> "Executable":
        """`changes` come from `tensor_maps.variant_for`."""


class Manner(NamedTuple):
    """How the programs of a launch start."""

    cooperative: bool = False  # all at once
    early: bool = False  # before the previous kernel of the stream has ended, if it allows that
    from_ptx: bool = False  # compiled by the driver, since the cubin is not for this GPU


class Launcher(Protocol):
    def __call__(self, grid: Sequence[int], slots: bytes, stream: int | None = None) -> Executable:
        """Starts a kernel, and returns the variant of it that runs.

        `slots` has each run-time argument in the low bytes of a 64-bit word. On a GPU, a `stream`
        of None is torch's current one.
        """
