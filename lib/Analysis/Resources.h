// Predicts the registers and the shared memory that a schedule takes, before anything is lowered.
//
// Both predictions count only what dots and rings keep, which is most of it. What conversions and
// reductions need is known only later, so `--block-replan` checks the shared memory.

#ifndef BLOCKDSL_ANALYSIS_RESOURCES_H
#define BLOCKDSL_ANALYSIS_RESOURCES_H

#include "lib/Analysis/Dots.h"
#include "lib/Analysis/Feeds.h"

namespace mlir::block {

/// The registers of one thread while it runs `body`: for the results and the operands of the dots
/// that stand directly in it, and for addresses and counters.
int64_t predictRegisters(ArrayRef<PlannedDot> dots, Block *body);

/// The shared memory that the operands staged within `scope` take at once, apart from those that
/// their dots read from a feed's ring.
int64_t predictStagedBytes(ArrayRef<PlannedDot> dots, ArrayRef<Feed> feeds, Operation *scope);

/// The registers that each thread starts with, if that many blocks of that many warps are to use
/// all of a multiprocessor's.
int64_t registersAtEntry(int64_t warps, int64_t blocks = 1);

/// What each thread of `warps` consumers can then have, once a warpgroup of producers has kept
/// `kept` for each of its own.
int64_t consumerRegisters(int64_t warps, int64_t kept, int64_t blocks = 1);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_RESOURCES_H
