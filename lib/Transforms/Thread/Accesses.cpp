#include "lib/Transforms/Thread/Accesses.h"

#include "lib/Transforms/Calls.h"
#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {

int64_t widthOf(const Access &access) {
  return isTensor(access.data) ? std::gcd(access.width, layoutOf(access.data).run(access.axis)) : 1;
}

void forEachVector(Thread &b, const Access &access, int64_t width,
                   function_ref<void(const Vector &)> visit) {
  Spread spread = b.spreadOf(access.data);
  const ThreadLayout &layout = spread.layout;
  auto advance = [&](Value address, Value steps, int axis) {
    return b.add(address,
                 b.mul(steps, b.mul(b.scalars.lookup(access.strides[axis]), access.bytes())));
  };
  Value start = access.isTile() ? b.scalars.lookup(access.address) : nullptr;
  SmallVector<Value> limits;
  for (auto [axis, limit] : llvm::enumerate(access.limits)) {
    start = advance(start, b.resize(b.offsetOf(layout, axis), b.getI64Type(), false), axis);
    limits.push_back(b.clamp(b.scalars.lookup(limit), 0, spread.shape[axis]));
  }
  forEachRegister(layout, spread.shape.size(), [&](Shape offset) {
    if (width > 1 && offset[access.axis] % width != 0)
      return;
    Vector vector{offset, {*layout.registerAt(offset)}, start, b.boolean(true)};
    for (int64_t i = 1; i < width; ++i) {
      ++offset[access.axis];
      vector.numbers.push_back(*layout.registerAt(offset));
    }
    if (!access.isTile()) {
      vector.address = b.element(access.address, vector.numbers[0]);
      vector.enabled = b.isInside(layout, vector.offset, spread.shape);
      if (access.hasFirstApart && width > 1)
        vector.head = std::exchange(
            vector.address, b.sub(b.element(access.address, vector.numbers[1]), access.bytes()));
    }
    // The contiguous axis comes last, where it can be an instruction's immediate offset.
    for (bool contiguous : {false, true})
      for (auto [axis, limit] : llvm::enumerate(limits))
        if (contiguous == (int(axis) == access.axis)) {
          vector.address = advance(vector.address, b.i64(vector.offset[axis]), axis);
          vector.enabled =
              b.bitAnd(vector.enabled, b.isBelow(layout, axis, vector.offset[axis], limit));
        }
    if (access.mask)
      vector.enabled = b.bitAnd(vector.enabled, b.element(access.mask, vector.numbers[0]));
    visit(vector);
  });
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
IntegerAttr Accesses::patternOf(const Access &access) {
  if (!access.isTile() || !isInjective(access) ||
      !constantOf(b.isFirstReplica(layoutOf(access.data))))
    return nullptr;
  SmallVector<Value> place{access.address};
  llvm::append_range(place, access.strides);
  std::pair pattern(withElement(access.data.getType(), b.getIntegerType(8 * access.bytes())),
                    place);
  size_t number = llvm::find(patterns, pattern) - patterns.begin();
  if (number == patterns.size())
    patterns.push_back(pattern);
  return b.getI64IntegerAttr(number);
}

Value policyOf(Thread &b, const Access &access) {
  // Streaming asks the caches to evict first.
  auto eviction = access.cache == CacheMode::CS ? Eviction::First : access.eviction;
  return eviction ? b.value<PtxPolicyOp>(*eviction) : nullptr;
}

static Registers loadVector(Thread &b, const Access &load, const Vector &vector) {
  Type type = getElementTypeOrSelf(load.data);
  auto read = [&](Value address, Value enabled, const Registers &others) {
    if (constantOf(enabled) == 0)
      return b.unpack(others, type);
    auto op = b.make<PtxLoadOp>(ValueRange(others).getTypes(), address, enabled, others);
    op.setIsVolatile(load.isVolatile());
    op.setCache(load.cache);
    op.setEviction(load.eviction);
    return b.unpack(op.getResults(), type);
  };
  SmallVector<Type> types = b.wordTypes(type, vector.numbers.size());
  Registers elements =
      read(vector.address, vector.enabled,
           load.other ? b.pack(llvm::map_to_vector(
                            vector.numbers, [&](int64_t i) { return b.element(load.other, i); }))
                      : Registers(types.size(), b.zero(types[0])));
  if (vector.head)
    elements[0] = read(
        vector.head,
        b.bitAnd(vector.enabled, b.compare(arith::CmpIPredicate::ne, vector.head, vector.address)),
        b.pack(elements[0]))[0];
  return elements;
}

void Accesses::lower(const Access &access) {
  b.touchGlobal(access.op, patternOf(access));
  ThreadLayout layout = b.spreadOf(access.data).layout;
  int64_t width = widthOf(access);
  if (isTensor(access.data))
    b.emitRemark() << "this " << (access.writes() ? "store" : "load") << " moves "
                   << width * access.bytes() << " bytes at a time in each thread";
  Registers loaded(layout.count(Register));
  forEachVector(b, access, width, [&](Vector vector) {
    // Replicas must agree on a volatile value, or they would part at a branch that tests it.
    if (access.writes() || access.isVolatile())
      vector.enabled = b.bitAnd(vector.enabled, b.isFirstReplica(layout));
    if (!access.writes()) {
      for (auto [number, value] : llvm::zip(vector.numbers, loadVector(b, access, vector)))
        loaded[number] = value;
    } else if (constantOf(vector.enabled) != 0) {
      auto store = b.make<PtxStoreOp>(vector.address, vector.enabled,
                                      b.pack(llvm::map_to_vector(vector.numbers, [&](int64_t i) {
                                        return b.element(access.data, i);
                                      })));
      store.setCache(access.cache);
      store.setEviction(access.eviction);
    }
  });
  if (access.isVolatile())
    loaded = b.shareWithReplicas(loaded, access.data, "the result of a volatile load");
  if (!access.writes())
    b.define(access.data, loaded);
}

void copyAsync(Thread &b, const Access &load, const SharedTile &tile) {
  const ThreadLayout &layout = layoutOf(load.data);
  int64_t width = widthOf(load), bytes = width * load.bytes();
  SharedAddresses addresses(b, tile, layout);
  Value anyApart = b.boolean(false);
  SmallVector<Vector> vectors;
  forEachVector(b, load, width, [&](const Vector &vector) {
    vectors.push_back(vector);
    if (vector.head)
      anyApart =
          b.bitOr(anyApart, b.compare(arith::CmpIPredicate::ne, vector.head, vector.address));
  });
  auto forEachOwn = [&](function_ref<void(const Vector &, Value)> copy) {
    for (const Vector &vector : vectors) {
      Value to = addresses.at(vector.offset);
      b.when(b.bitAnd(b.isFirstReplica(layout), b.isInside(layout, vector.offset, load.shape())),
             [&] { copy(vector, to); });
    }
  };
  forEachOwn([&](const Vector &vector, Value to) {
    // What is not read is filled with zeros. Only a copy of 16 bytes can pass by the L1 cache.
    Value size = b.select(vector.enabled, b.i32(bytes), 0);
    bool inL1 = bytes < 16 || load.cache == CacheMode::CA;
    if (Value policy = policyOf(b, load))
      b.make<PtxCopyOp>(to, vector.address, size, policy, bytes, inL1);
    else
      b.make<NVVM::CpAsyncOp>(
          b.sharedPointer(to), buildPointer(b, vector.address, 1), bytes,
          inL1 ? NVVM::LoadCacheModifierKind::CA : NVVM::LoadCacheModifierKind::CG, size);
  });
  b.when(anyApart, [&] {
    b.make<NVVM::CpAsyncCommitGroupOp>();
    b.make<NVVM::CpAsyncWaitGroupOp>(0);
    forEachOwn([&](const Vector &vector, Value to) {
      Type word = b.wordTypes(tile.element, 1)[0];
      // Most vectors share this distance. Pinning it keeps LLVM from holding every head's address.
      Value distance = b.sub(vector.head, vector.address);
      Registers halves = pin(
          b, {b.resize(distance, b.getI32Type()), b.resize(b.shr(distance, 32), b.getI32Type())});
      distance = b.bitOr(b.resize(halves[0], b.getI64Type(), false),
                         b.shl(b.resize(halves[1], b.getI64Type()), 32));
      auto head =
          b.make<PtxLoadOp>(word, b.add(vector.address, distance), vector.enabled, b.zero(word));
      head.setCache(load.cache);
      b.make<PtxStoreOp>(to, b.boolean(true), head.getResults());
    });
    b.make<NVVM::MembarOp>(NVVM::MemScopeKind::CTA);
  });
}

} // namespace mlir::block
