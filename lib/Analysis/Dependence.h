// When an access may leave its place in program order. Every pass that moves, repeats or delays
// one asks here, and barriers follow from the same footprints.
//
// Two ops conflict if they may reach the same array and one of them writes, or if one of them
// orders memory. An op that is not known to do less writes everything and orders it. In
//
//     n = load(count)
//     store(count, 0)
//     for k in range(n): load(a + k)
//
// the load of `count` may run early, but not late. So other warps cannot repeat it, since nothing
// would hold the store back until they have. The loads of `a` may do both, unless the launch's `a`
// overlaps its `count`.

#ifndef BLOCKDSL_ANALYSIS_DEPENDENCE_H
#define BLOCKDSL_ANALYSIS_DEPENDENCE_H

#include "lib/Analysis/Access.h"

namespace mlir::block {

/// What an op, apart from those in its regions, does to global memory.
struct Footprint {
  static Footprint of(Operation *op);

  bool isEmpty() const { return !reads && !writes && !orders; }
  bool conflictsWith(const Footprint &other) const;

  bool reads = false, writes = false;
  /// Whether the program's other accesses must stay on their side of it, as of an acquire.
  bool orders = false;
  /// The first of the arguments that may share the memory. Without one, any memory may be reached.
  std::optional<int64_t> array;
};

class Dependences {
public:
  /// Takes account of the ops within `scope`, so its answers hold for moves that stay inside.
  /// If the warps that load ahead wait at each store, no load passes one, and stores do not count.
  explicit Dependences(Operation *scope, bool meetsAtStores = false);

  /// Whether no op that conflicts with this one can run before it.
  bool mayRunEarly(Operation *op) const;
  /// Whether none can run after it.
  bool mayRunLate(Operation *op) const;
  /// Whether a store can stay under way to the program's end, but for other stores, which await it.
  bool mayFinishLate(Operation *store) const;

  const bool meetsAtStores;

private:
  bool keepsInPlace(const Footprint &other, const Footprint &own) const {
    return own.conflictsWith(other) && (!meetsAtStores || other.orders || own.orders);
  }
  /// Whether some run of `first` can come before some run of `second`, in one program.
  bool mayPrecede(Operation *first, Operation *second) const;

  /// In program order.
  llvm::MapVector<Operation *, Footprint> footprints;
};

/// Whether inline PTX can tell how programs are laid on blocks of threads: it is impure, waits for
/// other threads, or reads a special register.
bool observesThreads(InlinePtxOp op);
/// Whether all threads of a warp or a block must run it together.
bool isCollective(InlinePtxOp op);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_DEPENDENCE_H
