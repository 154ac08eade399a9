#include "lib/Analysis/Target.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKFITSHARED
#include "lib/Transforms/Passes.h.inc"

namespace {

struct FitShared : impl::BlockFitSharedBase<FitShared> {
  LogicalResult attempt(bool enforce) {
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(createBlockSpecialize());
    passes.addPass(createBlockMulticast());
    passes.addPass(createBlockPipelineLoops());
    passes.addPass(createBlockOverlapMma());
    passes.addPass(createBlockAssignLayouts());
    passes.addPass(createBlockPrefetchLoads());
    passes.addPass(createBlockDistribute());
    passes.addPass(createBlockAllocateShared({enforce}));
    return runPipeline(passes, getOperation());
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    OwningOpRef<ModuleOp> original = module.clone();
    int64_t limit = Target::of(module).sharedLimit();
    for (int64_t withheld = 0;;) {
      if (failed(attempt(withheld >= limit)))
        return signalPassFailure();
      int64_t excess = module->getAttrOfType<IntegerAttr>("block.shared_bytes").getInt() - limit;
      if (excess <= 0)
        return;
      withheld = std::max(withheld + excess, 2 * withheld + 16 * 1024);
      OwningOpRef<ModuleOp> fresh = original->clone();
      module.getBodyRegion().takeBody(fresh->getBodyRegion());
      module->setAttrs((*original)->getAttrDictionary());
      module->setAttr("block.withheld_bytes", Builder(module).getI64IntegerAttr(withheld));
    }
  }
};

} // namespace
} // namespace mlir::block
