// Places the buffers of per-thread code in shared memory.
//
// A buffer lives from its `block.shared_alloc` to its last `block.touch`, or to the end of the loop
// that holds that. Two buffers may have the same bytes if their lives do not meet.

#ifndef BLOCKDSL_ANALYSIS_SHARED_BUFFERS_H
#define BLOCKDSL_ANALYSIS_SHARED_BUFFERS_H

#include "dialect/Block.h"

namespace mlir::block {

struct SharedBuffer {
  bool meets(const SharedBuffer &other) const { return first <= other.last && other.first <= last; }
  int64_t end() const { return offset + bytes; }

  SharedAllocOp op;
  /// Positions in the kernel, both included.
  int64_t first, last;
  int64_t bytes, offset = 0;
};

struct SharedPlacement {
  /// Gives each buffer, from the largest, the lowest offset that is free for its whole life.
  explicit SharedPlacement(Operation *kernel);

  SmallVector<SharedBuffer> buffers;
  int64_t bytes = 0;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_SHARED_BUFFERS_H
