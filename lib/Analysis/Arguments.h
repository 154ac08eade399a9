// Which of the kernel's arguments an address derives from, and which of those share memory.

#ifndef BLOCKDSL_ANALYSIS_ARGUMENTS_H
#define BLOCKDSL_ANALYSIS_ARGUMENTS_H

#include "dialect/Block.h"

namespace mlir::block {

/// The numbers of the arguments that some pointers may derive from.
struct Roots {
  static Roots of(ValueRange pointers);

  /// The argument, if there is just one and the pointers stay within its array.
  std::optional<int64_t> only() const;

  SetVector<int64_t> arguments;
  /// Whether a pointer is made from an integer, and so may lead anywhere.
  bool elsewhere = false;
};

/// The earlier argument that the launcher promises to have the same address, if any.
std::optional<int64_t> equalArgument(func::FuncOp kernel, int64_t number);

/// The first of the arguments that may share memory with this one, directly or through others.
int64_t firstOverlapping(func::FuncOp kernel, int64_t number);

/// Whether an array of the launch spans 2**31 elements or more.
bool hasLargeArray(func::FuncOp kernel);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_ARGUMENTS_H
