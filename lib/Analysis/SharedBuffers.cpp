#include "lib/Analysis/SharedBuffers.h"

namespace mlir::block {

static SmallVector<SharedBuffer> findBuffers(Operation *kernel) {
  // In post-order, an op that has regions comes after all that it holds.
  DenseMap<Operation *, int64_t> position;
  int64_t count = 0;
  kernel->walk([&](Operation *op) {
    if (isa<SharedAllocOp, TouchOp>(op) || op->getNumRegions() > 0)
      position[op] = ++count;
  });
  SmallVector<SharedBuffer> buffers;
  kernel->walk([&](SharedAllocOp op) {
    SharedBuffer buffer{op, op.getPermanent() ? 0 : position[op],
                        op.getPermanent() ? count : position[op], int64_t(op.getBytes())};
    for (Operation *user : op->getUsers())
      if (isa<TouchOp>(user))
        buffer.last = std::max(buffer.last, position[op->getBlock()->findAncestorOpInBlock(*user)]);
    buffers.push_back(buffer);
  });
  return buffers;
}

SharedPlacement::SharedPlacement(Operation *kernel) : buffers(findBuffers(kernel)) {
  llvm::stable_sort(buffers,
                    [](const SharedBuffer &a, const SharedBuffer &b) { return a.bytes > b.bytes; });
  for (auto [number, buffer] : llvm::enumerate(buffers)) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (const SharedBuffer &placed : ArrayRef(buffers).take_front(number))
      if (placed.meets(buffer))
        taken.emplace_back(placed.offset, placed.end());
    llvm::sort(taken);
    for (auto [from, to] : taken)
      if (from < buffer.end() && buffer.offset < to)
        buffer.offset = llvm::alignTo(to, buffer.op.getAlignment());
    bytes = std::max(bytes, buffer.end());
  }
}

} // namespace mlir::block
