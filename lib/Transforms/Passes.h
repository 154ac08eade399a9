// The passes, and the pipelines that they form.

#ifndef BLOCKDSL_TRANSFORMS_PASSES_H
#define BLOCKDSL_TRANSFORMS_PASSES_H

#include "dialect/Block.h"

namespace mlir::block {

#define GEN_PASS_DECL
#include "lib/Transforms/Passes.h.inc"

/// For the passes' statistics.
template <typename... Ops>
int64_t countOps(Operation *scope) {
  int64_t count = 0;
  scope->walk([&](Operation *op) { count += isa<Ops...>(op); });
  return count;
}

void registerPassesAndPipelines();

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_PASSES_H
