// Chooses whether each block loops over programs, and in which order.
//
// With producer warps, the loop lets them start on the next program during this one's last stores.
// But a block's share is then fixed, which is fair only if all programs take equally long, or if
// those with nothing to do lie together. In a grid of several axes, which is sized for the longest
// sequence or the largest group, they lie in between. If they are light, starting them can take
// longer than the real work, so there the loop skips them, in a few waves of blocks. Programs that
// take unequal times are handed out by a counter.

#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Origins.h"
#include "lib/Schedule/Cost.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

/// Nothing if a block cannot run several programs, or would gain nothing.
static std::optional<Work> workOf(const Plan &plan) {
  if (!plan.verdicts->mayLoop) {
    plan.verdicts->mayLoop =
        !plan.dots.empty() && !mayWaitForOthers(plan.kernel) && !observesWarps(plan.kernel);
    if (*plan.verdicts->mayLoop)
      plan.verdicts->work = workOfPrograms(plan.kernel);
  }
  return plan.verdicts->work;
}

bool hasScatteredWork(const Plan &plan) {
  return workOf(plan) == Work::EqualOrNone && axesUsedBy(plan.kernel).size() > 1;
}

static bool keepsTensorCoresBusy(const Plan &plan) {
  double cycles = 0, bytes = 0;
  for (const Demand &demand : demandsOf(plan)) {
    cycles += demand.trips * demand.tensorCycles;
    bytes += demand.trips * demand.globalBytes;
  }
  return cycles >= bytes * threshold::kLeastCyclesPerByteToPersist;
}

static bool chooseDynamic(const Plan &plan) {
  if (plan.producerWarps == 0 || plan.choices.persistent.value_or(1) != 1)
    return false;
  // With arithmetic between their dots, even equal programs take unequal times.
  bool hasChain = llvm::any_of(plan.dots, [](const PlannedDot &dot) { return !isAlone(dot.op); });
  bool isUneven =
      workOf(plan) == Work::Unequal || hasScatteredWork(plan) || (workOf(plan) && hasChain);
  return plan.choices.dynamic.value_or(!plan.choices.persistent && isUneven &&
                                       !plan.meetsAtStores && keepsTensorCoresBusy(plan));
}

/// As the choice `persistent`.
static int64_t choosePersistence(const Plan &plan) {
  if (plan.dynamic)
    return 1;
  if (hasScatteredWork(plan))
    return plan.producerWarps > 0 ? 0 : threshold::kWavesOfUnevenBlocks;
  return plan.producerWarps > 0 && workOf(plan).value_or(Work::Unequal) != Work::Unequal &&
         keepsTensorCoresBusy(plan);
}

/// Whether programs stand in rows and columns, each of which shares an operand, and run row by row.
/// Those that run together then need all of one operand, which may not fit the L2 cache.
static bool runsRowByRow(const Plan &plan) {
  if (plan.dots.empty() ||
      llvm::any_of(plan.dots, [](const PlannedDot &d) { return !isAlone(d.op); }))
    return false;
  // An author who multiplies the length of a row has made bands already.
  if (Value length = programsInRow(plan.kernel))
    return !length.getDefiningOp<arith::MulIOp>();
  bool onlyOn[2] = {false, false};
  for (const RingPlan &ring : plan.rings) {
    Slice slice(plan.kernel);
    slice.add(ring.feeds[0].load.op);
    SetVector<int64_t> axes = axesUsedBy(slice);
    for (int axis : {0, 1})
      onlyOn[axis] |= axes.contains(axis) && !axes.contains(1 - axis);
  }
  return onlyOn[0] && onlyOn[1];
}

void planPrograms(Plan &plan) {
  plan.dynamic = chooseDynamic(plan);
  int64_t waves = plan.choices.persistent ? *plan.choices.persistent : choosePersistence(plan);
  plan.persistent = waves > 0;
  plan.waves = waves > 1 ? waves : 0;
  // Light programs need many blocks at once, and so few registers.
  plan.consumersRecompute = plan.waves > 0;
  if (!plan.persistent)
    return;
  if (plan.dynamic && plan.choices.order.value_or(1) == 1) {
    if (!plan.verdicts->growth)
      plan.verdicts->growth = growthAlongRow(plan.kernel);
    if ((plan.growth = *plan.verdicts->growth))
      return;
  }
  std::optional<bool> &needsBands = plan.verdicts->runsRowByRow;
  if (!needsBands)
    needsBands = runsRowByRow(plan);
  plan.order = plan.choices.order.value_or(*needsBands ? threshold::kRowsInBand : 1);
}

} // namespace mlir::block
