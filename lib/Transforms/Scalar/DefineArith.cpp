// A kernel may divide by zero, or shift too far, in elements that it then masks out. To LLVM that
// is undefined behaviour or poison, from which it concludes that the mask is true. So each such op
// gets a value here, in the same way for every target:
//
//     x / 0, x % 0            x, 0
//     x / -1, x % -1          -x, 0, also for the least integer
//     x << n, x >> n          0, or the sign, once n as unsigned is the width or more
//     a float out of range    what the processor's conversion gives

#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKDEFINEARITH
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Gives the op's other users what `change` makes of its result.
void amendResult(Operation *op, function_ref<Value(ScalarBuilder &, Value)> change) {
  Value result = op->getResult(0);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  ScalarBuilder b(op);
  b.setInsertionPointAfter(op);
  Value amended = change(b, result);
  for (OpOperand *use : uses)
    use->set(amended);
}

/// The guard looks at the divisor alone, so that a block's elements still share its reciprocal.
void defineDivision(Operation *op, const ConstantIntRanges &divisors) {
  ScalarBuilder b(op);
  Value divisor = op->getOperand(1);
  bool isUnsigned = isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op);
  if (isUnsigned || divisors.smin().isNonNegative()) {
    if (divisors.umin().isZero())
      op->setOperand(1, b.binary<arith::MaxUIOp>(divisor, 1));
    return;
  }
  if (divisors.smax().slt(-1))
    return;
  Value one = b.integer(divisor.getType(), 1);
  Value isZeroOrMinusOne = b.compare(ScalarBuilder::Predicate::ule, b.add(divisor, one), one);
  op->setOperand(1, b.select(isZeroOrMinusOne, one, divisor));
  if (!isa<arith::RemSIOp>(op))
    amendResult(op, [&](ScalarBuilder &b, Value quotient) {
      return b.select(b.equal(divisor, -1), b.mul(quotient, -1), quotient);
    });
}

void defineShift(Operation *op, const ConstantIntRanges &counts) {
  Value count = op->getOperand(1);
  int64_t bits = getElementTypeOrSelf(count).getIntOrFloatBitWidth();
  if (counts.umax().ult(bits))
    return;
  if (isa<arith::ShRSIOp>(op))
    return op->setOperand(1, ScalarBuilder(op).binary<arith::MinUIOp>(count, bits - 1));
  amendResult(op, [&](ScalarBuilder &b, Value shifted) {
    return b.select(b.compare(ScalarBuilder::Predicate::ule, count, bits - 1), shifted, 0);
  });
}

struct DefineArith : impl::BlockDefineArithBase<DefineArith> {
  void runOnOperation() override {
    RangeAnalysis ranges;
    getOperation()->walk([&](Operation *op) {
      if (op->getNumResults() != 1 || isTensor(op->getResult(0)) ||
          !getElementTypeOrSelf(op->getResult(0)).isInteger())
        return;
      if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp, arith::CeilDivSIOp,
              arith::CeilDivUIOp, arith::FloorDivSIOp>(op))
        defineDivision(op, ranges.get(op->getOperand(1)));
      else if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
        defineShift(op, ranges.get(op->getOperand(1)));
      else if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
        amendResult(
            op, [](ScalarBuilder &b, Value integer) { return b.make<LLVM::FreezeOp>(integer); });
    });
  }
};

} // namespace
} // namespace mlir::block
