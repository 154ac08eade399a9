// What a module is being compiled for, and how many threads run each part of it.

#ifndef BLOCKDSL_ANALYSIS_TARGET_H
#define BLOCKDSL_ANALYSIS_TARGET_H

#include "dialect/Block.h"

namespace mlir::block {

using blockdsl::Chip;
using blockdsl::Feature;
using blockdsl::kWarpsInGroup;
using blockdsl::kWarpSize;

/// The target of the module around `op`. Without one, that of `--block-set-target` by default.
TargetAttr targetOf(Operation *op);
const Chip &chipOf(Operation *op);
/// Whether both the chip and the launch allow tensor maps.
bool allowsTma(Operation *op);

/// The schedule of the module around `op`. Without one, the target's warps do all the work.
ScheduleAttr scheduleOf(Operation *op);

/// How many programs of the user's grid one block runs at once.
int64_t mergedPrograms(Operation *op);

/// How many warps run `op`: those that compute, or those of the producer region that it is in.
int64_t warpsAt(Operation *op);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_TARGET_H
