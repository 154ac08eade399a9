// Loads, stores and atomics on the host.

#include "lib/Transforms/Atomics.h"
#include "lib/Transforms/CPU/Loops.h"
#include "lib/Transforms/Calls.h"

namespace mlir::block {

static Value load(ScalarBuilder &b, Type type, Value pointer, bool isVolatile = false) {
  Type stored = isFloat8(type) ? b.getI8Type() : type;
  return b.bitcast(b.make<LLVM::LoadOp>(stored, pointer, 1, isVolatile), type);
}

static void store(ScalarBuilder &b, Value element, Value pointer) {
  b.make<LLVM::StoreOp>(isFloat8(element.getType()) ? b.bits(element) : element, pointer, 1);
}

/// The loops stop at the limits, so that their bodies need no test.
void LoopBuilder::lowerTile(const Access &access) {
  Type type = getElementTypeOrSelf(access.data);
  bool whole = !access.mask;
  SmallVector<Value> extents;
  for (auto [limit, extent] : llvm::zip(access.limits, access.shape())) {
    extents.push_back(resize(min(mapping.lookup(limit), extent), getIndexType()));
    whole &= constantOf(extents.back()) == extent;
  }
  if (!access.writes() && !whole) {
    Value partial = boolean(bool(access.mask));
    for (auto [limit, extent] : llvm::zip(extents, access.shape()))
      partial = bitOr(partial, less(limit, extent));
    when(partial, [&] {
      Value other = access.other ? mapping.lookup(access.other) : zero(type);
      forEachOf(access.data, [&](Value position) { write(other, access.data, position); });
    });
  }
  Value origin = buildPointer(*this, mapping.lookup(access.address));
  forEach(extents, [&](ArrayRef<Value> at) {
    Value position = flatten(access.shape(), at), offset = i64(0);
    for (auto [coordinate, stride] : llvm::zip(at, access.strides))
      offset = add(offset, mul(resize(coordinate, getI64Type()), mapping.lookup(stride)));
    Value pointer = make<LLVM::GEPOp>(origin.getType(), getIntegerType(8 * access.bytes()), origin,
                                      ValueRange(offset));
    when(access.mask ? read(access.mask, position) : boolean(true), [&] {
      if (access.writes())
        store(*this, read(access.data, position), pointer);
      else
        write(load(*this, type, pointer), access.data, position);
    });
  });
}

void LoopBuilder::lowerAccess(const Access &access) {
  Operation *op = access.op;

  if (op->getNumResults() && isTensor(op->getResult(0)))
    define(op->getResult(0));
  if (checks && checkAccess(access))
    return;
  if (access.isTile())
    return lowerTile(access);
  Type type = getElementTypeOrSelf(access.data);
  forEachOf(access.data, [&](Value position) {
    auto element = [&](Value value) { return read(value, position); };
    Value pointer = buildPointer(*this, element(access.address));
    Value enabled = access.mask ? element(access.mask) : boolean(true);
    if (isa<StoreOp>(op))
      return when(enabled, [&] { store(*this, element(access.data), pointer); });
    auto perform = [&] {
      return access.isAtomic() ? buildAtomic(*this, op, pointer, element)
                               : load(*this, type, pointer, cast<LoadOp>(op).getIsVolatile());
    };
    write(whenElse(enabled, perform, access.other ? element(access.other) : zero(type)),
          op->getResult(0), position);
  });
}

} // namespace mlir::block
