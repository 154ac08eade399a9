// Questions that both back ends ask of linalg ops.

#ifndef BLOCKDSL_ANALYSIS_GENERICS_H
#define BLOCKDSL_ANALYSIS_GENERICS_H

#include "dialect/Block.h"

namespace mlir::block {

/// Whether loops of these extents run over all of `block` through `map`, each along one axis.
bool readsWhole(AffineMap map, Value block, ArrayRef<int64_t> loops);

/// Whether the op computes each element of its results by itself, from inputs that it reads through
/// permutations and broadcasts. These are the only generics that the back ends take.
bool isMap(linalg::GenericOp op);

/// The blocks that an op's body reads with `tensor.extract`.
SetVector<Value> extractedBlocks(linalg::GenericOp op);

/// The generic that computes `block` from coordinates and scalars alone, and cheaply, if any.
linalg::GenericOp indexOnlyProducer(Value block);

/// Whether a scalar, or each element of a block, is zero by construction. Minus zero is not.
bool isZeros(Value value);

/// Whether the op only rearranges its one input.
bool isView(linalg::GenericOp op);

/// For each axis of an operand, the loop that runs over it, or -1 if it is always read at 0.
SmallVector<int> loopsOf(AffineMap map);

/// A `linalg.contract` as a product of matrices, or of batches of them.
struct Product {
  static std::optional<Product> of(linalg::ContractOp op);
  static ArrayAttr maps(MLIRContext *context, int rank, bool transposeLhs, bool transposeRhs);

  /// The product that gives the transposed result. Its `acc` is still this one's.
  Product swapped() const {
    return {rhs, lhs, acc, !transposeRhs, !transposeLhs, tf32, batch, n, m, k};
  }
  int rank() const { return shapeOf(acc).size(); }
  Type element() const { return getElementTypeOrSelf(lhs); }

  Value lhs, rhs, acc;
  bool transposeLhs, transposeRhs, tf32;
  int64_t batch, m, n, k;
};

/// The identity of an arithmetic op that may combine elements in any order, or of a combiner that
/// is one such op. Null for any other.
TypedAttr identityOf(Operation *combine);
TypedAttr identityOf(Block &combiner);

/// A `block.reduce`, or a `linalg.reduce` along one axis whose combiner has an identity.
struct Reduction {
  static std::optional<Reduction> of(Operation *op);

  ValueRange sources, inits;
  int axis;
  Block *combiner;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_GENERICS_H
