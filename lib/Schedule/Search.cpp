// Chooses the warps, the depth of the rings, the producers and the blocks on a multiprocessor.
//
// `num_warps` and `num_stages` were often tuned for another compiler, or never, so they are hints.
// For a kernel with dots, this plans every sensible combination and ranks them by Cost.h. The hints
// still count for something: their author knew the size of the grid, and the planner does not.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Origins.h"
#include "lib/Analysis/Programs.h"
#include "lib/Schedule/Cost.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {
namespace {

/// The author's warps are kept if the kernel can tell them, or its programs wait for each other.
/// The model knows nothing of such waits, which more blocks on a multiprocessor hide.
bool keepsWarps(func::FuncOp kernel) { return observesWarps(kernel) || mayWaitForOthers(kernel); }

bool haveSameRoles(const Plan &a, const Plan &b) {
  return a.warps == b.warps && a.producerWarps == b.producerWarps &&
         a.residentBlocks == b.residentBlocks;
}

bool isPlainProduct(const PlannedDot &dot) {
  return loadOf(dot.lhs.block) && loadOf(dot.rhs.block) && isAlone(dot.op);
}

bool loadsLessAhead(const Plan &plan, const Plan &other) {
  return plan.deepestRing() < other.deepestRing() ||
         (plan.producerWarps == 0 && other.producerWarps > 0);
}

class Search {
public:
  Search(func::FuncOp kernel, const Choices &given, const Choices &hinted)
      : kernel(kernel), given(given), hinted(hinted) {}

  std::vector<Plan> run() {
    Plan base(kernel, hinted);
    hasPlainProducts = llvm::all_of(base.dots, isPlainProduct);
    consider(base, hinted);
    SmallVector<Demand> demands = demandsOf(plans[0]);
    bool spills = scores[0] > estimate(plans[0]).cycles;
    auto *busiest = llvm::max_element(
        demands, [](const Demand &a, const Demand &b) { return a.trips < b.trips; });
    // Where tiles pass through registers, the model cannot tell more than whether they fit. But
    // dots by FMA outside any loop wait for little but their own instructions.
    auto isPredictable = [](const Demand &demand) {
      return demand.lead > 0 || (demand.trips == 1 && demand.tensorCycles == 0);
    };
    if (!demands.empty() && (isPredictable(*busiest) || spills || hinted.stages == 1))
      for (int64_t warps : warpCounts()) {
        Choices choices = hinted;
        choices.warps = warps;
        Plan other = warps == base.warps ? base : Plan(kernel, choices);
        other.verdicts = base.verdicts;
        if (mayFitRegisters(other))
          searchRings(other);
      }

    return takeBest();
  }

private:
  /// The best few, of which only some may differ in no more than their rings.
  std::vector<Plan> takeBest() {
    auto order = llvm::to_vector(llvm::seq(plans.size()));
    llvm::stable_sort(order, [&](size_t a, size_t b) { return scores[a] < scores[b]; });
    std::vector<Plan> ranked;
    for (size_t number : order) {
      auto isAlike = [&](const Plan &other) { return haveSameRoles(plans[number], other); };
      if (ranked.size() < threshold::kPlansWorthTiming &&
          llvm::count_if(ranked, isAlike) < threshold::kDepthsWorthTiming)
        ranked.push_back(std::move(plans[number]));
    }
    return ranked;
  }

  SetVector<int64_t> warpCounts() const {
    SetVector<int64_t> counts;
    counts.insert(*hinted.warps);
    if (!given.warps && !keepsWarps(kernel))
      for (int64_t warps = 1; warps <= threshold::kMostUsefulWarps; warps *= 2)
        counts.insert(warps);
    return counts;
  }

  /// Spares the search the counts of warps that would spill whatever else is chosen.
  bool mayFitRegisters(const Plan &plan) const {
    return plan.warps >= threshold::kWarpsOfFullBlock ||
           llvm::all_of(plan.dots, [&](const PlannedDot &dot) {
             return plan.registersIn(dot.op->getBlock()) <= blockdsl::kMostRegisters;
           });
  }

  void searchRings(const Plan &base) {
    auto options = [](std::optional<int64_t> fixed, ArrayRef<int64_t> open) {
      return fixed ? SmallVector<int64_t>{*fixed} : SmallVector<int64_t>(open);
    };
    for (int64_t producers : options(given.producers, {0, 1}))
      for (int64_t blocks : options(given.blocks, {0, 2}))
        for (int64_t stages : options(given.stages, threshold::kDepthsToTry)) {
          Choices choices = base.choices;
          choices.producers = producers;
          choices.blocks = blocks;
          choices.stages = stages;
          if (!consider(base, choices))
            break;
        }
  }

  /// Whether deeper rings may still lead to another plan.
  bool consider(const Plan &base, const Choices &choices) {
    Plan plan = base;
    plan.choices = choices;
    bool isHinted = plans.empty();
    plan.heedsLoops = isHinted && !given.stages;
    plan.complete();
    if (!isHinted && !isWorthRanking(plan))
      return false;
    // The last slots are worth less than the buffers of TMA stores.
    auto keepsStores = [&](const Plan &other) {
      return haveSameRoles(other, plan) && other.storeBuffers > plan.storeBuffers &&
             !other.tmaStores.empty() && other.deepestRing() >= threshold::kFewestSlotsToSpareOne;
    };
    if (!given.stages && llvm::any_of(plans, keepsStores))
      return false;
    int64_t depth = plan.deepestRing();
    auto isSame = [&](const Plan &other) {
      return haveSameRoles(other, plan) && other.ringBytes() == plan.ringBytes();
    };
    if (llvm::none_of(plans, isSame)) {
      scores.push_back(scoreOf(plan, isHinted));
      plans.push_back(std::move(plan));
    }
    return depth == choices.stages;
  }

  bool isWorthRanking(const Plan &plan) const {
    if (plan.choices.producers == 1 && plan.producerWarps == 0)
      return false;
    if (!given.producers && plan.producerWarps > 0 && !paysForProducers(plan))
      return false;
    // Without producers, the loop that ends merged programs takes the registers of further blocks.
    if (hinted.merge > 1 && plans[0].producerWarps > 0 && plan.producerWarps == 0)
      return false;
    // Asking for blocks matters only where it hands registers over, or makes rings shallower.
    return given.blocks || plan.choices.blocks == 0 || plan.consumerRegisters > 0;
  }

  double scoreOf(const Plan &plan, bool isHinted) const {
    Estimate expected = estimate(plan);
    bool hasHintedWarps = plan.warps == hinted.warps;
    // The prediction of registers errs both ways, and a spill costs more than most plans gain. So
    // the doubt counts for what the author has tried, and against what nobody has.
    bool isAuthors = hasHintedWarps && plan.choices.blocks.value_or(0) == given.blocks.value_or(0);
    int64_t trusted = plan.producerWarps > 0 ? threshold::kTrustedRegistersWithProducers
                                             : threshold::kTrustedRegisters;
    int64_t doubt = isAuthors ? -trusted : threshold::kDoubtfulRegisters;
    int64_t spilled =
        std::max<int64_t>(expected.neededRegisters + doubt - expected.availableRegisters, 0);
    double score = expected.cycles * (1 + spilled / threshold::kSpillsThatDoubleTime);
    if (isHinted)
      return score;
    if (plans[0].dynamic && plan.verdicts->work == Work::Unequal && plan.producerWarps == 0)
      score *= threshold::kGainToDropDynamic;
    if (hasPlainProducts && loadsLessAhead(plan, plans[0]))
      score *= threshold::kGainToLoadLessAhead;
    score *= 1 + threshold::kCostOfSlot * (plan.deepestRing() - *hinted.stages);
    return score * (hasHintedWarps              ? threshold::kGainToLeaveHints
                    : plan.warps > hinted.warps ? threshold::kGainToAddWarps
                                                : threshold::kGainToDropWarps);
  }

  func::FuncOp kernel;
  const Choices &given, &hinted;
  bool hasPlainProducts = false;
  /// The first is what the hints lead to.
  std::vector<Plan> plans;
  SmallVector<double> scores;
};

} // namespace

std::vector<Plan> rankPlans(func::FuncOp kernel, Choices given) {
  TargetAttr target = targetOf(kernel);
  if (given.dynamic == 1 && !given.producers)
    given.producers = 1;
  Choices hinted = given;
  hinted.warps = given.warps.value_or(target.getNumWarps());
  hinted.stages =
      given.stages.value_or(std::clamp<int64_t>(target.getNumStages(), 1, kMaxRingDepth));
  bool hasDots = false, hasPlannedDots = false;
  kernel.walk([&](linalg::ContractOp dot) {
    hasDots = true;
    hasPlannedDots |= bool(annotation::dotPlan.on(dot));
  });
  if (hasDots && !hasPlannedDots)
    return Search(kernel, given, hinted).run();
  SmallVector<int64_t> counts{*hinted.warps};
  if (!hasDots && !given.warps && !observesWarps(kernel)) {
    int64_t best = counts[0] = warpsWithoutDots(kernel, *hinted.warps);
    // With more warps, fewer of the programs that wait for each other could run at once.
    if (2 * best <= threshold::kMostUsefulWarps && !mayWaitForOthers(kernel))
      counts.push_back(2 * best);
    if (best % 2 == 0)
      counts.push_back(best / 2);
  }
  std::vector<Plan> plans;
  for (int64_t warps : counts) {
    hinted.warps = warps;
    plans.emplace_back(kernel, hinted).heedsLoops = !given.stages;
    plans.back().complete();
  }
  return plans;
}

} // namespace mlir::block
