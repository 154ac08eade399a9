// Makes a loop fill its own rings, `depth - 1` iterations ahead, by `cp.async`. With a depth of 3:
//
//     for k in range(n):              push(tile(0)); push(tile(1))
//       use(tile(k))                  for k in range(n):
//                                       wait for all copies but the last; barrier
//                                       push(tile(k + 2))
//                                       use(pop())
//
// Each push stands in a branch that tests whether its iteration exists. A loop whose plan has a
// spare slot runs one iteration less ahead, so that a dot may read its tile during the next one.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Transforms/GPU/Rings.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKPIPELINELOOPS
#include "lib/Transforms/Passes.h.inc"

namespace {

void pipeline(scf::ForOp loop, ArrayRef<ScheduledRing> rings) {
  int64_t depth = rings[0].first().depth;
  LoopPlanAttr plan = annotation::loopPlan.on(loop);
  bool hasSpare = plan && plan.getSpareSlot() && depth > 2;
  int64_t lead = depth - 1 - hasSpare;
  ScalarBuilder b(loop);
  Slice slice(loop);
  SmallVector<PushOp> pushes;
  for (const ScheduledRing &scheduled : rings) {
    const Feed &feed = scheduled.first();
    Value ring = RingOp::create(b, feed.load.op->getLoc(), b.getType<RingType>(feed.tile),
                                RingKind::Inline, depth, /*multicast=*/false, hasSpare);
    slice.add(pushes.emplace_back(routeThrough(ring, feed)));
  }
  // The copies need their own, earlier, versions of what the loop carries for them.
  SmallVector<Value> carried, next, state;
  for (BlockArgument argument : loop.getRegionIterArgs())
    if (slice.contains(loop.getTiedLoopResult(argument))) {
      carried.push_back(argument);
      next.push_back(loop.getTiedLoopYieldedValue(argument)->get());
      state.push_back(loop.getTiedLoopInit(argument)->get());
    }
  auto fetch = [&](Value from, int64_t ahead, ValueRange before) {
    auto branch =
        b.make<scf::IfOp>(before.getTypes(), hasIteration(b, loop, from, ahead), true, true);
    b.setInsertionPointToStart(branch.thenBlock());
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), b.add(from, b.mul(loop.getStep(), ahead)));
    mapping.map(carried, before);
    slice.clone(*loop.getBody(), b, mapping);
    b.make<scf::YieldOp>(
        llvm::map_to_vector(next, [&](Value v) { return mapping.lookupOrDefault(v); }));
    b.setInsertionPointToStart(branch.elseBlock());
    b.make<scf::YieldOp>(before);
    b.setInsertionPointAfter(branch);
    b.make<NVVM::CpAsyncCommitGroupOp>();
    return SmallVector<Value>(branch.getResults());
  };
  for (int64_t ahead = 0; ahead < lead; ++ahead)
    state = fetch(loop.getLowerBound(), ahead, state);

  loop.getInitArgsMutable().append(state);
  for (Value &value : state)
    value = loop.getBody()->addArgument(value.getType(), loop.getLoc());
  // Past the barrier, this iteration's tiles have arrived and the last one's slots are free.
  b.setInsertionPointToStart(loop.getBody());
  b.make<NVVM::CpAsyncWaitGroupOp>(lead - 1);
  b.make<gpu::BarrierOp>();
  cast<scf::YieldOp>(loop.getBody()->back())
      .getResultsMutable()
      .append(fetch(loop.getInductionVar(), lead, state));
  for (PushOp push : pushes)
    push.erase();
  rebuildWider(loop);
}

/// Copies complete in order, and a loop waits for them by their count. So all that are in flight
/// must be one loop's, and equally far ahead.
StringRef whyIllegal(scf::ForOp loop, ArrayRef<ScheduledRing> rings) {
  if (loop.getUnsignedCmp())
    return "its bounds are unsigned";
  if (loop->getParentOfType<SpecializeOp>() || containsOp<RingOp>(loop))
    return "producer warps or an inner loop fill rings too";
  auto depths =
      llvm::map_range(rings, [](const ScheduledRing &ring) { return ring.first().depth; });
  return llvm::all_equal(depths) ? "" : "its feeds differ in depth";
}

WalkResult apply(Operation *op) {
  FeedAttr feed = annotation::feed.on(op);
  if (feed && feed.getKind() == RingKind::Inline && !isa<scf::ForOp>(op->getParentOp()))
    return op->emitError("an inline feed must stand directly in an scf.for");
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop)
    return success();
  FailureOr<SmallVector<ScheduledRing>> rings = takeRings(loop);
  if (failed(rings) || rings->empty())
    return LogicalResult(rings);
  if (StringRef reason = whyIllegal(loop, *rings); !reason.empty())
    return loop.emitError("this loop cannot have inline feeds: ") << reason;
  pipeline(loop, *rings);
  return success();
}

struct PipelineLoops : impl::BlockPipelineLoopsBase<PipelineLoops> {
  void runOnOperation() override {
    int64_t before = countOps<RingOp>(getOperation());
    if (getOperation()->walk(apply).wasInterrupted())
      return signalPassFailure();
    numRings += countOps<RingOp>(getOperation()) - before;
  }
};

} // namespace
} // namespace mlir::block
