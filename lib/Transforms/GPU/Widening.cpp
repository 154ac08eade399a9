// Runs several iterations or programs as one, on wider blocks. lib/Analysis/Instances.h finds them.
// Each wide op is built beside its original, which is left for dead-code removal.
//
// The last group of instances may not be full. Its spare ones repeat the last real one, so whatever
// they load by themselves is safe to load. The wide accesses leave them out.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Origins.h"
#include "lib/Transforms/GPU/Merging.h"
#include "lib/Transforms/Linalg/Maps.h"

namespace mlir::block {
namespace {

class Widener {
public:
  /// `active` is the number of real instances. The copies of the seeds are built where `b` stands.
  Widener(ScalarBuilder &b, const Instances &instances, int64_t count, Value active)
      : b(b), instances(instances), count(count), active(active), copies(count) {
    for (int64_t number = 1; number < count; ++number) {
      Value ahead = b.min(b.sub(active, 1), number);
      for (auto [seed, step] : instances.steps) {
        Value steps = b.resize(ahead, seed.getType());
        copies[number].map(seed, b.add(seed, step ? b.mul(steps, step) : steps));
      }
    }
  }

  /// One instance's own copy of a scalar or a vector.
  Value copyOf(Value value, int64_t number) {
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

  Value widen(Value block, int axis) {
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

  Operation *widenOp(Operation *op, int axis) {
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
    if (auto access = Access::of(copy))
      leaveOutSpares(*access, axis);
    return copy;
  }

  /// A block with zeros in the place of the spare instances.
  Value withZeros(Value block, int axis) {
    auto load = loadOf(block);
    if (load && (!load->other || isZeros(load->other)))
      return block;
    moveAfter(block);
    auto choose = [&](ValueRange in) {
      return SmallVector<Value>{b.select(isReal(block, axis), in[0], b.zero(in[0].getType()))};
    };
    return buildMap(b, block.getType(), block, {}, choose).getResult(0);
  }

private:
  RankedTensorType widerType(Value block, int axis) const {
    SmallVector<int64_t> shape(shapeOf(block));
    shape[axis] *= count;
    return RankedTensorType::get(shape, getElementTypeOrSelf(block));
  }

  void moveAfter(Value value) {
    b.setInsertionPointAfterValue(value);
    b.setLoc(value.getLoc());
  }

  /// Within a map over a wide block, whether the element belongs to a real instance.
  Value isReal(Value block, int axis) {
    Value coordinate = b.resize(b.make<linalg::IndexOp>(axis), b.getI32Type());
    return b.less(b.udiv(coordinate, shapeOf(block)[axis] / count), active);
  }

  /// A block that all instances share.
  Value repeat(Value block, int axis) {
    moveAfter(block);
    SmallVector<int64_t> shape(shapeOf(block));
    shape.insert(shape.begin() + axis, count);
    SmallVector<AffineExpr> at;
    for (int loop = 0; loop < int(shape.size()); ++loop)
      if (loop != axis)
        at.push_back(b.getAffineDimExpr(loop));
    Value all = buildView(b, RankedTensorType::get(shape, getElementTypeOrSelf(block)), block, at);
    return b.make<ConvertOp>(widerType(block, axis), all);
  }

  /// The ports of a loop or a branch change their types in place.
  Value widenPorts(Value port, int axis) {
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

  void leaveOutSpares(const Access &access, int axis) {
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
    auto narrow = [&](ValueRange in) {
      Value real = isReal(access.data, axis);
      return SmallVector<Value>{in.empty() ? real : b.bitAnd(real, in[0])};
    };
    Value mask = buildMap(b, getMaskType(access.data.getType()),
                          access.mask ? ValueRange(access.mask) : ValueRange(), {}, narrow)
                     .getResult(0);
    TypeSwitch<Operation *>(access.op).Case<LoadOp, StoreOp, AtomicOp>(
        [&](auto op) { op.getMaskMutable().assign(mask); });
  }

  /// What lacks the axis and differs between instances is read for each, and chosen by coordinate.
  Operation *widenMap(linalg::GenericOp op, int axis, ValueRange operands, ArrayRef<int> along) {
    SmallVector<Value> inputs;
    SmallVector<AffineMap> maps;
    auto copiesOf = [&](Value value) {
      return llvm::map_to_vector(llvm::seq(instances.varies(value) ? count : 1),
                                 [&](int64_t number) { return copyOf(value, number); });
    };
    SmallVector<size_t> sizes;
    for (auto [input, own, map] :
         llvm::zip(operands.drop_back(), along, op.getIndexingMapsArray())) {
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
      auto choose = [&](ValueRange options) {
        Value chosen = options.back();
        for (int64_t number = options.size() - 2; number >= 0; --number)
          chosen = b.select(b.less(b.resize(coordinate, b.getI32Type()), (number + 1) * extent),
                            options[number], chosen);
        return chosen;
      };
      IRMapping mapping;
      for (auto [argument, size] : llvm::zip(op.getRegionInputArgs(), sizes)) {
        mapping.map(argument, choose(elements.take_front(size)));
        elements = elements.drop_front(size);
      }
      for (auto &[scalar, all] : captured)
        mapping.map(scalar, choose(all));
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

  ScalarBuilder &b;
  const Instances &instances;
  int64_t count;
  Value active;
  SmallVector<IRMapping> copies;
  DenseMap<std::pair<Value, int>, Value> wide;
};

} // namespace

void widenIterations(scf::ForOp loop, const Instances &instances, int64_t count) {
  ScalarBuilder b(&loop.getBody()->front());
  int64_t step = *constantOf(loop.getStep());
  Value left = b.sub(loop.getUpperBound(), loop.getInductionVar()), active = b.i32(count);
  auto trips = loop.getStaticTripCount();
  if (!trips || trips->urem(count) != 0) {
    Value after = b.udiv(b.binary<arith::MinUIOp>(b.sub(left, 1), (count - 1) * step), step);
    active = b.add(b.resize(after, b.getI32Type()), 1);
  }
  Widener widener(b, instances, count, active);
  for (Operation *dot : llvm::make_first_range(instances.sinks))
    for (auto [number, axis] : llvm::enumerate(contractedAxes(cast<linalg::ContractOp>(dot))))
      dot->setOperand(number,
                      widener.withZeros(widener.widen(dot->getOperand(number), axis), axis));

  for (auto [seed, increase] : instances.steps) {
    b.setInsertionPoint(loop);
    Value longer = b.mul(increase, count);
    b.setInsertionPoint(loop.getBody()->getTerminator());
    if (seed == loop.getInductionVar())
      loop.setStep(longer);
    else
      loop.getTiedLoopYieldedValue(cast<BlockArgument>(seed))->set(b.add(seed, longer));
  }
}

void widenPrograms(func::FuncOp kernel, const Instances &instances, int64_t count) {
  Value place = instances.steps.front().first;
  auto remainder = place.getDefiningOp<arith::RemSIOp>();
  ScalarBuilder b(place.getDefiningOp());
  b.setInsertionPointAfterValue(place);
  Value left = b.sub(b.make<NumProgramsOp>(0), remainder ? remainder.getLhs() : place);
  Value leads = b.equal(b.urem(place, count), 0);
  if (remainder) {
    // Without a positive length there are no rows, and each program runs by itself.
    left = b.min(left, b.sub(b.max(remainder.getRhs(), 0), place));
    leads = b.bitOr(leads, b.less(remainder.getRhs(), 1));
  }
  Value active = b.clamp(left, 1, count);
  Block &body = kernel.front();
  auto guard = b.make<scf::IfOp>(leads, /*withElseRegion=*/false);
  guard.thenBlock()->getOperations().splice(guard.thenBlock()->begin(), body.getOperations(),
                                            std::next(guard->getIterator()), std::prev(body.end()));
  b.setInsertionPoint(guard);
  Widener widener(b, instances, count, active);
  kernel.walk([&](LLVM::ExpectOp test) {
    ScalarBuilder before(test);
    Value one = test.getVal(), all = one;
    for (int64_t number = 1; number < count; ++number)
      all = before.bitAnd(all, widener.copyOf(one, number));
    test.getValMutable().set(all);
  });
  for (auto [store, axis] : instances.sinks)
    widener.widenOp(store, axis);
  for (Operation *store : llvm::make_first_range(instances.sinks))
    store->erase();
}

} // namespace mlir::block
