// Chooses a kernel's schedule, from its linalg form, without changing it.
//
// The choices are made in this order, and each sees those before it:
//
// 1. each dot's instruction, its split among the warps, and where its operands are;
// 2. which loads fill rings, how deep those are, and whether producer warps fill them;
// 3. whether blocks loop over programs and share loads, and how the roles divide the registers;
// 4. what each loop may do with the registers that are left.
//
// `record` then writes the plan on the IR, as the attributes of dialect/Attributes.td.

#ifndef BLOCKDSL_SCHEDULE_PLAN_H
#define BLOCKDSL_SCHEDULE_PLAN_H

#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Resources.h"
#include "lib/Schedule/Choices.h"

namespace mlir::block {

struct RingPlan {
  int64_t bytes() const { return depth * feeds[0].slotBytes(); }

  /// `Async` if some of its feeds cannot use TMA. The others still do.
  RingKind kind;
  int64_t depth;
  SmallVector<Feed, 1> feeds;
  bool multicast = false;
};

struct Plan {
  /// `choices` must have the warps. Dots that have a plan keep it, which must be legal for those.
  Plan(func::FuncOp kernel, const Choices &choices);

  /// Makes all choices after the first.
  void complete();
  void recordDots() const;
  void record() const;

  int64_t registersIn(Block *body) const { return predictRegisters(dots, body); }
  /// A lone dot that starts afresh in each iteration is added to a block that the loop carries.
  int64_t carriedRegisters(const PlannedDot &dot) const;
  SmallVector<const PlannedDot *> dotsIn(Block *body) const;
  int64_t ringBytes() const;
  int64_t deepestRing() const;
  /// For rings, staged operands and staged stores.
  int64_t predictedBytes() const;
  /// All the choices, as they were made.
  Choices made() const;
  /// The blocks that must fit a multiprocessor together, and what that leaves each of them.
  int64_t blocks() const { return std::max<int64_t>(choices.blocks.value_or(0), 1); }
  int64_t sharedBytesOfBlock() const;
  int64_t registersAtEntry() const;
  /// Tells the kernel's author why something is slower than it could be. Nothing is said of a slow
  /// version, since that would seem to be about the fast one.
  void remark(Operation *op, const Twine &text);

  func::FuncOp kernel;
  TargetAttr target;
  const Chip &chip;
  Choices choices;
  /// Whether a loop's own `num_stages` goes before the choice of stages.
  bool heedsLoops = false;

  int64_t warps, producerWarps = 0;
  SmallVector<PlannedDot, 2> dots;
  SmallVector<RingPlan, 2> rings;
  bool hasAddends = false;
  /// The stores that may use TMA, and the staging buffers that each warp has for them.
  SetVector<Operation *> tmaStores;
  int64_t storeBuffers = 0;
  bool persistent = false, dynamic = false, couldMulticast = false;
  /// Whether the producers wait at each store. If not, none may conflict with their loads.
  bool meetsAtStores = false;
  int64_t waves = 0, order = 1, growth = 0;
  int64_t consumerRegisters = 0, producerRegisters = 0;
  bool consumersRecompute = false, producersRecompute = false;
  int64_t residentBlocks = 0, wantedBlocks = 0;
  llvm::MapVector<Operation *, LoopPlanAttr> loops;

  SmallVector<std::pair<Location, std::string>> remarks;
  /// What the analyses have said so far. Plans of one kernel share it.
  struct Verdicts {
    /// Of a load in a scope, with meetings at the stores or without.
    DenseMap<std::tuple<Operation *, Operation *, int>, StringRef> whyNotEarly;
    std::optional<Work> work;
    std::optional<int64_t> growth;
    std::optional<bool> mayLoop, runsRowByRow;
  };
  std::shared_ptr<Verdicts> verdicts = std::make_shared<Verdicts>();
};

/// The most registers that a loop's dots may be planned to take.
int64_t registerBudget(int64_t warps);

/// The plans that are worth considering under the given choices, from the most promising on.
std::vector<Plan> rankPlans(func::FuncOp kernel, Choices given);

/// Chooses `merge` and `iterations`, which change the kernel that all else is planned for.
void planMerging(func::FuncOp kernel, Choices &choices);
int64_t warpsWithoutDots(func::FuncOp kernel, int64_t hint);
void planDots(Plan &plan);
/// Narrows each `wgmma` to what fits the registers of a block with all the plan's warps.
void planWgmmaColumns(Plan &plan);
void planRings(Plan &plan);
/// Whether a plan's producer warps have enough to do.
bool paysForProducers(const Plan &plan);
/// Whether the grid has several axes, along which programs with work and without may alternate.
bool hasScatteredWork(const Plan &plan);
void planPrograms(Plan &plan);
void planRoles(Plan &plan);
void planLoops(Plan &plan);

/// What rings must leave free in the next plan, if those that left `reserved` were `excess` too
/// large.
int64_t reserveMore(int64_t reserved, int64_t excess);

} // namespace mlir::block

#endif // BLOCKDSL_SCHEDULE_PLAN_H
