#include "lib/Analysis/Target.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/GPU/Rings.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSPECIALIZE
#include "lib/Transforms/Passes.h.inc"

namespace {

/// What each warp stages for one TMA store: 16 rows of 128 bytes.
constexpr int64_t kStoreChunkBytes = 2048;

struct RingPlan {
  RingKind kind;
  int64_t depth;
  SmallVector<Feed, 1> feeds;
};

/// Producer warps cost occupancy. That matters more to a loop that computes on all its tiles before
/// its dots, or that stores in every iteration, and such a loop is faster when it loads for itself.
bool gainsFromProducer(const Feed &feed) {
  auto isStaged = [](Operation *user) {
    return isa<ConvertOp>(user) && isShared(user->getResult(0));
  };
  return feed.depth > 1 && llvm::any_of(feed.load.data.getUsers(), isStaged) &&
         llvm::none_of(*feed.load.op->getBlock(),
                       [](Operation &op) { return isa<StoreOp, StoreTileOp>(op); });
}

/// Loops that follow or exclude each other take turns in the same rings.
SmallVector<RingPlan> planRings(ArrayRef<Feed> feeds) {
  SmallVector<RingPlan> plans;
  for (const Feed &feed : feeds) {
    StringRef reason = whyNotTma(feed.load, feed.rowAxis());
    if (!reason.empty())
      emitRemark(feed.load.op->getLoc()) << "this load uses cp.async and not TMA: " << reason;
    RingKind kind = reason.empty() ? RingKind::TMA : RingKind::Async;
    auto isApart = [&](const Feed &other) {
      return !other.load.op->getParentOp()->isAncestor(feed.load.op) &&
             !feed.load.op->getParentOp()->isAncestor(other.load.op);
    };
    auto *plan = llvm::find_if(plans, [&](const RingPlan &plan) {
      return plan.depth == feed.depth && plan.feeds[0].tile == feed.tile &&
             llvm::all_of(plan.feeds, isApart);
    });
    if (plan == plans.end())
      plan = &plans.emplace_back(RingPlan{kind, feed.depth, {}});
    plan->feeds.push_back(feed);
    if (kind == RingKind::Async)
      plan->kind = kind;
  }
  return plans;
}

/// Makes the rings shallower until they fit. Gives the room that is then left.
std::optional<int64_t> fit(MutableArrayRef<RingPlan> plans, int64_t room) {
  for (int64_t most = 32; most >= 2; --most) {
    int64_t left = room;
    for (RingPlan &plan : plans)
      left -= (plan.depth = std::min(plan.depth, most)) * plan.feeds[0].slotBytes();
    if (left >= 0)
      return left;
  }
  return std::nullopt;
}

/// Lets the stores of what dots computed go through TMA, with that many staging buffers a warp.
void allowTmaStores(func::FuncOp kernel, const Dependences &dependences, int64_t buffers) {
  kernel.walk([&](MmaOp dot) {
    reaches(
        dot,
        [&](OpOperand &use) {
          auto store = dyn_cast<StoreTileOp>(use.getOwner());
          if (store && buffers > 0 && dependences.mayFinishLate(store))
            store->setAttr("block.tma_buffers", Builder(store).getI64IntegerAttr(buffers));
          return false;
        },
        /*loosely=*/true);
  });
}

bool hasDots(Region &region) {
  return region.walk([](MmaOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// A fixed share of the programs for each block is fair only if they all take equally long. And it
/// is safe only if none waits for another.
bool mayPersist(func::FuncOp kernel) {
  Slice bounds(kernel);
  bool waits = false;
  kernel.walk([&](Operation *op) {
    waits |= isa<scf::WhileOp>(op) || (isa<AtomicOp, AtomicCasOp>(op) && !op->use_empty());
    auto loop = dyn_cast<scf::ForOp>(op);
    // A branch with dots on both sides takes about as long either way.
    bool isUneven =
        loop ? hasDots(loop.getRegion())
             : isa<scf::IfOp>(op) && hasDots(op->getRegion(0)) != hasDots(op->getRegion(1));
    if (isUneven)
      for (Value bound : op->getOperands().take_front(3))
        if (Operation *source = bound.getDefiningOp())
          bounds.add(source);
  });
  return !waits &&
         llvm::none_of(bounds.operations(), [](Operation *op) { return isa<ProgramIdOp>(op); });
}

/// Wraps the kernel in a loop over this block's programs. The user's grid comes as three arguments.
void persist(func::FuncOp kernel) {
  Block &body = kernel.front();
  Scalars b(&body.front());
  b.setLoc(kernel.getLoc());
  Value grid[3];
  for (Value &extent : grid) {
    (void)kernel.insertArgument(kernel.getNumArguments(), b.getI32Type(), nullptr, kernel.getLoc());
    extent = body.getArguments().back();
  }
  auto loop =
      b.make<scf::ForOp>(b.resize(b.make<gpu::BlockIdOp>(gpu::Dimension::x), b.getI32Type()),
                         b.mul(b.mul(grid[0], grid[1]), grid[2]),
                         b.resize(b.make<gpu::GridDimOp>(gpu::Dimension::x), b.getI32Type()));
  loop->setAttr("block.programs", b.getUnitAttr());
  loop.getBody()->getOperations().splice(loop.getBody()->begin(), body.getOperations(),
                                         std::next(loop->getIterator()), std::prev(body.end()));
  loop.walk([&](Operation *op) {
    if (!isa<ProgramIdOp, NumProgramsOp>(op))
      return;
    b.setInsertionPoint(op);
    int64_t axis = op->getAttrOfType<IntegerAttr>("axis").getInt();
    Value result = grid[axis];
    if (isa<ProgramIdOp>(op)) {
      Value rest = loop.getInductionVar();
      for (int64_t inner = 0; inner < axis; ++inner)
        rest = b.udiv(rest, grid[inner]);
      result = b.urem(rest, result);
    }
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  });
  kernel->getParentOp()->setAttr("block.persistent", b.getUnitAttr());
}

/// Replaces the kernel's body, after its rings, by the two slices that push and that do the rest.
void split(func::FuncOp kernel, int64_t producerWarps) {
  Block &body = kernel.front();
  Slice producer(kernel), consumer(kernel);
  SmallVector<Operation *> rings, old;
  for (Operation &op : body.without_terminator())
    (isa<RingOp>(op) ? rings : old).push_back(&op);
  for (Operation *top : old)
    top->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<scf::ForOp, scf::IfOp, scf::YieldOp>(op))
        return WalkResult::advance();
      if (isa<scf::WhileOp>(op) || !wouldOpBeTriviallyDead(op))
        (isa<PushOp>(op) ? producer : consumer).add(op);
      return WalkResult::skip();
    });

  Block work;
  for (Operation *op : old)
    op->moveBefore(&work, work.end());
  Scalars b(body.getTerminator());
  auto roles = b.make<SpecializeOp>(producerWarps);
  b.setInsertionPointToEnd(&work);
  b.make<YieldOp>(ValueRange());
  for (auto [slice, region] :
       {std::pair(&consumer, &roles.getConsumer()), std::pair(&producer, &roles.getProducer())}) {
    IRMapping mapping;
    b.createBlock(region);
    slice->clone(work, b, mapping);
    b.make<YieldOp>(ValueRange());
  }
}

struct Specialize : impl::BlockSpecializeBase<Specialize> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel)
      return signalPassFailure();
    Target target = Target::of(kernel);
    if (!target.isHopper() || target.warps > 16)
      return;
    auto stopAtObserver = [](InlinePtxOp op) {
      return observesThreads(op) ? WalkResult::interrupt() : WalkResult::advance();
    };
    if (kernel.walk(stopAtObserver).wasInterrupted())
      return;
    Dependences dependences(kernel);
    SmallVector<Feed> feeds = findFeeds(kernel, dependences);
    if (llvm::none_of(feeds, gainsFromProducer))
      return;
    addVectors(feeds, kernel, llvm::all_of(feeds, [](const Feed &feed) {
                 return whyNotTma(feed.load, feed.rowAxis()).empty();
               }));
    dependences = Dependences(kernel);
    SmallVector<RingPlan> plans = planRings(feeds);
    auto left = fit(plans, roomForRings(kernel, feeds));
    if (!left)
      return;
    allowTmaStores(kernel, dependences,
                   std::min<int64_t>(*left / (target.warps * kStoreChunkBytes), 2));

    bool persistent = persistence && mayPersist(kernel);
    Scalars b(&kernel.front().front());
    SmallVector<Operation *> rings;
    for (const RingPlan &plan : plans) {
      b.setInsertionPointToStart(&kernel.front());
      b.setLoc(plan.feeds[0].load.op->getLoc());
      auto ring = b.make<RingOp>(b.getType<RingType>(plan.feeds[0].tile), plan.kind, plan.depth);
      rings.push_back(ring);
      for (const Feed &feed : plan.feeds)
        routeThrough(ring, feed,
                     plan.kind == RingKind::Async && whyNotTma(feed.load, feed.rowAxis()).empty());
    }
    if (persistent)
      persist(kernel);
    for (Operation *ring : llvm::reverse(rings))
      if (ring != &kernel.front().front())
        ring->moveBefore(&kernel.front().front());
    // One warp can issue every TMA copy, but only a whole warpgroup can give its registers away.
    bool byTma =
        llvm::all_of(plans, [](const RingPlan &plan) { return plan.kind == RingKind::TMA; });
    split(kernel, byTma && target.warps < 8 ? 1 : 4);
  }
};

} // namespace
} // namespace mlir::block
