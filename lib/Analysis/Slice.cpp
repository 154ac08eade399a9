#include "lib/Analysis/Slice.h"

#include "lib/Analysis/ControlFlow.h"

namespace mlir::block {

void Slice::add(Operation *op) {
  require(op);
  while (followed < values.size())
    follow(values[followed++]);
}

void Slice::add(Value value) {
  values.insert(value);
  add(ownerOf(value));
}

void Slice::require(Operation *op) {
  if (!scope->isProperAncestor(op) || !ops.insert(op))
    return;
  require(op->getParentOp());
  if (isControlFlow(op))
    return values.insert_range(controlsOf(op));
  values.insert_range(op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), values);
}

void Slice::follow(Value value) {
  if (!scope->isAncestor(ownerOf(value)))
    return;
  require(ownerOf(value));
  // The ports that one operand flows into are kept or dropped together.
  for (OpOperand *source : flowsInto(value)) {
    values.insert(source->get());
    values.insert_range(flowsOutOf(*source));
  }
}

/// The copies of the operands of a loop, a branch or a terminator, less those of dropped ports.
SmallVector<Value> Slice::keptOperands(Operation *op, IRMapping &mapping) const {
  SmallVector<Value> kept;
  for (OpOperand &operand : op->getOpOperands())
    if (auto ports = flowsOutOf(operand); ports.empty() || contains(ports[0]))
      kept.push_back(mapping.lookupOrDefault(operand.get()));
  return kept;
}

void Slice::cloneControl(Operation *op, ImplicitLocOpBuilder &b, IRMapping &mapping) const {
  auto isKept = [&](Value port) { return contains(port) || flowsInto(port).empty(); };
  auto results = llvm::filter_to_vector(ValueRange(op->getResults()), isKept);
  OperationState state(op->getLoc(), op->getName(), keptOperands(op, mapping),
                       ValueRange(results).getTypes(), op->getAttrs());
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *copy = b.create(state);
  mapping.map(results, copy->getResults());
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    OpBuilder::InsertionGuard guard(b);
    Block *block = b.createBlock(&to);
    for (Value argument : llvm::make_filter_range(from.getArguments(), isKept))
      mapping.map(argument, block->addArgument(argument.getType(), argument.getLoc()));
    clone(from.front(), b, mapping);
    Operation *end = from.front().getTerminator();
    b.create(end->getLoc(), end->getName().getIdentifier(), keptOperands(end, mapping));
  }
}

void Slice::clone(Operation &op, ImplicitLocOpBuilder &b, IRMapping &mapping) const {
  if (ops.contains(&op) && isControlFlow(&op))
    cloneControl(&op, b, mapping);
  else if (ops.contains(&op))
    b.clone(op, mapping);
}

void Slice::clone(Block &block, ImplicitLocOpBuilder &b, IRMapping &mapping) const {
  for (Operation &op : block.without_terminator())
    clone(op, b, mapping);
}

} // namespace mlir::block
