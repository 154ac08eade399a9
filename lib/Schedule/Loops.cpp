// Chooses what each loop does with the registers that are left, which is mostly to load ahead.

#include "lib/Analysis/Ranges.h"
#include "lib/Schedule/Plan.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

static SmallVector<Access> loadsOfBlocks(scf::ForOp loop) {
  SmallVector<Access> loads;
  for (Operation &op : *loop.getBody())
    if (auto load = Access::of(&op); load && !load->writes() && isTensor(load->data))
      loads.push_back(*load);
  return loads;
}

/// Whether an iteration loads few bytes, which its threads can hold beside their own.
static bool isThin(const Plan &plan, ArrayRef<Access> loads) {
  int64_t room = 4 * threshold::kPrefetchRegisters * plan.warps * kWarpSize;
  int64_t bytes = 0;
  for (const Access &load : loads)
    bytes += bytesOf(load);
  return bytes <= std::min(room, threshold::kBytesOfThinLoop);
}

/// If it does not, every iteration still waits for memory, whatever else is loaded ahead.
static bool largestStandsAlone(scf::ForOp loop, ArrayRef<Access> loads) {
  int64_t most = 0;
  for (const Access &load : loads)
    most = std::max(most, bytesOf(load));
  Dependences dependences(loop);
  return llvm::any_of(loads, [&](const Access &load) {
    return bytesOf(load) == most && standsAlone(load, loop, dependences);
  });
}

static bool isShort(scf::ForOp loop) {
  RangeAnalysis ranges;
  auto least = [&](Value value) { return ranges.get(value).smin().signedRoundToDouble(); };
  double end = ranges.get(loop.getUpperBound()).smax().signedRoundToDouble();
  return end - least(loop.getLowerBound()) <= threshold::kTripsOfShortLoop * least(loop.getStep());
}

/// Whether each program starts the loop at its own share of the work, which no table gives it.
static bool runsOverShare(const Plan &plan, scf::ForOp loop) {
  Slice start(plan.kernel);
  start.add(loop.getLowerBound());
  return !axesUsedBy(start).empty() &&
         llvm::none_of(start.operations(), [](Operation *op) { return bool(Access::of(op)); });
}

/// Whether the loop's step is the load's height, so that programs only divide the columns.
static bool runsDownColumns(scf::ForOp loop, const Access &load) {
  std::optional<int64_t> step = constantOf(loop.getStep());
  return load.isTile() && step > 1 && step != load.shape()[load.axis] &&
         llvm::is_contained(load.shape(), step);
}

/// Without dots, other blocks usually run while one waits. Loading ahead pays where there is still
/// too little under way: if the grid is small, as two kinds of loop suggest, or the loads are.
static int64_t registersAheadWithoutDots(const Plan &plan, scf::ForOp loop) {
  SmallVector<Access> loads = loadsOfBlocks(loop);
  if (loads.empty() || isShort(loop) || !largestStandsAlone(loop, loads))
    return 0;
  if (isThin(plan, loads))
    return threshold::kPrefetchRegisters;
  bool hasSmallGrid = runsOverShare(plan, loop) || llvm::any_of(loads, [&](const Access &load) {
                        return runsDownColumns(loop, load);
                      });
  int64_t spare = std::min<int64_t>(plan.registersAtEntry(), threshold::kRegistersOfLightProgram) /
                  threshold::kRegistersForEachOneAhead;
  return hasSmallGrid ? spare : 0;
}

static void planLoop(Plan &plan, scf::ForOp loop) {
  SmallVector<const PlannedDot *> dots = plan.dotsIn(loop.getBody());
  int64_t registers = plan.registersIn(loop.getBody());
  // With two dots, the tensor cores can run the second during the arithmetic between them.
  int64_t wgmmas = llvm::count_if(
      dots, [](const PlannedDot *dot) { return dot->plan.getKind() == MmaKind::Warpgroup; });
  bool delaysLastDot = wgmmas == 2 && registers <= registerBudget(plan.warps);

  int64_t forOperands = 0, forOthers = 0;
  if (plan.choices.prefetch > 0) {
    forOperands = forOthers = *plan.choices.prefetch;
  } else if (plan.choices.stages > 1 && plan.dots.empty()) {
    forOthers = registersAheadWithoutDots(plan, loop);
  } else if (plan.choices.stages > 1 && !dots.empty()) {
    int64_t available = registersAtEntry(plan.warps, plan.blocks());
    int64_t uncrowded = std::min(available, threshold::kRegistersWithOperandsAhead);
    forOperands = std::max<int64_t>(uncrowded - registers, 0);
    forOthers = threshold::kPrefetchRegisters;
  }
  if (dots.empty() && forOthers == 0)
    return;
  auto isDeepAndOwn = [&](const RingPlan &ring) {
    return ring.kind == RingKind::Inline && ring.depth >= threshold::kFewestSlotsToSpareOne &&
           ring.feeds[0].load.op->getParentOp() == loop;
  };
  auto onlyAccumulates = [&](const PlannedDot *dot) {
    return dot->plan.getKind() == MmaKind::Warpgroup && dot->lhs.staged &&
           llvm::all_of(dot->op->getUsers(), llvm::IsaPred<scf::YieldOp>);
  };
  bool needsSpare = llvm::any_of(plan.rings, isDeepAndOwn) &&
                    (delaysLastDot || llvm::all_of(dots, onlyAccumulates));
  // Only beside dots are a function's instructions scarcer than the memory's bandwidth.
  bool testsArms = !dots.empty();
  // The variant with multicast is for rows that are no whole cache lines, so no whole tiles either.
  bool trimsLastDot = dots.size() == 1 && onlyAccumulates(dots[0]) &&
                      llvm::any_of(plan.rings, [](const RingPlan &ring) { return ring.multicast; });
  plan.loops[loop] = LoopPlanAttr::get(loop.getContext(), delaysLastDot, forOperands, forOthers,
                                       needsSpare, testsArms, trimsLastDot);
}

void planLoops(Plan &plan) {
  plan.kernel.walk([&](scf::ForOp loop) { planLoop(plan, loop); });
}

} // namespace mlir::block
