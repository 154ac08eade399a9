// How the blocks of a dynamic kernel take their programs.
//
// One producing thread draws the next turn from the launch's counter, and posts it in shared
// memory. Two mbarriers guard it there, as they do a slot of a ring. So the producers can be one
// program ahead of the consumers.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_TURNS_H
#define BLOCKDSL_TRANSFORMS_THREAD_TURNS_H

#include "lib/Transforms/Thread/Thread.h"

namespace mlir::block {

class Turns {
public:
  /// Builds before the roles part. `readers` is the number of warps that run either.
  Turns(Thread &b, Value counter, int64_t readers);

  void lower(NextTurnOp op);

private:
  Value draw(Value turn, Value count);
  Value barrier(bool full) { return b.sharedPointer(b.add(mailbox, full ? 0 : 8)); }

  Thread &b;
  Value counter, mailbox, parity;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_TURNS_H
