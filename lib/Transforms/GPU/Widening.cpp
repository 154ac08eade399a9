// Chooses the instances that run as one: consecutive iterations, or neighbouring programs.

#include "lib/Analysis/Slice.h"
#include "lib/Transforms/GPU/Merging.h"
#include "lib/Transforms/GPU/UnevenLoops.h"

namespace mlir::block {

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

namespace {

/// Works out the keys of any program in this one's row.
class Keys {
public:
  Keys(ScalarBuilder &b, func::FuncOp kernel, const Instances &instances)
      : b(b), keys(instances.agreement.keys), place(instances.steps.front().first), slice(kernel),
        body(llvm::make_pointer_range(kernel.front())) {
    for (Operation *key : keys)
      for (Value result : key->getResults())
        slice.add(result);
  }

  SmallVector<Value> at(Value other) {
    IRMapping mapping;
    mapping.map(place, other);
    return build(body, mapping);
  }

  Value areEqual(ValueRange these, ValueRange those) {
    Value equal = b.boolean(true);
    for (auto [one, other] : llvm::zip(these, those))
      equal = b.bitAnd(equal, b.equal(one, other));
    return equal;
  }

private:
  SmallVector<Value> build(ArrayRef<Operation *> ops, IRMapping &mapping) {
    SmallVector<Value> found;
    for (Operation *op : ops) {
      if (llvm::any_of(keys, [&](Operation *key) { return op->isProperAncestor(key); }))
        found.append(buildInBranch(cast<scf::IfOp>(op), mapping));
      else if (op != place.getDefiningOp())
        slice.clone(*op, b, mapping);
      if (keys.contains(op))
        for (Value result : op->getResults())
          found.push_back(mapping.lookup(result));
    }
    return found;
  }

  /// The keys in an arm are zero for programs that do not take it.
  SmallVector<Value> buildInBranch(scf::IfOp branch, IRMapping &mapping) {
    Value condition = mapping.lookupOrDefault(branch.getCondition());
    SmallVector<Value> found;
    for (Region &arm : branch->getRegions()) {
      SmallVector<Value> zeros;
      arm.walk([&](Operation *op) {
        for (Type type : keys.contains(op) ? TypeRange(op->getResults()) : TypeRange())
          zeros.push_back(b.zero(type));
      });
      auto inArm = [&] {
        return build(llvm::to_vector(llvm::make_pointer_range(arm.front())), mapping);
      };
      if (!zeros.empty())
        found.append(b.whenElse(b.bitXor(condition, int(arm.getRegionNumber())), inArm, zeros));
    }
    return found;
  }

  ScalarBuilder &b;
  const SetVector<Operation *> &keys;
  Value place;
  Slice slice;
  SmallVector<Operation *> body;
};

} // namespace

/// A row is cut into groups of `count`, and again wherever the keys change.
void widenPrograms(func::FuncOp kernel, const Instances &instances, int64_t count) {
  Value place = instances.steps.front().first;
  auto remainder = place.getDefiningOp<arith::RemSIOp>();
  Block &body = kernel.front();
  Operation *rest = place.getDefiningOp()->getNextNode();
  ScalarBuilder b(rest);
  b.setLoc(place.getLoc());
  Keys keys(b, kernel, instances);
  Value left = b.sub(b.make<NumProgramsOp>(0), remainder ? remainder.getLhs() : place);
  Value inGroup = b.urem(place, count), leads = b.equal(inGroup, 0);
  if (remainder) {
    // Without a positive length there are no rows, and each program runs by itself.
    left = b.min(left, b.sub(b.max(remainder.getRhs(), 0), place));
    leads = b.bitOr(leads, b.less(remainder.getRhs(), 1));
  }
  SmallVector<Value> own = keys.at(place);
  auto differs = [&] { return b.bitXor(keys.areEqual(own, keys.at(b.sub(place, 1))), 1); };
  if (!own.empty())
    leads = b.whenElse(b.bitXor(leads, 1), differs, b.boolean(true));

  auto guard = b.make<scf::IfOp>(leads, /*withElseRegion=*/false);
  b.setInsertionPointToStart(guard.thenBlock());
  Value active = b.clamp(left, 1, count);
  if (!own.empty()) {
    Value most = b.min(active, b.sub(b.i32(count), inGroup));
    auto loop = b.make<scf::ForOp>(b.i32(1), most, b.i32(1), b.i32(1));
    OpBuilder::InsertionGuard outside(b);
    b.setInsertionPointToStart(loop.getBody());
    Value number = loop.getInductionVar(), agreeing = loop.getRegionIterArg(0);
    Value joins =
        b.bitAnd(b.equal(agreeing, number), keys.areEqual(own, keys.at(b.add(place, number))));
    b.make<scf::YieldOp>(b.select(joins, b.add(number, 1), agreeing));
    active = loop.getResult(0);
  }
  Widener widener(b, instances, count, active);
  guard.thenBlock()->getOperations().splice(b.getInsertionPoint(), body.getOperations(),
                                            rest->getIterator(), std::prev(body.end()));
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
  for (const UnevenLoop &uneven : instances.agreement.loops)
    cutUnevenLoop(b, widener, uneven);
}

} // namespace mlir::block
