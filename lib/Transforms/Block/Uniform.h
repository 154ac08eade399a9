// Blocks of integers whose elements are all equal.

#ifndef BLOCKDSL_TRANSFORMS_BLOCK_UNIFORM_H
#define BLOCKDSL_TRANSFORMS_BLOCK_UNIFORM_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// Whether all elements of a block are visibly one scalar.
inline bool isUniform(Value block, int depth = 4) {
  Operation *op = block.getDefiningOp();
  if (isa_and_nonnull<SplatOp>(op) || constantOf(block))
    return true;
  return depth > 0 &&
         isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ExtSIOp>(op) &&
         llvm::all_of(op->getOperands(), [&](Value part) { return isUniform(part, depth - 1); });
}

inline Value scalarOf(ScalarBuilder &b, Value uniform) {
  Type type = getElementTypeOrSelf(uniform);
  if (auto constant = constantOf(uniform))
    return b.integer(type, *constant);
  Operation *op = uniform.getDefiningOp();
  if (isa<SplatOp>(op))
    return op->getOperand(0);
  auto parts = llvm::map_to_vector(op->getOperands(), [&](Value v) { return scalarOf(b, v); });
  return b.create(b.getLoc(), op->getName().getIdentifier(), parts, type)->getResult(0);
}

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_BLOCK_UNIFORM_H
