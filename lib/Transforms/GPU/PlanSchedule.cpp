// Writes the planner's choices on the IR, for the passes behind it to apply. lib/Schedule makes
// them.

#include "lib/Schedule/Plan.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKPLANSCHEDULE
#include "lib/Transforms/Passes.h.inc"

namespace {

LogicalResult refuseStrayFeeds(func::FuncOp kernel) {
  WalkResult walk = kernel.walk([](Operation *op) -> WalkResult {
    if (annotation::feed.on(op))
      return op->emitError("a feed is part of a whole schedule: give the module a block.schedule");
    return success();
  });
  return failure(walk.wasInterrupted());
}

struct PlanSchedule : impl::BlockPlanScheduleBase<PlanSchedule> {
  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel || failed(checkDotPlans(kernel)))
      return signalPassFailure();
    if (ScheduleAttr given = annotation::schedule.on(getOperation())) {
      Plan plan(kernel, given.getWarps());
      plan.producerWarps = given.getProducerWarps();
      planWgmmaColumns(plan);
      return plan.recordDots();
    }
    if (failed(refuseStrayFeeds(kernel)))
      return signalPassFailure();
    Plan plan(kernel, targetOf(kernel).getNumWarps());
    plan.complete();
    plan.record();
  }
};

} // namespace
} // namespace mlir::block
