#include "lib/Analysis/Dots.h"

#include "lib/Analysis/Origins.h"

namespace mlir::block {

/// The rows that a warpgroup computes at once, and the columns of a panel in shared memory.
static constexpr int64_t kWarpgroupRows = 64, kPanelColumns = 64;

static bool multipliesBytes(const Product &product) {
  return product.element().isInteger(8) && getElementTypeOrSelf(product.acc).isInteger(32);
}

bool suitsTensorCores(const Product &product) {
  Type type = product.element();
  return type.isF16() || type.isBF16() || isFloat8(type) || multipliesBytes(product) ||
         product.tf32;
}

int64_t wgmmaColumnStep(const Product &product) { return multipliesBytes(product) ? 16 : 8; }

bool suitsWgmma(const Product &product, const Chip &chip, int64_t warps) {
  int64_t kStep = kStepBytes / elementBytes(product.element());
  bool hasWholeTiles = product.m % kWarpgroupRows == 0 &&
                       product.n % wgmmaColumnStep(product) == 0 && product.k % kStep == 0;
  return chip.has(Feature::Wgmma) && warps % kWarpsInGroup == 0 && hasWholeTiles;
}

bool splitsAmongWarpgroups(const Product &product, int64_t layers, int64_t down, int64_t across) {
  return product.batch % layers == 0 && product.m % (kWarpgroupRows * down) == 0 &&
         (across == 1 || product.n % (kPanelColumns * across) == 0);
}

static StringRef whyIllegal(linalg::ContractOp op, DotPlanAttr plan, int64_t warps) {
  std::optional<Product> product = Product::of(op);
  if (!product)
    return "it is not a product of matrices";
  ArrayRef<int64_t> split = plan.getWarps();
  int rank = product->rank();
  if (int(split.size()) != rank)
    return "it needs a count of warps for each axis of the result";
  if (warps % llvm::product_of(split) != 0)
    return "the product of its counts of warps must divide the schedule's warps";
  if (plan.getSwapped() && rank != 2)
    return "a batch of products cannot be swapped";
  if (plan.getKind() != MmaKind::FMA && !suitsTensorCores(*product))
    return "tensor cores do not take its type at its precision";
  if (plan.getKind() != MmaKind::Warpgroup)
    return "";
  if (!chipOf(op).has(Feature::Wgmma))
    return "the target has no wgmma";
  if (plan.getSwapped())
    product = product->swapped();
  if (!suitsWgmma(*product, chipOf(op), warps))
    return "wgmma needs whole warpgroups, and whole tiles along M, N and K";
  int64_t layers = rank == 3 ? split[0] : 1, down = split[rank - 2], across = split[rank - 1];
  if (down % kWarpsInGroup != 0 ||
      !splitsAmongWarpgroups(*product, layers, down / kWarpsInGroup, across))
    return "each warpgroup must get a multiple of 64 rows, and all columns or a multiple of 64";
  return "";
}

LogicalResult checkDotPlans(Operation *scope) {
  WalkResult walk = scope->walk([](linalg::ContractOp op) -> WalkResult {
    DotPlanAttr plan = annotation::dotPlan.on(op);
    StringRef reason = plan ? whyIllegal(op, plan, warpsAt(op)) : "";
    return reason.empty() ? success() : op.emitError("this dot cannot follow its plan: ") << reason;
  });
  return failure(walk.wasInterrupted());
}

/// An operand's type in shared memory. It keeps the contiguous axis that it had in global memory,
/// where the hardware allows that.
static RankedTensorType stagedType(const Tiling &tiling, Value block, Type element, bool isLhs,
                                   bool isTransposed) {
  int rows = tiling.rowAxis(), columns = tiling.columnAxis(), contiguous = columns;
  if (int axis = likelyContiguousAxis(block); axis >= rows)
    contiguous = axis;
  // `wgmma` can transpose only 16-bit elements. Others must be contiguous along K.
  if (tiling.kind == MmaKind::Warpgroup && tiling.bytes != 2)
    contiguous = isLhs != isTransposed ? columns : rows;
  Shape padded(shapeOf(block));
  if (tiling.kind == MmaKind::Warp) {
    ThreadLayout fragments = isLhs ? tiling.lhs() : tiling.rhs();
    for (int axis = 0; axis < tiling.rank(); ++axis) {
      int own = isTransposed && axis >= rows ? rows + columns - axis : axis;
      padded[own] = std::max(padded[own], fragments.span(axis));
    }
  }
  return RankedTensorType::get(shapeOf(block), element, arrangeShared(padded, contiguous, element));
}

/// Stages an operand. If it is a box within a loaded tile, the dot reads it where that tile lies.
static void stage(PlannedDot::Operand &operand, const Tiling &tiling, Type element, bool isLhs) {
  operand.staged = stagedType(tiling, operand.block, element, isLhs, operand.isTransposed);
  std::optional<Window> window = windowOnLoad(operand.block);
  if (!window || element != getElementTypeOrSelf(operand.block))
    return;
  RankedTensorType whole = stagedType(tiling, window->whole, element, isLhs, operand.isTransposed);
  SharedAttr tile = sharedLayoutOf(whole);
  bool holdsPadding = llvm::all_of(llvm::seq(tiling.rank()), [&](int axis) {
    return window->corner[axis] + sharedLayoutOf(operand.staged).getShape()[axis] <=
           tile.getShape()[axis];
  });
  if (holdsPadding && startsAtPattern(tile, window->corner))
    operand = {window->whole, operand.isTransposed, whole, window->corner,
               Shape(shapeOf(operand.block))};
}

PlannedDot::PlannedDot(linalg::ContractOp op, DotPlanAttr plan, int64_t warps)
    : op(op), plan(plan), product(*Product::of(op)) {
  Shape shape(shapeOf(product.acc));
  if (plan.getSwapped()) {
    product = product.swapped();
    std::swap(shape[0], shape[1]);
  }
  widens = widensOperands(product, plan.getKind());
  Type element = widens ? Float16Type::get(op.getContext()) : product.element();
  tiling = {plan.getKind(),        shape, Shape(plan.getWarps().asArrayRef()), product.k,
            elementBytes(element), warps};
  lhs = {product.lhs, product.transposeLhs, nullptr};
  rhs = {product.rhs, product.transposeRhs, nullptr};
  if (!plan.getLhsInRegisters())
    stage(lhs, tiling, element, /*isLhs=*/true);
  if (!plan.getRhsInRegisters())
    stage(rhs, tiling, element, /*isLhs=*/false);

  // Only `wgmma` on 8-bit floats is imprecise. It takes whole steps along K.
  IntegerAttr limit = annotation::maxImprecise.on(op);
  if (limit && plan.getKind() == MmaKind::Warpgroup && isFloat8(element)) {
    int64_t steps = limit.getValue().getLimitedValue(product.k) / kStepBytes;
    maxImprecise = Builder(op).getI64IntegerAttr(std::max<int64_t>(steps, 1) * kStepBytes);
  }
}

} // namespace mlir::block
