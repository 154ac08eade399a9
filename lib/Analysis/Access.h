// One view of all the ops that access global memory.

#ifndef BLOCKDSL_ANALYSIS_ACCESS_H
#define BLOCKDSL_ANALYSIS_ACCESS_H

#include "dialect/Block.h"

namespace mlir::block {

struct Access {
  static std::optional<Access> of(Operation *op);

  bool isTile() const { return !strides.empty(); }
  bool isAtomic() const { return isa<AtomicOp, AtomicCasOp>(op); }
  bool writes() const { return !isa<LoadOp, LoadTileOp>(op); }
  bool isVolatile() const { return isa<LoadOp>(op) && cast<LoadOp>(op).getIsVolatile(); }
  ArrayRef<int64_t> shape() const { return shapeOf(data); }
  int64_t bytes() const { return elementBytes(data.getType()); }

  Operation *op;
  /// `data` is what is loaded or stored. `mask` and `other` may be null.
  Value address, data, mask, other;
  ValueRange strides, limits;
  int axis;
  int64_t width;
  std::optional<int64_t> root;
  bool hasFirstApart;
  std::optional<CacheMode> cache = std::nullopt;
  std::optional<Eviction> eviction = std::nullopt;
};

inline int64_t elementsOf(const Access &access) { return llvm::product_of(access.shape()); }
inline int64_t bytesOf(const Access &access) { return elementsOf(access) * access.bytes(); }

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_ACCESS_H
