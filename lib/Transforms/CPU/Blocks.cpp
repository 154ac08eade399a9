// The blocks of a kernel on the host: their buffers, and how their elements are read.
//
// Every shape is static, so one walk in program order can assign the buffers. An op's results take
// spare buffers of their size, or new ones. A buffer is spare again after its block's last read:
//
//     x = load(p)      buffer 0
//     y = exp(x)       buffer 1; 0 is spare
//     z = y + y[0]     buffer 0; 1 is spare

#include "lib/Transforms/CPU/Loops.h"

namespace mlir::block {

Value LoopBuilder::allocate(int64_t bytes) {
  constexpr int64_t kCacheLine = 64;
  bytes = llvm::alignTo(bytes, kCacheLine);
  if (!spare[bytes].empty())
    return spare[bytes].pop_back_val();
  InsertionGuard guard(*this);
  setInsertionPointToStart(entry);
  Value buffer =
      make<LLVM::AllocaOp>(getType<LLVM::LLVMPointerType>(), getI8Type(), i64(bytes), kCacheLine);
  stackBytes += sizes[buffer] = bytes;
  return buffer;
}

Memory LoopBuilder::packedAt(Value base, ArrayRef<int64_t> shape, Type element, int innermost) {
  Memory memory{base, SmallVector<int64_t>(shape), SmallVector<Value>(shape.size()), element};
  int64_t stride = innermost < 0 ? 1 : shape[innermost];
  for (int axis = shape.size() - 1; axis >= 0; --axis)
    memory.strides[axis] =
        index(axis == innermost ? 1 : std::exchange(stride, stride * shape[axis]));
  return memory;
}

Memory LoopBuilder::temporary(ArrayRef<int64_t> shape, Type element, int innermost) {
  temporaries.push_back(allocate(llvm::product_of(shape) * elementBytes(storedType(element))));
  return packedAt(temporaries.back(), shape, element, innermost);
}

Memory LoopBuilder::define(Value block, int innermost) {
  Memory memory = temporary(shapeOf(block), getElementTypeOrSelf(block), innermost);
  owned[block] = temporaries.pop_back_val();
  return memories[block] = memory;
}

Memory LoopBuilder::defineOver(Value block) {
  Value carried = placement.overwrittenBy(block);
  Memory memory = carried ? *memoryOf(carried) : define(block);
  return memories[block] = memory;
}

void LoopBuilder::releaseTemporaries() {
  for (Value buffer : std::exchange(temporaries, {}))
    release(buffer);
  turned.clear();
}

const Memory *LoopBuilder::memoryOf(Value block) {
  auto found = memories.find(block);
  return found == memories.end() ? nullptr : &found->second;
}

bool LoopBuilder::isRowMajor(const Memory &memory) {
  for (auto [extent, stride, wanted] :
       llvm::zip(memory.shape, memory.strides, computeStrides(memory.shape)))
    if (extent > 1 && constantOf(stride) != wanted)
      return false;
  return true;
}

Lanes LoopBuilder::elementsOf(Value value, const Point &at) {
  if (!isTensor(value))
    return scalars.lookup(value);
  if (linalg::GenericOp op = placement.deferred(value))
    return evaluate(op, at)[0];
  if (placement.isReadThrough(value)) {
    auto collapse = value.getDefiningOp<tensor::CollapseShapeOp>();
    ArrayRef<int64_t> shape = shapeOf(collapse.getSrc());
    Point there(shape.size());
    for (auto [coordinate, axes] : llvm::zip(at, collapse.getReassociationIndices())) {
      Lanes rest = coordinate;
      for (int64_t axis : llvm::reverse(ArrayRef(axes).drop_front())) {
        Value whole = rest.isUniform() ? rest.value : spread(rest);
        there[axis] = urem(whole, shape[axis]);
        rest = udiv(whole, shape[axis]);
      }
      there[axes.front()] = rest;
    }
    return elementsOf(collapse.getSrc(), there);
  }
  if (clipped.contains(value))
    return readClipped(value, at);
  auto copy = turned.find(value);
  bool suits = copy != turned.end() && !at[copy->second.contiguousAxis()].isUniform();
  return read(suits ? copy->second : *memoryOf(value), at);
}

/// The lanes run along the tile's contiguous axis.
Value LoopBuilder::readClipped(Value block, const Point &at) {
  auto &[limits, other] = clipped[block];
  const Memory &tile = *memoryOf(block);
  int along = tile.contiguousAxis();
  Value inside = sub(limits[along], at[along].value);
  for (int axis = 0; axis < int(at.size()); ++axis)
    if (axis != along)
      inside = select(less(at[axis].value, limits[axis]), inside, 0);
  Value mask = less(resize(spread(consecutive(index(0))), getI32Type()),
                    spread(resize(inside, getI32Type())));
  return load(tile.element, pointerTo(tile, at), mask, spread(other));
}

void LoopBuilder::setElements(Value result, const Point &at, Value elements) {
  if (isTensor(result))
    write(elements, *memoryOf(result), at);
  else
    scalars.map(result, elements);
}

SmallVector<Lanes> LoopBuilder::evaluate(linalg::GenericOp op, const Point &at) {
  SmallVector<Lanes> arguments;
  for (OpOperand *input : op.getDpsInputOperands()) {
    Point there;
    for (int loop : loopsOf(op.getMatchingIndexingMap(input)))
      there.push_back(loop < 0 ? index(0) : at[loop]);
    arguments.push_back(elementsOf(input->get(), there));
  }
  return inlineBody(*op.getBody(), arguments, at);
}

SmallVector<Lanes> LoopBuilder::inlineBody(Block &body, ArrayRef<Lanes> arguments,
                                           const Point &at) {
  DenseMap<Value, Lanes> known;
  auto bind = [&](ValueRange values, ArrayRef<Lanes> results) {
    for (auto [value, result] : llvm::zip(values, results))
      known[value] = result;
  };
  auto lookup = [&](Value value) -> Lanes {
    return known.contains(value) ? known[value] : scalars.lookup(value);
  };
  bind(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator()) {
    if (auto coordinate = dyn_cast<linalg::IndexOp>(op))
      bind(op.getResults(), at[coordinate.getDim()]);
    else if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      bind(op.getResults(),
           elementsOf(extract.getTensor(), llvm::map_to_vector<3>(extract.getIndices(), lookup)));
    else
      bind(op.getResults(), apply(op, lookup));
  }
  return llvm::map_to_vector<2>(body.getTerminator()->getOperands(), lookup);
}

void LoopBuilder::lineUp(Value block, int axis) {
  if (!block || !isTensor(block) || axis < 0)
    return;
  if (linalg::GenericOp op = placement.deferred(block))
    return lineUpInputs(op, axis);
  if (placement.isReadThrough(block)) {
    Value source = block.getDefiningOp()->getOperand(0);
    bool isAlongRows = axis == int(shapeOf(block).size()) - 1;
    return lineUp(source, isAlongRows ? shapeOf(source).size() - 1 : -1);
  }
  const Memory &memory = *memoryOf(block);
  if (!turned.contains(block) && canTranspose(memory, axis))
    transpose(memory, turned[block] = temporary(memory.shape, memory.element, axis));
}

void LoopBuilder::lineUpInputs(linalg::GenericOp op, int axis) {
  for (OpOperand *input : op.getDpsInputOperands())
    for (auto [own, loop] : llvm::enumerate(loopsOf(op.getMatchingIndexingMap(input))))
      if (loop >= 0 && loop == axis)
        lineUp(input->get(), own);
}

Lanes LoopBuilder::widen(const Lanes &values, Type element) {
  if (getElementTypeOrSelf(values.value) == element)
    return values;
  Value narrow = spread(values);
  return isa<FloatType>(element) ? value<arith::ExtFOp>(shapedLike(narrow, element), narrow)
                                 : resize(narrow, element);
}

void LoopBuilder::copy(Value block, const Memory &target) {
  const Memory *source = memoryOf(block);
  if (source && source->element == target.element && canTranspose(*source, target.contiguousAxis()))
    return transpose(*source, target);
  lineUp(block, target.contiguousAxis());
  forEachInOrder(target.shape, [&](const Point &at) {
    write(widen(elementsOf(block, at), target.element), target, at);
  });
}

Memory LoopBuilder::copyWhen(Value condition, function_ref<void()> fill, Memory copy,
                             const Memory &original) {
  auto describe = [](const Memory &memory) {
    SmallVector<Value> values(memory.strides);
    values.push_back(memory.base);
    return values;
  };
  auto filled = [&] {
    fill();
    return describe(copy);
  };
  int axis = original.contiguousAxis();
  SmallVector<Value> chosen = whenElse(condition, filled, describe(original));
  copy.base = chosen.pop_back_val();
  chosen[axis] = copy.strides[axis];
  copy.strides = chosen;
  return copy;
}

void LoopBuilder::assign(ValueRange blocks, ArrayRef<Memory> targets) {
  auto isInTarget = [&](Value block) {
    Value base = memoryOf(block)->base;
    return llvm::any_of(targets, [&](const Memory &target) { return target.base == base; });
  };
  std::vector<std::pair<Memory, Memory>> postponed;
  SmallVector<std::pair<Value, Memory>> direct;
  for (auto [block, target] : llvm::zip(blocks, targets)) {
    if (memoryOf(block) && memoryOf(block)->base == target.base && isRowMajor(*memoryOf(block)))
      continue;
    if (!placement.reads(block, isInTarget)) {
      direct.emplace_back(block, target);
      continue;
    }
    postponed.emplace_back(temporary(target.shape, target.element), target);
    copy(block, postponed.back().first);
  }
  for (auto &[block, target] : direct)
    copy(block, target);
  for (auto &pair : postponed)
    forEachInOrder(pair.first.shape,
                   [&](const Point &at) { write(read(pair.first, at), pair.second, at); });
  releaseTemporaries();
}

} // namespace mlir::block
