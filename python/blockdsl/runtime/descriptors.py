"""A tensor descriptor that is made on the host, and passed to a kernel."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from .arrays import reader_for


@dataclasses.dataclass
class TensorDescriptor:
    """An array that a kernel reads and writes in tiles of `block_shape`.

    The kernel receives what `tl.make_tensor_descriptor` would give for these fields. `strides`
    count elements. The fields may be changed between launches, as by a `Config`'s `pre_hook`.
    """

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    block_shape: Sequence[int]
    padding: str = "zero"
    round_f32_to_tf32: bool = False

    def __post_init__(self) -> None:
        self.check()

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        block_shape: Sequence[int],
        padding: str = "zero",
        round_f32_to_tf32: bool = False,
    ) -> Self:
        """With the array's own shape and strides."""
        if hasattr(tensor, "stride"):
            strides = tensor.stride()
        else:
            array = reader_for(type(tensor))(tensor)
            if any(step % array.element_bytes for step in array.strides):
                raise ValueError("the array's strides must be whole numbers of elements")
            strides = tuple(step // array.element_bytes for step in array.strides)
        return cls(tensor, tensor.shape, strides, block_shape, padding, round_f32_to_tf32)

    def check(self) -> None:
        """Raises if the fields do not fit together."""
        if not 0 < len(self.shape) == len(self.strides) == len(self.block_shape):
            raise ValueError(
                "a descriptor needs one entry for each axis in `shape`, `strides` and "
                f"`block_shape`, but has {self.shape}, {self.strides} and {self.block_shape}"
            )
        if self.padding not in ("zero", "nan"):
            raise ValueError(f"`padding` must be 'zero' or 'nan', not {self.padding!r}")
