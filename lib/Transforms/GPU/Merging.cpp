// The passes that run several programs, or several iterations of a loop, as one.

#include "lib/Transforms/GPU/Merging.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Programs.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKMERGEITERATIONS
#define GEN_PASS_DEF_BLOCKMERGEPROGRAMS
#include "lib/Transforms/Passes.h.inc"

namespace {

OpPassManager tidying() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(createBlockFuse());
  return passes;
}

struct MergePrograms : impl::BlockMergeProgramsBase<MergePrograms> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    ChoicesAttr choices = annotation::choices.on(module);
    if (!choices || choices.getMerge() < 2 || annotation::merged.on(module))
      return;
    func::FuncOp kernel = findKernel(module);
    if (!kernel)
      return signalPassFailure();
    int64_t count = choices.getMerge();
    StringRef reason = whyNotMerged(kernel);
    bool hasDots = containsOp<linalg::ContractOp>(kernel);
    auto neighbours = hasDots ? Instances::ofPrograms(kernel) : std::nullopt;
    if (reason.empty() && hasDots && !neighbours)
      reason = "it has a dot, and the programs along its first id cannot share one operand "
               "and put their blocks of the other side by side";
    if (largestBlockOf(kernel) * count > kMaxBlockElements)
      reason = "its blocks would grow too large";
    if (!reason.empty()) {
      emitKernelError(kernel.getLoc()) << "this kernel cannot merge programs: " << reason;
      return signalPassFailure();
    }
    if (hasDots) {
      widenPrograms(kernel, *neighbours, count);
      removeDeadCode(kernel);
    } else {
      addProgramAxis(kernel, count);
    }
    numMerged += count;
    annotation::merged.set(module, Builder(module).getI64IntegerAttr(hasDots ? 1 : count));
    if (OpPassManager passes = tidying(); failed(runPipeline(passes, module)))
      signalPassFailure();
  }
};

struct MergeIterations : impl::BlockMergeIterationsBase<MergeIterations> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    ChoicesAttr choices = annotation::choices.on(module);
    if (!choices || choices.getIterations() < 2 || annotation::schedule.on(module))
      return;
    func::FuncOp kernel = findKernel(module);
    if (!kernel)
      return signalPassFailure();
    int64_t count = choices.getIterations();
    auto loops = mergeableLoops(kernel);
    if (loops.empty() || largestBlockOf(kernel) * count > kMaxBlockElements) {
      emitKernelError(kernel.getLoc())
          << "this kernel cannot merge iterations: "
          << (loops.empty() ? "each dot must only accumulate, in a loop that stores nothing and "
                              "whose tiles lie side by side along K"
                            : "its blocks would grow too large");
      return signalPassFailure();
    }
    for (auto &[loop, instances] : loops)
      widenIterations(loop, instances, count);
    numLoops += loops.size();
    removeDeadCode(kernel);
    if (OpPassManager passes = tidying(); failed(runPipeline(passes, module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::block
