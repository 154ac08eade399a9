#include "lib/Transforms/GPU/Rings.h"

#include "lib/Analysis/Generics.h"
#include "lib/Analysis/Target.h"

namespace mlir::block {

/// Kept free for reductions across warps, and for mbarriers.
static constexpr int64_t kReservedBytes = 2048;

static bool feedsDot(Value block) {
  return reaches(block, [](OpOperand &use) {
    return isa<MmaOp>(use.getOwner()) && use.getOperandNumber() < 2;
  });
}

/// Whether the op can run a second time, or earlier, and needs no shared memory of its own.
static bool isRepeatable(Operation *op, const Reordering &reordering) {
  if (auto access = Access::of(op))
    return !access->writes() && reordering.mayRunEarly(*access);
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return extractedBlocks(generic).empty();
  return isa<scf::ForOp, scf::IfOp>(op) || (isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
                                            llvm::none_of(op->getOperands(), isTensor));
}

static StringRef whyNotEarly(const Access &load, Operation *scope, const Reordering &reordering) {
  int64_t rank = load.shape().size();
  if (rank < 2 || rank > 3 || load.axis < rank - 2 || load.width * load.bytes() < 4)
    return "it is not known to be contiguous and aligned for 4 bytes along a matrix axis";
  if (load.other) {
    auto fill = indexOnlyProducer(load.other);
    Value element = fill ? fill.getBody()->back().getOperand(0) : load.other;
    if (!matchPattern(element, m_Zero()) && !matchPattern(element, m_PosZeroFloat()))
      return "`other` is not zero";
  }
  if (!reordering.mayRunEarly(load))
    return "a store, an atomic or a barrier may have to come first";
  Slice slice(scope);
  slice.add(load.op);
  for (Operation *op : slice.operations())
    if (!isRepeatable(op, reordering) ||
        (op != load.op && Access::of(op) && feedsDot(op->getResult(0)) &&
         shapeOf(op->getResult(0)).size() > 1))
      return "its addresses or its loop depend on what the kernel computes";
  return "";
}

static RankedTensorType tileOf(const Access &load) {
  for (Operation *user : load.data.getUsers())
    if (isa<ConvertOp>(user) && isShared(user->getResult(0)) &&
        sharedLayoutOf(user->getResultTypes()[0]).getAxis() == load.axis)
      return cast<RankedTensorType>(user->getResultTypes()[0]);
  auto type = cast<RankedTensorType>(load.data.getType());
  return type.cloneWithEncoding(
      arrangeShared(Shape(load.shape()), load.axis, type.getElementType()));
}

SmallVector<Feed> findFeeds(Operation *scope, const Reordering &reordering) {
  SmallVector<Feed> feeds;
  int64_t stages = Target::of(scope).stages;
  scope->walk([&](Operation *op) {
    auto load = Access::of(op);
    if (!load || load->writes() || !isTensor(load->data) || !feedsDot(load->data) ||
        (isa<scf::ForOp>(scope) && op->getParentOp() != scope))
      return;
    if (StringRef reason = whyNotEarly(*load, scope, reordering); !reason.empty()) {
      emitRemark(op->getLoc()) << "this load is not made ahead of its dot: " << reason;
      return;
    }
    auto loop = op->getParentOfType<scf::ForOp>();
    auto asked = loop ? loop->getAttrOfType<IntegerAttr>("block.num_stages") : nullptr;
    int64_t depth = asked ? std::clamp<int64_t>(asked.getValue().getLimitedValue(), 1, 32) : stages;
    feeds.push_back({*load, tileOf(*load), loop ? depth : 1});
  });
  return feeds;
}

int64_t roomForRings(Operation *scope, ArrayRef<Feed> feeds) {
  // Operands in different blocks mostly take turns.
  DenseMap<Block *, int64_t> staged;
  int64_t most = 0;
  scope->walk([&](ConvertOp op) {
    auto replaces = [&](const Feed &f) {
      return f.load.data == op.getSource() && f.tile == op.getType();
    };
    if (isShared(op) && llvm::none_of(feeds, replaces))
      most = std::max(most, staged[op->getBlock()] += sharedBytes(op.getType()));
  });
  auto withheld =
      scope->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>("block.withheld_bytes");
  return Target::of(scope).sharedLimit() - kReservedBytes - most -
         (withheld ? withheld.getValue().getLimitedValue(1 << 30) : 0);
}

PushOp routeThrough(Value ring, const Feed &feed, bool byTma) {
  Scalars b(feed.load.op);
  b.setInsertionPointAfter(feed.load.op);
  Value loaded = feed.load.data, tile = b.make<PopOp>(ring, byTma);
  for (Operation *user : llvm::to_vector(loaded.getUsers()))
    if (isa<ConvertOp>(user) && user->getResultTypes()[0] == feed.tile) {
      user->getResult(0).replaceAllUsesWith(tile);
      user->erase();
    }
  b.setInsertionPointAfterValue(tile);
  if (!loaded.use_empty())
    loaded.replaceAllUsesWith(b.make<ConvertOp>(loaded.getType(), tile));

  Operation *last = tile.getDefiningOp();
  for (Operation *user : tile.getUsers()) {
    Operation *here = tile.getParentBlock()->findAncestorOpInBlock(*user);
    last = last->isBeforeInBlock(here) ? here : last;
  }
  b.setInsertionPointAfter(last);
  b.make<ReleaseOp>(ring, Value());
  b.setInsertionPointAfter(feed.load.op);
  return b.make<PushOp>(ring, loaded, Value(), byTma);
}

} // namespace mlir::block
