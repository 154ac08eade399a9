// What the ways of loading ahead have in common.

#ifndef BLOCKDSL_TRANSFORMS_GPU_RINGS_H
#define BLOCKDSL_TRANSFORMS_GPU_RINGS_H

#include "lib/Analysis/Feeds.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// The loads that a schedule sends through one ring.
struct ScheduledRing {
  struct Member {
    Feed feed;
    RingKind kind;
  };

  /// A ring that any `cp.async` fills counts arrivals in that instruction's way.
  RingKind kind() const;
  const Feed &first() const { return members[0].feed; }

  SmallVector<Member, 1> members;
  bool multicast = false;
};

/// Takes the feeds within `scope` off their loads, and gives them in the order of their rings. A
/// loop gives its own inline ones, and the kernel those of producer warps. Each load of a vector
/// becomes that of a matrix with one row. Reports a feed that would change the kernel's results.
FailureOr<SmallVector<ScheduledRing>> takeRings(Operation *scope);

/// Makes the load's users read the ring, and gives the push that now takes the load's result.
PushOp routeThrough(Value ring, const Feed &feed, bool byTma = false);

/// Whether the loop has an iteration that many steps after `from`.
Value hasIteration(ScalarBuilder &b, scf::ForOp loop, Value from, int64_t ahead);

/// The loop's variable in its second iteration, or its end if it has only one.
Value secondIteration(ScalarBuilder &b, scf::ForOp loop);

/// Replaces a loop that has been given more values to carry than it has results, and drops the ops
/// in it that are no longer used.
scf::ForOp rebuildWider(scf::ForOp loop);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_RINGS_H
