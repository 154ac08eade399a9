// What a dot's plan means for its operands, and which plans the hardware can follow.
//
// For a product of f16 tiles of 128x64 and 64x256, the plan
//
//     #block.dot_plan<kind = warpgroup, warps = [8, 1]>
//
// gives each of two warpgroups 64 rows, so a thread holds 64 * 256 / 128 elements of the result.
// Both operands are *staged*: they pass through shared memory, in the arrangement that `wgmma`
// reads.

#ifndef BLOCKDSL_ANALYSIS_DOTS_H
#define BLOCKDSL_ANALYSIS_DOTS_H

#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Generics.h"
#include "lib/Analysis/Target.h"

namespace mlir::block {

bool suitsTensorCores(const Product &product);
/// What the columns of one `wgmma` must be a multiple of.
int64_t wgmmaColumnStep(const Product &product);
bool suitsWgmma(const Product &product, const Chip &chip, int64_t warps);
/// Whether each warpgroup gets whole layers and rows, and columns that start at a panel.
bool splitsAmongWarpgroups(const Product &product, int64_t layers, int64_t down, int64_t across);
/// Only `wgmma` takes 8-bit floats. For the other instructions they first become f16.
inline bool widensOperands(const Product &product, MmaKind kind) {
  return isFloat8(product.element()) && kind != MmaKind::Warpgroup;
}

/// A product, as its plan will have it computed.
struct PlannedDot {
  /// `warps` is the number that compute. The plan must be legal.
  PlannedDot(linalg::ContractOp op, DotPlanAttr plan, int64_t warps);

  struct Operand {
    Value block;
    /// Whether its last two axes are exchanged, so that K is the other one.
    bool isTransposed;
    /// Its type in shared memory; null if it stays in registers.
    RankedTensorType staged;
    /// If the dot reads only a box of the staged block: where that starts, and its shape.
    Shape corner = {}, shape = {};
  };

  linalg::ContractOp op;
  DotPlanAttr plan;
  /// After any swap.
  Product product;
  bool widens;
  Tiling tiling;
  Operand lhs, rhs;
  /// How much of K the tensor cores may sum by themselves; null for all of it.
  IntegerAttr maxImprecise;
};

/// Reports the first dot within `scope` whose plan the hardware cannot follow.
LogicalResult checkDotPlans(Operation *scope);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_DOTS_H
