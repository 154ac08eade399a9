// Reads torch's tensors without running Python, and without linking to torch.

#ifndef BLOCKDSL_BINDINGS_TORCH_H
#define BLOCKDSL_BINDINGS_TORCH_H

#include "mlir/Bindings/Python/Nanobind.h"
#include <array>

/// DLPack's DLTensor.
struct DlTensor {
  uint64_t data;
  /// Its type and its number.
  uint64_t device;
  int32_t rank;
  /// The type's code, its bits and its lanes.
  uint32_t element;
  const int64_t *shape, *strides;
  uint64_t byteOffset;

  uint64_t elementBytes() const { return (element >> 8 & 0xff) / 8; }

  /// How many elements lie from the first to the last. torch has no negative strides.
  uint64_t spannedElements() const {
    uint64_t count = 1;
    for (int32_t axis = 0; axis < rank; ++axis) {
      if (shape[axis] == 0)
        return 0;
      count += (shape[axis] - 1) * strides[axis];
    }
    return count;
  }
};

/// DLPack's DLPackExchangeAPI. Each function returns 0, or sets a Python exception.
struct DlExchange {
  static constexpr int32_t kCuda = 2;
  uint32_t majorVersion, minorVersion;
  void *unused[4];
  int (*describe)(PyObject *tensor, DlTensor *result);
  int (*currentStream)(int32_t deviceType, int32_t device, uintptr_t *result);
};

/// What python/blockdsl/runtime/torch_access.py has found.
class TorchAccess {
public:
  TorchAccess() = default;
  TorchAccess(std::array<nanobind::handle, 2> tensorTypes, nanobind::capsule exchange,
              uintptr_t storageOffset, uintptr_t storageBytes, uintptr_t isNegated)
      : tensorTypes(tensorTypes), exchange(static_cast<const DlExchange *>(exchange.data())),
        storageOffset(reinterpret_cast<Query>(storageOffset)),
        storageBytes(reinterpret_cast<Query>(storageBytes)),
        isNegated(reinterpret_cast<bool (*)(const void *)>(isNegated)) {}

  bool isUsable() const { return exchange->majorVersion == 1 && exchange->describe; }

  bool isTensor(nanobind::handle value) const {
    return value.type().is(tensorTypes[0]) || value.type().is(tensorTypes[1]);
  }

  /// Fails on a tensor that no kernel can take, so that Python says why.
  bool describe(nanobind::handle value, DlTensor &tensor, uint64_t &elements) const {
    if (exchange->describe(value.ptr(), &tensor) != 0) {
      PyErr_Clear();
      return false;
    }
    const void *native = value.ptr() + 1;
    int64_t offset, bytes;
    if (isNegated(native) || storageOffset(native, &offset) || storageBytes(native, &bytes))
      return false;
    elements = tensor.spannedElements();
    uint64_t size = tensor.elementBytes(),
             storage = tensor.data + tensor.byteOffset - offset * size;
    return elements == 0 || (storage != 0 && (offset + elements) * size <= uint64_t(bytes));
  }

  uintptr_t currentStream(int32_t device) const {
    uintptr_t stream;
    if (exchange->currentStream(DlExchange::kCuda, device, &stream) != 0)
      throw nanobind::python_error();
    return stream;
  }

private:
  /// Takes an `at::Tensor`, and returns 0 if it succeeds.
  using Query = int32_t (*)(const void *tensor, int64_t *result);

  std::array<nanobind::handle, 2> tensorTypes;
  const DlExchange *exchange = nullptr;
  Query storageOffset = nullptr, storageBytes = nullptr;
  bool (*isNegated)(const void *tensor) = nullptr;
};

#endif // BLOCKDSL_BINDINGS_TORCH_H
