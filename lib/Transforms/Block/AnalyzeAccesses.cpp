#include "lib/Analysis/Access.h"
#include "lib/Analysis/Arguments.h"
#include "lib/Analysis/Runs.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKANALYZEACCESSES
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Whether runs of `width` elements along `axis` are contiguous, aligned and masked as one.
bool isWide(RunAnalysis &runs, const Access &access, int axis, int64_t width) {
  if (access.shape()[axis] % width != 0 ||
      (access.mask && !runs.get(access.mask, axis, width).isUniform()))
    return false;
  Run addresses = runs.get(access.address, axis, width);
  if (addresses.divisor < width * access.bytes() || (addresses.strayHead && access.writes()))
    return false;
  if (!access.isTile())
    return addresses.step == access.bytes();
  for (auto [other, stride] : llvm::enumerate(access.strides))
    if (int(other) != axis && access.shape()[other] > 1 && runs.get(stride).divisor < width)
      return false;
  return constantOf(access.strides[axis]) == 1 && runs.get(access.limits[axis]).divisor >= width;
}

/// The axis along which neighbours are closest in memory, as far as is known.
int nearestAxis(RunAnalysis &runs, const Access &access) {
  auto closeness = [&](int axis) {
    if (access.shape()[axis] == 1)
      return 0;
    if (access.isTile())
      return constantOf(access.strides[axis]) == 1 ? 2 : 1;
    return access.shape()[axis] % 2 == 0 && runs.get(access.address, axis, 2).step == access.bytes()
               ? 2
               : 1;
  };
  int best = access.shape().size() - 1;
  for (int axis = best - 1; axis >= 0; --axis)
    best = closeness(axis) > closeness(best) ? axis : best;
  return best;
}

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
      int axis = nearestAxis(runs, *access);
      int64_t width = 16 / access->bytes();
      while (width > 1 && !isWide(runs, *access, axis, width))
        width /= 2;
      if (width > 1 && runs.get(access->address, axis, width).strayHead)
        op->setAttr("stray_heads", builder.getUnitAttr());
      op->setAttr("axis", builder.getI64IntegerAttr(axis));
      op->setAttr("width", builder.getI64IntegerAttr(width));
    });
  }
};

} // namespace
} // namespace mlir::block
