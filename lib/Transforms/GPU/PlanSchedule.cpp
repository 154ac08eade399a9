// Writes the planner's choices on the IR, for the passes behind it to apply. lib/Schedule makes
// them.

#include "lib/Analysis/Programs.h"
#include "lib/Schedule/Plan.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKPLANMERGING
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

/// Why a plan does not, or must not, follow the choices that it was given, or nothing.
StringRef whyNotAsChosen(const Plan &plan) {
  if ((plan.warps != plan.target.getNumWarps() || plan.persistent) && observesWarps(plan.kernel))
    return "its inline assembly can tell that one block of `num_warps` runs each program";
  if (plan.persistent && mayWaitForOthers(plan.kernel))
    return "its programs may wait for each other, so a block cannot run several in turn";
  if (plan.choices.order > 1 && !plan.persistent)
    return "only a persistent kernel has an order";
  if (plan.choices.dynamic == 1 && !plan.dynamic)
    return "a dynamic kernel needs producer warps, and `persistent` of 1";
  if (plan.choices.producers == 1 && plan.producerWarps == 0)
    return "producer warps could make none of its loads ahead, or not within the shared memory";
  if (plan.blocks() * (plan.warps + plan.producerWarps) > plan.chip.residentWarps)
    return "a multiprocessor cannot hold that many warps";
  return "";
}

struct PlanMerging : impl::BlockPlanMergingBase<PlanMerging> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    func::FuncOp kernel = findKernel(module);
    if (!kernel)
      return signalPassFailure();
    if (annotation::schedule.on(module) || annotation::merged.on(module))
      return;
    Choices choices = Choices::of(module);
    planMerging(kernel, choices);
    choices.record(module);
  }
};

struct PlanSchedule : impl::BlockPlanScheduleBase<PlanSchedule> {
  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel || failed(checkDotPlans(kernel)))
      return signalPassFailure();
    if (ScheduleAttr given = annotation::schedule.on(getOperation())) {
      Choices choices;
      choices.warps = given.getWarps();
      choices.blocks = given.getResidentBlocks();
      Plan plan(kernel, choices);
      plan.producerWarps = given.getProducerWarps();
      planWgmmaColumns(plan);
      return plan.recordDots();
    }
    if (failed(refuseStrayFeeds(kernel)))
      return signalPassFailure();
    std::vector<Plan> plans = rankPlans(kernel, Choices::of(getOperation()));
    const Plan &plan = plans.front();
    if (StringRef reason = whyNotAsChosen(plan); !reason.empty()) {
      emitKernelError(kernel.getLoc()) << "this kernel cannot have that schedule: " << reason;
      return signalPassFailure();
    }
    plan.record();
    SmallVector<Attribute> others;
    for (const Plan &other : llvm::drop_begin(plans))
      others.push_back(other.made().asAttribute(&getContext()));
    if (!others.empty())
      annotation::alternatives.set(getOperation(), ArrayAttr::get(&getContext(), others));
  }
};

} // namespace
} // namespace mlir::block
