// A thread compares each of its neighbouring indices with one bound. If the first index and the
// bound are multiples of 8, then `first + 5 < bound` is the same as `first < bound`. Once all eight
// are written so, LLVM keeps one of them, and of whatever is computed from them alone.

#include "lib/Analysis/Runs.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSHARECOMPARISONS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// No thread holds a longer run of neighbours.
constexpr int64_t kLongestRun = 16;
/// An index is a few sums and casts away from its constant.
constexpr int kMostSteps = 8;

bool keepsLowBits(Operation *op) {
  auto isWide = [](Type type) { return type.isIndex() || type.getIntOrFloatBitWidth() >= 32; };
  return isa_and_nonnull<arith::IndexCastOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op) &&
         isWide(op->getOperand(0).getType()) && isWide(op->getResult(0).getType());
}

class Rounder {
public:
  explicit Rounder(Operation *scope) : runs(scope) {}

  /// Whether the comparison has changed.
  bool visit(arith::CmpIOp op) {
    using P = arith::CmpIPredicate;
    bool isLeft = llvm::is_contained({P::slt, P::sge, P::ult, P::uge}, op.getPredicate());
    bool isRight = llvm::is_contained({P::sgt, P::sle, P::ugt, P::ule}, op.getPredicate());
    Type type = op.getLhs().getType();
    if (!(isLeft || isRight) || !(type.isInteger(32) || type.isInteger(64)))
      return false;
    OpOperand &index = op->getOpOperand(isLeft ? 0 : 1);
    ScalarBuilder b(op);
    int64_t longest = std::min(divisorOf(op->getOperand(isLeft ? 1 : 0)), kLongestRun);
    for (int64_t run = longest; run > 1 && divisorOf(index.get()) < run; run /= 2)
      if (Value first = roundDown(b, index.get(), run, kMostSteps)) {
        index.set(first);
        return true;
      }
    return false;
  }

private:
  int64_t divisorOf(Value value) {
    while (keepsLowBits(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return runs.get(value).divisor;
  }

  /// The multiple of `run` at or below a value. Null unless only a constant keeps it from one.
  Value roundDown(ScalarBuilder &b, Value value, int64_t run, int steps) {
    if (auto constant = constantOf(value))
      return b.integer(value.getType(), *constant & -run);
    Operation *op = value.getDefiningOp();
    if (steps == 0 || !(keepsLowBits(op) || isa_and_nonnull<arith::AddIOp>(op)))
      return nullptr;
    auto uneven = llvm::filter_to_vector<2>(
        op->getOperands(), [&](Value operand) { return divisorOf(operand) < run; });
    Value rounded = uneven.size() == 1 ? roundDown(b, uneven[0], run, steps - 1) : nullptr;
    if (!rounded)
      return nullptr;
    IRMapping mapping;
    mapping.map(uneven[0], rounded);
    return b.clone(*op, mapping)->getResult(0);
  }

  RunAnalysis runs;
};

struct ShareComparisons : impl::BlockShareComparisonsBase<ShareComparisons> {
  void runOnOperation() override {
    Rounder rounder(getOperation());
    getOperation()->walk([&](arith::CmpIOp op) { numRounded += rounder.visit(op); });
  }
};

} // namespace
} // namespace mlir::block
