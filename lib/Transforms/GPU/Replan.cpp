// Runs the passes that plan a schedule and apply it, and starts again if the result does not fit.
//
// The planner predicts what rings and operands take of the shared memory, but not what conversions
// and reductions will. If the rings then leave too little, the target's `reserved_bytes` go up, and
// the planner makes them shallower.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/SharedBuffers.h"
#include "lib/Schedule/Plan.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKREPLAN
#include "lib/Transforms/Passes.h.inc"

namespace {

void restore(ModuleOp module, ModuleOp saved) {
  OwningOpRef<ModuleOp> copy = saved.clone();
  module.getBodyRegion().takeBody(copy->getBodyRegion());
  module->setAttrs(saved->getAttrDictionary());
}

struct Replan : impl::BlockReplanBase<Replan> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    std::string reason;
    llvm::raw_string_ostream errors(reason);
    attempt.clear();
    if (failed(parsePassPipeline(passes, attempt, errors)))
      return emitError(UnknownLoc::get(context), reason);
    return success();
  }

  /// Only per-thread code shows all its buffers, so anything earlier is distributed on trial.
  FailureOr<int64_t> measureSharedBytes() {
    ModuleOp module = getOperation();
    if (annotation::launch.on(module))
      return SharedPlacement(module).bytes;
    OwningOpRef<ModuleOp> saved = module.clone();
    ScopedDiagnosticHandler dropsRemarks(&getContext(), [](Diagnostic &diagnostic) {
      return success(diagnostic.getSeverity() == DiagnosticSeverity::Remark);
    });
    OpPassManager trial(ModuleOp::getOperationName());
    trial.addPass(createBlockDistribute());
    if (failed(runPipeline(trial, module)))
      return failure();
    int64_t bytes = SharedPlacement(module).bytes;
    restore(module, *saved);
    return bytes;
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    bool mayChange = !annotation::schedule.on(module) && containsOp<linalg::ContractOp>(module);
    OwningOpRef<ModuleOp> original = mayChange ? module.clone() : nullptr;
    int64_t limit = chipOf(module).sharedBytes;
    while (true) {
      ++numAttempts;
      if (failed(runPipeline(attempt, module)))
        return signalPassFailure();
      TargetAttr target = targetOf(module);
      if (!mayChange || target.getReservedBytes() >= limit)
        return;
      FailureOr<int64_t> bytes = measureSharedBytes();
      if (failed(bytes))
        return signalPassFailure();
      if (*bytes <= limit)
        return;
      int64_t reserved = std::min(reserveMore(target.getReservedBytes(), *bytes - limit), limit);
      restore(module, *original);
      annotation::target.set(module,
                             TargetAttr::get(&getContext(), target.getChip(), target.getNumWarps(),
                                             target.getNumStages(), target.getTma(),
                                             target.getMulticast(), reserved));
    }
  }

  OpPassManager attempt{ModuleOp::getOperationName()};
};

} // namespace
} // namespace mlir::block
