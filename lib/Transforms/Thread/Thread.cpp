#include "lib/Transforms/Thread/Thread.h"

#include "lib/Analysis/Dependence.h"
#include "lib/Analysis/Extracts.h"
#include "lib/Transforms/Thread/Arms.h"

namespace mlir::block {

Value Thread::element(Value value, int64_t number) {
  return isTensor(value) ? registers[value][number] : scalars.lookup(value);
}

void Thread::define(Value value, Registers elements) {
  if (isTensor(value))
    registers[value] = std::move(elements);
  else
    scalars.map(value, elements[0]);
}

/// A scalar is a block of rank 0 that every thread holds.
Spread Thread::spreadOf(Value value) {
  if (isTensor(value))
    return {layoutOf(value), Shape(shapeOf(value))};
  return {{{}, {{kWarpSize, 0, -1}}, {{warps, 0, -1}}}, {}};
}

bool Thread::hasNoSigns(Operation *division) {
  return constantOf(division->getOperand(1)) > 0 && ranges.isNonnegative(division->getOperand(0));
}

/// LLVM cannot tell the sign of a thread's coordinates. Without one, the remainder of
/// `step * 32 + i` by 16 is the same in every step.
Value Thread::divideUnsigned(Operation *op) {
  Value dividend = scalars.lookup(op->getOperand(0)), divisor = scalars.lookup(op->getOperand(1));
  return isa<arith::DivSIOp>(op) ? udiv(dividend, divisor) : urem(dividend, divisor);
}

void Thread::inlineUpTo(Operation *end, ValueRange arguments, ArrayRef<Value> at) {
  Block &body = *end->getBlock();
  scalars.map(body.getArguments(), arguments);
  for (Operation &op : llvm::make_range(body.begin(), end->getIterator())) {
    setLoc(op.getLoc());
    if (Value known = fetched.lookup(&op); fetched.erase(&op))
      scalars.map(op.getResult(0), known);
    else if (auto coordinate = dyn_cast<linalg::IndexOp>(op))
      scalars.map(coordinate.getResult(), at[coordinate.getDim()]);
    else if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      lowerExtract(extract);
    else if (isa<arith::DivSIOp, arith::RemSIOp>(op) && hasNoSigns(&op))
      scalars.map(op.getResult(0), divideUnsigned(&op));
    else
      scalars.map(op.getResults(), simplify(clone(op, scalars)));
    // The next element's copy of a loop needs arguments of its own.
    if (op.getNumRegions() > 0)
      op.walk([&](Block *inner) {
        for (Value argument : inner->getArguments())
          scalars.erase(argument);
      });
  }
}

SmallVector<Value> Thread::inlineBody(Block &body, ValueRange arguments, ArrayRef<Value> at) {
  inlineUpTo(body.getTerminator(), arguments, at);
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return scalars.lookup(value); });
}

void Thread::stageForExtraction(ArrayRef<Value> blocks) {
  for (Value block : blocks) {
    Type type = getElementTypeOrSelf(block);
    extractable[block] =
        stage(*this, SharedTile::rowMajor(shapeOf(block), type), layoutOf(block), registers[block],
              "a " + describeBlock(shapeOf(block), type) + " block that is indexed");
  }
  for (Value block : blocks)
    touch(extractable[block].buffer, false);
}

void Thread::lowerExtract(tensor::ExtractOp op) {
  const SharedTile &tile = extractable[op.getTensor()];
  auto at = llvm::map_to_vector(op.getIndices(),
                                [&](Value i) { return resize(scalars.lookup(i), getI32Type()); });
  // Padding asks for elements beyond the block.
  Value offset = binary<arith::MinUIOp>(tile.linear(*this, at), tile.size - tile.bytes());
  Type word = wordTypes(tile.element, 1)[0];
  auto load = make<PtxLoadOp>(word, add(tile.base, offset), boolean(true), zero(word));
  scalars.map(op.getResult(), unpack(load.getResults(), tile.element)[0]);
}

void Thread::lowerItem(tensor::ExtractOp op) {
  Value block = op.getTensor();
  auto isWhole = [&](int axis) { return layoutOf(block).span(axis) == 1; };
  if (llvm::all_of(llvm::seq(shapeOf(block).size()), isWhole))
    return scalars.map(op.getResult(), element(block, 0));
  stageForExtraction(block);
  lowerExtract(op);
}

void Thread::lowerMap(linalg::GenericOp op) {
  auto [layout, shape] = spreadOf(op.getResult(0));
  SetVector<Value> staged;
  llvm::MapVector<tensor::ExtractOp, SmallVector<FixedRead::Place>> withinWarps;
  op.walk([&, &layout = layout](tensor::ExtractOp extract) {
    auto read = FixedRead::of(extract);
    if (auto places = read ? read->places(layoutOf(extract.getTensor()), layout) : std::nullopt)
      withinWarps[extract] = *places;
    else
      staged.insert(extract.getTensor());
  });
  stageForExtraction(staged.getArrayRef());
  auto loops = llvm::map_to_vector(op.getIndexingMapsArray(), loopsOf);
  SmallVector<Value> start;
  if (op.hasIndexSemantics())
    for (size_t axis = 0; axis < shape.size(); ++axis)
      start.push_back(offsetOf(layout, axis));
  auto inputsAt = [&](ShapeRef offset) {
    SmallVector<Value> inputs;
    for (auto [input, read] : llvm::zip(op.getInputs(), loops)) {
      Shape theirs =
          llvm::map_to_vector(read, [&](int loop) { return loop < 0 ? 0 : offset[loop]; });
      inputs.push_back(element(input, *layoutOf(input).registerAt(theirs)));
    }
    return inputs;
  };
  auto coordinatesAt = [&](ShapeRef offset) {
    SmallVector<Value> at;
    for (auto [first, more] : llvm::zip(start, offset))
      at.push_back(resize(add(first, more), getIndexType()));
    return at;
  };

  Operation *call = callWithArms(op);
  Registers called;
  if (call) {
    forEachRegister(layout, shape.size(), [&](Shape offset) {
      inlineUpTo(call, inputsAt(offset), coordinatesAt(offset));
      called.push_back(scalars.lookup(call->getOperand(0)));
    });
    called = callInOneArm(*this, call, called);
  }
  SmallVector<Registers> results(op.getNumResults());
  forEachRegister(layout, shape.size(), [&](Shape offset) {
    size_t done = results[0].size();
    if (call)
      fetched[call] = called[done];
    for (auto &[extract, places] : withinWarps) {
      auto [number, laneMask] = places[done];
      Value found = element(extract.getTensor(), number);
      fetched[extract] = laneMask ? shuffle(found, laneMask) : found;
    }
    SmallVector<Value> values = inlineBody(*op.getBody(), inputsAt(offset), coordinatesAt(offset));
    for (auto [result, value] : llvm::zip(results, values))
      result.push_back(value);
  });
  for (auto [result, elements] : llvm::zip(op.getResults(), results))
    define(result, elements);
}

void Thread::touchGlobal(Operation *op, IntegerAttr pattern, bool byTma) {
  Footprint footprint = Footprint::of(op);
  if (inProducer || footprint.isEmpty())
    return;
  // One thread's fence covers the others' accesses only with a barrier between them.
  bool isOneArray = footprint.array && !footprint.orders;
  make<TouchOp>(Value(), isOneArray ? getI64IntegerAttr(*footprint.array) : nullptr,
                footprint.writes || footprint.orders, byTma, pattern);
}

Registers Thread::shareWithReplicas(const Registers &values, Value block, const Twine &purpose) {
  Spread spread = spreadOf(block);
  if (constantOf(isFirstReplica(spread.layout)))
    return values;
  SharedTile tile = SharedTile::rowMajor(spread.shape.empty() ? Shape{1} : spread.shape,
                                         getElementTypeOrSelf(block));
  tile = stage(*this, tile, spread.layout, values, purpose);
  touch(tile.buffer, false);
  return loadShared(*this, tile, spread.layout);
}

} // namespace mlir::block
