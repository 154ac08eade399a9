#include "lib/Analysis/Target.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKALLOCATESHARED
#include "lib/Transforms/Passes.h.inc"

namespace {

struct Buffer {
  SharedAllocOp op;
  /// Positions in the kernel, both included.
  int64_t first, last;
  int64_t bytes, offset = 0;

  bool meets(const Buffer &other) const { return first <= other.last && other.first <= last; }
};

SmallVector<Buffer> findBuffers(Operation *kernel) {
  // In post-order, an op that has regions comes after all that it holds.
  DenseMap<Operation *, int64_t> position;
  SmallVector<Buffer> buffers;
  int64_t count = 0;
  kernel->walk([&](Operation *op) {
    if (isa<SharedAllocOp, TouchOp>(op) || op->getNumRegions() > 0)
      position[op] = ++count;
  });
  kernel->walk([&](SharedAllocOp op) {
    Buffer buffer{op, op.getPermanent() ? 0 : position[op],
                  op.getPermanent() ? count : position[op], int64_t(op.getBytes())};
    for (Operation *user : op->getUsers())
      if (isa<TouchOp>(user))
        buffer.last = std::max(buffer.last, position[op->getBlock()->findAncestorOpInBlock(*user)]);
    buffers.push_back(buffer);
  });
  return buffers;
}

/// Gives each buffer, from the largest, the lowest offset that is free for its whole life.
int64_t place(MutableArrayRef<Buffer> buffers) {
  llvm::stable_sort(buffers, [](const Buffer &a, const Buffer &b) { return a.bytes > b.bytes; });
  int64_t total = 0;
  for (auto [number, buffer] : llvm::enumerate(buffers)) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (const Buffer &other : buffers.take_front(number))
      if (other.meets(buffer))
        taken.emplace_back(other.offset, other.offset + other.bytes);
    llvm::sort(taken);
    for (auto [from, to] : taken)
      if (from < buffer.offset + buffer.bytes && buffer.offset < to)
        buffer.offset = llvm::alignTo(to, buffer.op.getAlignment());
    buffer.op.setOffset(buffer.offset);
    total = std::max(total, buffer.offset + buffer.bytes);
  }
  return total;
}

void explain(MutableArrayRef<Buffer> buffers, int64_t total, int64_t limit) {
  Buffer &top = *llvm::max_element(buffers, [](const Buffer &a, const Buffer &b) {
    return a.offset + a.bytes < b.offset + b.bytes;
  });
  InFlightDiagnostic error = emitOutOfResources(top.op.getLoc(), "shared memory", total, limit);
  error << "out of resources: the kernel needs " << total
        << " bytes of shared memory, and the target has " << limit << ". It holds:";
  for (Buffer &buffer : buffers)
    if (buffer.meets(top))
      error << "\n  " << describeLocation(buffer.op.getLoc()) << buffer.bytes << " bytes for "
            << buffer.op.getPurpose();
  error << "\nReduce the sizes of these blocks";
}

struct AllocateShared : impl::BlockAllocateSharedBase<AllocateShared> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel)
      return signalPassFailure();
    SmallVector<Buffer> buffers = findBuffers(kernel);
    int64_t total = place(buffers), limit = Target::of(kernel).sharedLimit();
    getOperation()->setAttr("block.shared_bytes", Builder(kernel).getI64IntegerAttr(total));
    if (total > limit && enforce) {
      explain(buffers, total, limit);
      signalPassFailure();
    }
  }
};

} // namespace
} // namespace mlir::block
