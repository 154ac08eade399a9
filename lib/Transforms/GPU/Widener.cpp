#include "lib/Transforms/GPU/Widener.h"

#include "lib/Analysis/Origins.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/Linalg/Maps.h"

namespace mlir::block {

Widener::Widener(ScalarBuilder &b, const Instances &instances, int64_t count, Value active)
    : instances(instances), count(count), b(b), active(active), copies(count) {
  for (int64_t number = 1; number < count; ++number) {
    Value ahead = b.min(b.sub(active, 1), number);
    for (auto [seed, step] : instances.steps) {
      Value steps = b.resize(ahead, seed.getType());
      copies[number].map(seed, b.add(seed, step ? b.mul(steps, step) : steps));
    }
  }
}

Value Widener::copyOf(Value value, int64_t number) {
  if (number == 0 || !instances.varies(value))
    return value;
  if (!copies[number].contains(value)) {
    Operation *op = value.getDefiningOp();
    for (Value input : inputsOf(op))
      copyOf(input, number);
    OpBuilder(op).clone(*op, copies[number]);
  }
  return copies[number].lookup(value);
}

SmallVector<Value> Widener::copiesOf(Value value) {
  return llvm::map_to_vector(llvm::seq(instances.varies(value) ? count : 1),
                             [&](int64_t number) { return copyOf(value, number); });
}

Value Widener::choose(ValueRange options, int axis, int64_t extent) {
  Value chosen = options.back();
  for (int64_t number = options.size() - 2; number >= 0; --number) {
    Value coordinate = b.resize(b.make<linalg::IndexOp>(axis), b.getI32Type());
    chosen = b.select(b.less(coordinate, (number + 1) * extent), options[number], chosen);
  }
  return chosen;
}

Value Widener::widen(Value block, int axis) {
  if (Value known = wide.lookup({block, axis}))
    return known;
  Operation *op = block.getDefiningOp();
  Value result;
  if (isa_and_nonnull<tensor::EmptyOp>(op))
    result = ScalarBuilder(op).make<tensor::EmptyOp>(widerType(block, axis), ValueRange());
  else if (!instances.varies(block) && !indexOnlyProducer(block))
    result = repeat(block, axis);
  else if (!flowsInto(block).empty())
    result = widenPorts(block, axis);
  else
    result = widenOp(op, axis)->getResult(0);
  return wide[{block, axis}] = result;
}

Operation *Widener::widenOp(Operation *op, int axis) {
  SmallVector<Value> operands(op->getOperands());
  SmallVector<int> along = *operandAxes(op, axis);
  auto map = dyn_cast<linalg::GenericOp>(op);
  for (auto [operand, own] : llvm::zip(operands, along))
    operand = own < 0 ? operand : widen(operand, own);
  if (map)
    return widenMap(map, axis, operands, along);
  Operation *copy = OpBuilder(op).clone(*op);
  copy->setOperands(operands);
  for (Value result : copy->getResults())
    result.setType(widerType(result, axis));
  if (isa<linalg::ContractOp>(copy))
    dots.push_back(copy);
  if (auto access = Access::of(copy))
    leaveOutSpares(*access, axis);
  return copy;
}

Value Widener::withZeros(Value block, int axis) {
  auto load = loadOf(block);
  if (load && (!load->other || isZeros(load->other)))
    return block;
  moveAfter(block);
  auto choose = [&](ValueRange in) {
    return SmallVector<Value>{b.select(isReal(block, axis), in[0], b.zero(in[0].getType()))};
  };
  return buildMap(b, block.getType(), block, {}, choose).getResult(0);
}

RankedTensorType Widener::widerType(Value block, int axis) const {
  SmallVector<int64_t> shape(shapeOf(block));
  shape[axis] *= count;
  return RankedTensorType::get(shape, getElementTypeOrSelf(block));
}

void Widener::moveAfter(Value value) {
  b.setInsertionPointAfterValue(value);
  b.setLoc(value.getLoc());
}

/// Within a map over a wide block, whether the element belongs to a real instance.
Value Widener::isReal(Value block, int axis) {
  Value coordinate = b.resize(b.make<linalg::IndexOp>(axis), b.getI32Type());
  return b.less(b.udiv(coordinate, shapeOf(block)[axis] / count), active);
}

/// A block that all instances share.
Value Widener::repeat(Value block, int axis) {
  moveAfter(block);
  SmallVector<int64_t> shape(shapeOf(block));
  shape.insert(shape.begin() + axis, count);
  SmallVector<AffineExpr> at;
  for (int loop = 0; loop < int(shape.size()); ++loop)
    if (loop != axis)
      at.push_back(b.getAffineDimExpr(loop));
  Value all = buildView(b, RankedTensorType::get(shape, getElementTypeOrSelf(block)), block, at);
  RankedTensorType type = widerType(block, axis);
  return chipOf(all.getDefiningOp()).isGpu() ? b.make<ConvertOp>(type, all)
                                             : buildReshape(b, all, type.getShape());
}

/// The ports of a loop or a branch change their types in place.
Value Widener::widenPorts(Value port, int axis) {
  Type type = widerType(port, axis);
  SmallVector<OpOperand *, 2> flows = flowsInto(port);
  for (OpOperand *flow : flows)
    for (Value same : flowsOutOf(*flow)) {
      same.setType(type);
      wide[{same, axis}] = same;
    }
  for (OpOperand *flow : flows)
    flow->set(widen(flow->get(), axis));
  return port;
}

void Widener::leaveOutSpares(const Access &access, int axis) {
  accesses.emplace_back(access.op, axis);
  b.setInsertionPoint(access.op);
  b.setLoc(access.op->getLoc());
  int64_t extent = access.shape()[axis] / count;
  if (access.isTile()) {
    Value limit = access.limits[axis], sum = b.i32(0);
    for (int64_t number = 0; number < count; ++number)
      sum = b.add(
          sum, b.select(b.greater(active, number), b.clamp(copyOf(limit, number), 0, extent), 0));
    TypeSwitch<Operation *>(access.op).Case<LoadTileOp, StoreTileOp>(
        [&](auto tile) { tile.getLimitsMutable()[axis].set(sum); });
    return;
  }
  narrowMask(access, [&] { return isReal(access.data, axis); });
}

void Widener::narrowMask(const Access &access, function_ref<Value()> condition) {
  b.setInsertionPoint(access.op);
  auto narrow = [&](ValueRange in) {
    return SmallVector<Value>{in.empty() ? condition() : b.bitAnd(condition(), in[0])};
  };
  Value mask = buildMap(b, getMaskType(access.data.getType()),
                        access.mask ? ValueRange(access.mask) : ValueRange(), {}, narrow)
                   .getResult(0);
  TypeSwitch<Operation *>(access.op).Case<LoadOp, StoreOp, AtomicOp>(
      [&](auto op) { op.getMaskMutable().assign(mask); });
}

/// What lacks the axis and differs between instances is read for each, and chosen by coordinate.
Operation *Widener::widenMap(linalg::GenericOp op, int axis, ValueRange operands,
                             ArrayRef<int> along) {
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  SmallVector<size_t> sizes;
  for (auto [input, own, map] : llvm::zip(operands.drop_back(), along, op.getIndexingMapsArray())) {
    SmallVector<Value> all = own < 0 ? copiesOf(input) : SmallVector<Value>{input};
    inputs.append(all);
    maps.append(sizes.emplace_back(all.size()), map);
  }
  llvm::MapVector<Value, SmallVector<Value>> captured;
  for (Value input : inputsOf(op))
    if (!isTensor(input))
      captured[input] = copiesOf(input);
  DenseMap<Operation *, Value> extracted;
  for (auto extract : op.getBody()->getOps<tensor::ExtractOp>())
    if (instances.varies(extract.getTensor())) {
      Value block = widen(extract.getTensor(), instances.axisOf(extract.getTensor()));
      extracted[extract] = block;
    }

  b.setInsertionPoint(op);
  b.setLoc(op.getLoc());
  int64_t extent = shapeOf(op.getResult(0))[axis];
  return buildMap(b, widerType(op.getResult(0), axis), inputs, maps, [&](ValueRange elements) {
    Value coordinate = b.make<linalg::IndexOp>(axis);
    IRMapping mapping;
    for (auto [argument, size] : llvm::zip(op.getRegionInputArgs(), sizes)) {
      mapping.map(argument, choose(elements.take_front(size), axis, extent));
      elements = elements.drop_front(size);
    }
    for (auto &[scalar, all] : captured)
      mapping.map(scalar, choose(all, axis, extent));
    for (Operation &inner : op.getBody()->without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(inner); index && int(index.getDim()) == axis) {
        mapping.map(index.getResult(), b.urem(coordinate, extent));
        continue;
      }
      Operation *copy = b.clone(inner, mapping);
      if (Value block = extracted.lookup(&inner)) {
        copy->setOperand(1 + instances.axisOf(inner.getOperand(0)), coordinate);
        copy->setOperand(0, block);
      }
    }
    return SmallVector<Value>{mapping.lookupOrDefault(op.getBody()->back().getOperand(0))};
  });
}

} // namespace mlir::block
