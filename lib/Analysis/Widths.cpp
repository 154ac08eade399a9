#include "lib/Analysis/Widths.h"

#include "lib/Analysis/ControlFlow.h"

namespace mlir::block {

/// Stands for the distance between neighbours that do not differ at all.
static constexpr int64_t kNoDistance = int64_t(1) << 31;

/// Whether runs of `width` elements along `axis` are contiguous, aligned and masked as one.
static bool isWide(RunAnalysis &runs, const Access &access, int axis, int64_t width) {
  if (access.shape()[axis] % width != 0 ||
      (access.mask && !runs.get(access.mask, axis, width).isUniform()))
    return false;
  Run addresses = runs.get(access.address, axis, width);
  if (addresses.divisor < width * access.bytes() || (addresses.firstIsApart && access.writes()))
    return false;
  if (!access.isTile())
    return addresses.step == access.bytes();
  for (auto [other, stride] : llvm::enumerate(access.strides))
    if (int(other) != axis && access.shape()[other] > 1 && runs.get(stride).divisor < width)
      return false;
  return runs.valueOf(access.strides[axis]) == 1 && runs.get(access.limits[axis]).divisor >= width;
}

/// A power of two that divides the distance between any two neighbours along an axis. The search
/// looks at no more than `budget` ops.
static int64_t leastDistance(RunAnalysis &runs, Value block, int axis, int &budget) {
  if (!isTensor(block) || shapeOf(block)[axis] == 1 || constantOf(block))
    return kNoDistance;
  if (--budget < 0)
    return runs.get(block).divisor;
  if (auto sources = flowsInto(block); !sources.empty())
    return leastDistance(runs, sources[0]->get(), axis, budget);
  Operation *op = ownerOf(block);
  auto of = [&](int operand, int64_t factor = 1) {
    int64_t distance = leastDistance(runs, op->getOperand(operand), axis, budget);
    return std::min(distance * factor, kNoDistance);
  };
  auto divisorOf = [&](int operand) { return runs.get(op->getOperand(operand)).divisor; };
  if (auto expand = dyn_cast<ExpandDimsOp>(op))
    axis -= axis > int(expand.getAxis());
  if (auto permute = dyn_cast<PermuteOp>(op))
    axis = permute.getOrder()[axis];
  if (isa<SplatOp, BroadcastOp, ExpandDimsOp, PermuteOp, PromiseOp, arith::ExtSIOp>(op))
    return of(0);
  if (isa<arith::AddIOp, arith::SubIOp, AddPtrOp>(op))
    return std::min(of(0), of(1));
  if (isa<arith::MulIOp>(op))
    return std::min(of(0, divisorOf(1)), of(1, divisorOf(0)));
  return runs.get(block).divisor;
}

/// About how many elements lie between neighbours. A stride that is not known to be 1 seldom is,
/// and one that is a multiple of 16 is probably larger than one that is not.
static int64_t likelyDistance(RunAnalysis &runs, const Access &access, int axis) {
  if (access.shape()[axis] == 1)
    return 2 * kNoDistance;
  if (access.isTile()) {
    auto stride = runs.valueOf(access.strides[axis]);
    if (!stride)
      return 2 * runs.get(access.strides[axis]).divisor;
    return *stride != 0 && llvm::isInt<31>(*stride) ? std::abs(*stride) : kNoDistance;
  }
  if (access.shape()[axis] % 2 == 0 && runs.get(access.address, axis, 2).step == access.bytes())
    return 1;
  int budget = 128;
  return std::min(2 * leastDistance(runs, access.address, axis, budget), kNoDistance);
}

Vectors widestVectors(RunAnalysis &runs, const Access &access) {
  int nearest = access.shape().size() - 1;
  for (int axis = nearest - 1; axis >= 0; --axis)
    if (likelyDistance(runs, access, axis) < likelyDistance(runs, access, nearest))
      nearest = axis;
  int64_t width = kVectorBytes / access.bytes();
  while (width > 1 && !isWide(runs, access, nearest, width))
    width /= 2;
  return {nearest, width};
}

} // namespace mlir::block
