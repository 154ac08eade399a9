// The block dialect.

#ifndef BLOCKDSL_DIALECT_BLOCK_H
#define BLOCKDSL_DIALECT_BLOCK_H

#include "lib/Layout/ThreadLayout.h"
#include "lib/Target/Chips.h"
#include "lib/Upstream.h"

namespace mlir::block {

/// The version of the dialect's text that this compiler writes, and the newest that it reads.
constexpr int64_t kFormatVersion = 2;
constexpr int64_t kMaxBlockElements = 1 << 20;
constexpr int64_t kMaxRingDepth = 32;

bool isElementType(Type type);
bool isBlockType(Type type);
/// Whether a dot can sum products of these two types of elements in the third.
bool canAccumulate(Type lhs, Type rhs, Type sum);
/// `type` with other elements, whether it is a scalar or a block.
Type withElement(Type type, Type element);
Type getMaskType(Type type);
/// A block's shape; empty for a scalar.
ArrayRef<int64_t> shapeOf(Type type);
inline ArrayRef<int64_t> shapeOf(Value value) { return shapeOf(value.getType()); }
inline bool isTensor(Value value) { return isa<RankedTensorType>(value.getType()); }
/// The bytes that one element of a scalar or a block takes in memory.
int64_t elementBytes(Type type);
inline bool isFloat8(Type type) { return isa<Float8E4M3FNType, Float8E5M2Type>(type); }

} // namespace mlir::block

#include "dialect/Dialect.h.inc"
#include "dialect/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/Attrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/Types.h.inc"
#define GET_OP_CLASSES
#include "dialect/Ops.h.inc"

#include "dialect/Annotations.h"

#endif // BLOCKDSL_DIALECT_BLOCK_H
