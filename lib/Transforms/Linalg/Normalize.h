// The parts of `block-normalize-linalg`. The last two build what replaces an op, before that op.

#ifndef BLOCKDSL_TRANSFORMS_LINALG_NORMALIZE_H
#define BLOCKDSL_TRANSFORMS_LINALG_NORMALIZE_H

#include "dialect/Block.h"

namespace mlir::block {

/// Whether the module has affine ops, an `scf.forall`, or shapes that are operands.
bool hasTilingLeftovers(ModuleOp module);

/// Rewrites those, and `softmax`, `pack` and `pad`, by simpler ops of static shapes.
LogicalResult decomposeComposites(ModuleOp module);

/// Fails, with a diagnostic, if the op has no equal in maps, products and reductions.
FailureOr<SmallVector<Value>> normalizeStructured(linalg::LinalgOp op);

/// For an op of the tensor dialect, or a dense constant. Null if the op is not known.
Value normalizeTensorOp(Operation *op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_LINALG_NORMALIZE_H
