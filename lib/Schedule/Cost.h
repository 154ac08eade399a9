// Estimates how long a plan takes, well enough to rank the plans of one kernel.
//
// An iteration of a loop of dots cannot be faster than any of the units that it uses: the tensor
// cores, shared memory, the L2 cache and the schedulers. Nor can it be faster than its own latency,
// divided among the blocks that take turns on the multiprocessor. That latency is the longest of a
// warp's own work, its producers', and a load's way from memory spread over the ring's slots.
//
// A tile of 128 x 128 x 32 keeps the tensor cores busy for 256 cycles. With three slots, two loads
// are under way, so each iteration waits about 520 cycles for one. Six slots, or a second block,
// hide that.

#ifndef BLOCKDSL_SCHEDULE_COST_H
#define BLOCKDSL_SCHEDULE_COST_H

#include "lib/Schedule/Plan.h"

namespace mlir::block {

/// What one iteration of a loop of dots asks of a multiprocessor.
struct Demand {
  /// How often a program is expected to run it.
  double trips = 1;
  /// How many of those follow one start of the rings.
  double tripsInRow = 1;
  /// With all four tensor cores at work.
  double tensorCycles = 0;
  double sharedBytes = 0, globalBytes = 0;
  /// Of each computing warp, and of each producing one.
  double instructions = 0, producerInstructions = 0;
  /// Steps that a warp must wait out: barriers, reductions over lanes, dots whose result it needs,
  /// and tiles that cannot be loaded ahead.
  double barriers = 0, reductions = 0, awaitedDots = 0, awaitedLoads = 0;
  /// The registers of a computing thread: for dots, for addresses, and for loads that fill no ring.
  double dotRegisters = 0, addressRegisters = 0, loadRegisters = 0;
  /// How many iterations ahead the tiles are loaded; 0 if some are not.
  double lead = 0;
  /// Whether the computing warps load an index before they can load a tile.
  bool gathers = false;
};

/// For each of the innermost loops of dots, leaving out versions that are not expected to run.
SmallVector<Demand> demandsOf(const Plan &plan);

struct Estimate {
  /// Cycles of a multiprocessor for each program, if nothing spills.
  double cycles = 0;
  /// What a computing thread cannot do without, and what it has.
  int64_t neededRegisters = 0, availableRegisters = 0;
  /// How many blocks a multiprocessor holds.
  int64_t blocks = 1;
};

/// For a kernel that has dots.
Estimate estimate(const Plan &plan);

} // namespace mlir::block

#endif // BLOCKDSL_SCHEDULE_COST_H
