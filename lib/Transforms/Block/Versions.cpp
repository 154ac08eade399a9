#include "lib/Transforms/Block/Versions.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

namespace mlir::block {

static bool isIndexArithmetic(Operation *op) {
  return op && isMemoryEffectFree(op) && op->getNumRegions() == 0 && op->getNumResults() == 1 &&
         !isa<FloatType>(getElementTypeOrSelf(op->getResult(0))) && !isa<DotOp>(op);
}

SetVector<Operation *> addressArithmetic(Operation *op, ArrayRef<Operation *> accesses) {
  SetVector<Operation *> reached(accesses.begin(), accesses.end());
  for (size_t i = 0; i < reached.size(); ++i)
    for (Value operand : reached[i]->getOperands())
      if (isTensor(operand) && isIndexArithmetic(operand.getDefiningOp()))
        reached.insert(operand.getDefiningOp());
  reached.remove_if([&](Operation *other) { return op->isAncestor(other); });
  return topologicalSort(reached);
}

Versions::Versions(Operation *op, SetVector<Operation *> arithmetic)
    : b(op), op(op), arithmetic(std::move(arithmetic)), test(b.boolean(true)) {}

void Versions::require(const Guess &guess) {
  Value scalar = guess.scalar;
  if (!guess.factor) {
    require(b.equal(scalar, 1));
    return replace(scalar, b.integer(scalar.getType(), 1));
  }
  require(b.equal(b.bitAnd(scalar, *guess.factor - 1), 0));
  replace(scalar, b.make<MultipleOfOp>(scalar, *guess.factor));
}

/// Adds the ops through which a replaced value reaches the op.
void Versions::addDependents() {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  SetVector<Operation *> sources;
  for (size_t i = 0; i < used.size(); ++i)
    if (Operation *source = used[i].getDefiningOp(); isIndexArithmetic(source)) {
      sources.insert(source);
      used.insert_range(source->getOperands());
    }
  DenseSet<Value> changed(llvm::from_range, replacements.keys());
  for (Operation *source : topologicalSort(sources))
    if (llvm::any_of(source->getOperands(), [&](Value v) { return changed.contains(v); })) {
      changed.insert(source->getResult(0));
      arithmetic.insert(source);
    }
  arithmetic = topologicalSort(arithmetic);
}

void Versions::build() {
  addDependents();
  if (!constantOf(test))
    test = b.make<LLVM::ExpectOp>(test, b.boolean(true));
  auto branch = b.make<scf::IfOp>(op->getResultTypes(), test, true, true);
  for (Block *version : {branch.thenBlock(), branch.elseBlock()}) {
    b.setInsertionPointToStart(version);
    bool isFast = version == branch.thenBlock();
    IRMapping mapping;
    if (isFast)
      mapping.map(replacements.keys(), replacements.values());
    for (Operation *source : arithmetic)
      if (Value better = isFast ? replacements.lookup(source->getResult(0)) : nullptr)
        mapping.map(source->getResult(0), mapping.lookupOrDefault(better));
      else
        b.clone(*source, mapping);
    b.make<scf::YieldOp>(b.clone(*op, mapping)->getResults());
  }
  op->replaceAllUsesWith(branch);
  op->erase();
}

} // namespace mlir::block
