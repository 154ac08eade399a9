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
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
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
  if (isa<math::ClampFOp, math::FPowIOp, math::IPowIOp>(op))
    return false;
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

/// A body that computes one element holds only arithmetic, control flow and reads of tensors.
LogicalResult checkPlace(Operation *op) {
  Operation *owner = op->getParentOp();
  while (owner && !isa<tensor::GenerateOp, tensor::PadOp, linalg::LinalgOp>(owner))
    owner = owner->getParentOp();
  if (!owner)
    return success();
  if (llvm::any_of(op->getResults(), isTensor))
    return refuse(op) << "makes a tensor within the computation of one element";
  if (!isMemoryEffectFree(op))
    return refuse(owner) << "has side effects in its body";
  if (isOfDialect(op, "block") && !op->hasTrait<OpTrait::Elementwise>())
    return refuse(op) << "must stand outside the computation of one element";
  if (isa<tensor::ExtractOp>(op) && owner != op->getParentOp())
    return refuse(op) << "cannot stand in a branch or a loop of the computation of one element";
  return success();
}

LogicalResult checkTypes(Operation *op) {
  for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                      llvm::to_vector(op->getResultTypes()))) {
    if (isa<FloatType>(type) && !isElementType(type))
      return refuse(op) << "uses " << type << ", but a kernel has no such numbers";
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
  return checkPlace(op);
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

/// Whether the shape of some tensor depends on the loop's iteration.
bool hasUnevenTiles(scf::ForOp loop) {
  SetVector<Value> varying;
  varying.insert(loop.getInductionVar());
  for (size_t i = 0; i < varying.size(); ++i)
    for (Operation *user : varying[i].getUsers()) {
      auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(user);
      if (slice ? llvm::is_contained(slice.getSizes(), varying[i])
                : isa<tensor::EmptyOp, tensor::GenerateOp, tensor::PadOp>(user))
        return true;
      if (llvm::none_of(user->getResults(), isTensor))
        varying.insert(user->result_begin(), user->result_end());
    }
  return false;
}

/// Gives a short last tile code of its own.
void peelUnevenTiles(Operation *scope) {
  scope->walk([](scf::ForOp loop) {
    if (!loop.getInductionVar().getType().isIndex() || !hasUnevenTiles(loop))
      return;
    IRRewriter rewriter(loop->getContext());
    scf::ForOp last;
    (void)scf::peelForLoopAndSimplifyBounds(rewriter, loop, last);
  });
}

/// For what peeling leaves, such as a loop that counts tiles, or tiles that overlap padding.
void unrollUnevenTiles(Operation *scope) {
  int64_t budget = kMostUnrolledTiles;
  scope->walk([&](scf::ForOp loop) {
    std::optional<APInt> trips = loop.getStaticTripCount();
    if (!trips || trips->isZero() || trips->ugt(budget) || !hasUnevenTiles(loop))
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
  // LLVM 22's own pattern has the two bounds the wrong way round.
  if (auto clamp = dyn_cast<math::ClampFOp>(op)) {
    Value low = arith::MinimumFOp::create(rewriter, op->getLoc(), clamp.getValue(), clamp.getMax());
    rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, low, clamp.getMin());
    return success();
  }
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op)) {
    FailureOr<SmallVector<Value>> results = softmax.decomposeOperation(rewriter);
    if (succeeded(results))
      rewriter.replaceOp(op, *results);
    return results;
  }
  return success();
}

LogicalResult forEachOp(ModuleOp module, function_ref<LogicalResult(Operation *)> action) {
  WalkResult walk = module.getBody()->walk([&](Operation *op) { return WalkResult(action(op)); });
  return failure(walk.wasInterrupted());
}

void canonicalizeAll(ModuleOp module) {
  MLIRContext *context = module.getContext();
  RewritePatternSet patterns(context);
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    name.getCanonicalizationPatterns(patterns, context);
  (void)applyPatternsGreedily(module, std::move(patterns));
}

struct NormalizeLinalg : impl::BlockNormalizeLinalgBase<NormalizeLinalg> {
  LogicalResult run(std::unique_ptr<Pass> pass) {
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(std::move(pass));
    return runPipeline(passes, getOperation());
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
    ModuleOp module = getOperation();
    if (!findKernel(module))
      return signalPassFailure();
    if (succeeded(forEachOp(module, [](Operation *op) { return success(isNormal(op)); }))) {
      markAllAnalysesPreserved();
      return succeeded(forEachOp(module, checkTypes)) ? void() : signalPassFailure();
    }
    auto checkIsNormal = [](Operation *op) -> LogicalResult {
      return isNormal(op) ? checkTypes(op) : refuse(op) << "has no lowering in a kernel";
    };
    if (failed(decomposeComposites(module)) ||
        failed(forEachOp(module, [&](Operation *op) { return rewrite(op); })) ||
        failed(run(createBlockConvertToLinalg())) || failed(forEachOp(module, checkIsNormal)) ||
        failed(run(createBlockFuse())))
      signalPassFailure();
  }
};

} // namespace

bool hasTilingLeftovers(ModuleOp module) {
  bool found = false;
  module.walk([&](Operation *op) {
    found |= isOfDialect(op, "affine") || isOfDialect(op, "bufferization") ||
             isa<scf::ForallOp, tensor::ReshapeOp>(op) ||
             (isOfDialect(op, "tensor") && hasDynamicShapes(op));
  });
  return found;
}

LogicalResult decomposeComposites(ModuleOp module) {
  module.walk(serialize);
  // Padding says where its result should be stored, which is the back ends' business.
  module.walk([](bufferization::MaterializeInDestinationOp copy) {
    if (copy->getNumResults() == 1 && copy->getResultTypes()[0] == copy.getSource().getType()) {
      copy->getResult(0).replaceAllUsesWith(copy.getSource());
      copy.erase();
    }
  });
  if (hasDynamicShapes(module)) {
    canonicalizeAll(module);
    peelUnevenTiles(module);
    canonicalizeAll(module);
    unrollUnevenTiles(module);
    canonicalizeAll(module);
  }
  // A reshape's operand that lists its extents is no block, and says nothing that its type does
  // not.
  module.walk([](tensor::ReshapeOp reshape) {
    if (reshape.getSource().getType().hasStaticShape() && reshape.getType().hasStaticShape()) {
      reshape.getResult().replaceAllUsesWith(normalizeTensorOp(reshape));
      reshape.erase();
    }
  });
  removeDeadCode(module);
  auto decomposeOrSay = [](Operation *op) -> LogicalResult {
    Location loc = op->getLoc();
    return succeeded(decompose(op)) ? success()
                                    : emitKernelError(loc) << "this op cannot be decomposed";
  };
  if (failed(forEachOp(module, checkTypes)) || failed(forEachOp(module, decomposeOrSay)))
    return failure();
  RewritePatternSet patterns(module.getContext());
  linalg::populateDecomposePadPatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);
  math::populateExpansionPatterns(patterns, StringRef("fpowi"));
  if (failed(applyPatternsGreedily(module, std::move(patterns))))
    return emitKernelError(module.getLoc()) << "upstream's patterns did not converge";
  return success();
}

} // namespace mlir::block
