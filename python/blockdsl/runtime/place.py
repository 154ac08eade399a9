"""Decides where a launch runs."""

import sys
from collections.abc import Mapping
from typing import NamedTuple

from .arrays import HOST, ArrayFacts, torch_stream_getter


class Place(NamedTuple):
    device: int  # HOST, or a GPU's number
    stream: int | None = None  # None for torch's current stream

    def current_stream(self) -> int:
        return torch_stream_getter()(self.device) if self.stream is None else self.stream


def default_place() -> Place:
    """torch's current GPU, if this process uses one, else the CPU."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        return Place(torch.cuda.current_device())
    return Place(HOST)


def place_of(arrays: Mapping[str, ArrayFacts]) -> Place:
    """Where these arrays live, with torch's stream if one is torch's, else the first one's."""
    if not arrays:
        return default_place()
    (first_name, first), *others = arrays.items()
    for name, other in others:
        if other.device != first.device:
            raise ValueError(
                f"all arrays of a launch must be on one device, but '{first_name}' is on "
                f"{_describe(first.device)} and '{name}' is on {_describe(other.device)}"
            )
    follows_torch = first.device == HOST or any(a.stream is None for a in arrays.values())
    return Place(first.device, None if follows_torch else first.stream)


def _describe(device: int) -> str:
    return "the CPU" if device == HOST else f"cuda:{device}"
