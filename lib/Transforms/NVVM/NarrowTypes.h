// Faster forms of the arithmetic that unpacks quantised weights.

#ifndef BLOCKDSL_TRANSFORMS_NVVM_NARROW_TYPES_H
#define BLOCKDSL_TRANSFORMS_NVVM_NARROW_TYPES_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// The word that an 8-bit value was unpacked from, and its place there. The word may be null.
std::pair<Value, int64_t> wordOfByte(Value byte);

/// The result of an `arith.sitofp` or an `arith.uitofp`, or null if LLVM's way is as good.
Value convertInteger(ScalarBuilder &b, Operation *op);

/// Two 16-bit floats, computed side by side as far back as their ops match. Null if none do.
Value computeInPairs(ScalarBuilder &b, vector::FromElementsOp op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_NVVM_NARROW_TYPES_H
