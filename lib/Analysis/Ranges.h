// The least and the greatest value of an integer, as far as they can be proved.
//
// Upstream's rules for `arith` do the work. They are applied on demand, and not by upstream's
// dataflow solver, because passes ask about values that they have only just built.

#ifndef BLOCKDSL_ANALYSIS_RANGES_H
#define BLOCKDSL_ANALYSIS_RANGES_H

#include "dialect/Block.h"

namespace mlir::block {

/// The integer that a scalar is, or that every element of a block is.
std::optional<int64_t> constantOf(Value value);

class RangeAnalysis {
public:
  /// What holds of an integer, or of each element of a block of them.
  ConstantIntRanges get(Value value);
  bool isNonnegative(Value value) { return get(value).smin().isNonNegative(); }
  /// Whether the value, read as signed, also fits in that many bits.
  bool fitsIn(Value value, unsigned bits);
  /// Whether the loop's variable can take one more step after its last iteration.
  bool canStepPastEnd(scf::ForOp loop);

private:
  ConstantIntRanges compute(Value value);
  ConstantIntRanges ofArgument(BlockArgument argument);

  DenseMap<Value, ConstantIntRanges> known;
  int depth = 0;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_RANGES_H
