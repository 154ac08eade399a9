// Faster forms of the arithmetic that quantises numbers, and unpacks them again.

#ifndef BLOCKDSL_TRANSFORMS_NVVM_NARROW_TYPES_H
#define BLOCKDSL_TRANSFORMS_NVVM_NARROW_TYPES_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// The word that an 8-bit value was unpacked from, and its place there. The word may be null.
std::pair<Value, int64_t> wordOfByte(Value byte);

/// The result of an `arith.sitofp` or an `arith.uitofp`, or null if LLVM's way is as good.
Value convertInteger(ScalarBuilder &b, Operation *op);

/// Makes neighbouring 8-bit floats two at a time.
void narrowInPairs(vector::FromElementsOp op);

/// Computes two 16-bit floats side by side, as far back as their ops match. Small integers become
/// such a pair with no conversion at all.
void computeInPairs(vector::FromElementsOp op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_NVVM_NARROW_TYPES_H
