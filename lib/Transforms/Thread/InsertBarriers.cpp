#include "lib/Transforms/Passes.h"
#include "lib/Transforms/Scalars.h"
#include <set>

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKINSERTBARRIERS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// A range of shared bytes, or of the kernel's arguments.
struct Touch {
  bool isGlobal, writes;
  int64_t from, to;

  static Touch of(TouchOp op) {
    constexpr int64_t kAll = std::numeric_limits<int64_t>::max();
    if (auto root = op.getRoot())
      return {true, op.getWrite(), int64_t(*root), int64_t(*root + 1)};
    auto buffer = op.getBuffer() ? op.getBuffer().getDefiningOp<SharedAllocOp>() : nullptr;
    if (!buffer || !buffer.getOffset())
      return {!op.getBuffer(), op.getWrite(), 0, kAll};
    return {false, op.getWrite(), int64_t(*buffer.getOffset()),
            int64_t(*buffer.getOffset() + buffer.getBytes())};
  }
  bool conflicts(const Touch &other) const {
    return isGlobal == other.isGlobal && (writes || other.writes) && from < other.to &&
           other.from < to;
  }
  bool operator<(const Touch &other) const {
    return std::tie(isGlobal, writes, from, to) <
           std::tie(other.isGlobal, other.writes, other.from, other.to);
  }
};

/// What may have been touched since the last barrier.
using Pending = std::set<Touch>;

void visit(Block &block, Pending &pending);

void visitRegions(Operation *op, Pending &pending) {
  // A loop starts from all that any iteration leaves. Any region may be skipped, except a test.
  for (size_t known = -1; known != pending.size();) {
    known = pending.size();
    Pending before = pending, after = pending;
    for (Region &region : op->getRegions()) {
      if (!isa<scf::WhileOp>(op))
        after = before;
      for (Block &block : region)
        visit(block, after);
      // Separate programs promise each other no order.
      for (const Touch &touch : after)
        if (!touch.isGlobal || !op->hasAttr("block.programs"))
          pending.insert(touch);
    }
    if (!isa<LoopLikeOpInterface>(op))
      return;
  }
}

void visit(Block &block, Pending &pending) {
  // Touches in a row announce one action, so a barrier goes before them all.
  SmallVector<Touch> group;
  Operation *first = nullptr;
  for (Operation &op : block) {
    if (auto touch = dyn_cast<TouchOp>(op)) {
      first = group.empty() ? &op : first;
      group.push_back(Touch::of(touch));
      if (llvm::any_of(pending,
                       [&](const Touch &earlier) { return earlier.conflicts(group.back()); })) {
        Scalars(first).make<gpu::BarrierOp>();
        pending.clear();
      }
      continue;
    }
    pending.insert(group.begin(), group.end());
    group.clear();
    if (isa<gpu::BarrierOp>(op))
      pending.clear();
    else if (op.getNumRegions() > 0)
      visitRegions(&op, pending);
  }
}

struct InsertBarriers : impl::BlockInsertBarriersBase<InsertBarriers> {
  void runOnOperation() override {
    getOperation()->walk([](func::FuncOp kernel) {
      Pending pending;
      for (Block &block : kernel.getBody())
        visit(block, pending);
    });
    getOperation()->walk([](Operation *op) {
      if (isa<TouchOp>(op))
        return op->erase();
      // Each role meets at a barrier of its own.
      auto roles = op->getAttrOfType<DenseI64ArrayAttr>("block.roles");
      if (!roles)
        return;
      for (auto [region, threads] : llvm::zip(op->getRegions(), roles.asArrayRef()))
        region.walk([&, &region = region, threads = threads](gpu::BarrierOp barrier) {
          Scalars b(barrier);
          b.make<NVVM::BarrierOp>(Type(), b.i32(region.getRegionNumber() + 1), b.i32(threads),
                                  nullptr, Value());
          barrier.erase();
        });
    });
  }
};

} // namespace
} // namespace mlir::block
