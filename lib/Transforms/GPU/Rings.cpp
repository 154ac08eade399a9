#include "lib/Transforms/GPU/Rings.h"

#include "lib/Analysis/Generics.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/Linalg/Maps.h"

namespace mlir::block {

/// Kept free for reductions across warps, and for mbarriers.
static constexpr int64_t kReservedBytes = 2048;
/// A shorter vector takes so few registers that it can be loaded ahead into those.
static constexpr int64_t kShortestVector = 16;

static bool feedsDot(Value block) {
  return reaches(
      block,
      [](OpOperand &use) { return isa<MmaOp>(use.getOwner()) && use.getOperandNumber() < 2; },
      /*loosely=*/isMatrix(block));
}

bool isRepeatable(Operation *op, const Dependences &dependences) {
  if (auto access = Access::of(op))
    return !access->writes() && !access->isVolatile() && dependences.mayRunEarly(op);
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return extractedBlocks(generic).empty();
  return isa<scf::ForOp, scf::IfOp>(op) ||
         (isMemoryEffectFree(op) && Footprint::of(op).isEmpty() && op->getNumRegions() == 0 &&
          llvm::none_of(op->getOperands(), isTensor));
}

static StringRef whyNotEarly(const Access &load, Operation *scope, const Dependences &dependences) {
  int64_t rank = load.shape().size();
  if (rank > 3 || load.axis < rank - 2 || load.width * load.bytes() < 4)
    return "it is not known to be contiguous and aligned for 4 bytes along a matrix axis";
  if (load.other && !isZeros(load.other))
    return "`other` is not zero";
  if (load.cache == CacheMode::CG && load.width * load.bytes() < 16)
    return "only a copy of 16 bytes can pass by the L1 cache";
  if (load.isVolatile() || !dependences.mayRunEarly(load.op))
    return "a store, an atomic or a barrier may have to come first";
  Slice slice(scope);
  slice.add(load.op);
  for (Operation *op : slice.operations())
    if (!isRepeatable(op, dependences) ||
        (op != load.op && Access::of(op) && feedsDot(op->getResult(0)) &&
         shapeOf(op->getResult(0)).size() > 1))
      return "its addresses or its loop depend on what the kernel computes";
  // The warps that use the tile wait for it, but not for other warps' loads on the way there.
  bool byOtherWarps = isa<func::FuncOp>(scope);
  for (Operation *op : slice.operations())
    if (byOtherWarps && op != load.op && !dependences.mayRunLate(op))
      return "its addresses or its loop depend on a load that a later store may overwrite";
  return "";
}

static RankedTensorType tileOf(const Access &load) {
  for (Operation *user : load.data.getUsers())
    if (isa<ConvertOp>(user) && isShared(user->getResult(0)) &&
        sharedLayoutOf(user->getResultTypes()[0]).getAxis() == load.axis)
      return cast<RankedTensorType>(user->getResultTypes()[0]);
  auto type = cast<RankedTensorType>(load.data.getType());
  if (type.getRank() == 2 && load.shape()[1 - load.axis] == 1) {
    // One row is not swizzled. TMA takes it in pieces of 256 elements at most.
    Shape shape(load.shape());
    shape[load.axis] = llvm::alignTo(shape[load.axis], 128 / load.bytes());
    return type.cloneWithEncoding(SharedAttr::get(type.getContext(), shape, load.axis,
                                                  std::gcd<int64_t>(shape[load.axis], 256)));
  }
  return type.cloneWithEncoding(
      arrangeShared(Shape(load.shape()), load.axis, type.getElementType()));
}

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
  Scalars b(load.op);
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

void addVectors(SmallVectorImpl<Feed> &feeds, Operation *scope, bool onlyByTma) {
  Slice addresses(scope);
  llvm::MapVector<Block *, int64_t> depths;
  for (const Feed &feed : feeds) {
    addresses.add(feed.load.op);
    if (feed.depth > 1)
      depths[feed.load.op->getBlock()] = feed.depth;
  }
  Dependences dependences(scope);
  SmallVector<std::pair<Access, int64_t>> vectors;
  for (auto [block, depth] : depths)
    for (Operation &op : *block) {
      auto load = Access::of(&op);
      if (!load || load->writes() || !isTensor(load->data) || isMatrix(load->data) ||
          load->shape().size() > 2 || load->shape()[load->axis] < kShortestVector ||
          addresses.operations().contains(&op) || load->hasStrayHeads ||
          (onlyByTma && !whyNotTma(*load, -1).empty()) ||
          !whyNotEarly(*load, scope, dependences).empty())
        continue;
      Slice slice(scope);
      slice.add(&op);
      if (llvm::none_of(slice.operations(), [&](Operation *other) {
            return other != &op && Access::of(other) && isTensor(other->getResult(0));
          }))
        vectors.emplace_back(*load, depth);
    }
  for (auto [load, depth] : vectors) {
    load = load.shape().size() == 1 ? asRow(load) : load;
    feeds.push_back({load, tileOf(load), depth});
  }
}

SmallVector<Feed> findFeeds(Operation *scope, const Dependences &dependences) {
  SmallVector<Feed> feeds;
  int64_t stages = Target::of(scope).stages;
  scope->walk([&](Operation *op) {
    auto load = Access::of(op);
    if (!load || load->writes() || load->shape().size() < 2 || !feedsDot(load->data) ||
        (isa<scf::ForOp>(scope) && op->getParentOp() != scope))
      return;
    if (StringRef reason = whyNotEarly(*load, scope, dependences); !reason.empty()) {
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
  // A vector is repeated in many threads, so it takes up their registers as late as it can.
  b.setInsertionPoint(feed.isVector() ? firstUserOf(loaded) : tile.getDefiningOp()->getNextNode());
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

Value hasIteration(Scalars &b, scf::ForOp loop, Value from, int64_t ahead) {
  // The distance to the end may not fit the signed type, nor that many steps the unsigned one.
  Value end = loop.getUpperBound(), runs = b.less(from, end);
  if (ahead == 0)
    return runs;
  Value longestStep = b.udiv(b.sub(b.sub(end, from), 1), ahead);
  return b.both(runs, b.compare(Scalars::Predicate::ule, loop.getStep(), longestStep));
}

Value secondIteration(Scalars &b, scf::ForOp loop) {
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
  auto wider = Scalars(loop).make<scf::ForOp>(loop.getLowerBound(), loop.getUpperBound(),
                                              loop.getStep(), loop.getInitArgs());
  wider.getRegion().takeBody(loop.getRegion());
  loop->replaceAllUsesWith(wider.getResults().take_front(loop.getNumResults()));
  loop.erase();
  return wider;
}

} // namespace mlir::block
