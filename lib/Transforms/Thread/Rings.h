// Rings in shared memory, and their mbarriers.
//
// Each slot of a producer's ring has two. Copies complete the *full* one, for which a pop waits.
// Each consuming warp arrives at the *empty* one when it releases the slot, and the next push waits
// for that. An mbarrier tells its phases apart by their parity, which flips at each turn of the
// ring.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_RINGS_H
#define BLOCKDSL_TRANSFORMS_THREAD_RINGS_H

#include "lib/Transforms/Thread/TensorMaps.h"

namespace mlir::block {

class Rings {
public:
  Rings(Thread &b, TensorMaps &tensorMaps) : b(b), tensorMaps(tensorMaps) {}

  void lowerRing(RingOp op);
  void lowerPush(PushOp op);
  void lowerPop(PopOp op);
  void lowerRelease(ReleaseOp op);

  /// Whether some ring multicasts.
  bool isClustered = false;
  /// Whether only one warp runs the code that is being lowered.
  bool inOneWarp = false;

private:
  /// A place in a ring, kept in two variables. Rings that move in step share theirs.
  struct Cursor {
    Value slot, parity;
  };
  struct Ring {
    RingOp op;
    SharedTile tiles;
    Value barriers;
    Cursor push, pop, release;
  };
  Cursor advance(Operation *op, const Ring &ring, const Cursor &cursor);
  SharedTile slotOf(const Ring &ring, Value slot);
  Value barrierOf(const Ring &ring, Value slot, bool full);

  Thread &b;
  TensorMaps &tensorMaps;
  llvm::MapVector<Value, Ring> rings;
  /// Where a cursor stood when a block of the old kernel last moved it, and for which ring.
  DenseMap<std::pair<Value, Block *>, std::pair<Cursor, RingOp>> advanced;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_RINGS_H
