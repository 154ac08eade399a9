// A thread's share of an atomic access, which is relaxed updates with at most one fence on either
// side, and of a histogram, which is atomic sums in shared memory.

#include "lib/Transforms/Atomics.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Thread/Distributor.h"

namespace mlir::block {

/// How many neighbours one instruction can update. Only sums of floats come as vectors.
static int64_t widestUpdate(const Access &access, const Chip &chip) {
  auto update = dyn_cast<AtomicOp>(access.op);
  Type type = getElementTypeOrSelf(access.data);
  if (!update || update.getKind() != AtomicKind::Add || !isa<FloatType>(type) || type.isF64())
    return 1;
  return chip.has(Feature::VectorAtomics) ? 16 / access.bytes() : type.isF16() ? 2 : 1;
}

void Distributor::lowerAtomic(const Access &access) {
  using Order = LLVM::AtomicOrdering;
  Operation *op = access.op;
  Ordering ordering = op->getAttrOfType<OrderingAttr>("ordering").getValue();
  touchGlobal(op);
  // An acquire holds back the accesses that follow it, even if its result is unused. Only an
  // instruction that reads can acquire.
  bool acquires = (ordering == Ordering::Acquire || ordering == Ordering::Acq_Rel) &&
                  (!op->use_empty() || !dependences.mayRunLate(op));
  Spread spread = spreadOf(access.data);
  Value first = isFirstReplica(spread.layout);
  auto fence = [&](Ordering kind, Order order) {
    if (ordering == kind || ordering == Ordering::Acq_Rel)
      when(first, [&] { make<LLVM::FenceOp>(order, scopeOf(op)); });
  };

  fence(Ordering::Release, Order::release);
  int64_t width = std::min(widthOf(access), widestUpdate(access, chip));
  Type element = getElementTypeOrSelf(access.data);
  Type type = width > 1 ? VectorType::get(width, element) : element;
  Registers old(spread.layout.count(Register));
  forEachVector(access, width, [&](const Vector &vector) {
    auto operand = [&](Value block) {
      Registers own =
          llvm::map_to_vector(vector.numbers, [&](int64_t i) { return this->element(block, i); });
      return width > 1 ? value<vector::FromElementsOp>(type, own) : own[0];
    };
    auto update = [&] {
      Value old = buildAtomic(*this, op, buildPointer(*this, vector.address, 1), operand, true);
      if (auto rmw = old.getDefiningOp<LLVM::AtomicRMWOp>(); rmw && acquires)
        rmw.setVolatile_(true);
      return old;
    };
    if (op->use_empty())
      return when(bitAnd(vector.enabled, first), [&] { update(); });
    Value all = whenElse(bitAnd(vector.enabled, first), update, zero(type));
    for (auto [i, number] : llvm::enumerate(vector.numbers))
      old[number] = width > 1 ? make<vector::ExtractOp>(all, i) : all;
  });
  if (acquires)
    fence(Ordering::Acquire, Order::acquire);
  if (!op->use_empty())
    define(op->getResult(0), shareWithReplicas(old, access.data, "the result of an atomic"));
}

void Distributor::lowerHistogram(HistogramOp op) {
  const ThreadLayout &counted = layoutOf(op);
  int64_t bins = op.getType().getNumElements();
  SharedTile tile = stage(*this, SharedTile::rowMajor(bins, getI32Type()), counted,
                          Registers(counted.count(Register), i32(0)), "the bins of a histogram");
  make<gpu::BarrierOp>();
  touch(tile.buffer, true);
  Spread spread = spreadOf(op.getSource());
  forEachRegister(spread.layout, spread.shape.size(), [&](Shape offset) {
    Value bin = element(op.getSource(), *spread.layout.registerAt(offset));
    Value isOwn =
        bitAnd(isFirstReplica(spread.layout), isInside(spread.layout, offset, spread.shape));
    make<PtxStoreOp>(add(tile.base, mul(bin, 4)), bitAnd(isOwn, compare(Predicate::ult, bin, bins)),
                     i32(1), /*adds=*/true);
  });
  touch(tile.buffer, false);
  define(op, loadShared(*this, tile, counted));
}

} // namespace mlir::block
