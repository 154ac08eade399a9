// The two halves of `block-normalize-linalg`. Each builds what replaces an op, before that op.

#ifndef BLOCKDSL_TRANSFORMS_LINALG_NORMALIZE_H
#define BLOCKDSL_TRANSFORMS_LINALG_NORMALIZE_H

#include "dialect/Block.h"

namespace mlir::block {

/// Fails, with a diagnostic, if the op has no equal in maps, products and reductions.
FailureOr<SmallVector<Value>> normalizeStructured(linalg::LinalgOp op);

/// For an op of the tensor dialect, or a dense constant. Null if the op is not known.
Value normalizeTensorOp(Operation *op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_LINALG_NORMALIZE_H
