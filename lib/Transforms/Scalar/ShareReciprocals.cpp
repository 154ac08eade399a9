// With r = (2**32 - 1) / d, the upper half of x * r is x / d or one less, for any unsigned x. So
//
//     q = (x * r) >> 32;  rest = x - q * d;  if (rest >= d) q += 1, rest -= d
//
// takes the place of some twenty instructions, whose latency can hold a producer warp back. Signed
// numbers go by their magnitudes. A divisor of 0 counts as 1, as in `block-define-arith`.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSHARERECIPROCALS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// A reciprocal costs as much as one division.
constexpr size_t kFewestDivisionsToShare = 3;

Value scalarDivisorOf(Operation *division) {
  auto broadcast = division->getOperand(1).getDefiningOp<vector::BroadcastOp>();
  return broadcast ? broadcast.getSource() : division->getOperand(1);
}

/// The divisor of a division of 32-bit numbers, if it is one unknown number for all lanes. The
/// divisor itself may be wider.
Value sharedDivisorOf(Operation *op, RangeAnalysis &ranges) {
  if (!isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return nullptr;
  Value divisor = scalarDivisorOf(op);
  bool isNarrow = divisor.getType().isInteger(32) ||
                  (divisor.getType().isInteger(64) && isa<arith::DivSIOp, arith::RemSIOp>(op) &&
                   ranges.fitsIn(op->getOperand(0), 32));
  return isNarrow && !constantOf(divisor) ? divisor : nullptr;
}

/// The loop that a reciprocal can be computed in front of. An outer loop would hold its register
/// for too long.
Operation *loopAround(Operation *division, Value divisor) {
  auto loop = division->getParentOfType<LoopLikeOpInterface>();
  if (!loop || annotation::programs.on(loop) || !loop.isDefinedOutsideOfLoop(divisor))
    return nullptr;
  bool isInnermost = true;
  loop->walk([&](scf::ForOp inner) { isInnermost &= inner == loop.getOperation(); });
  return isInnermost ? loop.getOperation() : nullptr;
}

void multiplyInstead(ArrayRef<Operation *> divisions, Value divisor, Operation *before,
                     RangeAnalysis &ranges) {
  ScalarBuilder b(before);
  bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(divisions[0]);
  auto isNegative = [&](Value number) -> Value {
    return isSigned && !ranges.isNonnegative(number) ? b.less(number, 0) : nullptr;
  };
  auto negateIf = [&](Value condition, Value number) {
    return condition ? b.select(condition, b.mul(number, -1), number) : number;
  };
  Value isDivisorNegative = isNegative(divisor);
  Value size = b.binary<arith::MaxUIOp>(negateIf(isDivisorNegative, divisor), 1);
  if (size.getType().isInteger(64))
    size = b.resize(b.binary<arith::MinUIOp>(size, int64_t(UINT32_MAX)), b.getI32Type());
  Value reciprocal = b.udiv(b.i32(-1), size);

  for (Operation *op : divisions) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    Value dividend = op->getOperand(0), isDividendNegative = isNegative(dividend);
    auto inLanes = [&](Value scalar) {
      Type type = b.shapedLike(dividend, scalar.getType());
      return isa<VectorType>(type) ? b.value<vector::BroadcastOp>(type, scalar) : scalar;
    };
    Value x = negateIf(isDividendNegative, b.resize(dividend, b.getI32Type())), d = inLanes(size);
    Value estimate = b.make<arith::MulUIExtendedOp>(x, inLanes(reciprocal)).getHigh();
    Value rest = b.sub(x, b.mul(estimate, d));
    Value isShort = b.compare(ScalarBuilder::Predicate::uge, rest, d);
    bool isQuotient = isa<arith::DivSIOp, arith::DivUIOp>(op);
    Value result = isQuotient ? b.select(isShort, b.add(estimate, 1), estimate)
                              : b.select(isShort, b.sub(rest, d), rest);
    result = negateIf(isDividendNegative, b.resize(result, dividend.getType(), /*isSigned=*/false));
    op->getResult(0).replaceAllUsesWith(negateIf(isQuotient ? isDivisorNegative : nullptr, result));
  }
}

struct ShareReciprocals : impl::BlockShareReciprocalsBase<ShareReciprocals> {
  void runOnOperation() override {
    RangeAnalysis ranges;
    // By their divisor, their signedness, and the loop or else the block that they stand in.
    llvm::MapVector<std::tuple<Value, int, Operation *, Block *>, SmallVector<Operation *>> groups;
    getOperation()->walk([&](Operation *op) {
      if (Value divisor = sharedDivisorOf(op, ranges)) {
        Operation *loop = loopAround(op, divisor);
        bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(op);
        groups[{divisor, isSigned, loop, loop ? nullptr : op->getBlock()}].push_back(op);
      }
    });
    SmallVector<Operation *> replaced;
    for (auto &[key, divisions] : groups) {
      Operation *loop = std::get<Operation *>(key);
      bool hasLanes = isa<VectorType>(divisions[0]->getResultTypes()[0]);
      // A wide division is slow enough to be worth it alone.
      bool isWide = std::get<Value>(key).getType().isInteger(64);
      if (!loop && !hasLanes && !isWide && divisions.size() < kFewestDivisionsToShare)
        continue;
      // An earlier group may have replaced the divisor.
      multiplyInstead(divisions, scalarDivisorOf(divisions[0]), loop ? loop : divisions[0], ranges);
      replaced.append(divisions);
    }
    numDivisions += replaced.size();
    for (Operation *op : replaced)
      op->erase();
  }
};

} // namespace
} // namespace mlir::block
