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
  bool firstIsApart = false;

  bool isUniform() const { return step == 0 && !firstIsApart; }
  bool operator==(const Run &other) const {
    return step == other.step && divisor == other.divisor && nonnegative == other.nonnegative &&
           firstIsApart == other.firstIsApart;
  }
};

/// What a `block.promise` says of one axis, in powers of two that divide it.
struct PromisedRuns {
  int64_t contiguous = 1, constant = 1;
  /// Divides the first element of each contiguous run.
  int64_t multiple = 1;
};

/// What a scalar might be: a multiple of `factor`, or else one.
struct Guess {
  Value scalar;
  std::optional<int64_t> factor;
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

  SmallVector<PromisedRuns, 2> promisedBy(PromiseOp op);
  /// Takes these as true from now on, in place of any earlier ones.
  void suppose(ArrayRef<Guess> guesses);
  /// The integer that a scalar or all of a block is, or is supposed to be.
  std::optional<int64_t> valueOf(Value value);

  Offsets offsets;
  RangeAnalysis ranges;

private:
  using Key = std::tuple<Value, int, int64_t>;
  Run compute(Value value, int axis, int64_t length);
  Run ofArgument(BlockArgument argument);
  Run ofPort(Value port, int axis, int64_t length);
  Run ofElementwise(Operation *op, int axis, int64_t length);
  Run ofPromise(PromiseOp op, int axis, int64_t length);

  SmallVector<Guess> supposed;
  llvm::MapVector<Key, Run> known;
  DenseMap<Key, Run> assumed;
  int depth = 0;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_RUNS_H
