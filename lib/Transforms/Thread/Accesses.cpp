// A thread's share of the accesses to global memory.

#include "lib/Transforms/Atomics.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Thread/Distributor.h"

namespace mlir::block {

int64_t Distributor::widthOf(const Access &access) {
  return isTensor(access.data) ? std::gcd(access.width, layoutOf(access.data).run(access.axis)) : 1;
}

void Distributor::forEachVector(const Access &access, int64_t width,
                                function_ref<void(const Vector &)> visit) {
  Spread spread = spreadOf(access.data);
  const ThreadLayout &layout = spread.layout;
  auto advance = [&](Value address, Value steps, int axis) {
    return add(address, mul(steps, mul(scalars.lookup(access.strides[axis]), access.bytes())));
  };
  Value start = access.isTile() ? scalars.lookup(access.address) : nullptr;
  SmallVector<Value> limits;
  for (auto [axis, limit] : llvm::enumerate(access.limits)) {
    start = advance(start, resize(offsetOf(layout, axis), getI64Type(), false), axis);
    limits.push_back(clamp(scalars.lookup(limit), 0, spread.shape[axis]));
  }
  forEachRegister(layout, spread.shape.size(), [&](Shape offset) {
    if (width > 1 && offset[access.axis] % width != 0)
      return;
    Vector vector{offset, {*layout.registerAt(offset)}, start, boolean(true)};
    for (int64_t i = 1; i < width; ++i) {
      ++offset[access.axis];
      vector.numbers.push_back(*layout.registerAt(offset));
    }
    if (!access.isTile()) {
      vector.address = element(access.address, vector.numbers[0]);
      vector.enabled = isInside(layout, vector.offset, spread.shape);
    }
    // The contiguous axis comes last, where it can be an instruction's immediate offset.
    for (bool contiguous : {false, true})
      for (auto [axis, limit] : llvm::enumerate(limits))
        if (contiguous == (int(axis) == access.axis)) {
          vector.address = advance(vector.address, i64(vector.offset[axis]), axis);
          vector.enabled = both(vector.enabled, isBelow(layout, axis, vector.offset[axis], limit));
        }
    if (access.mask)
      vector.enabled = both(vector.enabled, element(access.mask, vector.numbers[0]));
    visit(vector);
  });
}

void Distributor::touchGlobal(std::optional<int64_t> root, bool write) {
  if (!inProducer)
    make<TouchOp>(Value(), root ? getI64IntegerAttr(*root) : nullptr, write);
}

void Distributor::lowerAtomic(const Access &access) {
  Operation *op = access.op;
  auto update = dyn_cast<AtomicOp>(op);
  bool relaxed = update && update.getOrdering() == Ordering::Relaxed;
  // One thread's fence covers the others' accesses only with a barrier between them.
  touchGlobal(relaxed ? access.root : std::nullopt, true);
  Spread spread = spreadOf(access.data);
  Value first = isFirstReplica(spread.layout);
  Type type = getElementTypeOrSelf(access.data);
  Registers old;
  forEachVector(access, 1, [&](const Vector &vector) {
    old.push_back(whenElse(
        both(vector.enabled, first),
        [&] {
          return buildAtomic(*this, op, buildPointer(*this, vector.address, 1),
                             [&](Value operand) { return element(operand, vector.numbers[0]); });
        },
        zero(type)));
  });
  if (!op->use_empty() && !constantOf(first)) {
    SharedTile tile = SharedTile::rowMajor(spread.shape.empty() ? Shape{1} : spread.shape, type);
    tile = stage(*this, tile, spread.layout, old, "the result of an atomic");
    touch(tile.buffer, false);
    old = loadShared(*this, tile, spread.layout);
  }
  define(op->getResult(0), old);
}

void Distributor::lowerAccess(const Access &access) {
  Operation *op = access.op;
  if (access.isAtomic())
    return lowerAtomic(access);
  if (llvm::any_of(op->getUsers(), llvm::IsaPred<PushOp>) || (access.writes() && storeByTma(access)))
    return;
  touchGlobal(access.root, access.writes());
  ThreadLayout layout = spreadOf(access.data).layout;
  int64_t width = widthOf(access);
  if (isTensor(access.data))
    emitRemark() << "this " << (access.writes() ? "store" : "load") << " moves "
                         << width * access.bytes() << " bytes at a time in each thread";
  auto wordsOf = [&](Value value, const Vector &vector) {
    return pack(llvm::map_to_vector(vector.numbers, [&](int64_t i) { return element(value, i); }));
  };
  if (access.writes())
    return forEachVector(access, width, [&](const Vector &vector) {
      if (constantOf(vector.enabled) != 0)
        make<PtxStoreOp>(vector.address, both(vector.enabled, isFirstReplica(layout)),
                         wordsOf(access.data, vector));
    });

  Type type = getElementTypeOrSelf(access.data);
  SmallVector<Type> types = wordTypes(type, width);
  auto load = dyn_cast<LoadOp>(op);
  Registers loaded(layout.count(Register));
  forEachVector(access, width, [&](const Vector &vector) {
    Registers words = access.other ? wordsOf(access.other, vector) : Registers(types.size(), zero(types[0]));
    if (constantOf(vector.enabled) != 0)
      words = make<PtxLoadOp>(types, vector.address, vector.enabled, words, load && load.getIsVolatile())
                  .getResults();
    for (auto [number, value] : llvm::zip(vector.numbers, unpack(words, type)))
      loaded[number] = value;
  });
  define(access.data, loaded);
}

void Distributor::copyAsync(const Access &load, const SharedTile &tile) {
  const ThreadLayout &layout = layoutOf(load.data);
  int64_t width = widthOf(load), bytes = width * load.bytes();
  SharedAddresses addresses(*this, tile, layout);
  forEachVector(load, width, [&](const Vector &vector) {
    Value to = sharedPointer(addresses.at(vector.offset)), from = buildPointer(*this, vector.address, 1);
    // What is not read is filled with zeros.
    Value read = select(vector.enabled, i32(bytes), 0);
    when(both(isFirstReplica(layout), isInside(layout, vector.offset, load.shape())), [&] {
      make<NVVM::CpAsyncOp>(to, from, bytes,
                            bytes == 16 ? NVVM::LoadCacheModifierKind::CG : NVVM::LoadCacheModifierKind::CA,
                            read);
    });
  });
}

} // namespace mlir::block
