#include "lib/Schedule/Cost.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

using blockdsl::kSchedulers;

/// The largest of some times, and a little more where they are close, since they never overlap
/// perfectly. The higher `sharpness` is, the better they do.
static double overlapped(ArrayRef<double> times, double sharpness) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

static double latencyOf(const Demand &demand, const Plan &plan) {
  using namespace cost;
  // Warps that meet at a barrier in each iteration wait for those that share their scheduler.
  double inStep = demand.barriers > 0 ? std::max(double(plan.warps) / kSchedulers, 1.0) : 1;
  double multiplying = demand.tensorCycles * kSchedulers / plan.warps * inStep;
  double own = kLoopCycles + demand.instructions * inStep + kBarrierCycles * demand.barriers +
               kReductionCycles * demand.reductions + kAwaitedDotCycles * demand.awaitedDots +
               kIndexLoadCycles * demand.gathers + kLoadCycles * demand.awaitedLoads;
  own = demand.awaitedDots > 0 ? own + kExposedShareOfDots * multiplying
                               : overlapped({own, multiplying}, kSharpnessOfLatencies);
  if (demand.lead > 0)
    own = overlapped(
        {own, kLoadCycles / demand.lead, kProducerInstructionCycles * demand.producerInstructions},
        kSharpnessOfLatencies);
  bool hidesStart = plan.persistent && plan.producerWarps > 0;
  return hidesStart ? own : own + kStartCycles / std::min(demand.tripsInRow, kUsualTripCount);
}

static double cyclesOf(ArrayRef<Demand> demands, const Plan &plan, double blocks) {
  using namespace cost;
  double busyCores = std::min<double>(plan.warps * blocks, kSchedulers), cycles = 0;
  for (const Demand &demand : demands) {
    double instructions =
        demand.instructions * plan.warps + demand.producerInstructions * plan.producerWarps;
    cycles += demand.trips *
              overlapped({demand.tensorCycles * kSchedulers / busyCores,
                          demand.sharedBytes / kSharedBytesPerCycle,
                          demand.globalBytes / kGlobalBytesPerCycle,
                          instructions / kInstructionsPerCycle, latencyOf(demand, plan) / blocks},
                         kSharpnessOfUnits);
  }
  return cycles;
}

/// Whether the kernel's author loops over tiles in each program, as one does who launches one
/// program for each multiprocessor.
static bool loopsOverTiles(const Plan &plan) {
  return llvm::any_of(plan.dots, [&](const PlannedDot &dot) {
    auto inner = dot.op->getParentOfType<LoopLikeOpInterface>();
    auto outer = inner ? inner->getParentOfType<LoopLikeOpInterface>() : nullptr;
    return outer && containsOp<StoreOp, StoreTileOp>(outer);
  });
}

static int64_t blocksThatFit(const Plan &plan, int64_t registers) {
  int64_t warps = plan.warps + plan.producerWarps;
  int64_t warpsOfScheduler = blockdsl::kRegistersPerMultiprocessor / kSchedulers / kWarpSize /
                             llvm::alignTo(registers, blockdsl::kRegisterGranule);
  int64_t byRegisters =
      plan.consumerRegisters > 0 ? plan.residentBlocks : warpsOfScheduler * kSchedulers / warps;
  int64_t byBytes = (plan.chip.sharedBytes + blockdsl::kSystemSharedBytes) /
                    (plan.predictedBytes() + 2 * blockdsl::kSystemSharedBytes);
  return std::clamp<int64_t>(std::min({byRegisters, byBytes, plan.chip.residentWarps / warps}), 1,
                             std::max<int64_t>(plan.chip.residentBlocks, 1));
}

Estimate estimate(const Plan &plan) {
  SmallVector<Demand> demands = demandsOf(plan);
  Estimate result;
  for (const Demand &demand : demands)
    result.neededRegisters =
        std::max<int64_t>(result.neededRegisters,
                          demand.dotRegisters + demand.addressRegisters + demand.loadRegisters);
  result.availableRegisters = plan.consumerRegisters > 0
                                  ? plan.consumerRegisters
                                  : std::min<int64_t>(plan.registersAtEntry(), 255);
  int64_t used =
      std::min(result.neededRegisters + cost::kRegistersBeyondNeed, result.availableRegisters);
  result.blocks = loopsOverTiles(plan) ? 1 : blocksThatFit(plan, used);
  // The grid is not known, and may be too small to fill the device.
  double fewer = std::max(result.blocks * cost::kFillOfSmallGrid, 1.0);
  result.cycles = std::pow(cyclesOf(demands, plan, result.blocks), 1 - cost::kShareOfSmallGrids) *
                  std::pow(cyclesOf(demands, plan, fewer), cost::kShareOfSmallGrids);
  return result;
}

} // namespace mlir::block
