// Runs several iterations or programs as one, on wider blocks. lib/Analysis/Instances.h finds them.

#ifndef BLOCKDSL_TRANSFORMS_GPU_WIDENING_H
#define BLOCKDSL_TRANSFORMS_GPU_WIDENING_H

#include "lib/Analysis/Instances.h"

namespace mlir::block {

/// Each iteration of the loop then does the work of `count`, or of those that are left.
void widenIterations(scf::ForOp loop, const Instances &instances, int64_t count);

/// Every `count`th program of a row then does its neighbours' work too, and those return at once.
void widenPrograms(func::FuncOp kernel, const Instances &instances, int64_t count);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_WIDENING_H
