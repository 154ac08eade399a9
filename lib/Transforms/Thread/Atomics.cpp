// A thread's share of an atomic access, which is relaxed updates with at most one fence on either
// side, and of a histogram, which is atomic sums in shared memory.

#include "lib/Transforms/Thread/Accesses.h"

#include "lib/Analysis/Generics.h"
#include "lib/Transforms/Atomics.h"
#include "lib/Transforms/Calls.h"

namespace mlir::block {

/// How many neighbours one instruction can update. Only sums of floats come as vectors.
static int64_t widestUpdate(const Access &access, const Chip &chip) {
  auto update = dyn_cast<AtomicOp>(access.op);
  Type type = getElementTypeOrSelf(access.data);
  if (!update || update.getKind() != AtomicKind::Add || !isa<FloatType>(type) || type.isF64())
    return 1;
  return chip.has(Feature::VectorAtomics) ? 16 / access.bytes() : type.isF16() ? 2 : 1;
}

/// Whether an update changes nothing and releases nothing, as when a program polls a flag.
static bool onlyReads(const Access &access) {
  auto update = dyn_cast<AtomicOp>(access.op);
  return update && access.bytes() >= 4 && getElementTypeOrSelf(access.data).isInteger() &&
         llvm::is_contained({AtomicKind::Add, AtomicKind::Or, AtomicKind::Xor}, update.getKind()) &&
         llvm::is_contained({Ordering::Relaxed, Ordering::Acquire}, update.getOrdering()) &&
         isZeros(update.getValue());
}

void lowerAtomic(Thread &b, const Access &access, const Dependences &dependences) {
  using Order = LLVM::AtomicOrdering;
  Operation *op = access.op;
  Ordering ordering = op->getAttrOfType<OrderingAttr>("ordering").getValue();
  b.touchGlobal(op);
  // An acquire holds back the accesses that follow it, even if its result is unused. Only an
  // instruction that reads can acquire.
  bool acquires = (ordering == Ordering::Acquire || ordering == Ordering::Acq_Rel) &&
                  (!op->use_empty() || !dependences.mayRunLate(op));
  acquires |= takesLock(op);
  Spread spread = b.spreadOf(access.data);
  Value first = b.isFirstReplica(spread.layout);
  auto fence = [&](Order order) {
    b.when(first, [&] { b.make<LLVM::FenceOp>(order, scopeOf(op)); });
  };

  if (ordering == Ordering::Release || ordering == Ordering::Acq_Rel)
    fence(Order::release);
  int64_t width = std::min(widthOf(access), widestUpdate(access, b.chip));
  Type element = getElementTypeOrSelf(access.data);
  Type type = width > 1 ? VectorType::get(width, element) : element;
  Registers old(spread.layout.count(Register));
  forEachVector(b, access, width, [&](const Vector &vector) {
    auto operand = [&](Value block) {
      Registers own =
          llvm::map_to_vector(vector.numbers, [&](int64_t i) { return b.element(block, i); });
      return width > 1 ? b.value<vector::FromElementsOp>(type, own) : own[0];
    };
    auto update = [&]() -> Value {
      Value pointer = buildPointer(b, vector.address, 1);
      if (onlyReads(access) && !op->use_empty())
        return b.make<LLVM::LoadOp>(type, pointer, access.bytes(), false, false, false, false,
                                    Order::monotonic, scopeOf(op));
      Value old = buildAtomic(b, op, pointer, operand, true);
      if (auto rmw = old.getDefiningOp<LLVM::AtomicRMWOp>(); rmw && acquires)
        rmw.setVolatile_(true);
      return old;
    };
    if (op->use_empty())
      return b.when(b.bitAnd(vector.enabled, first), [&] { update(); });
    Value all = b.whenElse(b.bitAnd(vector.enabled, first), update, b.zero(type));
    for (auto [i, number] : llvm::enumerate(vector.numbers))
      old[number] = width > 1 ? b.make<vector::ExtractOp>(all, i) : all;
  });
  if (acquires)
    fence(Order::acquire);
  if (!op->use_empty())
    b.define(op->getResult(0), b.shareWithReplicas(old, access.data, "the result of an atomic"));
}

void lowerHistogram(Thread &b, HistogramOp op) {
  const ThreadLayout &counted = layoutOf(op);
  int64_t bins = op.getType().getNumElements();
  SharedTile tile = stage(b, SharedTile::rowMajor(bins, b.getI32Type()), counted,
                          Registers(counted.count(Register), b.i32(0)), "the bins of a histogram");
  b.make<gpu::BarrierOp>();
  b.touch(tile.buffer, true);
  Spread spread = b.spreadOf(op.getSource());
  forEachRegister(spread.layout, spread.shape.size(), [&](Shape offset) {
    Value bin = b.element(op.getSource(), *spread.layout.registerAt(offset));
    Value isOwn =
        b.bitAnd(b.isFirstReplica(spread.layout), b.isInside(spread.layout, offset, spread.shape));
    b.make<PtxStoreOp>(b.add(tile.base, b.mul(bin, 4)),
                       b.bitAnd(isOwn, b.compare(arith::CmpIPredicate::ult, bin, bins)), b.i32(1),
                       /*adds=*/true);
  });
  b.touch(tile.buffer, false);
  b.define(op, loadShared(b, tile, counted));
}

} // namespace mlir::block
