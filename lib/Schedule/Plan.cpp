#include "lib/Schedule/Plan.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Schedule/Cost.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

Plan::Plan(func::FuncOp kernel, const Choices &choices)
    : kernel(kernel), target(targetOf(kernel)), chip(chipOf(kernel)), choices(choices),
      warps(*choices.warps) {
  planDots(*this);
}

void Plan::remark(Operation *op, const Twine &text) {
  if (!isSeldomRun(op))
    remarks.emplace_back(op->getLoc(), text.str());
}

SmallVector<const PlannedDot *> Plan::dotsIn(Block *body) const {
  return llvm::filter_to_vector(llvm::make_pointer_range(dots),
                                [&](const PlannedDot *dot) { return dot->op->getBlock() == body; });
}

int64_t Plan::carriedRegisters(const PlannedDot &dot) const {
  auto loop = dyn_cast<scf::ForOp>(dot.op->getParentOp());
  bool isCarried = loop && loop.getNumResults() > 0 && isZeros(dot.product.acc) &&
                   dotsIn(loop.getBody()).size() == 1;
  return isCarried ? dot.tiling.accumulator().count(blockdsl::Register) : 0;
}

int64_t Plan::ringBytes() const {
  return llvm::sum_of(llvm::map_range(rings, [](const RingPlan &ring) { return ring.bytes(); }));
}

int64_t Plan::deepestRing() const {
  int64_t deepest = 0;
  for (const RingPlan &ring : rings)
    deepest = std::max(deepest, ring.depth);
  return deepest;
}

int64_t Plan::predictedBytes() const {
  SmallVector<Feed> feeds;
  for (const RingPlan &ring : rings)
    llvm::append_range(feeds, ring.feeds);
  int64_t staged = predictStagedBytes(dots, feeds, kernel);
  if (producerWarps > 0)
    return ringBytes() + staged + (tmaStores.empty() ? 0 : warps * storeBuffers * kStoreChunkBytes);
  // A loop's own rings last only as long as it runs.
  DenseMap<Operation *, int64_t> bytesOf;
  for (const RingPlan &ring : rings)
    bytesOf[ring.feeds[0].load.op->getParentOp()] += ring.bytes();
  int64_t most = staged;
  for (const auto &entry : bytesOf) {
    auto inside = llvm::filter_to_vector<2>(
        dots, [&](const PlannedDot &dot) { return entry.first->isAncestor(dot.op); });
    most = std::max(most, entry.second + predictStagedBytes(inside, feeds, kernel));
  }
  return most;
}

int64_t Plan::sharedBytesOfBlock() const {
  using blockdsl::kSystemSharedBytes;
  return (chip.sharedBytes + kSystemSharedBytes) / blocks() - kSystemSharedBytes;
}

int64_t Plan::registersAtEntry() const {
  int64_t share = block::registersAtEntry(warps + producerWarps, blocks());
  return choices.registers > 0 ? std::min(share, *choices.registers) : share;
}

int64_t registerBudget(int64_t warps) {
  return consumerRegisters(warps, threshold::kLeanestTmaProducer);
}

int64_t reserveMore(int64_t reserved, int64_t excess) {
  return std::max(reserved + excess, 2 * reserved + threshold::kReplanStepBytes);
}

/// Light programs hide each other's latency, so their slow versions must not take the registers.
static int64_t blocksOfLightPrograms(const Plan &plan, int64_t most) {
  bool hasVersions = false;
  plan.kernel->walk([&](scf::IfOp branch) { hasVersions |= isVersioned(branch); });
  int64_t blocks = std::min(estimate(plan).blocks, most);
  return hasVersions && plan.warps >= kWarpsInGroup && blocks > 1 ? blocks : 0;
}

static void planOccupancy(Plan &plan) {
  bool usesTensorCores = llvm::any_of(
      plan.dots, [](const PlannedDot &dot) { return dot.plan.getKind() != MmaKind::FMA; });
  int64_t blocks = blockdsl::kRegistersPerMultiprocessor /
                   (threshold::kRegistersOfLightProgram * plan.warps * kWarpSize);
  if (plan.choices.blocks > 0)
    plan.residentBlocks = plan.blocks();
  else if (usesTensorCores && plan.waves > 0 && plan.consumerRegisters == 0)
    plan.residentBlocks = blocksOfLightPrograms(plan, blocks);
  else if (plan.dots.empty() && blocks > 0 && blocks < threshold::kBlocksThatKeepMemoryBusy)
    plan.wantedBlocks = blocks + 1;
  else if (!usesTensorCores && blocks > 1 && plan.residentBlocks == 0)
    plan.wantedBlocks = blocks;
  else if (usesTensorCores && plan.residentBlocks == 0 && estimate(plan).blocks > 1)
    plan.wantedBlocks = 2; // ptxas may take a few registers too many for a second one.
}

/// `mma.sync` reads both its operands into registers, a step along K or two at a time.
static bool isCrowdedByOperands(const Plan &plan, const PlannedDot &dot) {
  Tiling step = dot.tiling;
  if (step.kind != MmaKind::Warp || isSeldomRun(dot.op))
    return false;
  step.k = step.step();
  int64_t elements = step.lhs().count(blockdsl::Register) + step.rhs().count(blockdsl::Register);
  int64_t available = plan.consumerRegisters > 0 ? plan.consumerRegisters
                                                 : std::min<int64_t>(plan.registersAtEntry(), 255);
  return plan.registersIn(dot.op->getBlock()) + 2 * elements * step.bytes / 4 > available;
}

void Plan::complete() {
  planRings(*this);
  planPrograms(*this);
  if (producerWarps > 0)
    planRoles(*this);
  consumersRecompute |=
      llvm::any_of(dots, [&](const PlannedDot &dot) { return isCrowdedByOperands(*this, dot); });
  planWgmmaColumns(*this);
  planLoops(*this);
  planOccupancy(*this);
}

void Plan::recordDots() const {
  for (const PlannedDot &dot : dots)
    annotation::dotPlan.set(dot.op, dot.plan);
  for (const auto &[place, text] : remarks)
    emitRemark(place) << text;
}

void Plan::record() const {
  recordDots();
  Builder b(kernel);
  for (auto [number, ring] : llvm::enumerate(rings))
    for (const Feed &feed : ring.feeds) {
      bool byTma = ring.kind != RingKind::Inline && feed.whyNotTma().empty();
      annotation::feed.set(feed.load.op,
                           b.getAttr<FeedAttr>(number, byTma ? RingKind::TMA : ring.kind,
                                               ring.depth, ring.multicast));
    }
  for (Operation *store : tmaStores)
    annotation::tmaBuffers.set(store, b.getI64IntegerAttr(storeBuffers));
  for (auto [loop, plan] : loops)
    annotation::loopPlan.set(loop, plan);

  int64_t registers = 0;
  for (const PlannedDot &dot : dots)
    registers = std::max(registers, registersIn(dot.op->getBlock()));
  int64_t bytes = predictedBytes();
  int64_t mostRegisters = choices.registers > 0 ? std::min<int64_t>(registersAtEntry(), 255) : 0;
  annotation::schedule.set(
      kernel->getParentOp(),
      b.getAttr<ScheduleAttr>(warps, producerWarps, persistent, couldMulticast, consumerRegisters,
                              producerRegisters, consumersRecompute, producersRecompute,
                              residentBlocks, wantedBlocks, registers, bytes, waves, order,
                              mostRegisters, dynamic, meetsAtStores, growth));
  made().record(kernel->getParentOfType<ModuleOp>());
}

Choices Plan::made() const {
  Choices made = choices;
  made.stages = std::max(*choices.stages, deepestRing());
  made.producers = producerWarps > 0;
  made.blocks = choices.blocks.value_or(0);
  made.registers = choices.registers.value_or(0);
  made.persistent = persistent ? std::max<int64_t>(waves, 1) : 0;
  made.dynamic = dynamic;
  made.addends = hasAddends;
  made.order = order;
  made.merge = choices.merge.value_or(1);
  made.iterations = choices.iterations.value_or(1);
  made.prefetch = choices.prefetch.value_or(0);
  return made;
}

} // namespace mlir::block
