// An `scf.for` runs by its trip count. Upstream's lowering adds the step and then compares, which
// never ends if that sum overflows. So where it could, the loop counts its iterations instead:
//
//     for i in range(lower, upper, step)    =>    for n in range(trips): i = lower + n * step
//
// A loop that starts at 0 or more, with a constant step, only needs to compare without a sign.

#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKCOUNTLOOPS
#include "lib/Transforms/Passes.h.inc"

namespace {

void countIterations(scf::ForOp loop) {
  ScalarBuilder b(loop);
  Value lower = loop.getLowerBound(), upper = loop.getUpperBound(), step = loop.getStep();
  Value runs = b.compare(loop.getUnsignedCmp() ? ScalarBuilder::Predicate::ult
                                               : ScalarBuilder::Predicate::slt,
                         lower, upper);
  // The distance, and so the count, may need the top bit.
  Value trips = b.add(b.udiv(b.sub(b.sub(upper, lower), 1), step), 1);
  loop.setUpperBound(b.select(runs, trips, 0));
  loop.setLowerBound(b.integer(lower.getType(), 0));
  loop.setStep(b.integer(lower.getType(), 1));
  loop.setUnsignedCmp(true);

  b.setInsertionPointToStart(loop.getBody());
  auto distance = b.make<arith::MulIOp>(loop.getInductionVar(), step);
  loop.getInductionVar().replaceAllUsesExcept(b.add(distance, lower), distance);
}

/// The sum of two numbers that are not negative always fits as an unsigned one. This adds nothing
/// to the loop's body, where a count costs attention's main loop 3%.
void compareUnsigned(scf::ForOp loop) {
  ScalarBuilder b(loop);
  loop.setUpperBound(b.max(loop.getUpperBound(), 0));
  loop.setUnsignedCmp(true);
}

struct CountLoops : impl::BlockCountLoopsBase<CountLoops> {
  void runOnOperation() override {
    RangeAnalysis ranges;
    SmallVector<scf::ForOp> counted, nonnegative;
    getOperation()->walk([&](scf::ForOp loop) {
      // Loops over a block's elements, and over a launch's programs, stay far from any limit.
      bool isOurs = loop.getStep().getType().isIndex() || annotation::programs.on(loop);
      if (isOurs || ranges.canStepPastEnd(loop))
        return;
      bool staysNonnegative = !loop.getUnsignedCmp() &&
                              ranges.isNonnegative(loop.getLowerBound()) &&
                              constantOf(loop.getStep()).value_or(0) > 0;
      (staysNonnegative ? nonnegative : counted).push_back(loop);
    });
    llvm::for_each(nonnegative, compareUnsigned);
    llvm::for_each(counted, countIterations);
  }
};

} // namespace
} // namespace mlir::block
