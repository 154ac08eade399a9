// What the two ways of loading ahead have in common.

#ifndef BLOCKDSL_TRANSFORMS_GPU_RINGS_H
#define BLOCKDSL_TRANSFORMS_GPU_RINGS_H

#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Reordering.h"
#include "lib/Transforms/GPU/Slice.h"

namespace mlir::block {

/// A load that feeds a dot and may be made early, as an asynchronous copy.
struct Feed {
  int64_t slotBytes() const { return llvm::alignTo(sharedBytes(tile), 1024); }
  int rowAxis() const { return 2 * tile.getRank() - 3 - load.axis; }

  Access load;
  /// The tile's type in shared memory.
  RankedTensorType tile;
  /// How many tiles the loop around it asks for; 1 outside loops.
  int64_t depth;
};

/// The feeds within `scope` whose addresses can be computed apart from the rest of it.
SmallVector<Feed> findFeeds(Operation *scope, const Reordering &reordering);

/// The shared memory that is left for rings, beside the other operands of dots.
int64_t roomForRings(Operation *scope, ArrayRef<Feed> feeds);

/// Makes the load's users read the ring, and gives the push that now takes the load's result.
PushOp routeThrough(Value ring, const Feed &feed, bool byTma = false);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_RINGS_H
