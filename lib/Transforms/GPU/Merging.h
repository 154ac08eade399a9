// The ways in which several programs or iterations become one.

#ifndef BLOCKDSL_TRANSFORMS_GPU_MERGING_H
#define BLOCKDSL_TRANSFORMS_GPU_MERGING_H

#include "lib/Analysis/Instances.h"

namespace mlir::block {

/// For a kernel without dots. What differs between `count` programs gets a leading axis over them.
void addProgramAxis(func::FuncOp kernel, int64_t count);

/// One of up to `count` programs in a row then does the others' work too, and those return at once.
void widenPrograms(func::FuncOp kernel, const Instances &instances, int64_t count);

/// Each iteration of the loop then does the work of `count`, or of those that are left.
void widenIterations(scf::ForOp loop, const Instances &instances, int64_t count);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_MERGING_H
