#include "lib/Analysis/Offsets.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/Block/Uniform.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"
#include "mlir/Analysis/TopologicalSortUtils.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKUNWRAPINDICES
#include "lib/Transforms/Passes.h.inc"

namespace {

/// An op that gives consecutive `indices` back unchanged if they all lie between 0 and `limit`.
struct Wrap {
  Value indices, limit;
  /// Blocks of equal elements, whose sum is the first index.
  SmallVector<Value> starts;
};

/// Matches `indices % limit` and `where(indices < limit, indices, ...)`.
std::optional<Wrap> matchWrap(Operation *op) {
  Wrap wrap;
  if (auto remainder = dyn_cast<arith::RemSIOp>(op)) {
    wrap.indices = remainder.getLhs(), wrap.limit = remainder.getRhs();
  } else if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    auto test = choice.getCondition().getDefiningOp<arith::CmpIOp>();
    if (test && test.getPredicate() == arith::CmpIPredicate::slt &&
        test.getLhs() == choice.getTrueValue())
      wrap.indices = test.getLhs(), wrap.limit = test.getRhs();
  }
  if (!wrap.indices || !isUniform(wrap.limit))
    return std::nullopt;
  for (Value rest = wrap.indices; !rest.getDefiningOp<ArangeOp>();) {
    Operation *step = rest.getDefiningOp();
    if (isa_and_nonnull<ExpandDimsOp, arith::ExtSIOp>(step)) {
      rest = step->getOperand(0);
      continue;
    }
    if (!isa_and_nonnull<arith::AddIOp>(step))
      return std::nullopt;
    int start = isUniform(step->getOperand(0)) ? 0 : 1;
    if (!isUniform(wrap.starts.emplace_back(step->getOperand(start))))
      return std::nullopt;
    rest = step->getOperand(1 - start);
  }
  return wrap;
}

/// The arithmetic on blocks that leads to the addresses of the loop's loads, from outside it.
SetVector<Operation *> addressArithmetic(scf::ForOp loop) {
  SetVector<Operation *> reached;
  loop.walk([&](LoadOp load) { reached.insert(load); });
  for (size_t i = 0; i < reached.size(); ++i)
    for (Value operand : reached[i]->getOperands()) {
      Operation *source = operand.getDefiningOp();
      if (source && isTensor(operand) && isPure(source) && source->getNumRegions() == 0 &&
          !isa<FloatType>(getElementTypeOrSelf(operand)) && !isa<DotOp>(source))
        reached.insert(source);
    }
  reached.remove_if([&](Operation *op) { return loop->isAncestor(op); });
  return topologicalSort(reached);
}

void unwrap(scf::ForOp loop) {
  Offsets offsets(loop);
  SetVector<Operation *> arithmetic = addressArithmetic(loop);
  for (Operation *op : arithmetic)
    offsets.addFrom(op);
  ScalarBuilder b(loop);
  Value inside = b.boolean(true);
  auto wide = [&](Value uniform) { return b.resize(scalarOf(b, uniform), b.getI64Type()); };
  DenseMap<Operation *, Value> unwrapped;
  for (Operation *op : arithmetic)
    if (auto wrap = matchWrap(op); wrap && offsets.feedsAddress(op->getResult(0))) {
      Value first = b.i64(0);
      for (Value start : wrap->starts)
        first = b.add(first, wide(start));
      Value last = b.add(first, llvm::product_of(shapeOf(wrap->indices)) - 1);
      inside = b.bitAnd(inside, b.bitAnd(b.greater(first, -1), b.less(last, wide(wrap->limit))));
      unwrapped[op] = wrap->indices;
    }
  if (unwrapped.empty())
    return;
  auto branch = b.make<scf::IfOp>(loop.getResultTypes(), inside, true, true);
  for (Block *version : {branch.thenBlock(), branch.elseBlock()}) {
    b.setInsertionPointToStart(version);
    IRMapping mapping;
    for (Operation *op : arithmetic)
      if (version == branch.thenBlock() && unwrapped.contains(op))
        mapping.map(op->getResult(0), mapping.lookupOrDefault(unwrapped[op]));
      else
        b.clone(*op, mapping);
    b.make<scf::YieldOp>(b.clone(*loop, mapping)->getResults());
  }
  loop->replaceAllUsesWith(branch);
  loop.erase();
}

struct UnwrapIndices : impl::BlockUnwrapIndicesBase<UnwrapIndices> {
  void runOnOperation() override {
    getOperation()->walk([](scf::ForOp loop) {
      bool isInnermost = loop.getOps<scf::ForOp>().empty();
      if (allowsTma(loop) && isInnermost && !loop.getOps<DotOp>().empty())
        unwrap(loop);
    });
  }
};

} // namespace
} // namespace mlir::block
