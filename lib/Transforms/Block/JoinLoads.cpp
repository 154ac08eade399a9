// `cat(load(p), load(q))` becomes `load(cat(p, q))`, if a dot reads it. The two tiles then land
// side by side in one slot of a ring, and never pass through registers.

#include "lib/Analysis/Arguments.h"
#include "lib/Analysis/Dependence.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKJOINLOADS
#include "lib/Transforms/Passes.h.inc"

namespace {

bool isOperandOfDot(Value block) {
  return llvm::any_of(block.getUsers(), [](Operation *user) {
    return isa<DotOp>(user) || (isa<PermuteOp>(user) && isOperandOfDot(user->getResult(0)));
  });
}

/// Whether a load can be made at the concatenation's place, as one with the first.
bool canJoin(LoadOp load, LoadOp first, ConcatOp concat) {
  if (!load || !first || !load->hasOneUse() || load.getIsVolatile() ||
      load->getBlock() != concat->getBlock() || load.getCache() != first.getCache() ||
      load.getEviction() != first.getEviction() ||
      (load.getOther() && !matchPattern(load.getOther(), m_PosZeroFloat()) &&
       constantOf(load.getOther()) != 0))
    return false;
  // An access that may reach either of two arrays would have to wait for every store.
  if (Roots::of(load.getAddress()).only() != Roots::of(first.getAddress()).only())
    return false;
  bool isOvertaken = false;
  for (Operation *between = load; between != concat; between = between->getNextNode())
    between->walk([&](Operation *op) {
      isOvertaken |= Footprint::of(op).conflictsWith(Footprint::of(load));
    });
  return !isOvertaken;
}

void join(ConcatOp concat) {
  auto loads = llvm::map_to_vector(concat.getSources(),
                                   [](Value source) { return source.getDefiningOp<LoadOp>(); });
  if (!isOperandOfDot(concat) ||
      !llvm::all_of(loads, [&](LoadOp load) { return canJoin(load, loads[0], concat); }))
    return;
  ScalarBuilder b(concat);
  auto joined = [&](function_ref<Value(LoadOp)> part) -> Value {
    auto parts = llvm::map_to_vector(loads, part);
    return b.make<ConcatOp>(withElement(concat.getType(), getElementTypeOrSelf(parts[0])), parts,
                            concat.getAxis());
  };
  Value address = joined([](LoadOp load) { return load.getAddress(); }), mask;
  if (llvm::any_of(loads, [](LoadOp load) { return bool(load.getMask()); }))
    mask = joined([&](LoadOp load) -> Value {
      return load.getMask() ? load.getMask() : b.integer(getMaskType(load.getType()), 1);
    });
  concat.replaceAllUsesWith(b.make<LoadOp>(concat.getType(), address, mask, Value(), false,
                                           loads[0].getCacheAttr(), loads[0].getEvictionAttr(),
                                           nullptr, nullptr, nullptr)
                                .getResult());
  concat.erase();
  for (LoadOp load : loads)
    load.erase();
}

struct JoinLoads : impl::BlockJoinLoadsBase<JoinLoads> {
  void runOnOperation() override {
    int64_t before = countOps<LoadOp>(getOperation());
    getOperation()->walk(join);
    numSaved += before - countOps<LoadOp>(getOperation());
  }
};

} // namespace
} // namespace mlir::block
