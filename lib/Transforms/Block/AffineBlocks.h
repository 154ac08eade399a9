// Reads blocks of integers and pointers as affine in their coordinates, and masks as boxes.
//
//     rows = pid * 64 + arange(64)          base 64 * pid, strides [1]
//     x + rows[:, None] * n + arange(32)    pointer x, base 64 * pid * n, strides [n, 1]
//     rows[:, None] < m                     limits [m - 64 * pid, none]
//
// Sums and products wrap, so a form equals its block only modulo the block's width. Wherever more
// is needed, as in a comparison or a widening, the block must be a term of an address or else be
// proved not to wrap between its elements.

#ifndef BLOCKDSL_TRANSFORMS_BLOCK_AFFINE_BLOCKS_H
#define BLOCKDSL_TRANSFORMS_BLOCK_AFFINE_BLOCKS_H

#include "lib/Analysis/Polynomial.h"
#include "lib/Analysis/Runs.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// A block whose element (i, j, ...) is `pointer + base + i * strides[0] + j * strides[1] + ...`.
/// An axis of extent 1 has stride 0.
struct Affine {
  bool isUniform() const;
  Affine operator*(const Polynomial &factor) const;
  Affine operator+(const Affine &other) const;

  Value pointer;
  Polynomial base;
  SmallVector<Polynomial, 2> strides;
};

/// A mask that is true where all conditions hold and each coordinate is below its axis's limits.
struct Box {
  SmallVector<Value> conditions;
  SmallVector<SmallVector<Polynomial, 1>, 2> limits;
};

/// The polynomial's value as an i64.
Value materialize(ScalarBuilder &b, const Polynomial &polynomial);

/// Builds the scalars that its answers need, such as a quotient, beside the blocks that it visits.
class AffineBlocks {
public:
  explicit AffineBlocks(Operation *scope) : runs(scope) {}

  /// Ops must be visited in order, so that what is known of their operands is complete.
  void visit(Operation *op);
  std::optional<Affine> formOf(Value block) const;
  std::optional<Box> boxOf(Value mask) const;

private:
  std::optional<Affine> findAffine(Operation *op);
  std::optional<Affine> exactFormOf(ScalarBuilder &b, Value block, bool isSigned = true);
  std::optional<Affine> divide(Operation *op, int64_t divisor);
  Affine withPromise(Affine form, PromiseOp op);
  std::optional<Box> findBox(Operation *op);
  std::optional<Box> boxOfComparison(arith::CmpIOp op);
  std::optional<Box> boxOfSignTest(arith::CmpIOp op);
  bool isNonnegativeTerm(Value value);
  int64_t grainOf(const Polynomial &polynomial, int64_t most);
  int64_t knownFactor(Value scalar);

  RunAnalysis runs;
  DenseMap<Value, Affine> forms;
  DenseMap<Value, Box> boxes;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_BLOCK_AFFINE_BLOCKS_H
