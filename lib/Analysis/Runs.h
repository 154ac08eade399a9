// What is known of integers and pointers along one axis of a block.

#ifndef BLOCKDSL_ANALYSIS_RUNS_H
#define BLOCKDSL_ANALYSIS_RUNS_H

#include "lib/Analysis/Offsets.h"
#include "lib/Analysis/Ranges.h"

namespace mlir::block {

/// Holds for every run, when an axis is cut into runs of equal length. Pointers count in bytes.
struct Run {
  /// The difference between neighbours.
  std::optional<int64_t> step;
  /// A power of two that divides the run's first element.
  int64_t divisor = 1;
  bool nonnegative = false;
  /// If so, the step and the divisor describe the others, as if the first element continued them.
  /// A remainder has such runs: that of a negative multiple is zero, and those after it are not.
  bool strayHead = false;

  bool isUniform() const { return step == 0 && !strayHead; }
  bool operator==(const Run &other) const {
    return step == other.step && divisor == other.divisor && nonnegative == other.nonnegative &&
           strayHead == other.strayHead;
  }
};

/// A step and a divisor hold modulo the integer's width, so they survive wrapping. Anything more is
/// proved, unless the value feeds an address and so may be taken as exact.
class RunAnalysis {
public:
  explicit RunAnalysis(Operation *scope) : offsets(scope) {}

  /// `length` is a power of two that divides the axis.
  Run get(Value value, int axis, int64_t length);
  /// What holds of a scalar, or of each element of a block.
  Run get(Value value) { return get(value, 0, 1); }

  Offsets offsets;
  RangeAnalysis ranges;

private:
  using Key = std::tuple<Value, int, int64_t>;
  Run compute(Value value, int axis, int64_t length);
  Run ofArgument(BlockArgument argument);
  Run ofPort(Value port, int axis, int64_t length);
  Run ofElementwise(Operation *op, int axis, int64_t length);

  llvm::MapVector<Key, Run> known;
  DenseMap<Key, Run> assumed;
  int depth = 0;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_RUNS_H
