// Keeps a program's accesses in order, although different threads make them.
//
// The pass walks the kernel with the set of touches since the last barrier. A touch that conflicts
// with one of them gets what the pair needs:
//
//     earlier       later       between them
//     threads       threads     a barrier
//     threads       TMA         a proxy fence in each thread, and a barrier
//     TMA           any         a wait for the copies, and a barrier
//
// A barrier does not end a TMA store, nor does it stand for a fence, so those stay in the set. A
// loop is walked again, from what its iterations leave, until the set stops growing. In
//
//     for ...:  touch write %buffer;  touch read %buffer
//
// the first walk puts a barrier before the read, and the second one before the write.

#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"
#include <set>

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKINSERTBARRIERS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// A range of shared bytes, or of the kernel's arrays.
struct Touch {
  bool isGlobal, writes, byTma;
  int64_t from, to;
  std::optional<int64_t> pattern;

  static Touch of(TouchOp op) {
    Touch touch{!op.getBuffer(), op.getWrite(), op.getByTma(), 0, INT64_MAX, op.getPattern()};
    auto buffer = op.getBuffer() ? op.getBuffer().getDefiningOp<SharedAllocOp>() : nullptr;
    if (auto root = op.getRoot()) {
      touch.from = *root;
      touch.to = *root + 1;
    } else if (buffer && buffer.getOffset()) {
      touch.from = *buffer.getOffset();
      touch.to = *buffer.getOffset() + buffer.getBytes();
    }
    return touch;
  }
  bool conflictsWith(const Touch &other) const {
    bool overlap = isGlobal == other.isGlobal && from < other.to && other.from < to;
    bool bySameThreads = pattern && pattern == other.pattern;
    return overlap && (writes || other.writes) && !bySameThreads;
  }
  bool operator<(const Touch &other) const {
    return std::tie(isGlobal, writes, byTma, from, to, pattern) <
           std::tie(other.isGlobal, other.writes, other.byTma, other.from, other.to, other.pattern);
  }
};

/// The touches that may have happened since the last op of each kind that orders them.
struct Pending {
  std::set<Touch> sinceBarrier, sinceFence, sinceWait;

  size_t size() const { return sinceBarrier.size() + sinceFence.size() + sinceWait.size(); }

  void add(Touch touch) {
    sinceBarrier.insert(touch);
    touch.pattern.reset();
    if (touch.isGlobal)
      (touch.byTma ? sinceWait : sinceFence).insert(touch);
  }

  /// Takes in what a region leaves.
  void join(const Pending &other, Operation *owner) {
    for (auto member : {&Pending::sinceBarrier, &Pending::sinceFence, &Pending::sinceWait})
      for (Touch touch : other.*member) {
        // Separate programs promise each other no order.
        if (touch.isGlobal && annotation::programs.on(owner))
          continue;
        // In the next iteration, the same pattern has other addresses.
        if (isa<LoopLikeOpInterface>(owner))
          touch.pattern.reset();
        (this->*member).insert(touch);
      }
  }

  void pass(Operation *op) {
    auto fence = dyn_cast<NVVM::FenceProxyOp>(op);
    auto wait = dyn_cast<NVVM::CpAsyncBulkWaitGroupOp>(op);
    if (isa<gpu::BarrierOp>(op)) {
      sinceBarrier.clear();
    } else if (fence && fence.getKind() == NVVM::ProxyKind::async_global) {
      sinceFence.clear();
    } else if (wait && wait.getGroup() == 0 && !wait.getRead().value_or(false)) {
      // The other threads learn of it at the next barrier.
      sinceBarrier.merge(sinceWait);
      sinceWait.clear();
    }
  }
};

/// Builds, before `place`, what orders `touch` after all that is pending.
void separate(const Touch &touch, Operation *place, Pending &pending) {
  auto conflicts = [&](const std::set<Touch> &touches) {
    return llvm::any_of(touches,
                        [&](const Touch &earlier) { return earlier.conflictsWith(touch); });
  };
  ScalarBuilder b(place);
  if (conflicts(pending.sinceWait))
    pending.pass(b.make<NVVM::CpAsyncBulkWaitGroupOp>(0, nullptr));
  bool needsFence = touch.byTma && conflicts(pending.sinceFence);
  if (needsFence)
    pending.pass(b.make<NVVM::FenceProxyOp>(NVVM::ProxyKind::async_global, nullptr));
  if (needsFence || conflicts(pending.sinceBarrier))
    pending.pass(b.make<gpu::BarrierOp>());
}

void visit(Block &block, Pending &pending);

/// A loop that only loads needs no barrier but for what came before it, so one in front will do.
void separateLoopOfLoads(scf::ForOp loop, Pending &pending) {
  SmallVector<Touch> touches;
  loop.walk([&](TouchOp touch) { touches.push_back(Touch::of(touch)); });
  if (llvm::all_of(touches,
                   [](Touch each) { return each.isGlobal && !each.writes && !each.byTma; }))
    for (Touch touch : touches)
      separate(touch, loop, pending);
}

void visitRegions(Operation *op, Pending &pending) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    separateLoopOfLoads(loop, pending);
  // Any region may be skipped, except a `while` loop's test, which also leads to its body.
  for (size_t known = -1; known != pending.size();) {
    known = pending.size();
    Pending before = pending, after = pending;
    for (Region &region : op->getRegions()) {
      if (!isa<scf::WhileOp>(op))
        after = before;
      for (Block &block : region)
        visit(block, after);
      pending.join(after, op);
    }
    if (!isa<LoopLikeOpInterface>(op))
      return;
  }
}

void visit(Block &block, Pending &pending) {
  // Touches in a row announce one action, so a barrier goes before them all.
  SmallVector<TouchOp> action;
  for (Operation &op : block) {
    if (auto touch = dyn_cast<TouchOp>(op)) {
      action.push_back(touch);
      separate(Touch::of(touch), action.front(), pending);
      continue;
    }
    for (TouchOp touch : std::exchange(action, {}))
      pending.add(Touch::of(touch));
    pending.pass(&op);
    // Most regions only predicate an instruction.
    auto stopAtTouch = [](TouchOp) { return WalkResult::interrupt(); };
    if (op.getNumRegions() > 0 && op.walk(stopAtTouch).wasInterrupted())
      visitRegions(&op, pending);
  }
}

/// The consumers and the producers each meet at a barrier of their own.
void nameBarriers(Operation *roles, ArrayRef<int64_t> threadCounts) {
  for (auto [region, threads] : llvm::zip(roles->getRegions(), threadCounts))
    region.walk([&, &region = region, threads = threads](gpu::BarrierOp barrier) {
      ScalarBuilder b(barrier);
      b.make<NVVM::BarrierOp>(Type(), b.i32(region.getRegionNumber() + 1), b.i32(threads), nullptr,
                              Value());
      barrier.erase();
    });
}

struct InsertBarriers : impl::BlockInsertBarriersBase<InsertBarriers> {
  void runOnOperation() override {
    getOperation()->walk([](FunctionOpInterface kernel) {
      Pending pending;
      for (Block &block : kernel.getFunctionBody())
        visit(block, pending);
    });
    getOperation()->walk([](Operation *op) {
      if (isa<TouchOp>(op))
        op->erase();
      else if (auto roles = annotation::roles.on(op))
        nameBarriers(op, roles);
    });
    numBarriers += countOps<gpu::BarrierOp, NVVM::BarrierOp>(getOperation());
  }
};

} // namespace
} // namespace mlir::block
