// Kernels keep their last tile in bounds by `i % n` or `where(i < n, i, 0)`. That hides the tile's
// form, although in every other tile it is just `i`. A loop of dots gets a version for those:
//
//     rows = (start + arange(128)) % m       if 0 <= start and start + 127 < m:
//     for k: load(a + rows * stride ...)       for k: load(a + (start + arange(128)) * stride ...)
//                                            else: the loop as it was
//
// Block scales are read at `columns // group`. The same test asks whether `group` is a multiple of
// the tile's width, which makes them one scalar.

#include "lib/Analysis/Arguments.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/Block/Uniform.h"
#include "lib/Transforms/Block/Versions.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKUNWRAPINDICES
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Block scales seldom cover more columns than this.
constexpr int64_t kWidestGroup = 128;

/// A block of consecutive integers.
struct Count {
  Value indices;
  /// Blocks of equal elements, whose sum is the first index.
  SmallVector<Value> starts;
};

class Unwrapper {
public:
  Unwrapper(scf::ForOp loop, ArrayRef<Operation *> loads, RunAnalysis &runs)
      : loop(loop), arithmetic(addressArithmetic(loop, loads)), versions(loop, arithmetic),
        b(versions.b), runs(runs) {}

  /// Whether the loop has been replaced.
  bool run() {
    for (Operation *op : arithmetic)
      if (runs.offsets.feedsAddress(op->getResult(0)))
        visit(op);
    loop.walk([&](arith::DivSIOp quotient) {
      if (runs.offsets.feedsAddress(quotient))
        guessGroup(quotient);
    });
    if (!unwrapped.empty())
      versions.build();
    return !unwrapped.empty();
  }

private:
  /// What a block is in the fast version, if it is consecutive there.
  std::optional<Count> countOf(Value block) {
    Count count{unwrapped.lookup_or(block, block), {}};
    for (Value rest = count.indices; !rest.getDefiningOp<ArangeOp>();) {
      Operation *step = rest.getDefiningOp();
      int start = isa_and_nonnull<arith::AddIOp>(step) && isUniform(step->getOperand(0)) ? 0 : 1;
      if (isa_and_nonnull<ExpandDimsOp, arith::ExtSIOp, PromiseOp>(step)) {
        rest = step->getOperand(0);
      } else if (isa_and_nonnull<arith::AddIOp>(step) && isUniform(step->getOperand(start))) {
        count.starts.push_back(step->getOperand(start));
        rest = step->getOperand(1 - start);
      } else {
        return std::nullopt;
      }
      rest = unwrapped.lookup_or(rest, rest);
    }
    return count;
  }

  /// With its quotient beside it, a remainder takes a flat index apart, and wraps all the time.
  static bool hasQuotient(arith::RemSIOp op) {
    return llvm::any_of(op.getLhs().getUsers(), [&](Operation *user) {
      return isa<arith::DivSIOp>(user) && user->getOperands() == op->getOperands();
    });
  }

  void visit(Operation *op) {
    auto choice = dyn_cast<arith::SelectOp>(op);
    auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
    if (test && test.getPredicate() == arith::CmpIPredicate::slt &&
        test.getLhs() == choice.getTrueValue())
      unwrap(choice, test.getLhs(), test.getRhs());
    else if (auto remainder = dyn_cast<arith::RemSIOp>(op); remainder && !hasQuotient(remainder))
      unwrap(remainder, remainder.getLhs(), remainder.getRhs());
    else if (auto quotient = dyn_cast<arith::DivSIOp>(op))
      guessGroup(quotient);
  }

  void unwrap(Value wrapped, Value indices, Value limit) {
    std::optional<Count> count = isUniform(limit) ? countOf(indices) : std::nullopt;
    if (!count)
      return;
    Value last = b.i64(llvm::product_of(shapeOf(indices)) - 1);
    for (Value start : count->starts) {
      Value scalar = scalarOf(b, start);
      last = b.add(last, b.resize(scalar, b.getI64Type()));
      versions.require(b.greater(scalar, -1));
      // A division of the indices needs to know their sign.
      if (!runs.get(start).nonnegative)
        versions.replace(start, b.make<SplatOp>(start.getType(), b.max(scalar, 0)));
    }
    Value end = b.resize(scalarOf(b, limit), b.getI64Type());
    versions.require(b.bitAnd(b.greater(last, -1), b.less(last, end)));
    versions.replace(wrapped, count->indices);
    unwrapped[wrapped] = count->indices;
  }

  void guessGroup(arith::DivSIOp op) {
    auto divisor = op.getRhs().getDefiningOp<SplatOp>();
    if (!divisor || !loop.isDefinedOutsideOfLoop(divisor.getSource()) ||
        !unwrapped.contains(op.getLhs()))
      return;
    int64_t width = std::gcd(llvm::product_of(shapeOf(op)), kWidestGroup);
    if (runs.get(divisor).divisor < width)
      versions.require({divisor.getSource(), width});
  }

  scf::ForOp loop;
  SetVector<Operation *> arithmetic;
  Versions versions;
  ScalarBuilder &b;
  RunAnalysis &runs;
  DenseMap<Value, Value> unwrapped;
};

struct UnwrapIndices : impl::BlockUnwrapIndicesBase<UnwrapIndices> {
  void runOnOperation() override {
    std::optional<RunAnalysis> runs;
    getOperation()->walk([&](scf::ForOp loop) {
      bool gainsFromTiles = allowsTma(loop) || !chipOf(loop).isGpu();
      if (!gainsFromTiles || !loop.getOps<scf::ForOp>().empty() || loop.getOps<DotOp>().empty())
        return;
      // Loads through loaded pointers have versions for their alignment already.
      SmallVector<Operation *> loads;
      loop.walk([&](LoadOp load) {
        if (Roots::of(load.getAddress()).only())
          loads.push_back(load);
      });
      if (!runs)
        runs.emplace(getOperation());
      if (Unwrapper(loop, loads, *runs).run()) {
        runs.reset();
        ++numVersioned;
      }
    });
  }
};

} // namespace
} // namespace mlir::block
