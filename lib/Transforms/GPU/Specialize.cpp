// Gives the feeds of a schedule to producer warps.
//
// Each such load becomes a push into its ring, and its users get a pop. The kernel's body is then
// split into two slices: what the pushes need, and what everything else does. Both may contain the
// same loop, as in
//
//     for k:                          consumers, for k:           producers, for k:
//       acc += dot(q, load(p + k))      acc += dot(q, pop(ring))    push(ring, load(p + k))
//                                       release(ring)
//
// A persistent kernel is first wrapped in a loop over its block's programs, so that the producers
// start on the next program while the consumers finish this one. Where a load may have to see a
// store, both sides meet at the store.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Resources.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/GPU/Grid.h"
#include "lib/Transforms/GPU/Rings.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSPECIALIZE
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Why the kernel cannot have the schedule's producers, persistence or registers, or nothing.
StringRef whyIllegal(func::FuncOp kernel, ScheduleAttr schedule, bool hasRings) {
  if ((schedule.getProducerWarps() > 0) != hasRings)
    return "it must have producer warps if, and only if, it has feeds of kind tma or async";
  if (schedule.getPersistent() && mayWaitForOthers(kernel))
    return "its programs may wait for each other, so a block cannot run several in turn";
  if (schedule.getPersistent() && observesWarps(kernel))
    return "its inline assembly can tell that a block runs several programs";
  if (!hasRings)
    return "";
  if (StringRef reason = whyNoProducer(kernel); !reason.empty())
    return reason;
  if (schedule.getMeetsAtStores() && !canMeetAtStores(kernel, Dependences(kernel, true)))
    return "its producers cannot tell when it stores, or it stores in a loop of dots";
  if (schedule.getConsumerRegisters() == 0)
    return "";
  if (!chipOf(kernel).has(Feature::Setmaxnreg))
    return "the target cannot hand registers over";
  // Consumers that ask for more than the producers give up would wait for ever.
  int64_t blocks = std::max<int64_t>(schedule.getResidentBlocks(), 1);
  int64_t atEntry = registersAtEntry(schedule.getWarps() + kWarpsInGroup, blocks);
  int64_t kept = schedule.getProducerRegisters(), given = schedule.getConsumerRegisters();
  if (kept > atEntry || given < atEntry ||
      given > consumerRegisters(schedule.getWarps(), kept, blocks))
    return "the consumers must gain registers, and no more than the producers give up";
  return "";
}

LogicalResult checkTmaStores(func::FuncOp kernel) {
  std::optional<Dependences> dependences;
  IntegerAttr buffers;
  WalkResult walk = kernel.walk([&](StoreTileOp store) -> WalkResult {
    if (!annotation::tmaBuffers.on(store))
      return success();
    if (buffers && buffers != annotation::tmaBuffers.on(store))
      return emitKernelError(store.getLoc()) << "all stores by TMA share their buffers, so they "
                                                "must ask for equally many";
    buffers = annotation::tmaBuffers.on(store);
    if (!dependences)
      dependences.emplace(kernel);
    if (scheduleOf(kernel).getProducerWarps() > 0 && dependences->mayFinishLate(store))
      return success();
    return emitKernelError(store.getLoc())
           << "this store cannot use TMA: that needs producer warps, and no later "
              "access that might have to see it";
  });
  return failure(walk.wasInterrupted());
}

/// The first meeting holds a store back until the producers have made their earlier loads, and the
/// second holds their later loads back.
void meetAtStores(func::FuncOp kernel) {
  SmallVector<Operation *> stores;
  kernel.walk([&](Operation *op) {
    if (Footprint::of(op).writes)
      stores.push_back(op);
  });
  for (Operation *store : stores) {
    ScalarBuilder b(store);
    b.make<MeetOp>();
    b.setInsertionPointAfter(store);
    b.make<MeetOp>();
  }
}

/// Replaces the kernel's body, after its rings, by the two slices that push and that do the rest.
void split(func::FuncOp kernel, int64_t producerWarps) {
  Block &body = kernel.front();
  Slice producer(kernel), consumer(kernel);
  SmallVector<Operation *> rings, old;
  for (Operation &op : body.without_terminator())
    (isa<RingOp>(op) ? rings : old).push_back(&op);
  for (Operation *top : old)
    top->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isControlFlow(op) || op->hasTrait<OpTrait::IsTerminator>())
        return WalkResult::advance();
      if (!wouldOpBeTriviallyDead(op))
        (isa<PushOp>(op) ? producer : consumer).add(op);
      if (isa<MeetOp>(op))
        producer.add(op);
      return WalkResult::skip();
    });

  Block work;
  for (Operation *op : old)
    op->moveBefore(&work, work.end());
  ScalarBuilder b(body.getTerminator());
  auto roles = b.make<SpecializeOp>(producerWarps);
  b.setInsertionPointToEnd(&work);
  b.make<YieldOp>(ValueRange());
  for (auto [slice, region] :
       {std::pair(&consumer, &roles.getConsumer()), std::pair(&producer, &roles.getProducer())}) {
    IRMapping mapping;
    b.createBlock(region);
    slice->clone(work, b, mapping);
    b.make<YieldOp>(ValueRange());
  }
  roles.getProducer().walk([](scf::ForOp loop) { annotation::loopPlan.remove(loop); });
}

struct Specialize : impl::BlockSpecializeBase<Specialize> {
  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel || failed(checkTmaStores(kernel)))
      return signalPassFailure();
    FailureOr<SmallVector<ScheduledRing>> scheduled = takeRings(kernel);
    if (failed(scheduled))
      return signalPassFailure();
    ScheduleAttr schedule = scheduleOf(kernel);
    if (StringRef reason = whyIllegal(kernel, schedule, !scheduled->empty()); !reason.empty()) {
      emitKernelError(getOperation().getLoc())
          << "this kernel cannot follow its schedule: " << reason;
      return signalPassFailure();
    }

    if (schedule.getMeetsAtStores() && !scheduled->empty())
      meetAtStores(kernel);
    ScalarBuilder b(&kernel.front().front());
    SmallVector<Operation *> rings;
    for (const ScheduledRing &plan : *scheduled) {
      b.setInsertionPointToStart(&kernel.front());
      b.setLoc(plan.first().load.op->getLoc());
      auto ring =
          b.make<RingOp>(b.getType<RingType>(plan.first().tile), plan.kind(), plan.first().depth);
      ring.setMulticast(plan.multicast);
      rings.push_back(ring);
      for (const auto &[feed, kind] : plan.members)
        routeThrough(ring, feed, /*byTma=*/kind != plan.kind());
    }
    if (schedule.getPersistent())
      loopOverPrograms(kernel);
    for (Operation *ring : llvm::reverse(rings))
      if (ring != &kernel.front().front())
        ring->moveBefore(&kernel.front().front());
    numRings += rings.size();
    if (!rings.empty())
      split(kernel, schedule.getProducerWarps());
  }
};

} // namespace
} // namespace mlir::block
