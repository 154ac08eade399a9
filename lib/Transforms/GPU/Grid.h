// For kernels whose blocks are not programs: the user's grid, and a program's place in it.

#ifndef BLOCKDSL_TRANSFORMS_GPU_GRID_H
#define BLOCKDSL_TRANSFORMS_GPU_GRID_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

struct Grid {
  /// Gives the kernel the extents as three more arguments, unless merging has done so.
  static Grid takenBy(func::FuncOp kernel);

  Value size(ScalarBuilder &b) const { return b.mul(b.mul(extents[0], extents[1]), extents[2]); }
  /// Programs are numbered along the first axis first.
  Value coordinate(ScalarBuilder &b, Value program, int64_t axis) const;

  std::array<Value, 3> extents;
};

/// Wraps the kernel in a loop over its block's programs, in the schedule's order. Blocks that come
/// in waves skip the programs that would return at once.
void loopOverPrograms(func::FuncOp kernel);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_GRID_H
