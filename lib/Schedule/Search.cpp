#include "lib/Analysis/Programs.h"
#include "lib/Schedule/Cost.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

static void dumpPlan(const Plan &p) {
  SmallVector<Feed> all;
  int64_t depth = 0;
  for (auto &r : p.rings) {
    llvm::append_range(all, r.feeds);
    depth = std::max(depth, r.depth);
  }
  llvm::errs() << llvm::formatv(
      "PLAN w={0} s={1} p={2} b={3} pw={4} cr={5} rb={6} bytes={7} stores={8} pers={9} depth={10} "
      "work={11}",
      p.warps, *p.choices.stages, p.choices.producers.value_or(-1), p.choices.blocks.value_or(0),
      p.producerWarps, p.consumerRegisters, p.residentBlocks,
      p.ringBytes() + predictStagedBytes(p.dots, all, p.kernel),
      p.tmaStores.empty() ? 0 : p.warps * p.storeBuffers * kStoreChunkBytes, int(p.persistent),
      depth, int(workOfPrograms(p.kernel)));
  for (Demand d : demandsOf(p))
    llvm::errs() << llvm::formatv(" | trips={0} T={1} S={2} G={3} I={4} PI={5} bar={6} red={7} "
                                  "aw={8} dr={9} ar={10} lr={11} lead={12} gath={13}",
                                  d.trips, d.tensorCycles, d.sharedBytes, d.globalBytes,
                                  d.instructions, d.producerInstructions, d.barriers, d.reductions,
                                  d.awaitedDots, d.dotRegisters, d.addressRegisters,
                                  d.loadRegisters, d.lead, int(d.gathers));
  llvm::errs() << "\n";
}

std::vector<Plan> rankPlans(func::FuncOp kernel, const Choices &given) {
  TargetAttr target = targetOf(kernel);
  Choices hinted = given;
  hinted.warps = given.warps.value_or(target.getNumWarps());
  hinted.stages =
      given.stages.value_or(std::clamp<int64_t>(target.getNumStages(), 1, kMaxRingDepth));
  std::vector<Plan> plans;
  plans.emplace_back(kernel, hinted).complete();
  if (getenv("DUMP_PLANS") && !plans[0].dots.empty()) {
    dumpPlan(plans[0]);
    for (int64_t warps : {1, 2, 4, 8, 16}) {
      Choices c = given;
      c.warps = warps;
      Plan base(kernel, c);
      base.verdicts = plans[0].verdicts;
      for (int64_t producers : {0, 1})
        for (int64_t blocks : {0, 2, 3})
          for (int64_t stages : {2, 3, 4, 5, 6, 8}) {
            Plan p = base;
            p.choices.producers = producers, p.choices.blocks = blocks, p.choices.stages = stages;
            p.complete();
            dumpPlan(p);
          }
    }
  }
  return plans;
}

} // namespace mlir::block
