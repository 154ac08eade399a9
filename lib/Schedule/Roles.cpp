// The choices that come with producer warps: multicast, and the division of registers.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Programs.h"
#include "lib/Schedule/Plan.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

/// Multicast pays for a block that waits for nothing but the tiles of its one dot, and only when
/// rows do not start on 128-byte lines. The strides of a launch decide that, so the launcher looks
/// at `could_multicast` and asks for it.
static void planMulticast(Plan &plan) {
  int64_t wgmmas = llvm::count_if(
      plan.dots, [](const PlannedDot &dot) { return dot.plan.getKind() == MmaKind::Warpgroup; });
  if (!plan.persistent || plan.waves > 0 || plan.dynamic || plan.meetsAtStores ||
      !plan.chip.has(Feature::Clusters) || wgmmas != 1 ||
      plan.warps < threshold::kFewestWarpsToMulticast)
    return;
  auto isComparable = [&](const Feed &feed) {
    return hostRowPitch(feed.load, feed.rowAxis()) && TileInputs::of(feed.load.op, plan.kernel);
  };
  for (RingPlan &ring : plan.rings) {
    if (ring.kind != RingKind::TMA || !splitsInHalves(sharedLayoutOf(ring.feeds[0].tile)) ||
        !llvm::all_of(ring.feeds, isComparable))
      continue;
    ring.multicast = plan.target.getMulticast();
    plan.couldMulticast = !ring.multicast;
  }
}

/// Whether the producer computes with scalars alone, and issues nothing but TMA copies.
static bool isTmaProducer(const Plan &plan) {
  Slice producer(plan.kernel);
  for (const RingPlan &ring : plan.rings) {
    if (ring.kind != RingKind::TMA)
      return false;
    for (const Feed &feed : ring.feeds)
      producer.add(feed.load.op);
  }
  return llvm::all_of(producer.operations(), [&](Operation *op) {
    auto isNeededBlock = [&](Value result) {
      return isTensor(result) && producer.contains(result);
    };
    return isa<LoadTileOp>(op) || llvm::none_of(op->getResults(), isNeededBlock);
  });
}

/// Such a result stays whole in the registers while more is computed from it, as for a softmax.
static bool isReducedAfterLoop(const PlannedDot &dot) {
  return reaches(dot.op->getResult(0), [&](OpOperand &use) {
    return Reduction::of(use.getOwner()) && !dot.op->getParentOp()->isAncestor(use.getOwner());
  });
}

/// The registers that a consumer should have so as not to spill.
static int64_t neededRegisters(const Plan &plan, bool byTma) {
  int64_t needed = 0;
  for (const PlannedDot &dot : plan.dots) {
    if (isSeldomRun(dot.op))
      continue;
    Block *body = dot.op->getBlock();
    int64_t carried = plan.carriedRegisters(dot);
    bool isAlone = plan.dotsIn(body).size() == 1 && carried == 0;
    int64_t margin = isAlone && !byTma ? threshold::kTightMargin : threshold::kMargin;
    if (isReducedAfterLoop(dot))
      margin = std::max(margin, dot.tiling.accumulator().count(blockdsl::Register) / 2);
    needed = std::max(needed, plan.registersIn(body) + carried + margin);
  }
  return needed;
}

/// Lets two blocks of one warpgroup each share a multiprocessor, if that takes the producers'
/// registers.
static bool halveMultiprocessor(Plan &plan, int64_t needed) {
  int64_t kept = threshold::kLeanCopyingProducer;
  int64_t given = consumerRegisters(kWarpsInGroup, kept, /*blocks=*/2);
  bool fitsTwice = needed <= given &&
                   2 * plan.ringBytes() + threshold::kBytesBesideTwoBlocks <= plan.chip.sharedBytes;
  if (plan.warps != kWarpsInGroup || needed <= threshold::kRegistersOfLightBlock || !fitsTwice)
    return false;
  plan.residentBlocks = 2;
  plan.producerRegisters = kept;
  plan.consumerRegisters = given;
  return true;
}

/// Fits the chosen number of blocks. If equal shares are too small, a warpgroup of producers gives
/// up what it can.
static void shareMultiprocessor(Plan &plan, int64_t needed, bool byTma) {
  int64_t kept = byTma ? threshold::kLeanTmaProducer : threshold::kLeanCopyingProducer;
  int64_t given = consumerRegisters(plan.warps, kept, plan.blocks());
  if (needed <= plan.registersAtEntry() || given <= plan.registersAtEntry())
    return;
  plan.producerWarps = kWarpsInGroup;
  plan.producerRegisters = kept;
  plan.consumerRegisters = given;
}

/// The producers keep as many registers as leave the consumers what they need. Moving any claims
/// all of a multiprocessor's, so a kernel that is light enough for two blocks moves none.
static void planRegisters(Plan &plan, bool byTma) {
  if (!plan.chip.has(Feature::Setmaxnreg) || plan.warps % kWarpsInGroup != 0 ||
      plan.choices.registers > 0)
    return;
  int64_t needed = neededRegisters(plan, byTma);
  if (plan.blocks() > 1)
    return shareMultiprocessor(plan, needed, byTma);
  if (plan.producerWarps != kWarpsInGroup)
    return;
  int64_t atEntry = registersAtEntry(plan.warps + plan.producerWarps);
  if ((plan.choices.blocks != 1 && halveMultiprocessor(plan, needed)) ||
      plan.warps < threshold::kFewestWarpsToTakeRegisters || 2 * needed < atEntry ||
      (!byTma && needed <= atEntry))
    return;
  int64_t ample = byTma ? threshold::kAmpleTmaProducer : threshold::kAmpleCopyingProducer;
  int64_t lean = !byTma                           ? threshold::kLeanCopyingProducer
                 : plan.warps > 2 * kWarpsInGroup ? threshold::kLeanestTmaProducer
                                                  : threshold::kLeanTmaProducer;
  int64_t kept = std::min(ample, atEntry);
  while (kept > lean && consumerRegisters(plan.warps, kept) < needed)
    kept -= blockdsl::kRegisterGranule;
  if (int64_t given = consumerRegisters(plan.warps, kept); given > kept) {
    plan.producerRegisters = kept;
    plan.consumerRegisters = given;
  }
}

void planRoles(Plan &plan) {
  planMulticast(plan);
  bool byTma = isTmaProducer(plan);
  planRegisters(plan, byTma);
  if (!plan.persistent)
    return;
  // Offsets that all programs have in common would be kept in registers from one to the next.
  plan.producersRecompute = !byTma;
  plan.consumersRecompute |= llvm::any_of(plan.dots, [&](const PlannedDot &dot) {
    return !isSeldomRun(dot.op) &&
           plan.registersIn(dot.op->getBlock()) > threshold::kCrowdedRegisters;
  });
}

} // namespace mlir::block
