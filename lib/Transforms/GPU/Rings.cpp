#include "lib/Transforms/GPU/Rings.h"

#include "lib/Analysis/Generics.h"
#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Linalg/Maps.h"

#include <map>

namespace mlir::block {

/// The first op of the value's block that uses it, or holds one that does.
static Operation *firstUserOf(Value value) {
  Block *block = value.getParentBlock();
  Operation *first = block->getTerminator();
  for (Operation *user : value.getUsers())
    if (Operation *here = block->findAncestorOpInBlock(*user); here->isBeforeInBlock(first))
      first = here;
  return first;
}

/// Replaces the load of a vector by that of a matrix with one row.
static Access asRow(const Access &load) {
  ScalarBuilder b(load.op);
  auto withRow = [](Value block) {
    return cast<RankedTensorType>(block.getType()).clone({1, shapeOf(block)[0]});
  };
  Operation *row = b.clone(*load.op);
  b.setInsertionPoint(row);
  for (OpOperand &operand : row->getOpOperands())
    if (isTensor(operand.get()))
      operand.set(buildView(b, withRow(operand.get()), operand.get(), {b.getAffineDimExpr(1)}));
  if (auto tile = dyn_cast<LoadTileOp>(row)) {
    tile.getStridesMutable().assign({b.i64(0), load.strides[0]});
    tile.getLimitsMutable().assign({b.i32(1), load.limits[0]});
  }
  row->setAttr("axis", b.getI64IntegerAttr(1));
  row->getResult(0).setType(withRow(load.data));
  b.setInsertionPoint(firstUserOf(load.data));
  load.op->replaceAllUsesWith(
      ValueRange(buildView(b, load.data.getType(), row->getResult(0),
                           {b.getAffineConstantExpr(0), b.getAffineDimExpr(0)})));
  load.op->erase();
  return *Access::of(row);
}

RingKind ScheduledRing::kind() const {
  auto isAsync = [](const Member &member) { return member.kind == RingKind::Async; };
  return llvm::any_of(members, isAsync) ? RingKind::Async : members[0].kind;
}

static Feed feedOf(const Access &load, int64_t depth) {
  SmallVector<RankedTensorType> staged;
  for (Operation *user : load.data.getUsers())
    if (isa<ConvertOp>(user) && isShared(user->getResult(0)))
      staged.push_back(cast<RankedTensorType>(user->getResultTypes()[0]));
  return Feed(load, staged, depth);
}

/// Why a load cannot join a ring as its attribute asks, or nothing.
static StringRef whyIllegal(const Access &load, FeedAttr asked, const ScheduledRing &ring,
                            Operation *scope, const Dependences &dependences) {
  if (StringRef reason = whyNotEarly(load, scope, dependences); !reason.empty())
    return reason;
  Feed feed = feedOf(load, asked.getDepth());
  if (asked.getKind() == RingKind::TMA && !feed.whyNotTma().empty())
    return feed.whyNotTma();
  for (const ScheduledRing::Member &earlier : ring.members)
    if (asked.getKind() == RingKind::Inline || !earlier.feed.canShareRingWith(feed) ||
        asked.getMulticast() != ring.multicast)
      return "only producers' feeds of one type, depth and multicast, in loops or branches that "
             "take turns, can share a ring";
  if (!asked.getMulticast())
    return "";
  if (!scheduleOf(scope).getPersistent() || !chipOf(scope).has(Feature::Clusters))
    return "multicast needs a persistent kernel, and a target with clusters";
  if (scheduleOf(scope).getDynamic() || dependences.meetsAtStores ||
      !hostRowPitch(load, feed.rowAxis()))
    return "multicast needs fixed shares of programs, no meetings, and a stride that is not loaded";
  if (!splitsInHalves(sharedLayoutOf(feed.tile)) || !TileInputs::of(load.op, scope))
    return "multicast needs a multiple of 16 rows, in a loop that all programs run equally often";
  return "";
}

FailureOr<SmallVector<ScheduledRing>> takeRings(Operation *scope) {
  SmallVector<Operation *> loads;
  scope->walk([&](Operation *op) {
    FeedAttr asked = annotation::feed.on(op);
    bool isInline = asked && asked.getKind() == RingKind::Inline;
    if (asked && (isa<func::FuncOp>(scope) ? !isInline : isInline && op->getParentOp() == scope))
      loads.push_back(op);
  });
  if (loads.empty())
    return SmallVector<ScheduledRing>();

  Dependences dependences(scope, isa<func::FuncOp>(scope) && scheduleOf(scope).getMeetsAtStores());
  std::map<int64_t, ScheduledRing> rings;
  for (Operation *op : loads) {
    FeedAttr asked = annotation::feed.on(op);
    ScheduledRing &ring = rings[asked.getRing()];
    Access load = *Access::of(op);
    if (StringRef reason = whyIllegal(load, asked, ring, scope, dependences); !reason.empty())
      return emitKernelError(op->getLoc()) << "this load cannot be such a feed: " << reason;
    ring.members.push_back({feedOf(load, asked.getDepth()), asked.getKind()});
    ring.multicast = asked.getMulticast();
  }
  for (ScheduledRing &ring : llvm::make_second_range(rings))
    for (ScheduledRing::Member &member : ring.members) {
      Access &load = member.feed.load;
      annotation::feed.remove(load.op);
      if (load.shape().size() == 1)
        load = asRow(load);
    }
  return llvm::to_vector_of<ScheduledRing>(llvm::make_second_range(rings));
}

PushOp routeThrough(Value ring, const Feed &feed, bool byTma) {
  ScalarBuilder b(feed.load.op);
  b.setInsertionPointAfter(feed.load.op);
  Value loaded = feed.load.data, tile = b.make<PopOp>(ring, byTma);
  for (Operation *user : llvm::to_vector(loaded.getUsers()))
    if (isa<ConvertOp>(user) && user->getResultTypes()[0] == feed.tile) {
      user->getResult(0).replaceAllUsesWith(tile);
      user->erase();
    }
  // What is repeated in many threads takes up their registers as late as it can.
  auto isLarger = [&](Operation *user) {
    return isa<linalg::GenericOp>(user) &&
           shapeOf(user->getResult(0)).size() > shapeOf(loaded).size();
  };
  bool isRepeated = feed.isVector() || llvm::any_of(loaded.getUsers(), isLarger);
  b.setInsertionPoint(isRepeated ? firstUserOf(loaded) : tile.getDefiningOp()->getNextNode());
  if (!loaded.use_empty())
    loaded.replaceAllUsesWith(b.make<ConvertOp>(loaded.getType(), tile));

  Operation *last = tile.getDefiningOp();
  SmallVector<Operation *> readers(tile.getUsers());
  for (Operation *view : llvm::make_filter_range(tile.getUsers(), llvm::IsaPred<SliceOp>))
    llvm::append_range(readers, view->getUsers());
  for (Operation *user : readers) {
    Operation *here = tile.getParentBlock()->findAncestorOpInBlock(*user);
    last = last->isBeforeInBlock(here) ? here : last;
  }
  b.setInsertionPointAfter(last);
  b.make<ReleaseOp>(ring, Value());
  b.setInsertionPointAfter(feed.load.op);
  return b.make<PushOp>(ring, loaded, Value(), byTma);
}

Value hasIteration(ScalarBuilder &b, scf::ForOp loop, Value from, int64_t ahead) {
  // The distance to the end may not fit the signed type, nor that many steps the unsigned one.
  Value end = loop.getUpperBound(), runs = b.less(from, end);
  if (ahead == 0)
    return runs;
  Value longestStep = b.udiv(b.sub(b.sub(end, from), 1), ahead);
  return b.bitAnd(runs, b.compare(ScalarBuilder::Predicate::ule, loop.getStep(), longestStep));
}

Value secondIteration(ScalarBuilder &b, scf::ForOp loop) {
  Value first = loop.getLowerBound(), second = b.add(first, loop.getStep());
  RangeAnalysis ranges;
  bool overflows = false;
  (void)ranges.get(first).smax().sadd_ov(ranges.get(loop.getStep()).smax(), overflows);
  return overflows ? b.select(hasIteration(b, loop, first, 1), second, loop.getUpperBound())
                   : second;
}

scf::ForOp rebuildWider(scf::ForOp loop) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*loop.getBody())))
    if (isOpTriviallyDead(&op))
      op.erase();
  auto wider = ScalarBuilder(loop).make<scf::ForOp>(loop.getLowerBound(), loop.getUpperBound(),
                                                    loop.getStep(), loop.getInitArgs());
  wider->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  wider.getRegion().takeBody(loop.getRegion());
  loop->replaceAllUsesWith(wider.getResults().take_front(loop.getNumResults()));
  loop.erase();
  return wider;
}

} // namespace mlir::block
