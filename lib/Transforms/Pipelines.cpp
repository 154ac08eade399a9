// The order of the passes.

#include "lib/Transforms/Passes.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_REGISTRATION
#include "lib/Transforms/Passes.h.inc"

namespace {

void simplify(OpPassManager &passes) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

void toLinalg(OpPassManager &passes) {
  passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createBlockSpreadPromises());
  passes.addPass(createBlockSummarizeAccesses());
  passes.addPass(createBlockMergeArguments());
  passes.addPass(createBlockWidenOffsets());
  simplify(passes);
  passes.addPass(createBlockCarryScalars());
  passes.addPass(createBlockWidenAccumulators());
  passes.addPass(createBlockTestAlignment());
  passes.addPass(createBlockUnwrapIndices());
  passes.addPass(createBlockJoinLoads());
  passes.addPass(createBlockShrinkLoads());
  passes.addPass(createBlockFormTiles());
  simplify(passes);
  passes.addPass(createLoopInvariantCodeMotionPass());
  passes.addPass(createBlockAnalyzeAccesses());
  passes.addPass(createBlockWarnOverlap());
  passes.addPass(createBlockLowerPointers());
  passes.addPass(createBlockConvertToLinalg());
  passes.addPass(createBlockFuse());
}

void toHostCode(OpPassManager &passes) {
  passes.addPass(createBlockCountLoops());
  passes.addPass(createBlockShareReciprocals());
  passes.addPass(createBlockDefineArith());
  passes.addPass(createBlockExpandArith({/*host=*/true}));
  passes.addPass(createBlockLowerToHost());
  passes.addPass(arith::createArithExpandOpsPass());
  passes.addPass(createConvertMathToLLVMPass({/*approximateLog1p=*/false}));
  passes.addPass(createConvertMathToLibmPass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void linalgToCpu(OpPassManager &passes) {
  passes.addPass(createBlockNormalizeLinalg());
  passes.addPass(createBlockPlanMerging());
  passes.addPass(createBlockMergeIterations());
  passes.addPass(createBlockLowerToLoops());
  toHostCode(passes);
}

/// Nothing is simplified first, so that every access and offset is checked as it was written.
void toCheckedCpu(OpPassManager &passes) {
  passes.addPass(createBlockSpreadPromises({/*check=*/true}));
  passes.addPass(createBlockSummarizeAccesses());
  passes.addPass(createBlockWidenOffsets());
  passes.addPass(createBlockWidenAccumulators());
  passes.addPass(createBlockCheckOffsets());
  passes.addPass(createCSEPass());
  passes.addPass(createBlockAnalyzeAccesses());
  passes.addPass(createBlockLowerPointers());
  passes.addPass(createBlockConvertToLinalg());
  passes.addPass(createBlockFuse());
  passes.addPass(createBlockNormalizeLinalg());
  passes.addPass(createBlockLowerToLoops({/*check=*/true, /*vectorBytes=*/0}));
  toHostCode(passes);
}

/// The passes that choose a schedule, and apply it as far as blocks are whole.
constexpr StringLiteral kPlanAndApply =
    "block-plan-schedule,block-select-mma,block-defer-sums,block-specialize,block-multicast,"
    "block-pipeline-loops,block-overlap-mma,block-assign-layouts,block-prefetch-loads";

void prepareAndMerge(OpPassManager &passes) {
  passes.addPass(createBlockNormalizeLinalg());
  passes.addPass(createBlockPrepareForGpu());
  passes.addPass(createBlockPlanMerging());
  passes.addPass(createBlockMergePrograms());
  passes.addPass(createBlockMergeIterations());
}

void finishThreadCode(OpPassManager &passes) {
  passes.addPass(createBlockShareComparisons());
  passes.addPass(createBlockAllocateShared());
  passes.addPass(createBlockInsertBarriers());
  passes.addPass(createBlockOutlineKernel());
}

void linalgToLayouts(OpPassManager &passes) {
  prepareAndMerge(passes);
  passes.addPass(createBlockReplan({kPlanAndApply.str()}));
}

void layoutsToGpu(OpPassManager &passes) {
  passes.addPass(createBlockDistribute());
  finishThreadCode(passes);
}

/// The same as the two above, but it keeps the distribution by which the plan is checked.
void linalgToGpu(OpPassManager &passes) {
  prepareAndMerge(passes);
  passes.addPass(createBlockReplan({(kPlanAndApply + ",block-distribute").str()}));
  finishThreadCode(passes);
}

void gpuToNvvm(OpPassManager &passes) {
  passes.addPass(createBlockCountLoops());
  passes.addPass(createBlockShareReciprocals());
  passes.addPass(createBlockDefineArith());
  passes.addPass(createBlockExpandArith());
  passes.addPass(createBlockLowerToNvvm());
  OpPassManager &kernels = passes.nest<gpu::GPUModuleOp>();
  kernels.addPass(arith::createArithExpandOpsPass());
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(createConvertGpuOpsToNVVMOps());
  kernels.addPass(createConvertMathToLLVMPass());
  kernels.addPass(createConvertNVVMToLLVMPass());
  kernels.addPass(createReconcileUnrealizedCastsPass());
  passes.addPass(LLVM::createDIScopeForLLVMFuncOpPass({LLVM::DIEmissionKind::DebugDirectivesOnly}));
}

void gpuToEmulator(OpPassManager &passes) {
  passes.addPass(createBlockEmulateThreads());
  toHostCode(passes);
}

struct TargetOptions : PassPipelineOptions<TargetOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("A GPU, such as sm_80 or sm_90"),
                             llvm::cl::init("sm_90")};
  Option<int64_t> warps{*this, "num-warps", llvm::cl::desc("Warps that compute"),
                        llvm::cl::init(4)};
  Option<int64_t> stages{*this, "num-stages", llvm::cl::desc("Tiles that a loop loads ahead"),
                         llvm::cl::init(3)};
  Option<bool> tma{*this, "tma", llvm::cl::desc("Whether the kernel may take tensor maps"),
                   llvm::cl::init(true)};
  Option<bool> multicast{*this, "multicast",
                         llvm::cl::desc("Whether pairs of blocks may share their loads"),
                         llvm::cl::init(false)};
  Option<std::string> schedule{*this, "schedule",
                               llvm::cl::desc("Fields of #block.choices, as in {warps=8}")};
};

} // namespace

void registerPassesAndPipelines() {
  registerBlockPasses();
  PassPipelineRegistration<>("block-to-linalg", "From the block dialect to fused linalg", toLinalg);
  PassPipelineRegistration<>("block-linalg-to-cpu", "From linalg to host code", linalgToCpu);
  PassPipelineRegistration<>("block-to-cpu", "The whole pipeline for the CPU",
                             [](OpPassManager &passes) {
                               passes.addPass(createBlockSetTarget({"cpu", 4, 3, true, false, ""}));
                               toLinalg(passes);
                               linalgToCpu(passes);
                             });
  PassPipelineRegistration<>("block-to-checked-cpu",
                             "From the block dialect to host code for checked launches",
                             toCheckedCpu);
  PassPipelineRegistration<>("block-linalg-to-layouts",
                             "From linalg to a scheduled kernel whose blocks have layouts",
                             linalgToLayouts);
  PassPipelineRegistration<>("block-layouts-to-gpu", "From layouts to per-thread code",
                             layoutsToGpu);
  PassPipelineRegistration<>("block-linalg-to-gpu", "From linalg to per-thread code", linalgToGpu);
  PassPipelineRegistration<>("block-gpu-to-nvvm", "From per-thread code to LLVM and NVVM",
                             gpuToNvvm);
  PassPipelineRegistration<>("block-gpu-to-emulator", "From per-thread code to host code",
                             gpuToEmulator);
  PassPipelineRegistration<TargetOptions>(
      "block-to-nvvm", "The whole pipeline for a GPU",
      [](OpPassManager &passes, const TargetOptions &options) {
        passes.addPass(createBlockSetTarget({options.target, options.warps, options.stages,
                                             options.tma, options.multicast, options.schedule}));
        toLinalg(passes);
        linalgToGpu(passes);
        gpuToNvvm(passes);
      });
}

} // namespace mlir::block
