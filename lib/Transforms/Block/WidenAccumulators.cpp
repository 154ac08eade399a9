// Tensor cores sum in f32, so a dot with a 16-bit accumulator converts it on the way in and out.
// If a loop does nothing else with that accumulator, it carries the f32, and rounds once at its
// end.

#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKWIDENACCUMULATORS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// A dot's own conversions of its accumulator are marked. One that the kernel wrote must round.
template <typename Conversion>
bool mayBeSkipped(Conversion op) {
  return bitEnumContainsAll(op.getFastmath().value_or(arith::FastMathFlags::none),
                            arith::FastMathFlags::contract);
}

void widen(scf::ForOp loop, BlockArgument carried) {
  OpOperand &first = *loop.getTiedLoopInit(carried), &next = *loop.getTiedLoopYieldedValue(carried);
  auto narrowing = next.get().getDefiningOp<arith::TruncFOp>();
  auto dot = narrowing ? narrowing.getIn().getDefiningOp<DotOp>() : nullptr;
  auto widening = dot ? dot.getAcc().getDefiningOp<arith::ExtFOp>() : nullptr;
  if (!widening || widening.getIn() != carried || !carried.hasOneUse() || !widening->hasOneUse() ||
      !mayBeSkipped(widening) || !mayBeSkipped(narrowing))
    return;
  Type narrow = carried.getType(), wide = dot.getType();
  ScalarBuilder b(loop);
  first.set(b.value<arith::ExtFOp>(wide, first.get()));
  carried.setType(wide);
  widening.replaceAllUsesWith(Value(carried));
  widening.erase();
  next.set(dot);

  b.setInsertionPointAfter(loop);
  Value result = loop.getTiedLoopResult(carried);
  result.setType(wide);
  auto rounded = b.make<arith::TruncFOp>(narrow, result);
  result.replaceAllUsesExcept(rounded, rounded);
}

struct WidenAccumulators : impl::BlockWidenAccumulatorsBase<WidenAccumulators> {
  void runOnOperation() override {
    getOperation()->walk([](scf::ForOp loop) {
      for (BlockArgument carried : loop.getRegionIterArgs())
        widen(loop, carried);
    });
  }
};

} // namespace
} // namespace mlir::block
