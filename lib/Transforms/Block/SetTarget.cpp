// The entrance of every pipeline. Refuses a module that is not one kernel in the ops and types that
// the front end writes, or in linalg, so that later passes need not doubt that, and records the
// target on it.

#include "lib/Analysis/Target.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Linalg/Normalize.h"
#include "lib/Transforms/Passes.h"
#include "mlir/AsmParser/AsmParser.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSETTARGET
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Whether an op belongs to the language that kernels are written in.
LogicalResult checkSourceOp(Operation *op) {
  bool internal = isa<ConvertOp, MmaOp, MmaWaitOp, RingOp, PushOp, PopOp, ReleaseOp, SpecializeOp,
                      SharedAllocOp, TouchOp, PtxLoadOp, PtxStoreOp, PtxPolicyOp, PtxCopyOp,
                      PtxWgmmaOp, PtxPinOp>(op);
  bool structural = isa<func::FuncOp, func::CallOp, func::ReturnOp, scf::ForOp, scf::IfOp,
                        scf::WhileOp, scf::YieldOp, scf::ConditionOp>(op);
  bool computes = isa_and_nonnull<BlockDialect, arith::ArithDialect, math::MathDialect,
                                  linalg::LinalgDialect, tensor::TensorDialect>(op->getDialect());
  if (internal || !(structural || computes))
    return op->emitOpError("cannot be part of a kernel");
  SmallVector<Type> types(op->getResultTypes());
  for (Region &region : op->getRegions()) {
    if (!region.empty() && !region.hasOneBlock())
      return op->emitOpError("must have one block");
    llvm::append_range(types, region.getArgumentTypes());
  }
  for (Type type : types) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    bool isBlock = tensor && !tensor.getEncoding() && isElementType(tensor.getElementType()) &&
                   (tensor.getRank() == 0 || isBlockType(type));
    if (!isElementType(type) && !type.isIndex() && !isBlock)
      return op->emitOpError() << "uses " << type << ", which is not a scalar or a block";
  }
  return success();
}

struct SetTarget : impl::BlockSetTargetBase<SetTarget> {
  using Base::Base;

  LogicalResult check(ModuleOp module) {
    IntegerAttr version = annotation::version.on(module);
    if (version && version.getValue().ugt(kFormatVersion))
      return emitError(module.getLoc(), "this file was written by a newer blockdsl");
    auto kernels = llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                          [](func::FuncOp op) { return op.isPublic(); });
    if (kernels.size() != 1 || kernels[0].getNumResults() != 0 ||
        !llvm::all_of(kernels[0].getArgumentTypes(), isElementType))
      return emitError(module.getLoc(),
                       "expected one public function, with scalar arguments and no results");
    if (hasTilingLeftovers(module) && failed(decomposeComposites(module)))
      return failure();
    return failure(module.getBody()
                       ->walk([](Operation *op) { return WalkResult(checkSourceOp(op)); })
                       .wasInterrupted());
  }

  LogicalResult recordChoices(ModuleOp module) {
    std::string reason;
    Attribute choices;
    {
      ScopedDiagnosticHandler keeps(&getContext(),
                                    [&](Diagnostic &error) { reason = error.str(); });
      choices = parseAttribute("#block.choices<" + schedule + ">", &getContext());
    }
    if (!choices)
      return emitKernelError(module.getLoc()) << "in the option `schedule`, " << reason;
    annotation::choices.set(module, cast<ChoicesAttr>(choices));
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto error = [&] { return emitError(module.getLoc()); };
    auto described = TargetAttr::getChecked(
        error, &getContext(), StringRef(target.getValue()), numWarps.getValue(),
        numStages.getValue(), tma.getValue(), multicast.getValue(), /*reserved_bytes=*/int64_t(0));
    if (!described || failed(check(module)) || (!schedule.empty() && failed(recordChoices(module))))
      return signalPassFailure();
    annotation::target.set(module, described);
  }
};

} // namespace
} // namespace mlir::block
