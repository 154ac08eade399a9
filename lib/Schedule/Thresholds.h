// Every number by which the planner judges what pays, with its reason. They were measured on an
// H100. What the hardware or the program's meaning demands is not here, but in lib/Target and
// lib/Analysis.

#ifndef BLOCKDSL_SCHEDULE_THRESHOLDS_H
#define BLOCKDSL_SCHEDULE_THRESHOLDS_H

#include <cstdint>

namespace mlir::block::threshold {

// Merging

/// Up to this many bytes, and operations on elements, a program takes less time than its start.
constexpr int64_t kBytesOfTinyProgram = 3 * 1024, kArithmeticOfTinyProgram = 32 * 1024;
/// Sixteen such blocks fill a multiprocessor.
constexpr int64_t kWarpsOfMergedPrograms = 4;

// The loop over programs

/// With this many blocks for each place on the device, the hardware evens out their work.
constexpr int64_t kWavesOfUnevenBlocks = 4;
/// The blocks that run together then cover about a square, which shares the most rows and columns.
constexpr int64_t kRowsInBand = 8;

// The cost of a plan

/// `mma.sync` reaches about this fraction, inverted, of the tensor cores' peak.
constexpr double kSlownessOfMmaSync = 1.6;
/// For a loop whose bounds are not known.
constexpr double kUsualTripCount = 32;

// Instructions

/// Padding a batch of tiny matrices to the tensor cores' tile can multiply the work, and the shared
/// memory. From this factor on, FMA is faster.
constexpr int64_t kWorstPadding = 16;
/// The accumulators of one `wgmma` must all be in registers, beside about this many others. If they
/// cannot be, ptxas gives up.
constexpr int64_t kRegistersBesideWgmma = 32;

// Rings

/// Shared memory that rings leave for reductions across warps, and for mbarriers.
constexpr int64_t kUnplannedBytes = 2048;
/// When the rings turn out to leave too little, the next plan leaves at least this much more.
constexpr int64_t kReplanStepBytes = 16 * 1024;
/// A shorter vector takes so few registers that it is better loaded ahead into those.
constexpr int64_t kShortestVectorInRing = 16;
/// With fewer, loading one iteration less ahead costs more than running dots gain.
constexpr int64_t kFewestSlotsToSpareOne = 4;
/// With two buffers a warp fills one while TMA reads the other. More gain nothing.
constexpr int64_t kMostStoreBuffers = 2;

// Producer warps

/// Beyond this, four more warps would leave each thread fewer than 96 registers.
constexpr int64_t kMostWarpsWithProducer = 16;
/// One warp can issue every TMA copy, but only a whole warpgroup can give its registers away. With
/// this many consumers, registers are scarce enough for that to matter.
constexpr int64_t kFewestWarpsToTakeRegisters = 8;
/// Tying two blocks together pays only if each is large enough to have a multiprocessor to itself.
constexpr int64_t kFewestWarpsToMulticast = 8;

// The registers of producers

/// A producer that only issues TMA copies does not spill with the first number, and has no use for
/// more than the last. Three warpgroups of consumers or more need the few between the first two.
constexpr int64_t kLeanestTmaProducer = 32, kLeanTmaProducer = 40, kAmpleTmaProducer = 72;
/// The same for one that computes blocks of addresses, for `cp.async`.
constexpr int64_t kLeanCopyingProducer = 56, kAmpleCopyingProducer = 120;

// The registers of consumers

/// What consumers should have beyond the prediction. A lone dot gets the smaller margin if its
/// producer is the one that is short of registers.
constexpr int64_t kMargin = 24, kTightMargin = 12;
/// One warpgroup of consumers leaves the tensor cores idle whenever it does anything else, so two
/// blocks should share a multiprocessor. Up to this many registers, they do so without our help.
constexpr int64_t kRegistersOfLightBlock = 100;
/// Two such blocks must leave this much of the shared memory for their other buffers.
constexpr int64_t kBytesBesideTwoBlocks = 16 * 1024;
/// Above this prediction, whatever else a thread keeps is likely to spill.
constexpr int64_t kCrowdedRegisters = 200;
/// Operands that are loaded ahead into registers may bring the prediction up to this.
constexpr int64_t kRegistersWithOperandsAhead = 220;
/// What a loop may spend on the next iteration's small loads, such as scales and indices.
constexpr int64_t kPrefetchRegisters = 8;
/// ptxas spends registers freely. Without tensor cores, a kernel gains more from having 16 warps at
/// once to wait for memory, which leaves each thread this many.
constexpr int64_t kRegistersWithoutTensorCores = 128;

} // namespace mlir::block::threshold

#endif // BLOCKDSL_SCHEDULE_THRESHOLDS_H
