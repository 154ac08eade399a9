#include "lib/Analysis/Dependence.h"

#include "lib/Analysis/Arguments.h"
#include "llvm/Support/Regex.h"

namespace mlir::block {

static bool mentions(InlinePtxOp op, StringRef words) {
  return llvm::Regex(("(^|[^[:alnum:]_.])(" + words + ")([^[:alnum:]_]|$)").str())
      .match(op.getText());
}

bool isCollective(InlinePtxOp op) {
  return mentions(op, "bar|barrier|mbarrier|shfl|vote|match|redux|elect") ||
         op.getText().contains(".sync");
}

bool observesThreads(InlinePtxOp op) {
  // Any name that starts with % may be a special register, but for a lane's number and the clocks.
  StringRef text = op.getText();
  bool readsPlace = false;
  while (!(text = text.split('%').second).empty())
    readsPlace |=
        !text.starts_with("lane") && !text.starts_with("clock") && !text.starts_with("globaltimer");
  return !op.getPure() || readsPlace || mentions(op, "bar|barrier|mbarrier|membar|fence") ||
         op.getText().contains(".shared");
}

/// The ops of the schedule, which use only registers and shared memory. A pop awaits a load that
/// has its own footprint.
static bool staysOnChip(Operation *op) {
  return isa<MmaOp, MmaWaitOp, RingOp, PushOp, PopOp, ReleaseOp, NextTurnOp, PrintOp,
             NVVM::CpAsyncCommitGroupOp, NVVM::CpAsyncWaitGroupOp, NVVM::WgmmaWaitGroupSyncOp,
             NVVM::NanosleepOp, gpu::BarrierOp, gpu::BlockIdOp, gpu::GridDimOp, gpu::ThreadIdOp,
             gpu::ShuffleOp>(op);
}

Footprint Footprint::of(Operation *op) {
  if (auto access = Access::of(op)) {
    auto ordering = op->getAttrOfType<OrderingAttr>("ordering");
    Footprint footprint{!access->writes() || access->isAtomic(), access->writes(),
                        access->isVolatile() || isa<AtomicCasOp>(op) ||
                            (ordering && ordering.getValue() != Ordering::Relaxed),
                        std::nullopt};
    if (auto kernel = op->getParentOfType<func::FuncOp>(); kernel && access->root)
      footprint.array = firstOverlapping(kernel, *access->root);
    return footprint;
  }
  // An assertion may guard the accesses that follow it.
  if (isa<BarrierOp, AssertOp>(op))
    return {false, false, true, std::nullopt};
  auto assembly = dyn_cast<InlinePtxOp>(op);
  bool isHarmless = assembly ? assembly.getPure() && !mentions(assembly, "bar|barrier|membar|fence")
                             : staysOnChip(op) || isa<func::FuncOp>(op) ||
                                   op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
                                   isMemoryEffectFree(op);
  return isHarmless ? Footprint() : Footprint{true, true, true, std::nullopt};
}

bool Footprint::conflictsWith(const Footprint &other) const {
  if (isEmpty() || other.isEmpty())
    return false;
  bool shareMemory = !array || !other.array || array == other.array;
  return orders || other.orders || (shareMemory && (writes || other.writes));
}

Dependences::Dependences(Operation *scope, bool meetsAtStores) : meetsAtStores(meetsAtStores) {
  scope->walk([&](Operation *op) {
    if (Footprint footprint = Footprint::of(op); !footprint.isEmpty())
      footprints[op] = footprint;
  });
}

bool Dependences::mayPrecede(Operation *first, Operation *second) const {
  for (Operation *outer = first; (outer = outer->getParentOp());)
    if (isa<LoopLikeOpInterface>(outer) && !annotation::programs.on(outer) &&
        outer->isAncestor(second))
      return true;
  return footprints.find(first) < footprints.find(second);
}

bool Dependences::mayRunEarly(Operation *op) const {
  Footprint own = Footprint::of(op);
  return llvm::none_of(footprints, [&](const auto &other) {
    return keepsInPlace(other.second, own) && mayPrecede(other.first, op);
  });
}

bool Dependences::mayRunLate(Operation *op) const {
  Footprint own = Footprint::of(op);
  return llvm::none_of(footprints, [&](const auto &other) {
    return keepsInPlace(other.second, own) && mayPrecede(op, other.first);
  });
}

bool Dependences::mayFinishLate(Operation *store) const {
  Footprint own = Footprint::of(store);
  return llvm::none_of(footprints, [&](const auto &other) {
    return own.conflictsWith(other.second) && !isa<StoreOp, StoreTileOp>(other.first) &&
           mayPrecede(store, other.first);
  });
}

} // namespace mlir::block
