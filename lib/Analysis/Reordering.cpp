#include "lib/Analysis/Reordering.h"

#include "lib/Analysis/Target.h"

namespace mlir::block {

Reordering::Reordering(Operation *kernel) {
  kernel->walk([&](Operation *op) {
    auto access = Access::of(op);
    auto atomic = dyn_cast<AtomicOp>(op);
    bool orders = isa<BarrierOp, AtomicCasOp>(op) ||
                  (atomic && atomic.getOrdering() != Ordering::Relaxed) ||
                  (isa<LoadOp, InlinePtxOp>(op) && hasEffect<MemoryEffects::Write>(op));
    if (access)
      accesses.push_back(*access);
    if (orders)
      fences.push_back(op);
    if (access || orders)
      position.try_emplace(op, position.size());
  });
}

bool Reordering::mayPrecede(Operation *first, Operation *second) const {
  for (Operation *outer = first; (outer = outer->getParentOp());)
    if (isa<LoopLikeOpInterface>(outer) && outer->isAncestor(second))
      return true;
  return position.lookup(first) <= position.lookup(second);
}

bool Reordering::mayRunEarly(const Access &load) const {
  return llvm::none_of(fences, [&](Operation *fence) { return mayPrecede(fence, load.op); }) &&
         llvm::none_of(accesses, [&](const Access &other) {
           return other.writes() && sharesRoot(other.root, load.root) &&
                  mayPrecede(other.op, load.op);
         });
}

bool Reordering::mayFinishLate(const Access &store) const {
  return llvm::none_of(fences, [&](Operation *fence) { return mayPrecede(store.op, fence); }) &&
         llvm::none_of(accesses, [&](const Access &other) {
           return !(isa<StoreTileOp>(other.op) && other.root) &&
                  sharesRoot(other.root, store.root) && other.op != store.op &&
                  (other.writes() || mayPrecede(store.op, other.op));
         });
}

bool Reordering::hasRivals(const Access &store) const {
  return llvm::any_of(accesses, [&](const Access &other) {
    return other.op != store.op && other.writes() && sharesRoot(other.root, store.root);
  });
}

std::optional<Polynomial> hostRowPitch(const Access &access, int rowAxis) {
  // Any pitch serves a single row.
  if (rowAxis < 0 || access.shape()[rowAxis] == 1)
    return Polynomial(128);
  auto stride = Polynomial::ofArguments(access.strides[rowAxis]);
  if (!stride)
    return std::nullopt;
  Polynomial pitch = *stride * access.bytes();
  auto fixed = pitch.constant();
  return !fixed || (*fixed > 0 && llvm::isUInt<32>(*fixed)) ? std::optional(pitch) : std::nullopt;
}

StringRef whyNotTma(const Access &access, int rowAxis) {
  if (!Target::of(access.op).tma)
    return "the target or this launch's strides do not allow it";
  if (!access.isTile())
    return "its addresses are not a base plus a stride for each axis";
  if (!access.root)
    return "its addresses do not derive from one argument";
  if (access.mask)
    return "its mask is more than an upper bound on each axis";
  if (access.other)
    return "`other` is not zero";
  if (access.width * access.bytes() < 16)
    return "its rows are not known to start and end at multiples of 16 bytes";
  if (!hostRowPitch(access, rowAxis))
    return "its row stride is not a positive function of the kernel's arguments alone";
  return "";
}

} // namespace mlir::block
