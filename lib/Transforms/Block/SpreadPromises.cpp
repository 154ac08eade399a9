// Kernels often make a promise as a statement, and go on using the value that it is about. This
// pass gives those later uses the promise's result, which is where the analyses look:
//
//     multiple_of(start, 16)          aligned = multiple_of(start, 16)
//     assume(row >= 0)                natural = max(row, 0)
//     load(p + start + row // 8)      load(p + aligned + natural // 8)
//
// A promise about `i % n` or `where(i < n, i, 0)` is dropped. Published kernels make it although it
// is false in their last tile, and `--block-unwrap-indices` finds the same facts by a test.

#include "lib/Analysis/Runs.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"
#include "mlir/IR/Dominance.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSPREADPROMISES
#include "lib/Transforms/Passes.h.inc"

namespace {

void spread(Value old, Value promised, DominanceInfo &dominance) {
  old.replaceUsesWithIf(promised, [&](OpOperand &use) {
    return dominance.properlyDominates(promised, use.getOwner());
  });
}

/// `max_contiguous(multiple_of(x, 16), 16)` is one promise: the runs say what the factor is about.
void absorbEarlier(PromiseOp op) {
  auto earlier = op.getSource().getDefiningOp<PromiseOp>();
  if (!earlier)
    return;
  auto larger = [](ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
    return llvm::map_to_vector(llvm::seq(a.size()), [&](size_t i) { return std::max(a[i], b[i]); });
  };
  op.setMultiple(larger(op.getMultiple(), earlier.getMultiple()));
  op.setContiguous(larger(op.getContiguous(), earlier.getContiguous()));
  op.setConstant(larger(op.getConstant(), earlier.getConstant()));
  op.getSourceMutable().assign(earlier.getSource());
  if (earlier.use_empty())
    earlier.erase();
}

/// Learns from `x >= 0`, `x > 0` and `x % 16 == 0`. The launcher knows the signs of arguments.
void learn(AssumeOp op, DominanceInfo &dominance) {
  using P = arith::CmpIPredicate;
  auto test = op.getCondition().getDefiningOp<arith::CmpIOp>();
  auto bound = test && !isTensor(test) ? constantOf(test.getRhs()) : std::nullopt;
  if (!bound)
    return;
  ScalarBuilder b(op);
  Value left = test.getLhs();
  auto remainder = left.getDefiningOp<arith::RemSIOp>();
  auto factor = remainder ? constantOf(remainder.getRhs()) : std::nullopt;
  if (test.getPredicate() == P::eq && bound == 0 && factor > 1)
    spread(remainder.getLhs(), b.make<MultipleOfOp>(remainder.getLhs(), *factor), dominance);
  else if (llvm::is_contained({P::sge, P::sgt}, test.getPredicate()) && bound >= 0 &&
           left.getDefiningOp() && !constantOf(left))
    spread(left, b.make<arith::MaxSIOp>(left, b.zero(left.getType())), dominance);
}

Value asInteger(ScalarBuilder &b, Value value) {
  if (!isa<PointerType>(getElementTypeOrSelf(value)))
    return b.resize(value, withElement(value.getType(), b.getI64Type()));
  return b.make<PtrCastOp>(withElement(value.getType(), b.getI64Type()), value);
}

void assertMultiple(ScalarBuilder &b, Value integers, int64_t factor) {
  b.make<AssertOp>(
      b.equal(b.binary<arith::RemSIOp>(integers, factor), 0),
      llvm::formatv("`multiple_of` promises a multiple of {0}, and this is none", factor).str());
}

void assertRuns(PromiseOp op, RunAnalysis &runs) {
  ScalarBuilder b(op);
  Value block = asInteger(b, op.getSource());
  auto type = cast<RankedTensorType>(block.getType());
  auto pointer = dyn_cast<PointerType>(op.getType().getElementType());
  int64_t unit = pointer ? elementBytes(pointer.getPointee()) : 1;
  for (auto [axis, promised] : llvm::enumerate(runs.promisedBy(op))) {
    blockdsl::Shape along(type.getRank(), 1);
    along[axis] = type.getDimSize(axis);
    Value line = b.make<ArangeOp>(RankedTensorType::get(along[axis], b.getI32Type()));
    line = b.make<ReshapeOp>(RankedTensorType::get(along, b.getI32Type()), line);
    Value place = b.make<BroadcastOp>(type.clone(b.getI32Type()), line);
    auto firstOfRun = [&, axis = axis](int64_t length) -> Value {
      return b.make<GatherOp>(type, block, b.bitAnd(place, -length), axis);
    };
    Value first = firstOfRun(promised.contiguous);
    if (op.getContiguous()[axis] > 1) {
      Value distance = b.mul(b.resize(b.bitAnd(place, promised.contiguous - 1), type), unit);
      b.make<AssertOp>(b.equal(block, b.add(first, distance)),
                       "`max_contiguous` promises runs that count up, and these do not");
    }
    if (promised.constant > 1)
      b.make<AssertOp>(b.equal(block, firstOfRun(promised.constant)),
                       "`max_constancy` promises runs of equal elements, and these are not");
    if (promised.multiple > 1)
      assertMultiple(b, first, promised.multiple);
  }
}

struct SpreadPromises : impl::BlockSpreadPromisesBase<SpreadPromises> {
  using Base::Base;

  void assertAll() {
    RunAnalysis runs(getOperation());
    getOperation()->walk([&](Operation *op) {
      ScalarBuilder b(op);
      if (op->getParentOfType<ReduceOp>() || op->getParentOfType<ScanOp>())
        return;
      if (auto assumption = dyn_cast<AssumeOp>(op))
        b.make<AssertOp>(assumption.getCondition(), "the condition of `assume` is false");
      else if (auto scalar = dyn_cast<MultipleOfOp>(op))
        assertMultiple(b, asInteger(b, scalar.getSource()), scalar.getFactor());
      else if (auto promise = dyn_cast<PromiseOp>(op))
        assertRuns(promise, runs);
    });
  }

  void runOnOperation() override {
    DominanceInfo dominance;
    getOperation()->walk([&](Operation *op) {
      if (!isa<MultipleOfOp, PromiseOp>(op))
        return;
      Value source = op->getOperand(0);
      if (isTensor(source) &&
          isa_and_nonnull<arith::RemSIOp, arith::SelectOp>(source.getDefiningOp())) {
        op->replaceAllUsesWith(ValueRange(source));
        return op->erase();
      }
      if (!constantOf(source))
        spread(source, op->getResult(0), dominance);
      if (auto promise = dyn_cast<PromiseOp>(op))
        absorbEarlier(promise);
    });
    if (check)
      assertAll();
    getOperation()->walk([&](AssumeOp op) {
      if (!check)
        learn(op, dominance);
      op.erase();
    });
  }
};

} // namespace
} // namespace mlir::block
