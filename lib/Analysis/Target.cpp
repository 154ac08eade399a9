#include "lib/Analysis/Target.h"

namespace mlir::block {

std::optional<int> Target::parseCapability(StringRef name) {
  return llvm::StringSwitch<std::optional<int>>(name)
      .Case("cpu", 0)
      .Case("sm_80", 80)
      .Case("sm_86", 86)
      .Case("sm_89", 89)
      .Case("sm_90", 90)
      .Default(std::nullopt);
}

Target Target::of(Operation *op) {
  Target target;
  Operation *module = isa<ModuleOp>(op) ? op : op->getParentOfType<ModuleOp>();
  if (auto name = module->getAttrOfType<StringAttr>("block.target"))
    target.capability = parseCapability(name).value_or(target.capability);
  if (auto warps = module->getAttrOfType<IntegerAttr>("block.num_warps"))
    target.warps = std::clamp<int64_t>(warps.getValue().getLimitedValue(), 1, 32);
  if (auto stages = module->getAttrOfType<IntegerAttr>("block.num_stages"))
    target.stages = std::clamp<int64_t>(stages.getValue().getLimitedValue(), 1, 32);
  target.tma = target.isHopper() && !module->hasAttr("block.no_tma");
  return target;
}

int64_t warpsAt(Operation *op) {
  auto roles = op->getParentOfType<SpecializeOp>();
  if (roles && roles.getProducer().isAncestor(op->getParentRegion()))
    return roles.getProducerWarps();
  return Target::of(op).warps;
}

} // namespace mlir::block
