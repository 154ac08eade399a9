#include "lib/Analysis/ControlFlow.h"

#include "lib/Analysis/Dependence.h"

namespace mlir::block {

ValueRange controlsOf(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return loop.getConditionOp()->getOperands().take_front();
  return op->getOperands().take_front(isa<scf::ForOp>(op) ? 3 : 1);
}

std::optional<int64_t> staticTripsOf(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  std::optional<APInt> trips = loop ? loop.getStaticTripCount() : std::nullopt;
  return trips ? std::optional<int64_t>(trips->getLimitedValue(INT64_MAX)) : std::nullopt;
}

bool isSeldomRun(Operation *op) {
  for (Region *region = op->getParentRegion(); region; region = region->getParentRegion())
    if (isVersioned(region->getParentOp()) && region->getRegionNumber() == 1)
      return true;
  return false;
}

Operation *ownerOf(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

SmallVector<OpOperand *, 2> flowsInto(Value port) {
  Operation *owner = ownerOf(port);
  auto result = dyn_cast<OpResult>(port);
  auto argument = dyn_cast<BlockArgument>(port);
  if (auto branch = dyn_cast<scf::IfOp>(owner))
    return {&branch.thenYield()->getOpOperand(result.getResultNumber()),
            &branch.elseYield()->getOpOperand(result.getResultNumber())};
  if (auto loop = dyn_cast<scf::ForOp>(owner); loop && port != loop.getInductionVar()) {
    BlockArgument carried = result ? loop.getTiedLoopRegionIterArg(result) : argument;
    return {loop.getTiedLoopInit(carried), loop.getTiedLoopYieldedValue(carried)};
  }
  auto loop = dyn_cast<scf::WhileOp>(owner);
  if (!loop)
    return {};
  unsigned number = result ? result.getResultNumber() : argument.getArgNumber();
  if (argument && argument.getOwner() == loop.getBeforeBody())
    return {&loop->getOpOperand(number), &loop.getYieldOp()->getOpOperand(number)};
  return {&loop.getConditionOp().getArgsMutable()[number]};
}

SmallVector<Value, 2> flowsOutOf(OpOperand &operand) {
  Operation *user = operand.getOwner();
  Operation *owner = isa<scf::YieldOp, scf::ConditionOp>(user) ? user->getParentOp() : user;
  // The operands that flow come last, behind any bounds or condition.
  size_t fromEnd = user->getNumOperands() - operand.getOperandNumber();
  SmallVector<Value, 2> ports;
  auto add = [&](ValueRange candidates) {
    if (fromEnd <= candidates.size())
      ports.push_back(candidates[candidates.size() - fromEnd]);
  };
  if (auto loop = dyn_cast<scf::ForOp>(owner)) {
    add(loop.getRegionIterArgs());
    add(loop.getResults());
  } else if (auto loop = dyn_cast<scf::WhileOp>(owner); loop && isa<scf::ConditionOp>(user)) {
    add(loop.getAfterArguments());
    add(loop.getResults());
  } else if (loop) {
    add(loop.getBeforeArguments());
  } else if (owner != user) {
    add(owner->getResults());
  }
  return ports;
}

SetVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

DenseSet<Value> dependentsOf(ArrayRef<Value> seeds, Operation *scope, const Exemptions &exempt) {
  DenseSet<Value> found(seeds.begin(), seeds.end());
  auto depends = [&](Value value) { return found.contains(value); };
  auto visit = [&](Operation *op) {
    if (exempt.ops.contains(op))
      return WalkResult::skip();
    if (!isControlFlow(op) && !isa<scf::YieldOp, scf::ConditionOp, func::FuncOp>(op)) {
      if (llvm::any_of(inputsOf(op), depends))
        found.insert_range(op->getResults());
      return WalkResult::skip();
    }
    bool diverges =
        isControlFlow(op) && !exempt.loopEnds.contains(op) && llvm::any_of(controlsOf(op), depends);
    for (OpOperand &operand : op->getOpOperands())
      if (diverges || depends(operand.get()))
        found.insert_range(flowsOutOf(operand));
    if (diverges)
      found.insert_range(op->getResults());
    if (auto loop = dyn_cast<scf::ForOp>(op);
        loop && (depends(loop.getLowerBound()) || depends(loop.getStep())))
      found.insert(loop.getInductionVar());
    return WalkResult::advance();
  };
  for (size_t known = -1; known != found.size();) {
    known = found.size();
    scope->walk<WalkOrder::PreOrder>(visit);
  }
  return found;
}

bool isScalarCode(Operation *op) {
  WalkResult walk = op->walk([](Operation *inner) {
    Footprint footprint = Footprint::of(inner);
    return WalkResult(failure(footprint.writes || footprint.orders || isa<PrintOp>(inner) ||
                              llvm::any_of(inner->getOperands(), isTensor) ||
                              llvm::any_of(inner->getResults(), isTensor)));
  });
  return !walk.wasInterrupted();
}

} // namespace mlir::block
