#include "lib/Transforms/Thread/Outline.h"

#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKOUTLINEKERNEL
#include "lib/Transforms/Passes.h.inc"

template <typename Return>
static void moveBody(FunctionOpInterface from, FunctionOpInterface to) {
  if (ArrayAttr promises = from.getAllArgAttrs())
    to.setAllArgAttrs(promises);
  to.getFunctionBody().takeBody(from.getFunctionBody());
  Operation *end = to.front().getTerminator();
  ScalarBuilder(end).make<Return>();
  end->erase();
  from.erase();
}

static gpu::GPUFuncOp findOutlined(gpu::GPUModuleOp home) {
  auto kernels = llvm::to_vector(home.getOps<gpu::GPUFuncOp>());
  if (kernels.size() == 1 && kernels[0].isKernel() && kernels[0].getBody().hasOneBlock() &&
      kernels[0].front().getNumArguments() == kernels[0].getNumArguments())
    return kernels[0];
  emitError(home.getLoc(), "expected one kernel, with one block and no attributions");
  return nullptr;
}

gpu::GPUFuncOp outlineKernel(ModuleOp module) {
  LaunchAttr launch = annotation::launch.on(module);
  auto home = module.lookupSymbol<gpu::GPUModuleOp>(kGpuModuleName);
  func::FuncOp function = home ? nullptr : findKernel(module);
  if (!home && !function)
    return nullptr;
  if (!launch) {
    (home ? home.emitOpError() : function.emitOpError())
        << "is not per-thread code: run --block-distribute first";
    return nullptr;
  }
  if (home)
    return findOutlined(home);

  ScalarBuilder b(function);
  home = b.make<gpu::GPUModuleOp>(kGpuModuleName);
  b.setInsertionPointToStart(home.getBody());
  auto kernel = b.make<gpu::GPUFuncOp>(function.getName(), function.getFunctionType());
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  kernel.setKnownBlockSize({{int32_t(launch.getThreads()), 1, 1}});
  moveBody<gpu::ReturnOp>(function, kernel);
  for (auto table : llvm::make_early_inc_range(module.getOps<LLVM::GlobalOp>()))
    table->moveBefore(kernel);
  return kernel;
}

func::FuncOp inlineKernel(gpu::GPUFuncOp kernel) {
  Operation *home = kernel->getParentOp();
  auto function =
      ScalarBuilder(home).make<func::FuncOp>(kernel.getName(), kernel.getFunctionType());
  function->setLoc(kernel.getLoc());
  moveBody<func::ReturnOp>(kernel, function);
  function->getBlock()->getOperations().splice(function->getIterator(),
                                               home->getRegion(0).front().getOperations());
  home->erase();
  return function;
}

namespace {
struct OutlineKernel : impl::BlockOutlineKernelBase<OutlineKernel> {
  void runOnOperation() override {
    if (!outlineKernel(getOperation()))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::block
