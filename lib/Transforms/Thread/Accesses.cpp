// A thread's share of the accesses to global memory.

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
      if (access.hasStrayHeads() && width > 1)
        vector.head = std::exchange(
            vector.address, sub(element(access.address, vector.numbers[1]), access.bytes()));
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

void Distributor::lowerAccess(const Access &access) {
  Operation *op = access.op;
  if (access.isAtomic())
    return lowerAtomic(access);
  bool isAmongTma = op->hasAttr("block.among_tma_stores");
  if (isAmongTma)
    finishTmaStores();
  if (llvm::any_of(op->getUsers(), llvm::IsaPred<PushOp>) ||
      (access.writes() && storeByTma(access)))
    return;
  touchGlobal(access.root, access.writes());
  ThreadLayout layout = spreadOf(access.data).layout;
  int64_t width = widthOf(access);
  if (isTensor(access.data))
    emitRemark() << "this " << (access.writes() ? "store" : "load") << " moves "
                 << width * access.bytes() << " bytes at a time in each thread";
  Registers loaded(layout.count(Register));
  forEachVector(access, width, [&](const Vector &vector) {
    if (!access.writes()) {
      for (auto [number, value] : llvm::zip(vector.numbers, loadVector(access, vector)))
        loaded[number] = value;
    } else if (constantOf(vector.enabled) != 0) {
      make<PtxStoreOp>(vector.address, both(vector.enabled, isFirstReplica(layout)),
                       pack(llvm::map_to_vector(
                           vector.numbers, [&](int64_t i) { return element(access.data, i); })));
    }
  });
  if (!access.writes())
    define(access.data, loaded);
  if (isAmongTma)
    make<NVVM::FenceProxyOp>(NVVM::ProxyKind::async_global, nullptr);
}

Registers Distributor::loadVector(const Access &load, const Vector &vector) {
  Type type = getElementTypeOrSelf(load.data);
  auto plain = dyn_cast<LoadOp>(load.op);
  auto read = [&](Value address, Value enabled, Registers others) {
    if (constantOf(enabled) != 0)
      others = make<PtxLoadOp>(ValueRange(others).getTypes(), address, enabled, others,
                               plain && plain.getIsVolatile())
                   .getResults();
    return unpack(others, type);
  };
  SmallVector<Type> types = wordTypes(type, vector.numbers.size());
  Registers elements =
      read(vector.address, vector.enabled,
           load.other ? pack(llvm::map_to_vector(vector.numbers,
                                                 [&](int64_t i) { return element(load.other, i); }))
                      : Registers(types.size(), zero(types[0])));
  if (vector.head)
    elements[0] =
        read(vector.head, both(vector.enabled, compare(Predicate::ne, vector.head, vector.address)),
             pack(elements[0]))[0];
  return elements;
}

void Distributor::copyAsync(const Access &load, const SharedTile &tile) {
  const ThreadLayout &layout = layoutOf(load.data);
  int64_t width = widthOf(load), bytes = width * load.bytes();
  SharedAddresses addresses(*this, tile, layout);
  Value strays = boolean(false);
  SmallVector<Vector> vectors;
  forEachVector(load, width, [&](const Vector &vector) {
    vectors.push_back(vector);
    if (vector.head)
      strays = either(strays, compare(Predicate::ne, vector.head, vector.address));
  });
  auto forEachOwn = [&](function_ref<void(const Vector &, Value)> copy) {
    for (const Vector &vector : vectors) {
      Value to = addresses.at(vector.offset);
      when(both(isFirstReplica(layout), isInside(layout, vector.offset, load.shape())),
           [&] { copy(vector, to); });
    }
  };
  forEachOwn([&](const Vector &vector, Value to) {
    // What is not read is filled with zeros.
    make<NVVM::CpAsyncOp>(sharedPointer(to), buildPointer(*this, vector.address, 1), bytes,
                          bytes == 16 ? NVVM::LoadCacheModifierKind::CG
                                      : NVVM::LoadCacheModifierKind::CA,
                          select(vector.enabled, i32(bytes), 0));
  });
  when(strays, [&] {
    make<NVVM::CpAsyncCommitGroupOp>();
    make<NVVM::CpAsyncWaitGroupOp>(0);
    forEachOwn([&](const Vector &vector, Value to) {
      Type word = wordTypes(tile.element, 1)[0];
      // Most vectors share this distance. Pinning it keeps LLVM from holding every head's address.
      Value distance = sub(vector.head, vector.address);
      Registers halves =
          pin({resize(distance, getI32Type()), resize(shr(distance, 32), getI32Type())});
      distance =
          either(resize(halves[0], getI64Type(), false), shl(resize(halves[1], getI64Type()), 32));
      auto head = make<PtxLoadOp>(word, add(vector.address, distance), vector.enabled, zero(word));
      make<PtxStoreOp>(to, boolean(true), head.getResults());
    });
    make<NVVM::MembarOp>(NVVM::MemScopeKind::CTA);
  });
}

} // namespace mlir::block
