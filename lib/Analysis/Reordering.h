// When an access may leave its place in program order, and when TMA can perform it.

#ifndef BLOCKDSL_ANALYSIS_REORDERING_H
#define BLOCKDSL_ANALYSIS_REORDERING_H

#include "lib/Analysis/Access.h"
#include "lib/Analysis/Polynomial.h"

namespace mlir::block {

class Reordering {
public:
  explicit Reordering(Operation *kernel);

  /// Whether nothing that can run before the load changes, or makes visible, what it reads.
  bool mayRunEarly(const Access &load) const;
  /// Whether nothing but other stores to its argument depends on when the store completes.
  bool mayFinishLate(const Access &store) const;
  /// Whether another access writes through the same argument.
  bool hasRivals(const Access &store) const;

private:
  /// Whether some run of `first` can come before some run of `second`.
  bool mayPrecede(Operation *first, Operation *second) const;

  DenseMap<Operation *, int64_t> position;
  SmallVector<Access> accesses;
  /// Ops that order all memory.
  SmallVector<Operation *> fences;
};

/// The distance in bytes between a tile's rows along `rowAxis`, if a launcher can compute it. A
/// vector has the `rowAxis` -1.
std::optional<Polynomial> hostRowPitch(const Access &access, int rowAxis);

/// Why TMA cannot perform the access with boxes along `rowAxis` and the contiguous axis, or
/// nothing.
StringRef whyNotTma(const Access &access, int rowAxis);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_REORDERING_H
