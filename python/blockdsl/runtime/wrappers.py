"""Objects that are passed in place of an array."""

from collections.abc import Hashable
from typing import Any


class TensorWrapper:
    """The memory of the array `base`, with elements of `dtype`. It forwards other attributes."""

    def __init__(self, base: Any, dtype: Hashable) -> None:
        self.base = base
        self.dtype = dtype

    def __getattr__(self, name: str) -> Any:
        if name == "base" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.base, name)

    def __repr__(self) -> str:
        return f"TensorWrapper[{self.dtype}]({self.base})"

    def copy_(self, other: "TensorWrapper") -> None:
        self.base.copy_(other.base)

    def clone(self) -> "TensorWrapper":
        return TensorWrapper(self.base.clone(), self.dtype)

    def cpu(self) -> "TensorWrapper":
        return TensorWrapper(self.base.cpu(), self.dtype)

    def to(self, device: object) -> "TensorWrapper":
        return TensorWrapper(self.base.to(device), self.dtype)

    def new_empty(self, sizes: object) -> "TensorWrapper":
        return TensorWrapper(self.base.new_empty(sizes), self.dtype)


def reinterpret(tensor: Any, dtype: Hashable) -> Any:
    """Makes a kernel see the bytes of an array as `dtype`, the language's or a library's."""
    base = tensor.base if isinstance(tensor, TensorWrapper) else tensor
    if not hasattr(base, "dtype"):
        raise TypeError(f"`reinterpret` takes an array, not a {type(tensor).__name__}")
    return base if str(base.dtype) == str(dtype) else TensorWrapper(base, dtype)


class MockTensor:
    """Stands for an aligned array of `dtype` in `warmup` and `compile`. It has no memory."""

    def __init__(self, dtype: Hashable, shape: tuple[int, ...] = (1,)) -> None:
        self.dtype = dtype
        self.shape = shape

    @staticmethod
    def wrap_dtype(value: object) -> object:
        """A mock for one of torch's dtypes. Anything else stays as it is."""
        is_dtype = (type(value).__module__, type(value).__name__) == ("torch", "dtype")
        return MockTensor(value) if is_dtype else value

    @staticmethod
    def data_ptr() -> int:
        return 0
