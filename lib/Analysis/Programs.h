// How a kernel's programs relate to each other: whether one block can run several in turn, and
// whether two blocks can share a load.

#ifndef BLOCKDSL_ANALYSIS_PROGRAMS_H
#define BLOCKDSL_ANALYSIS_PROGRAMS_H

#include "lib/Analysis/Slice.h"

namespace mlir::block {

/// Whether a program might wait for another. A block that ran both in turn would then hang.
bool mayWaitForOthers(func::FuncOp kernel);

/// Whether inline PTX could tell that the kernel has other warps than its author asked for.
bool observesWarps(func::FuncOp kernel);

/// Why one block cannot run several programs in step, or nothing.
StringRef whyNotMerged(func::FuncOp kernel);

/// How often programs run their dots.
enum class Work { Equal, EqualOrNone, Unequal };
Work workOfPrograms(func::FuncOp kernel);

/// A guess: 1 if programs run their dots more often the further along a row they stand, -1 if less
/// often, and otherwise 0.
int64_t growthAlongRow(func::FuncOp kernel);

/// The axes of the grid that a kernel's programs ask about, or that some of its ops depend on.
SetVector<int64_t> axesUsedBy(func::FuncOp kernel);
SetVector<int64_t> axesUsedBy(const Slice &slice);

/// If the kernel only splits its one program id into `id // n` and `id % n`, that `n`. It is pure
/// arithmetic on the arguments.
Value programsInRow(func::FuncOp kernel);

/// What decides which tiles one program loads in an inner loop. Two programs load the same tiles,
/// in the same order, if their `inputs` are equal. In a product of matrices, the inputs of the left
/// operand's load are computed from the first row of the program's tile, and not from its column.
struct TileInputs {
  /// `program` is the kernel, or its loop over programs. Nothing unless the inputs are integers
  /// that one program can compute for another, and all programs make the load equally often.
  static std::optional<TileInputs> of(Operation *load, Operation *program);

  /// The op of the program's body that holds the load.
  Operation *inner;
  /// The values that it takes from the rest of that body for the load, and the ops behind those.
  SetVector<Value> inputs;
  SmallVector<Operation *> computation;
};

/// Whether two blocks can each copy half of the rows of such a tile, in whole swizzle patterns.
bool splitsInHalves(SharedAttr tile);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_PROGRAMS_H
