// What the ways of loading ahead have in common.

#ifndef BLOCKDSL_TRANSFORMS_GPU_RINGS_H
#define BLOCKDSL_TRANSFORMS_GPU_RINGS_H

#include "lib/Analysis/Dependence.h"
#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Tma.h"
#include "lib/Transforms/GPU/Slice.h"

namespace mlir::block {

/// A load that may be made early, as an asynchronous copy. It feeds a dot, or it is a vector that
/// is loaded in the same loop as such a one.
struct Feed {
  int64_t slotBytes() const { return llvm::alignTo(sharedBytes(tile), 1024); }
  int rowAxis() const { return 2 * tile.getRank() - 3 - load.axis; }
  bool isVector() const { return load.shape()[rowAxis()] == 1; }

  Access load;
  /// The tile's type in shared memory.
  RankedTensorType tile;
  /// How many tiles the loop around it asks for; 1 outside loops.
  int64_t depth;
};

/// Whether the op can run a second time, or earlier, and needs no shared memory of its own.
bool isRepeatable(Operation *op, const Dependences &dependences);

/// The feeds within `scope` whose addresses can be computed apart from the rest of it: within a
/// loop by the same warps, and within the kernel by others.
SmallVector<Feed> findFeeds(Operation *scope, const Dependences &dependences);

/// Adds the vectors, such as scales, that the loops of these feeds load. Each becomes a matrix.
void addVectors(SmallVectorImpl<Feed> &feeds, Operation *scope, bool onlyByTma);

/// The shared memory that is left for rings, beside the other operands of dots.
int64_t roomForRings(Operation *scope, ArrayRef<Feed> feeds);

/// Makes the load's users read the ring, and gives the push that now takes the load's result.
PushOp routeThrough(Value ring, const Feed &feed, bool byTma = false);

/// Whether the loop has an iteration that many steps after `from`.
Value hasIteration(Scalars &b, scf::ForOp loop, Value from, int64_t ahead);

/// The loop's variable in its second iteration, or its end if it has only one.
Value secondIteration(Scalars &b, scf::ForOp loop);

/// Replaces a loop that has been given more values to carry than it has results, and drops the ops
/// in it that are no longer used.
scf::ForOp rebuildWider(scf::ForOp loop);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_RINGS_H
