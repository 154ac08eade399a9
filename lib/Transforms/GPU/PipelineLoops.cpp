#include "lib/Analysis/Target.h"
#include "lib/Transforms/GPU/Rings.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKPIPELINELOOPS
#include "lib/Transforms/Passes.h.inc"

namespace {

void pipeline(scf::ForOp loop, ArrayRef<Feed> feeds, int64_t depth) {
  Scalars b(loop);
  Slice slice(loop);
  SmallVector<PushOp> pushes;
  for (const Feed &feed : feeds) {
    Value ring = RingOp::create(b, feed.load.op->getLoc(), b.getType<RingType>(feed.tile),
                                RingKind::Inline, depth);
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
  for (int64_t ahead = 0; ahead < depth - 1; ++ahead)
    state = fetch(loop.getLowerBound(), ahead, state);

  loop.getInitArgsMutable().append(state);
  for (Value &value : state)
    value = loop.getBody()->addArgument(value.getType(), loop.getLoc());
  // Past the barrier, this iteration's tiles have arrived and the last one's slots are free.
  b.setInsertionPointToStart(loop.getBody());
  b.make<NVVM::CpAsyncWaitGroupOp>(depth - 2);
  b.make<gpu::BarrierOp>();
  cast<scf::YieldOp>(loop.getBody()->back())
      .getResultsMutable()
      .append(fetch(loop.getInductionVar(), depth - 1, state));
  for (PushOp push : pushes)
    push.erase();
  rebuildWider(loop);
}

struct PipelineLoops : impl::BlockPipelineLoopsBase<PipelineLoops> {
  void runOnOperation() override {
    getOperation()->walk([&](func::FuncOp kernel) {
      kernel.walk([&](scf::ForOp loop) {
        // Copies complete in order, so only an innermost loop can count them.
        if (loop->getParentOfType<SpecializeOp>() || loop.getUnsignedCmp() ||
            !loop.walk([](MmaOp) { return WalkResult::interrupt(); }).wasInterrupted() ||
            loop.walk([](RingOp) { return WalkResult::interrupt(); }).wasInterrupted())
          return;
        SmallVector<Feed> feeds = findFeeds(loop, Dependences(loop));
        if (feeds.empty())
          return;
        addVectors(feeds, loop, /*onlyByTma=*/false);
        int64_t bytes = 0;
        for (const Feed &feed : feeds)
          bytes += feed.slotBytes();
        int64_t depth = std::min(feeds[0].depth, roomForRings(loop, feeds) / bytes);
        if (depth > 1)
          pipeline(loop, feeds, depth);
      });
    });
  }
};

} // namespace
} // namespace mlir::block
