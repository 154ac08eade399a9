#include "lib/Transforms/Thread/Readiness.h"

#include "lib/Analysis/Feeds.h"
#include "lib/Analysis/Layouts.h"
#include "lib/Analysis/Target.h"

namespace mlir::block {

static bool hasLayout(Value block, const ThreadLayout &layout) {
  return inRegisters(block) && layoutOf(block) == layout;
}

/// Why a dot's operands are not where its instruction needs them, or nothing.
static StringRef whyNotAsTiled(MmaOp op) {
  Tiling tiling = Tiling::of(op);
  int m = tiling.rowAxis();
  if (tiling.allWarps % llvm::product_of(tiling.warps) != 0)
    return "has counts of warps whose product does not divide the schedule's";
  if (op.getKind() == MmaKind::Warpgroup &&
      (tiling.warps[m] % kWarpsInGroup != 0 || tiling.shape[m] % (16 * tiling.warps[m]) != 0))
    return "must give each warpgroup a multiple of 64 rows";
  bool lhsIsPlaced = isShared(op.getLhs()) ||
                     (op.getKind() != MmaKind::FMA && hasLayout(op.getLhs(), tiling.lhs()));
  bool rhsIsPlaced = isShared(op.getRhs()) ||
                     (op.getKind() == MmaKind::Warp && hasLayout(op.getRhs(), tiling.rhs()));
  if (!lhsIsPlaced || !rhsIsPlaced || !hasLayout(op.getAcc(), tiling.accumulator()))
    return "has an operand in a layout that its instruction does not take";
  return "";
}

/// Why a push cannot be the copy that its ring calls for, or nothing.
static StringRef whyNotCopied(PushOp op) {
  auto ring = op.getRing().getDefiningOp<RingOp>();
  if (!ring || (ring.getKind() != RingKind::TMA && !op.getByTma()))
    return ring ? "" : "must push to a ring that it can see";
  Feed feed(*Access::of(op.getTile().getDefiningOp()), {}, ring.getDepth());
  return feed.whyNotTma().empty() ? "" : "takes a load that TMA cannot make";
}

static bool isView(SliceOp op) {
  SharedAttr tile = sharedLayoutOf(op.getSource().getType());
  return tile == sharedLayoutOf(op.getType()) && startsAtPattern(tile, op.getStarts()) &&
         llvm::all_of(op.getSteps(), [](int64_t step) { return step == 1; });
}

LogicalResult checkIsReady(Operation *op) {
  if (annotation::feed.on(op))
    return op->emitOpError("is a feed: run --block-specialize and --block-pipeline-loops first");
  if (auto release = dyn_cast<ReleaseOp>(op); release && !release.getPaired())
    if (auto ring = release.getRing().getDefiningOp<RingOp>(); ring && ring.getMulticast())
      return op->emitOpError("has no partner: run --block-multicast first");
  if (isa<NextTurnOp, MeetOp>(op) && !op->getParentOfType<SpecializeOp>())
    return op->emitOpError("must stand in a block.specialize");
  if (isa<NextTurnOp>(op) && !scheduleOf(op).getDynamic())
    return op->emitOpError("needs a dynamic schedule");
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    if (isShared(value) && !isa<ConvertOp, MmaOp, MmaWaitOp, PopOp, SliceOp>(op))
      return op->emitOpError("cannot work on a block in shared memory");
    if (isShared(value) && isMatrix(value) &&
        sharedLayoutOf(value.getType()).getPanel() * elementBytes(value.getType()) < kStepBytes)
      return op->emitOpError("has a tile whose panels are narrower than 32 bytes");
    if (inRegisters(value) && !(layoutAttrOf(value) && layoutOf(value).fits(shapeOf(value)) &&
                                layoutOf(value).count(blockdsl::Warp) == warpsAt(op)))
      return op->emitOpError() << "needs a layout that suits " << value.getType() << " and "
                               << warpsAt(op) << " warps: run --block-assign-layouts first";
  }
  StringRef reason = TypeSwitch<Operation *, StringRef>(op)
                         .Case([](MmaOp dot) { return whyNotAsTiled(dot); })
                         .Case([](SliceOp slice) {
                           return isShared(slice) && isView(slice) ? "" : "is no view of a tile";
                         })
                         .Case([](PushOp push) { return whyNotCopied(push); })
                         .Default(StringRef());
  return reason.empty() ? success() : op->emitOpError(reason);
}

} // namespace mlir::block
