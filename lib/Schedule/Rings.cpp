// Chooses the loads that fill rings, the rings' depths, and who fills them.
//
// Every load that feeds a dot gets a ring if it can, and so do the vectors that the same loops
// load, such as scales. A ring is as deep as `num_stages` asks and shared memory allows. Where
// producer warps pay, they fill all of a kernel's rings. Otherwise each loop fills its own.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Origins.h"
#include "lib/Schedule/Plan.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

/// The types in which dots read a load's result from shared memory.
static SmallVector<RankedTensorType> stagedTypes(const Plan &plan, const Access &load) {
  SmallVector<RankedTensorType> types;
  for (const PlannedDot &dot : plan.dots)
    for (PlannedDot::Operand operand : {dot.lhs, dot.rhs})
      if (operand.block == load.data && operand.staged && !dot.widens)
        types.push_back(operand.staged);
  return types;
}

static int64_t askedDepth(const Plan &plan, Operation *load) {
  auto loop = load->getParentOfType<LoopLikeOpInterface>();
  if (!loop)
    return 1;
  int64_t stages = *plan.choices.stages;
  if (IntegerAttr own = annotation::numStages.on(loop); own && plan.heedsLoops)
    stages = own.getValue().getLimitedValue(INT64_MAX);
  return std::clamp<int64_t>(stages, 1, kMaxRingDepth);
}

static StringRef whyNotEarly(const Plan &plan, const Access &load, Operation *scope,
                             const Dependences &dependences) {
  auto [verdict, isNew] =
      plan.verdicts->whyNotEarly.try_emplace({load.op, scope, dependences.meetsAtStores});
  if (isNew)
    verdict->second = whyNotEarly(load, scope, dependences);
  return verdict->second;
}

/// The loads that feed dots and can run ahead of the rest of `scope`, a loop or the kernel.
static SmallVector<Feed> findFeeds(Plan &plan, Operation *scope, const Dependences &dependences) {
  SmallVector<Feed> feeds;
  scope->walk([&](Operation *op) {
    auto load = Access::of(op);
    bool isTile = load && !load->writes() && load->shape().size() >= 2;
    bool isInScope = isa<func::FuncOp>(scope) || op->getParentOp() == scope;
    if (!isTile || !isInScope || !feedsDot(load->data))
      return;
    if (StringRef reason = whyNotEarly(plan, *load, scope, dependences); !reason.empty())
      plan.remark(op, "this load is not made ahead of its dot: " + reason);
    else
      feeds.emplace_back(*load, stagedTypes(plan, *load), askedDepth(plan, op));
  });
  return feeds;
}

/// Whether a block of values must be loaded before this load can start.
static bool isGathered(const Access &load, Operation *scope) {
  Slice slice(scope);
  slice.add(load.op);
  return llvm::any_of(slice.operations(), [&](Operation *op) {
    return op != load.op && Access::of(op) && isTensor(op->getResult(0));
  });
}

/// Adds the vectors that the loops of these feeds load, unless the feeds' addresses need them.
static void addVectors(const Plan &plan, SmallVectorImpl<Feed> &feeds, Operation *scope,
                       const Dependences &dependences, bool onlyByTma) {
  Slice addresses(scope);
  llvm::MapVector<Block *, int64_t> depths;
  for (const Feed &feed : feeds) {
    addresses.add(feed.load.op);
    if (feed.depth > 1)
      depths[feed.load.op->getBlock()] = feed.depth;
  }
  auto isLongVector = [](const Access &load) {
    return isTensor(load.data) && !isMatrix(load.data) && load.shape().size() <= 2 &&
           load.shape()[load.axis] >= threshold::kShortestVectorInRing && !load.hasFirstApart;
  };
  for (auto [block, depth] : depths)
    for (Operation &op : *block) {
      auto load = Access::of(&op);
      if (!load || load->writes() || !isLongVector(*load) || addresses.operations().contains(&op))
        continue;
      bool canBeCopied = whyNotEarly(plan, *load, scope, dependences).empty() &&
                         (!onlyByTma || whyNotTma(*load, -1).empty());
      if (canBeCopied && !isGathered(*load, scope))
        feeds.emplace_back(*load, stagedTypes(plan, *load), depth);
    }
}

/// The tiles that go with a dot's result before or after its loop, such as a residual.
static SmallVector<Feed> findAddends(const Plan &plan, ArrayRef<Feed> feeds,
                                     const Dependences &dependences) {
  Slice addresses(plan.kernel);
  for (const Feed &feed : feeds)
    addresses.add(feed.load.op);
  SmallVector<Feed> addends;
  plan.kernel->walk([&](LoadTileOp op) {
    Access load = *Access::of(op);
    auto goesWith = [&](const PlannedDot &dot) {
      return shapeOf(dot.op->getResult(0)) == load.shape() &&
             op->getBlock()->findAncestorOpInBlock(*dot.op);
    };
    if (llvm::none_of(plan.dots, goesWith) || !plan.dotsIn(op->getBlock()).empty() ||
        addresses.operations().contains(op) ||
        !whyNotEarly(plan, load, plan.kernel, dependences).empty())
      return;
    if (Feed addend(load, {}, 1); addend.whyNotTma().empty())
      addends.push_back(addend);
  });
  return addends;
}

static int64_t roomForRings(const Plan &plan, ArrayRef<Feed> feeds, Operation *scope) {
  return plan.sharedBytesOfBlock() - threshold::kUnplannedBytes - plan.target.getReservedBytes() -
         predictStagedBytes(plan.dots, feeds, scope);
}

/// Producer warps cost occupancy. That matters more to a loop that computes on all its tiles before
/// its dots, or that stores for each dot, and such a loop is faster when it loads for itself.
static bool gainsFromProducer(const Plan &plan, const Feed &feed) {
  auto isStore = [](Operation &op) { return isa<StoreOp, StoreTileOp>(op); };
  Block *body = feed.load.op->getBlock();
  return feed.depth > 1 && !stagedTypes(plan, feed.load).empty() &&
         (llvm::none_of(*body, isStore) || plan.dotsIn(body).size() > 1);
}

static SmallVector<RingPlan, 2> groupIntoRings(Plan &plan, ArrayRef<Feed> feeds) {
  SmallVector<RingPlan, 2> rings;
  for (Feed feed : feeds) {
    auto *ring = llvm::find_if(rings, [&](const RingPlan &ring) {
      // A load that is made once takes whatever depth saves it a slot of its own.
      Feed joining = feed;
      joining.depth = feed.depth == 1 ? ring.depth : feed.depth;
      return llvm::all_of(ring.feeds, [&](const Feed &f) { return f.canShareRingWith(joining); });
    });
    if (ring == rings.end())
      ring = &rings.emplace_back(RingPlan{RingKind::TMA, feed.depth, {}});
    feed.depth = ring->depth;
    ring->feeds.push_back(feed);
    if (StringRef reason = feed.whyNotTma(); !reason.empty()) {
      plan.remark(feed.load.op, "this load uses cp.async and not TMA: " + reason);
      ring->kind = RingKind::Async;
    }
  }
  return rings;
}

/// Makes the deepest rings shallower until all fit. Gives the room that is then left.
static std::optional<int64_t> shrinkToFit(MutableArrayRef<RingPlan> rings, int64_t room,
                                          int64_t fewestSlots = 2) {
  for (int64_t deepest = kMaxRingDepth; deepest >= fewestSlots; --deepest) {
    int64_t left = room;
    for (RingPlan &ring : rings) {
      ring.depth = std::min(ring.depth, deepest);
      left -= ring.bytes();
    }
    if (left >= 0)
      return left;
  }
  return std::nullopt;
}

/// Addends get a slot each, as far as that leaves the other rings deep enough. Gives the room that
/// is then left of `left`.
static int64_t planAddends(Plan &plan, ArrayRef<Feed> addends, int64_t left) {
  for (const Feed &addend : addends) {
    SmallVector<RingPlan, 2> rings = plan.rings;
    rings.push_back({RingKind::TMA, addend.depth, {addend}});
    int64_t fewest = std::min(plan.deepestRing(), threshold::kFewestSlotsBesideAddends);
    if (std::optional<int64_t> rest = shrinkToFit(rings, plan.ringBytes() + left, fewest)) {
      plan.rings = rings;
      plan.hasAddends = true;
      left = *rest;
    }
  }
  return left;
}

/// What dots computed is stored through TMA, if the rings leave room to stage it.
static void planTmaStores(Plan &plan, const Dependences &dependences, int64_t room) {
  plan.storeBuffers =
      std::min(room / (plan.warps * kStoreChunkBytes), threshold::kMostStoreBuffers);
  if (plan.storeBuffers == 0)
    return;
  auto note = [&](OpOperand &use) {
    if (isa<StoreTileOp>(use.getOwner()) && dependences.mayFinishLate(use.getOwner()))
      plan.tmaStores.insert(use.getOwner());
    return false;
  };
  for (const PlannedDot &dot : plan.dots)
    reaches(dot.op->getResult(0), note, Through::AnyView);
}

bool paysForProducers(const Plan &plan) {
  DenseMap<Block *, int64_t> bytesIn;
  int64_t bytes = 0;
  for (const RingPlan &ring : plan.rings)
    for (const Feed &feed : ring.feeds)
      if (feed.depth > 1)
        bytes = std::max(bytes, bytesIn[feed.load.op->getBlock()] += sharedBytes(feed.tile));
  bool isReadAsLoaded = llvm::any_of(
      plan.rings, [&](const RingPlan &ring) { return gainsFromProducer(plan, ring.feeds[0]); });
  // Programs with scattered work are short, unless their tiles are large or they are merged.
  bool isShort = hasScatteredWork(plan) && plan.choices.merge.value_or(1) == 1;
  int64_t fewest =
      isShort ? threshold::kFewestBytesForShortPrograms : threshold::kFewestBytesForProducers;
  return bytes >= fewest && isReadAsLoaded;
}

static bool planForProducer(Plan &plan, const Dependences &dependences) {
  SmallVector<Feed> feeds = findFeeds(plan, plan.kernel, dependences);
  auto gains = [&](const Feed &feed) {
    return plan.choices.producers == 1 || gainsFromProducer(plan, feed);
  };
  if (llvm::none_of(feeds, gains))
    return false;
  // One vector by `cp.async` would cost a producer that only uses TMA its leanness.
  bool allByTma = llvm::all_of(feeds, [](const Feed &feed) { return feed.whyNotTma().empty(); });
  if (dependences.meetsAtStores && !allByTma && !plan.choices.producers)
    return false;
  addVectors(plan, feeds, plan.kernel, dependences, allByTma);
  SmallVector<RingPlan, 2> rings = groupIntoRings(plan, feeds);
  std::optional<int64_t> left = shrinkToFit(rings, roomForRings(plan, feeds, plan.kernel));
  if (!left)
    return false;
  plan.rings = rings;
  if (!plan.choices.producers && !paysForProducers(plan)) {
    plan.rings.clear();
    return false;
  }
  plan.meetsAtStores = dependences.meetsAtStores;
  if (plan.choices.addends != 0)
    left = planAddends(plan, findAddends(plan, feeds, dependences), *left);
  planTmaStores(plan, dependences, *left);
  bool needsOneWarp = allByTma && plan.warps < threshold::kFewestWarpsToTakeRegisters;
  plan.producerWarps = needsOneWarp ? 1 : std::min(plan.warps, kWarpsInGroup);
  return true;
}

/// Whether the kernel gets producer warps. Those that must wait at each store lose their lead
/// there, and pay only if they use TMA.
static bool planForProducer(Plan &plan) {
  if (plan.choices.producers == 0 || plan.dots.empty() ||
      plan.warps > threshold::kMostWarpsWithProducer || !whyNoProducer(plan.kernel).empty())
    return false;
  if (planForProducer(plan, Dependences(plan.kernel)))
    return true;
  size_t remarks = plan.remarks.size();
  Dependences meeting(plan.kernel, /*meetsAtStores=*/true);
  bool meets = canMeetAtStores(plan.kernel, meeting) && planForProducer(plan, meeting);
  // Only the remarks of one attempt hold.
  plan.remarks.erase(plan.remarks.begin() + (meets ? 0 : remarks),
                     meets ? plan.remarks.begin() + remarks : plan.remarks.end());
  return meets;
}

static void planForLoop(Plan &plan, scf::ForOp loop) {
  auto hasDot = [&](const PlannedDot &dot) { return loop->isAncestor(dot.op); };
  auto hasRing = [&](const RingPlan &ring) { return loop->isAncestor(ring.feeds[0].load.op); };
  // Copies complete in order, so of nested loops only one can count its own.
  if (loop.getUnsignedCmp() || llvm::none_of(plan.dots, hasDot) ||
      llvm::any_of(plan.rings, hasRing))
    return;
  Dependences dependences(loop);
  SmallVector<Feed> feeds = findFeeds(plan, loop, dependences);
  if (feeds.empty())
    return;
  addVectors(plan, feeds, loop, dependences, /*onlyByTma=*/false);
  int64_t stageBytes = 0;
  for (const Feed &feed : feeds)
    stageBytes += feed.slotBytes();
  int64_t depth = std::min(feeds[0].depth, roomForRings(plan, feeds, loop) / stageBytes);
  // With one slot more than there are trips, all loads start before the loop.
  if (std::optional<int64_t> trips = staticTripsOf(loop); trips && *trips < depth)
    depth = *trips + 1;
  if (depth > 1)
    for (const Feed &feed : feeds)
      plan.rings.push_back({RingKind::Inline, depth, {feed}});
}

void planRings(Plan &plan) {
  if (!planForProducer(plan))
    plan.kernel.walk([&](scf::ForOp loop) { planForLoop(plan, loop); });
}

} // namespace mlir::block
