#include "lib/Analysis/Programs.h"

#include "lib/Analysis/ControlFlow.h"

namespace mlir::block {

bool mayWaitForOthers(func::FuncOp kernel) {
  bool waits = false;
  kernel.walk([&](Operation *op) {
    waits |= isa<scf::WhileOp>(op) || (isa<AtomicOp, AtomicCasOp>(op) && !op->use_empty());
  });
  return waits;
}

static bool hasDots(Region &region) {
  return llvm::any_of(region.getOps(),
                      [](Operation &op) { return containsOp<linalg::ContractOp, MmaOp>(&op); });
}

bool programsTakeEquallyLong(func::FuncOp kernel) {
  Slice deciders(kernel);
  auto decides = [&](Value value) {
    if (Operation *source = value.getDefiningOp())
      deciders.add(source);
  };
  kernel.walk([&](scf::ForOp loop) {
    if (hasDots(loop.getRegion()))
      for (Value bound : {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()})
        decides(bound);
  });
  // A branch with dots on both sides takes about as long either way.
  kernel.walk([&](scf::IfOp branch) {
    if (hasDots(branch.getThenRegion()) != hasDots(branch.getElseRegion()))
      decides(branch.getCondition());
  });
  return llvm::none_of(deciders.operations(), llvm::IsaPred<ProgramIdOp>);
}

std::optional<TileInputs> TileInputs::of(Operation *load, Operation *program) {
  Block &body = program->getRegion(0).front();
  TileInputs found{body.findAncestorOpInBlock(*load), {}, {}};
  if (found.inner == load)
    return std::nullopt;

  auto loop = dyn_cast<scf::ForOp>(program);
  auto namesProgram = [&](Operation *op) {
    return loop ? llvm::is_contained(op->getOperands(), loop.getInductionVar())
                : isa<ProgramIdOp>(op);
  };
  Slice control(program);
  control.add(load->getParentOp());
  if (llvm::any_of(control.operations(), namesProgram))
    return std::nullopt;

  Slice slice(program);
  slice.add(load);
  for (Operation &op : body)
    if (&op != found.inner && slice.operations().contains(&op))
      found.computation.push_back(&op);
  auto take = [&](Operation *user) {
    for (Value operand : user->getOperands())
      if (slice.contains(operand) && operand.getParentBlock() == &body &&
          operand.getDefiningOp() != found.inner)
        found.inputs.insert(operand);
  };
  for (Operation *op : slice.operations()) {
    if (!found.inner->isAncestor(op))
      continue;
    take(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        take(block.getTerminator());
  }

  // An argument of the kernel is the same for all programs, whatever its type.
  auto isComparable = [&](Value input) {
    return input.getType().isSignlessInteger() || (!loop && isa<BlockArgument>(input));
  };
  auto hasRegions = [](Operation *op) { return op->getNumRegions() > 0; };
  if (llvm::any_of(found.computation, hasRegions) || !llvm::all_of(found.inputs, isComparable))
    return std::nullopt;
  return found;
}

bool splitsInHalves(SharedAttr tile) {
  constexpr int64_t kRowsOfPattern = 8;
  int64_t last = tile.getShape().size() - 1;
  int64_t rows = tile.getShape()[tile.getAxis() == last ? last - 1 : last];
  return rows % (2 * kRowsOfPattern) == 0;
}

} // namespace mlir::block
