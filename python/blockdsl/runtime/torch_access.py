"""Finds the C functions through which a warm launch reads torch's tensors without Python."""

import ctypes
import functools
import sys

from .._mlir._mlir_libs import _site_initialize_0 as native

# DLPack does not say whether a tensor has memory, or is lazily negated. Asking through Python would
# take 100 ns for each tensor. The last of these is `at::native::is_neg`.
_FUNCTIONS = (
    "aoti_torch_get_storage_offset",
    "aoti_torch_get_storage_size",
    "_ZN2at6native6is_negERKNS_6TensorE",
)


@functools.cache
def torch_access() -> native.TorchAccess | None:
    """None if this version of torch lacks one. Launches then take the path through Python."""
    torch = sys.modules["torch"]
    library = ctypes.CDLL(torch._C.__file__)
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    if exchange is None or not all(hasattr(library, name) for name in _FUNCTIONS):
        return None
    # Those functions take an `at::Tensor`, which has to be what follows a Python object's header.
    probe = torch.empty(0, device="cpu")
    if ctypes.c_size_t.from_address(id(probe) + object.__basicsize__).value != probe._cdata:
        return None
    addresses = [ctypes.cast(getattr(library, name), ctypes.c_void_p).value for name in _FUNCTIONS]
    return native.TorchAccess((torch.Tensor, torch.nn.Parameter), exchange, *addresses)
