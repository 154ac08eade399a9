// The entrance of both back ends. They take only maps, products, reductions along one axis and
// reshapes, so this pass rewrites any other statically shaped linalg on tensors as those.
//
// Upstream's patterns first take apart what is composite: `softmax`, `pack`, `pad` and affine
// arithmetic. Structured.cpp and TensorOps.cpp do the rest. What the front end writes is normal
// already, and is only looked at.

#include "lib/Transforms/Linalg/Normalize.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKNORMALIZELINALG
#include "lib/Transforms/Passes.h.inc"

namespace {

/// The most copies of a body that unrolling may make, over all loops.
constexpr int64_t kMostUnrolledTiles = 512;

bool isOfDialect(Operation *op, StringRef name) {
  return op->getName().getDialectNamespace() == name;
}

bool isNormal(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return isMap(generic);
  if (auto contract = dyn_cast<linalg::ContractOp>(op))
    return Product::of(contract).has_value();
  if (isa<linalg::ReduceOp>(op))
    return Reduction::of(op).has_value();
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return !shapeOf(op->getOperand(0)).empty() && !shapeOf(op->getResult(0)).empty();
  if (isa<tensor::EmptyOp, tensor::ExtractOp, linalg::IndexOp, linalg::YieldOp, scf::ForOp,
          scf::IfOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(op))
    return true;
  if (isOfDialect(op, "block"))
    return !isa<DotOp, ArangeOp, SplatOp, BroadcastOp, ExpandDimsOp, PermuteOp, ReshapeOp, ConcatOp,
                GatherOp, ItemOp, SliceOp>(op);
  bool isScalar =
      llvm::none_of(op->getOperands(), isTensor) && llvm::none_of(op->getResults(), isTensor);
  return isScalar && !isOfDialect(op, "affine") && !isOfDialect(op, "scf") &&
         !isOfDialect(op, "linalg");
}

InFlightDiagnostic refuse(Operation *op) {
  return emitKernelError(op->getLoc()) << "'" << op->getName() << "' op ";
}

LogicalResult checkTypes(Operation *op) {
  for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                      llvm::to_vector(op->getResultTypes()))) {
    auto shaped = dyn_cast<ShapedType>(type);
    if (!shaped)
      continue;
    if (!isa<TensorType>(type))
      return refuse(op) << "uses " << type << ", but a kernel computes on tensors and scalars";
    if (!shaped.hasStaticShape())
      return refuse(op) << "uses " << type << ", whose shape is not known when compiling";
    if (!isElementType(shaped.getElementType()))
      return refuse(op) << "uses " << type << ", but a block cannot hold such elements";
    if (shaped.getRank() > 0 && !isBlockType(type))
      return refuse(op) << "uses " << type << ", but a block has from 1 to " << kMaxBlockElements
                        << " elements";
  }
  Operation *parent = op->getParentOp();
  bool isPerElement =
      isa<tensor::GenerateOp, tensor::PadOp>(parent) || op->getParentOfType<linalg::LinalgOp>();
  if (isPerElement && llvm::any_of(op->getResults(), isTensor))
    return refuse(op) << "makes a tensor within the computation of one element";
  return success();
}

bool hasDynamicShapes(Operation *scope) {
  auto isDynamic = [](Type type) {
    return isa<ShapedType>(type) && !cast<ShapedType>(type).hasStaticShape();
  };
  return scope
      ->walk([&](Operation *op) {
        return WalkResult(failure(llvm::any_of(op->getResultTypes(), isDynamic)));
      })
      .wasInterrupted();
}

/// One program runs all the iterations, in order.
void serialize(scf::ForallOp parallel) {
  ScalarBuilder b(parallel);
  auto iteration = [&](OpBuilder &inside, Location loc, ValueRange steps, ValueRange carried) {
    IRMapping mapping;
    mapping.map(parallel.getInductionVars(), steps);
    mapping.map(parallel.getRegionIterArgs(), carried);
    for (Operation &op : parallel.getBody()->without_terminator())
      inside.clone(op, mapping);
    scf::ValueVector results(carried.begin(), carried.end());
    for (Operation &op : parallel.getTerminator().getYieldingOps()) {
      auto insert = dyn_cast<tensor::ParallelInsertSliceOp>(op);
      auto output = llvm::find(parallel.getRegionIterArgs(), insert.getDest());
      Value &result = results[output - parallel.getRegionIterArgs().begin()];
      mapping.map(insert.getDest(), result);
      auto copy = cast<tensor::ParallelInsertSliceOp>(inside.clone(op, mapping));
      result = tensor::InsertSliceOp::create(inside, loc, copy.getSource(), result,
                                             copy.getMixedOffsets(), copy.getMixedSizes(),
                                             copy.getMixedStrides());
      copy.erase();
    }
    return results;
  };
  parallel.replaceAllUsesWith(scf::buildLoopNest(b, b.getLoc(), parallel.getLowerBound(b),
                                                 parallel.getUpperBound(b), parallel.getStep(b),
                                                 parallel.getOutputs(), iteration)
                                  .results);
  parallel.erase();
}

/// Tiles that do not divide their block have a size for each iteration.
void unrollUnevenTiles(Operation *scope) {
  int64_t budget = kMostUnrolledTiles;
  scope->walk([&](scf::ForOp loop) {
    std::optional<APInt> trips = loop.getStaticTripCount();
    if (!trips || trips->isZero() || trips->ugt(budget) || !hasDynamicShapes(loop))
      return;
    budget /= trips->getZExtValue();
    (void)loopUnrollFull(loop);
  });
}

LogicalResult decompose(Operation *op) {
  IRRewriter rewriter(op);
  if (auto pack = dyn_cast<linalg::PackOp>(op))
    return linalg::lowerPack(rewriter, pack);
  if (auto unpack = dyn_cast<linalg::UnPackOp>(op))
    return linalg::lowerUnPack(rewriter, unpack);
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op)) {
    FailureOr<SmallVector<Value>> results = softmax.decomposeOperation(rewriter);
    if (succeeded(results))
      rewriter.replaceOp(op, *results);
    return results;
  }
  return success();
}

struct NormalizeLinalg : impl::BlockNormalizeLinalgBase<NormalizeLinalg> {
  LogicalResult run(std::unique_ptr<Pass> pass) {
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(std::move(pass));
    return runPipeline(passes, getOperation());
  }

  LogicalResult forEachOp(function_ref<LogicalResult(Operation *)> action) {
    WalkResult walk =
        getOperation().getBody()->walk([&](Operation *op) { return WalkResult(action(op)); });
    return failure(walk.wasInterrupted());
  }

  LogicalResult takeApart() {
    ModuleOp module = getOperation();
    module.walk(serialize);
    if (hasDynamicShapes(module)) {
      (void)run(createCanonicalizerPass());
      unrollUnevenTiles(module);
      (void)run(createCanonicalizerPass());
    }
    // A reshape's operand that lists its extents is no block, and says nothing that its type does
    // not.
    module.walk([&](tensor::ReshapeOp reshape) {
      if (reshape.getSource().getType().hasStaticShape() && reshape.getType().hasStaticShape())
        (void)rewrite(reshape);
    });
    removeDeadCode(module);
    if (failed(forEachOp(checkTypes)) || failed(forEachOp([](Operation *op) -> LogicalResult {
          Location loc = op->getLoc();
          return succeeded(decompose(op)) ? success()
                                          : emitKernelError(loc) << "this op cannot be decomposed";
        })))
      return failure();
    RewritePatternSet patterns(&getContext());
    linalg::populateDecomposePadPatterns(patterns);
    populateAffineToStdConversionPatterns(patterns);
    return applyPatternsGreedily(module, std::move(patterns));
  }

  LogicalResult rewrite(Operation *op) {
    if (isNormal(op))
      return success();
    SmallVector<Value> results;
    if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
      FailureOr<SmallVector<Value>> normal = normalizeStructured(structured);
      if (failed(normal))
        return failure();
      results = *normal;
    } else if (Value normal = op->getNumResults() == 1 ? normalizeTensorOp(op) : nullptr) {
      results = {normal};
    } else {
      return success();
    }
    ++numRewritten;
    op->replaceAllUsesWith(results);
    op->erase();
    return success();
  }

  void runOnOperation() override {
    if (!findKernel(getOperation()))
      return signalPassFailure();
    if (succeeded(forEachOp([](Operation *op) { return success(isNormal(op)); }))) {
      markAllAnalysesPreserved();
      return succeeded(forEachOp(checkTypes)) ? void() : signalPassFailure();
    }
    auto checkIsNormal = [](Operation *op) -> LogicalResult {
      return isNormal(op) ? checkTypes(op) : refuse(op) << "has no lowering in a kernel";
    };
    if (failed(takeApart()) || failed(forEachOp([&](Operation *op) { return rewrite(op); })) ||
        failed(run(createBlockConvertToLinalg())) || failed(forEachOp(checkIsNormal)) ||
        failed(run(createBlockFuse())))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::block
