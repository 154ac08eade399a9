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
      if (access.hasStrayHeads && width > 1)
        vector.head = std::exchange(
            vector.address, sub(element(access.address, vector.numbers[1]), access.bytes()));
    }
    // The contiguous axis comes last, where it can be an instruction's immediate offset.
    for (bool contiguous : {false, true})
      for (auto [axis, limit] : llvm::enumerate(limits))
        if (contiguous == (int(axis) == access.axis)) {
          vector.address = advance(vector.address, i64(vector.offset[axis]), axis);
          vector.enabled =
              bitAnd(vector.enabled, isBelow(layout, axis, vector.offset[axis], limit));
        }
    if (access.mask)
      vector.enabled = bitAnd(vector.enabled, element(access.mask, vector.numbers[0]));
    visit(vector);
  });
}

void Distributor::touchGlobal(Operation *op, IntegerAttr pattern, bool byTma) {
  Footprint footprint = Footprint::of(op);
  if (inProducer || footprint.isEmpty())
    return;
  // One thread's fence covers the others' accesses only with a barrier between them.
  bool isOneArray = footprint.array && !footprint.orders;
  make<TouchOp>(Value(), isOneArray ? getI64IntegerAttr(*footprint.array) : nullptr,
                footprint.writes || footprint.orders, byTma, pattern);
}

/// Whether a tile's strides visibly send no two elements to one address.
static bool isInjective(const Access &tile) {
  SmallVector<std::pair<int64_t, int64_t>> axes;
  for (auto [stride, extent] : llvm::zip(tile.strides, tile.shape())) {
    auto step = constantOf(stride);
    if (extent > 1 && !(step && llvm::isInt<40>(*step)))
      return false;
    if (extent > 1)
      axes.emplace_back(std::abs(*step), extent);
  }
  llvm::sort(axes);
  int64_t reach = 0;
  for (auto [step, extent] : axes) {
    if (step <= reach)
      return false;
    reach += step * (extent - 1);
  }
  return true;
}

/// Null unless each address of the access belongs to one thread.
IntegerAttr Distributor::patternOf(const Access &access) {
  if (!access.isTile() || !isInjective(access) ||
      !constantOf(isFirstReplica(layoutOf(access.data))))
    return nullptr;
  SmallVector<Value> place{access.address};
  llvm::append_range(place, access.strides);
  std::pair pattern(withElement(access.data.getType(), getIntegerType(8 * access.bytes())), place);
  size_t number = llvm::find(patterns, pattern) - patterns.begin();
  if (number == patterns.size())
    patterns.push_back(pattern);
  return getI64IntegerAttr(number);
}

Registers Distributor::shareWithReplicas(const Registers &values, Value block,
                                         const Twine &purpose) {
  Spread spread = spreadOf(block);
  if (constantOf(isFirstReplica(spread.layout)))
    return values;
  SharedTile tile = SharedTile::rowMajor(spread.shape.empty() ? Shape{1} : spread.shape,
                                         getElementTypeOrSelf(block));
  tile = stage(*this, tile, spread.layout, values, purpose);
  touch(tile.buffer, false);
  return loadShared(*this, tile, spread.layout);
}

Value Distributor::policyOf(const Access &access) {
  // Streaming asks the caches to evict first.
  auto eviction = access.cache == CacheMode::CS ? Eviction::First : access.eviction;
  return eviction ? value<PtxPolicyOp>(*eviction) : nullptr;
}

void Distributor::lowerAccess(const Access &access) {
  Operation *op = access.op;
  if (access.isAtomic())
    return lowerAtomic(access);
  if (llvm::any_of(op->getUsers(), llvm::IsaPred<PushOp>) ||
      (access.writes() && storeByTma(access)))
    return;
  touchGlobal(op, patternOf(access));
  ThreadLayout layout = spreadOf(access.data).layout;
  int64_t width = widthOf(access);
  if (isTensor(access.data))
    emitRemark() << "this " << (access.writes() ? "store" : "load") << " moves "
                 << width * access.bytes() << " bytes at a time in each thread";
  Registers loaded(layout.count(Register));
  forEachVector(access, width, [&](Vector vector) {
    // Replicas must agree on a volatile value, or they would part at a branch that tests it.
    if (access.writes() || access.isVolatile())
      vector.enabled = bitAnd(vector.enabled, isFirstReplica(layout));
    if (!access.writes()) {
      for (auto [number, value] : llvm::zip(vector.numbers, loadVector(access, vector)))
        loaded[number] = value;
    } else if (constantOf(vector.enabled) != 0) {
      auto store = make<PtxStoreOp>(vector.address, vector.enabled,
                                    pack(llvm::map_to_vector(vector.numbers, [&](int64_t i) {
                                      return element(access.data, i);
                                    })));
      store.setCache(access.cache);
      store.setEviction(access.eviction);
    }
  });
  if (access.isVolatile())
    loaded = shareWithReplicas(loaded, access.data, "the result of a volatile load");
  if (!access.writes())
    define(access.data, loaded);
}

Registers Distributor::loadVector(const Access &load, const Vector &vector) {
  Type type = getElementTypeOrSelf(load.data);
  auto read = [&](Value address, Value enabled, const Registers &others) {
    if (constantOf(enabled) == 0)
      return unpack(others, type);
    auto op = make<PtxLoadOp>(ValueRange(others).getTypes(), address, enabled, others);
    op.setIsVolatile(load.isVolatile());
    op.setCache(load.cache);
    op.setEviction(load.eviction);
    return unpack(op.getResults(), type);
  };
  SmallVector<Type> types = wordTypes(type, vector.numbers.size());
  Registers elements =
      read(vector.address, vector.enabled,
           load.other ? pack(llvm::map_to_vector(vector.numbers,
                                                 [&](int64_t i) { return element(load.other, i); }))
                      : Registers(types.size(), zero(types[0])));
  if (vector.head)
    elements[0] = read(vector.head,
                       bitAnd(vector.enabled, compare(Predicate::ne, vector.head, vector.address)),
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
      strays = bitOr(strays, compare(Predicate::ne, vector.head, vector.address));
  });
  auto forEachOwn = [&](function_ref<void(const Vector &, Value)> copy) {
    for (const Vector &vector : vectors) {
      Value to = addresses.at(vector.offset);
      when(bitAnd(isFirstReplica(layout), isInside(layout, vector.offset, load.shape())),
           [&] { copy(vector, to); });
    }
  };
  forEachOwn([&](const Vector &vector, Value to) {
    // What is not read is filled with zeros. Only a copy of 16 bytes can pass by the L1 cache.
    Value size = select(vector.enabled, i32(bytes), 0);
    bool inL1 = bytes < 16 || load.cache == CacheMode::CA;
    if (Value policy = policyOf(load))
      make<PtxCopyOp>(to, vector.address, size, policy, bytes, inL1);
    else
      make<NVVM::CpAsyncOp>(
          sharedPointer(to), buildPointer(*this, vector.address, 1), bytes,
          inL1 ? NVVM::LoadCacheModifierKind::CA : NVVM::LoadCacheModifierKind::CG, size);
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
          bitOr(resize(halves[0], getI64Type(), false), shl(resize(halves[1], getI64Type()), 32));
      auto head = make<PtxLoadOp>(word, add(vector.address, distance), vector.enabled, zero(word));
      head.setCache(load.cache);
      make<PtxStoreOp>(to, boolean(true), head.getResults());
    });
    make<NVVM::MembarOp>(NVVM::MemScopeKind::CTA);
  });
}

} // namespace mlir::block
