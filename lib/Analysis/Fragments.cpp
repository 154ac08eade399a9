#include "lib/Analysis/Fragments.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Target.h"

namespace mlir::block {

using blockdsl::Digit;
using blockdsl::Digits;
using llvm::divideCeilSigned;

Tiling Tiling::of(MmaOp op) {
  ArrayRef<int64_t> lhs = shapeOf(op.getLhs());
  return {op.getKind(),
          Shape(shapeOf(op.getAcc())),
          Shape(op.getWarps()),
          lhs[lhs.size() - 1 - op.getTransposeLhs()],
          elementBytes(op.getLhs().getType()),
          scheduleOf(op).getWarps()};
}

ThreadLayout Tiling::accumulator() const {
  int m = rowAxis(), n = columnAxis();
  if (kind == MmaKind::FMA) {
    bool isLarge = llvm::product_of(shape) >= 8 * allWarps * blockdsl::kWarpSize;
    return ThreadLayout::coalesced(shape, n, std::gcd<int64_t>(shape[n], isLarge ? 4 : 2),
                                   allWarps);
  }
  // A warp holds 16 rows. In a warpgroup, the next 48 belong to the other three warps.
  int64_t team = kind == MmaKind::Warpgroup ? 4 : 1;
  int64_t rowTiles = divideCeilSigned(shape[m], 16 * warps[m]);
  int64_t columnTiles = divideCeilSigned(shape[n], 8 * warps[n]);
  Digits warpDigits{
      {team, 16, m}, {warps[m] / team, 16 * team * rowTiles, m}, {warps[n], 8 * columnTiles, n}};
  if (rank() == 3)
    warpDigits.push_back({warps[0], 1, 0});
  warpDigits.push_back({allWarps / llvm::product_of(warps), 0, -1});
  return ThreadLayout({{2, 1, n}, {2, 8, m}, {columnTiles, 8, n}, {rowTiles, 16 * team, m}},
                      {{4, 2, n}, {8, 1, m}}, warpDigits)
      .covering(shape);
}

/// The accumulator's layout with `axis` running over K, four bytes to a lane.
static ThreadLayout operandLayout(const Tiling &tiling, int axis, int other) {
  auto axes = llvm::to_vector(llvm::seq(tiling.rank()));
  axes[axis] = -1;
  ThreadLayout rest = tiling.accumulator().renamed(axes);
  Digits registers = rest[blockdsl::Register];
  int64_t word = 4 / tiling.bytes;
  // The lanes of a [K, N] operand run over eight columns, where those of the accumulator hold two.
  if (other == tiling.columnAxis())
    llvm::erase_if(registers,
                   [&](Digit digit) { return digit.axis == other && digit.stride == 1; });
  registers.insert(
      registers.end(),
      {{word, 1, axis}, {2 * divideCeilSigned(tiling.k, tiling.step()), 4 * word, axis}});
  return {registers, {{4, word, axis}, {8, 1, other}}, rest[blockdsl::Warp]};
}

ThreadLayout Tiling::lhs() const { return operandLayout(*this, columnAxis(), rowAxis()); }
ThreadLayout Tiling::rhs() const { return operandLayout(*this, rowAxis(), columnAxis()); }

SharedAttr arrangeShared(Shape shape, int axis, Type element) {
  int64_t bytes = elementBytes(element);
  int rows = 2 * shape.size() - 3 - axis;
  shape[axis] = llvm::alignTo(shape[axis], kStepBytes / bytes);
  shape[rows] = llvm::alignTo(shape[rows], 8);
  return SharedAttr::get(element.getContext(), shape, axis, std::gcd(shape[axis], 128 / bytes));
}

bool reaches(Value block, function_ref<bool(OpOperand &)> accepts, Through through) {
  bool anyView = through == Through::AnyView;
  auto sizeOf = [](Value value) { return llvm::product_of(shapeOf(value)); };
  SetVector<Value> reached;
  reached.insert(block);
  for (size_t i = 0; i < reached.size(); ++i)
    for (OpOperand &use : Value(reached[i]).getUses()) {
      if (accepts(use))
        return true;
      Operation *user = use.getOwner();
      for (Value port : flowsOutOf(use)) {
        bool leaves = isa<OpResult>(port) && user->hasTrait<OpTrait::IsTerminator>();
        if (anyView || leaves)
          reached.insert(port);
      }
      if (anyView && isa<tensor::ExtractOp>(user) && isa<linalg::GenericOp>(user->getParentOp()))
        reached.insert_range(user->getParentOp()->getResults());
      bool maps = isa<linalg::GenericOp, ConvertOp>(user) && user->getNumResults() > 0;
      if (maps && (anyView || sizeOf(user->getResult(0)) == sizeOf(block)))
        reached.insert_range(user->getResults());
    }
  return false;
}

} // namespace mlir::block
