// The axis along which an access is closest to contiguous, and how many elements of it one
// instruction can move.
//
// A vector must be contiguous, aligned to its size, and masked as one. With `n` a multiple of 16,
//
//     load(x + rows[:, None] * n + arange(64), mask=arange(64) < n)
//
// moves 16 bytes at a time along axis 1. Of any other `n` nothing is known, so it moves elements.

#ifndef BLOCKDSL_ANALYSIS_WIDTHS_H
#define BLOCKDSL_ANALYSIS_WIDTHS_H

#include "lib/Analysis/Access.h"
#include "lib/Analysis/Runs.h"

namespace mlir::block {

/// The most that a thread moves with one instruction.
constexpr int64_t kVectorBytes = 16;

struct Vectors {
  int axis;
  int64_t width;
};

/// For an access to a block, while its addresses are still pointers.
Vectors widestVectors(RunAnalysis &runs, const Access &access);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_WIDTHS_H
