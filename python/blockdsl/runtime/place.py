"""Decides where a launch runs."""

import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .arrays import DEFAULT_STREAM, HOST, Array, Ordering, torch_stream_getter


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


def device_of(arrays: Mapping[str, Array]) -> int:
    """Where these arrays live, given by name."""
    if not arrays:
        return default_place().device
    (first_name, first), *others = arrays.items()
    for name, other in others:
        if other.device != first.device:
            raise ValueError(
                f"all arrays of a launch must be on one device, but '{first_name}' is on "
                f"{_describe(first.device)} and '{name}' is on {_describe(other.device)}"
            )
    return first.device


def stream_of(arrays: Iterable[Array]) -> int | None:
    """None for torch's stream if an array is torch's, or else the first that an array names."""
    streams = [array.stream for array in arrays]
    if not streams or Ordering.TORCH in streams:
        return None
    return next((stream for stream in streams if isinstance(stream, int)), DEFAULT_STREAM)


def _describe(device: int) -> str:
    return "the CPU" if device == HOST else f"cuda:{device}"
