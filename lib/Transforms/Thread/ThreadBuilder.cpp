#include "lib/Transforms/Thread/ThreadBuilder.h"

#include "lib/Transforms/Calls.h"

namespace mlir::block {

unsigned ThreadBuilder::SameOp::getHashValue(const Operation *op) {
  return OperationEquivalence::computeHash(
      const_cast<Operation *>(op), OperationEquivalence::directHashValue,
      OperationEquivalence::ignoreHashValue, OperationEquivalence::IgnoreLocations);
}

bool ThreadBuilder::SameOp::isEqual(const Operation *a, const Operation *b) {
  auto isMarker = [](const Operation *op) {
    return op == getEmptyKey() || op == getTombstoneKey();
  };
  return a == b || (!isMarker(a) && !isMarker(b) &&
                    OperationEquivalence::isEquivalentTo(
                        const_cast<Operation *>(a), const_cast<Operation *>(b),
                        OperationEquivalence::exactValueMatch, nullptr,
                        OperationEquivalence::IgnoreLocations));
}

SmallVector<Value, 1> ThreadBuilder::simplify(Operation *op) {
  if (op->getNumRegions() > 0 || !isMemoryEffectFree(op))
    return op->getResults();
  // A fold may have changed the op in place, or replaced it by older values.
  SmallVector<Value, 1> results = ScalarBuilder::simplify(op);
  if (results.empty() || results[0].getDefiningOp() != op ||
      getInsertionPoint() == getBlock()->begin() || &*std::prev(getInsertionPoint()) != op)
    return results;
  auto [found, isNew] = built.insert(op);
  Operation *twin = *found;
  if (twin == op)
    return results;
  if (twin->getParentRegion()->isAncestor(op->getParentRegion())) {
    op->erase();
    return twin->getResults();
  }
  built.erase(found);
  built.insert(op);
  return results;
}

Value ThreadBuilder::digitOf(const ThreadLayout &layout, Level level, size_t number) {
  const Digits &digits = layout[level];
  int64_t weight = 1;
  for (const Digit &lower : ArrayRef(digits).take_front(number))
    weight *= lower.extent;
  Value rest = udiv(level == Lane ? lane : warp, weight);
  return number + 1 == digits.size() ? rest : urem(rest, digits[number].extent);
}

Value ThreadBuilder::offsetOf(const ThreadLayout &layout, Level level, int axis) {
  Value offset = i32(0);
  for (auto [number, digit] : llvm::enumerate(layout[level]))
    if (digit.axis == axis)
      offset = add(offset, mul(digitOf(layout, level, number), digit.stride));
  return offset;
}

Value ThreadBuilder::isBelow(const ThreadLayout &layout, int axis, int64_t offset, Value limit) {
  auto known = constantOf(limit);
  if (known && (offset >= *known || offset + layout.lastThreadOffset(axis) < *known))
    return boolean(offset < *known);
  return greater(sub(limit, offsetOf(layout, axis)), offset);
}

Value ThreadBuilder::isInside(const ThreadLayout &layout, ShapeRef offset, ShapeRef shape) {
  Value inside = boolean(true);
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (offset[axis] + layout.lastThreadOffset(axis) >= extent)
      inside = bitAnd(inside, isBelow(layout, axis, offset[axis], i32(extent)));
  return inside;
}

Value ThreadBuilder::isFirstReplica(const ThreadLayout &layout) {
  Value first = boolean(true);
  for (Level level : {Lane, Warp})
    for (auto [number, digit] : llvm::enumerate(layout[level]))
      if (digit.replicates())
        first = bitAnd(first, equal(digitOf(layout, level, number), 0));
  return first;
}

SmallVector<Type> ThreadBuilder::wordTypes(Type element, int64_t count) {
  int64_t bytes = elementBytes(element),
          word = std::max(bytes, std::gcd<int64_t>(count * bytes, 4));
  return SmallVector<Type>(count * bytes / word, getIntegerType(8 * word));
}

/// The type in which an element sits in a vector. LLVM converts two floats at once only if it sees
/// them.
static Type laneType(Type element) {
  return element.isF16() || element.isBF16()
             ? element
             : IntegerType::get(element.getContext(), 8 * elementBytes(element));
}

Registers ThreadBuilder::pack(ArrayRef<Value> elements) {
  Type element = elements[0].getType();
  SmallVector<Type> types = wordTypes(element, elements.size());
  size_t each = elements.size() / types.size();
  Registers words;
  for (; !elements.empty(); elements = elements.drop_front(each)) {
    Value whole = origins.lookup(elements[0]).first;
    auto isInPlace = [&](int64_t i) { return origins.lookup(elements[i]) == std::pair(whole, i); };
    if (each == 1) {
      words.push_back(resize(bits(elements[0]), types[0], false));
    } else if (whole && whole.getType() == types[0] &&
               llvm::all_of(llvm::seq<int64_t>(each), isInPlace)) {
      words.push_back(whole);
    } else {
      auto parts = llvm::map_to_vector(elements.take_front(each), [&](Value one) {
        return element == laneType(element) ? one : resize(bits(one), laneType(element), false);
      });
      auto type = VectorType::get(each, laneType(element));
      words.push_back(value<LLVM::BitcastOp>(types[0], value<vector::FromElementsOp>(type, parts)));
    }
  }
  return words;
}

Registers ThreadBuilder::unpack(ValueRange words, Type element) {
  Registers elements;
  auto restore = [&](Value one) {
    return element.isInteger(1) ? resize(one, element) : bitcast(one, element);
  };
  for (Value word : words) {
    int64_t each = elementBytes(word.getType()) / elementBytes(element);
    if (each == 1) {
      elements.push_back(restore(word));
      continue;
    }
    Value parts = value<LLVM::BitcastOp>(VectorType::get(each, laneType(element)), word);
    for (int64_t i = 0; i < each; ++i) {
      elements.push_back(restore(make<vector::ExtractOp>(parts, i)));
      origins[elements.back()] = {word, i};
    }
  }
  return elements;
}

Value ThreadBuilder::shuffle(Value value, Value other, gpu::ShuffleMode mode) {
  Type type = value.getType(), integer = getIntegerType(type.getIntOrFloatBitWidth());
  auto exchange = [&](Value word) {
    return make<gpu::ShuffleOp>(resize(word, getI32Type(), false), other, i32(kWarpSize), mode)
        .getShuffleResult();
  };
  Value theirs = resize(exchange(bits(value)), integer, false);
  if (integer.isInteger(64))
    theirs = bitOr(theirs, shl(resize(exchange(shr(bits(value), 32)), integer, false), 32));
  return bitcast(theirs, type);
}

void ThreadBuilder::inOneLane(function_ref<void()> body) {
  when(make<NVVM::ElectSyncOp>(getI1Type(), Value()), body);
}

void ThreadBuilder::fenceProxy() {
  make<NVVM::FenceProxyOp>(NVVM::ProxyKind::async_shared,
                           getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

Value ThreadBuilder::variable(Value initial) {
  Value cell;
  {
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    cell = make<LLVM::AllocaOp>(getType<LLVM::LLVMPointerType>(), initial.getType(),
                                make<arith::ConstantOp>(getI32IntegerAttr(1)),
                                elementBytes(initial.getType()));
  }
  make<LLVM::StoreOp>(initial, cell);
  return cell;
}

Value ThreadBuilder::sharedPointer(Value address) { return buildPointer(*this, address, 3); }

Value ThreadBuilder::allocateShared(int64_t bytes, int64_t alignment, const Twine &purpose,
                                    bool permanent) {
  // Liveness says nothing of what two roles do at the same time.
  return make<SharedAllocOp>(getI32Type(), bytes, alignment, purpose.str(), permanent || inProducer,
                             nullptr);
}

void ThreadBuilder::touch(Value buffer, bool write) {
  if (buffer)
    make<TouchOp>(buffer, nullptr, write, false, nullptr);
}

} // namespace mlir::block
