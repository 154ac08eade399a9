// Finds a store that provably loses elements: its constant strides send two of them to one address,
// both are certain to be stored, and nothing suggests that they are equal. The launcher turns the
// warning into an exception.

#include "lib/Analysis/Ranges.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKWARNOVERLAP
#include "lib/Transforms/Passes.h.inc"

namespace {
using blockdsl::Shape;

/// What a move by `delta` is for the source of an op that only rearranges it.
Shape deltaInSource(Operation *op, Shape delta) {
  if (isa<BroadcastOp>(op))
    for (auto [steps, extent] : llvm::zip(delta, shapeOf(op->getOperand(0))))
      steps = extent == 1 ? 0 : steps;
  if (auto expand = dyn_cast<ExpandDimsOp>(op))
    delta.erase(delta.begin() + expand.getAxis());
  if (auto permute = dyn_cast<PermuteOp>(op))
    return applyPermutation(delta, invertPermutationVector(permute.getOrder()));
  return delta;
}

/// How much a block of indices changes over a move by `delta`, if that is one constant.
std::optional<int32_t> changeOf(Value block, const Shape &delta, int depth = 0) {
  Operation *op = block.getDefiningOp();
  if (constantOf(block) || isa_and_nonnull<SplatOp>(op))
    return 0;
  if (!op || depth > 12)
    return std::nullopt;
  if (isa<ArangeOp>(op))
    return delta[0];
  auto of = [&](int i) { return changeOf(op->getOperand(i), deltaInSource(op, delta), depth + 1); };
  if (isa<BroadcastOp, ExpandDimsOp, PermuteOp, arith::ExtSIOp>(op))
    return of(0);
  auto left = isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) ? of(0) : std::nullopt;
  if (!left)
    return std::nullopt;
  if (isa<arith::MulIOp>(op)) {
    auto factor = constantOf(op->getOperand(1));
    return factor ? std::optional<int32_t>(uint64_t(*left) * *factor) : std::nullopt;
  }
  auto right = of(1);
  int64_t sign = isa<arith::AddIOp>(op) ? 1 : -1;
  return right ? std::optional<int32_t>(*left + sign * *right) : std::nullopt;
}

/// Whether moving by `delta` along two axes may leave a block's element unchanged by construction.
/// It errs towards yes, so that a correct kernel gets no warning. `merges` says that a later op,
/// such as a division, can give neighbouring indices one value.
bool mayRepeat(Value block, Shape delta, bool merges = false, int depth = 0) {
  Operation *op = block.getDefiningOp();
  if (!isTensor(block) || !op || depth > 12 || llvm::count(delta, 0) == int64_t(delta.size()))
    return true;
  if (isa<DotOp, ArangeOp, ScanOp, ReduceOp>(op))
    return merges && isa<ArangeOp>(op);
  bool diagonal = int64_t(delta.size()) - llvm::count(delta, 0) > 1;
  if (auto load = dyn_cast<LoadTileOp>(op)) {
    int64_t distance = 0;
    for (auto [stride, steps] : llvm::zip(load.getStrides(), delta)) {
      if (steps != 0 && !constantOf(stride))
        return diagonal;
      distance += uint64_t(steps) * constantOf(stride).value_or(0);
    }
    return distance == 0;
  }
  if (isa<BroadcastOp, ExpandDimsOp, PermuteOp>(op)) {
    delta = deltaInSource(op, delta);
  } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
    return mayRepeat(loop.getYieldedValues()[cast<OpResult>(block).getResultNumber()], delta,
                     merges, depth + 1);
  } else if (!op->hasTrait<OpTrait::Elementwise>()) {
    return true;
  }
  merges |=
      op->hasTrait<OpTrait::Elementwise>() &&
      !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::AddFOp, arith::SubFOp, arith::MulFOp,
           arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp, arith::ExtFOp, arith::TruncFOp>(op);
  auto repeats = [&](Value operand) { return mayRepeat(operand, delta, merges, depth + 1); };
  // Index arithmetic can cancel a move along two axes, as in `i + j`.
  if (diagonal && isa<arith::AddIOp, arith::SubIOp>(op))
    return merges || changeOf(block, delta).value_or(0) == 0;
  return llvm::all_of(op->getOperands(), repeats);
}

void warn(StoreTileOp store, const Shape &delta, int64_t stride, int axis) {
  Shape first, second;
  for (int64_t steps : delta) {
    first.push_back(std::max<int64_t>(-steps, 0));
    second.push_back(std::max<int64_t>(steps, 0));
  }
  Builder b(store);
  NamedAttribute facts[] = {{"argument", b.getI64IntegerAttr(store.getRoot().value_or(-1))},
                            {"axis", b.getI64IntegerAttr(axis)},
                            {"stride", b.getI64IntegerAttr(*constantOf(store.getStrides()[axis]))},
                            {"needed", b.getI64IntegerAttr(stride)}};
  withFacts(emitWarning(store.getLoc()), "overlapping_store", facts)
      << "overlapping store: elements [" << first << "] and [" << second
      << "] go to the same address, so one of them is lost. Give axis " << axis
      << " a stride of at least " << stride << ", or mask the elements that should not be stored";
}

void check(StoreTileOp store) {
  // Only what is stored for certain counts, so an axis with a run-time limit is taken as 1 long.
  Shape extents, strides;
  for (auto [extent, limit, stride] :
       llvm::zip(shapeOf(store.getValue()), store.getLimits(), store.getStrides())) {
    auto step = constantOf(stride);
    bool known = step && llvm::isInt<40>(*step);
    extents.push_back(std::min(known ? extent : 1, constantOf(limit).value_or(1)));
    strides.push_back(known ? *step : 0);
  }
  if (store.getMask() || *llvm::min_element(extents) < 1)
    return;
  for (size_t outer = 0; outer < extents.size(); ++outer)
    for (size_t inner = outer; inner < extents.size(); ++inner) {
      Shape delta(extents.size(), 0);
      if (inner == outer && strides[outer] == 0) {
        delta[outer] = 1;
      } else if (inner != outer && strides[outer] != 0 && strides[inner] != 0) {
        int64_t common = std::gcd(strides[outer], strides[inner]);
        delta[outer] = strides[inner] / common;
        delta[inner] = -strides[outer] / common;
      }
      if (delta[outer] == 0 || std::abs(delta[outer]) >= extents[outer] ||
          std::abs(delta[inner]) >= extents[inner] || mayRepeat(store.getValue(), delta))
        continue;
      size_t wide = std::abs(strides[inner]) > std::abs(strides[outer]) ? inner : outer;
      int64_t needed = 1;
      for (size_t axis = 0; axis < extents.size(); ++axis)
        if (axis != wide && (inner == outer || std::abs(strides[axis]) <= std::abs(strides[wide])))
          needed += (extents[axis] - 1) * std::abs(strides[axis]);
      return warn(store, delta, needed, wide);
    }
}

struct WarnOverlap : impl::BlockWarnOverlapBase<WarnOverlap> {
  void runOnOperation() override {
    getOperation()->walk(check);
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace mlir::block
