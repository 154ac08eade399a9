#include "lib/Analysis/Target.h"

namespace mlir::block {

TargetAttr targetOf(Operation *op) {
  if (TargetAttr target = annotation::target.around(op))
    return target;
  return TargetAttr::get(op->getContext(), "sm_90", /*num_warps=*/4, /*num_stages=*/3, /*tma=*/true,
                         /*multicast=*/false, /*reserved_bytes=*/0);
}

const Chip &chipOf(Operation *op) { return *blockdsl::findChip(targetOf(op).getChip()); }

bool allowsTma(Operation *op) { return chipOf(op).has(Feature::Tma) && targetOf(op).getTma(); }

ScheduleAttr scheduleOf(Operation *op) {
  if (ScheduleAttr schedule = annotation::schedule.around(op))
    return schedule;
  return ScheduleAttr::get(op->getContext(), targetOf(op).getNumWarps(), {}, {}, {}, {}, {}, {}, {},
                           {}, {}, {}, {}, {}, /*order=*/1, {}, {}, {}, {});
}

int64_t mergedPrograms(Operation *op) {
  IntegerAttr count = annotation::merged.around(op);
  return count ? count.getInt() : 1;
}

int64_t warpsAt(Operation *op) {
  auto roles = op->getParentOfType<SpecializeOp>();
  if (roles && roles.getProducer().isAncestor(op->getParentRegion()))
    return roles.getProducerWarps();
  return scheduleOf(op).getWarps();
}

} // namespace mlir::block
