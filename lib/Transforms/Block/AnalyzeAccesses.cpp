// Writes on each access what later stages can no longer see, once pointers are integers: the
// argument that it derives from, and the widest vectors that it can move.

#include "lib/Analysis/Arguments.h"
#include "lib/Analysis/Widths.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKANALYZEACCESSES
#include "lib/Transforms/Passes.h.inc"

namespace {

struct AnalyzeAccesses : impl::BlockAnalyzeAccessesBase<AnalyzeAccesses> {
  void runOnOperation() override {
    RunAnalysis runs(getOperation());
    Builder builder(&getContext());
    getOperation().walk([&](Operation *op) {
      auto access = Access::of(op);
      if (!access)
        return;
      if (auto root = Roots::of(access->address).only())
        op->setAttr("root", builder.getI64IntegerAttr(*root));
      if (access->shape().empty())
        return;
      auto [axis, width] = widestVectors(runs, *access);
      ++numAccesses;
      numWide += width > 1;
      if (width > 1 && runs.get(access->address, axis, width).firstIsApart)
        op->setAttr("first_apart", builder.getUnitAttr());
      op->setAttr("axis", builder.getI64IntegerAttr(axis));
      op->setAttr("width", builder.getI64IntegerAttr(width));
    });
  }
};

} // namespace
} // namespace mlir::block
