#include "lib/Analysis/Slice.h"

namespace mlir::block {

void Slice::add(Operation *op) {
  require(op);
  while (followed < values.size())
    follow(values[followed++]);
}

void Slice::require(Operation *op) {
  if (!scope->isProperAncestor(op) || !ops.insert(op))
    return;
  require(op->getParentOp());
  auto loop = dyn_cast<scf::ForOp>(op);
  values.insert_range(op->getOperands().drop_back(loop ? loop.getNumResults() : 0));
  if (!isa<scf::ForOp, scf::IfOp>(op))
    getUsedValuesDefinedAbove(op->getRegions(), values);
}

void Slice::follow(Value value) {
  auto result = dyn_cast<OpResult>(value);
  Operation *owner = result ? result.getOwner() : value.getParentBlock()->getParentOp();
  if (!scope->isAncestor(owner))
    return;
  require(owner);
  if (auto branch = dyn_cast<scf::IfOp>(owner))
    for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()})
      values.insert(yield.getOperand(result.getResultNumber()));
  auto loop = dyn_cast<scf::ForOp>(owner);
  if (!loop || value == loop.getInductionVar())
    return;
  BlockArgument carried =
      result ? loop.getTiedLoopRegionIterArg(result) : cast<BlockArgument>(value);
  values.insert(loop.getTiedLoopResult(carried));
  values.insert(loop.getTiedLoopInit(carried)->get());
  values.insert(loop.getTiedLoopYieldedValue(carried)->get());
}

/// The copies of those candidates whose counterpart among `results` is in the slice.
SmallVector<Value> Slice::keep(ValueRange candidates, ValueRange results,
                               IRMapping &mapping) const {
  SmallVector<Value> kept;
  for (auto [candidate, result] : llvm::zip(candidates, results))
    if (contains(result))
      kept.push_back(mapping.lookupOrDefault(candidate));
  return kept;
}

void Slice::clone(Block &block, ImplicitLocOpBuilder &b, IRMapping &mapping) const {
  for (Operation &op : block.without_terminator()) {
    if (!ops.contains(&op))
      continue;
    if (!isa<scf::ForOp, scf::IfOp>(op)) {
      b.clone(op, mapping);
      continue;
    }
    IRMapping identity;
    SmallVector<Value> results = keep(op.getResults(), op.getResults(), identity);
    auto copyOf = [&](Value value) { return mapping.lookupOrDefault(value); };
    Operation *copy;
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      auto smaller = scf::ForOp::create(
          b, op.getLoc(), copyOf(loop.getLowerBound()), copyOf(loop.getUpperBound()),
          copyOf(loop.getStep()), keep(loop.getInitArgs(), op.getResults(), mapping),
          [](OpBuilder &, Location, Value, ValueRange) {}, loop.getUnsignedCmp());
      mapping.map(loop.getInductionVar(), smaller.getInductionVar());
      mapping.map(keep(loop.getRegionIterArgs(), op.getResults(), identity),
                  smaller.getRegionIterArgs());
      copy = smaller;
    } else {
      copy = scf::IfOp::create(b, op.getLoc(), ValueRange(results).getTypes(),
                               copyOf(op.getOperand(0)), true, !op.getRegion(1).empty());
    }
    copy->setDiscardableAttrs(op.getDiscardableAttrDictionary());
    mapping.map(results, copy->getResults());
    for (auto [from, to] : llvm::zip(op.getRegions(), copy->getRegions())) {
      if (from.empty())
        continue;
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToEnd(&to.front());
      clone(from.front(), b, mapping);
      scf::YieldOp::create(b, keep(from.front().back().getOperands(), op.getResults(), mapping));
    }
  }
}

} // namespace mlir::block
