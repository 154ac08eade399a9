// Turns each `linalg.contract` into the `block.mma` that its plan describes, and sends the operands
// that the plan does not keep in registers through shared memory.

#include "lib/Analysis/Dots.h"
#include "lib/Analysis/Instances.h"
#include "lib/Analysis/Origins.h"
#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSELECTMMA
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Exchanges an axis with the next.
Value transpose(ScalarBuilder &b, Value block, unsigned axis) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(shapeOf(block).size()));
  std::swap(order[axis], order[axis + 1]);
  AffineMap map = AffineMap::getPermutationMap(order, b.getContext());
  return buildView(b, cast<RankedTensorType>(block.getType()).clone(map.compose(shapeOf(block))),
                   block, map.getResults());
}

Value transpose(ScalarBuilder &b, Value block) {
  return transpose(b, block, shapeOf(block).size() - 2);
}

/// Of each eight elements along an axis, puts the even ones first.
Value evensFirst(ScalarBuilder &b, Value block, unsigned axis) {
  auto type = cast<RankedTensorType>(block.getType());
  Shape split(type.getShape());
  split[axis] /= 8;
  split.insert(split.begin() + axis + 1, {4, 2});
  return b.make<ConvertOp>(type,
                           transpose(b, b.make<ConvertOp>(type.clone(split), block), axis + 1));
}

/// A lane holds the columns `2t` and `2t + 1` of a dot's result, but `t` and `t + 4` of a tf32
/// operand. The order along K is free, so one can stand for the other if the right operand is
/// reordered too. That costs nothing when it passes through registers anyway.
void reorderAlongK(ScalarBuilder &b, PlannedDot &dot) {
  if (dot.tiling.kind == MmaKind::FMA || dot.tiling.bytes != 4 || dot.tiling.k < 8 ||
      !llvm::isPowerOf2_64(dot.tiling.k) || dot.lhs.staged || dot.lhs.isTransposed ||
      originOf(dot.lhs.block) || !dot.rhs.staged || !dot.rhs.corner.empty())
    return;
  // A load goes straight to the dot's tile, unless it comes from a ring that lies the other way.
  std::optional<Access> load = loadOf(dot.rhs.block);
  if (load &&
      (!annotation::feed.on(load->op) || load->axis == sharedLayoutOf(dot.rhs.staged).getAxis()))
    return;
  int last = dot.tiling.rank() - 1;
  dot.lhs.block = evensFirst(b, dot.lhs.block, last);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(dot.rhs.block);
  dot.rhs.block = evensFirst(b, dot.rhs.block, dot.rhs.isTransposed ? last : last - 1);
}

Value widenToF16(ScalarBuilder &b, Value block) {
  auto extend = [&](ValueRange in) {
    return SmallVector<Value>{b.make<arith::ExtFOp>(b.getF16Type(), in[0])};
  };
  return buildMap(b, withElement(block.getType(), b.getF16Type()), block, {}, extend).getResult(0);
}

/// The block in shared memory. It goes there as soon as it is computed, and once for all its dots.
Value stage(Value block, RankedTensorType staged) {
  for (Operation *user : block.getUsers())
    if (isa<ConvertOp>(user) && user->getResultTypes()[0] == staged)
      return user->getResult(0);
  OpBuilder b(block.getContext());
  b.setInsertionPointAfterValue(block);
  // Loads that follow each other are all in flight before the first is awaited.
  for (Operation *next = loadOf(block) ? block.getDefiningOp()->getNextNode() : nullptr;
       next && !isa<linalg::ContractOp, MmaOp, RegionBranchOpInterface>(next);
       next = next->getNextNode())
    if (isa<LoadOp, LoadTileOp, ConvertOp>(next))
      b.setInsertionPointAfter(next);
  return ConvertOp::create(b, block.getLoc(), staged, block);
}

/// Where along K both operands become zero, if the loop's plan wants to know and loads tell.
Value startOfPadding(ScalarBuilder &b, linalg::ContractOp op) {
  LoopPlanAttr plan = annotation::loopPlan.on(op->getParentOp());
  if (!plan || !plan.getTrimsLastDot())
    return nullptr;
  SmallVector<Value> limits;
  for (auto [operand, axis] : llvm::zip(op.getInputs(), contractedAxes(op))) {
    auto tile = loadOf(operand);
    if (!tile || !tile->isTile() || tile->other || constantOf(tile->limits[axis]))
      return nullptr;
    limits.push_back(tile->limits[axis]);
  }
  return b.max(limits[0], limits[1]);
}

void apply(PlannedDot dot) {
  ScalarBuilder b(dot.op);
  bool isSwapped = dot.plan.getSwapped();
  Value acc = isSwapped ? transpose(b, dot.product.acc) : dot.product.acc;
  if (dot.widens)
    for (PlannedDot::Operand *operand : {&dot.lhs, &dot.rhs})
      operand->block = widenToF16(b, operand->block);
  reorderAlongK(b, dot);
  for (PlannedDot::Operand *operand : {&dot.lhs, &dot.rhs}) {
    if (operand->staged)
      operand->block = stage(operand->block, operand->staged);
    else if (std::exchange(operand->isTransposed, false))
      operand->block = transpose(b, operand->block);
    if (!operand->corner.empty())
      operand->block = b.make<SliceOp>(operand->staged.clone(operand->shape), operand->block,
                                       operand->corner, Shape(operand->corner.size(), 1));
  }
  Value mma = b.make<MmaOp>(dot.plan.getKind(), dot.lhs.block, dot.rhs.block, acc, dot.tiling.warps,
                            dot.lhs.isTransposed, dot.rhs.isTransposed, false, dot.maxImprecise,
                            dot.plan.getColumns(), startOfPadding(b, dot.op));
  dot.op.getResult(0).replaceAllUsesWith(isSwapped ? transpose(b, mma) : mma);
  dot.op.erase();
}

struct SelectMma : impl::BlockSelectMmaBase<SelectMma> {
  void runOnOperation() override {
    if (failed(checkDotPlans(getOperation())))
      return signalPassFailure();
    WalkResult walk = getOperation()->walk([&](linalg::ContractOp op) -> WalkResult {
      DotPlanAttr plan = annotation::dotPlan.on(op);
      if (!plan)
        return op.emitOpError("has no plan: run --block-plan-schedule first");
      numWgmma += plan.getKind() == MmaKind::Warpgroup;
      numMmaSync += plan.getKind() == MmaKind::Warp;
      numFma += plan.getKind() == MmaKind::FMA;
      apply(PlannedDot(op, plan, warpsAt(op)));
      return success();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    removeDeadCode(getOperation());
  }
};

} // namespace
} // namespace mlir::block
