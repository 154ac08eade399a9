"""Decides where a launch runs."""

import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .arrays import ANYWHERE, DEFAULT_STREAM, HOST, Array, Ordering, is_pinned, torch_stream_getter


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
    """Where a launch on these arrays runs, given by name. A GPU can reach pinned memory too."""
    placed = {name: array for name, array in arrays.items() if array.device != ANYWHERE}
    if not placed:
        return _device_for_stand_ins() if arrays else default_place().device
    first_name = max(placed, key=lambda name: placed[name].device != HOST)
    device = placed[first_name].device
    for name, other in placed.items():
        if other.device != device and not (other.device == HOST and is_pinned(other)):
            places = {first_name: _describe(device), name: _describe(other.device)}
            listed = [f"'{each}' is on {places[each]}" for each in placed if each in places]
            raise ValueError(
                f"all arrays of a launch must be on one device, but {' and '.join(listed)}"
            )
    return device


def _device_for_stand_ins() -> int:
    torch = sys.modules.get("torch")
    return torch.cuda.current_device() if torch and torch.cuda.is_available() else HOST


def stream_of(arrays: Iterable[Array]) -> int | None:
    """None for torch's stream if an array is torch's, or else the first that an array names."""
    streams = [array.stream for array in arrays]
    if not streams or Ordering.TORCH in streams:
        return None
    return next((stream for stream in streams if isinstance(stream, int)), DEFAULT_STREAM)


def _describe(device: int) -> str:
    return "the CPU" if device == HOST else f"cuda:{device}"
