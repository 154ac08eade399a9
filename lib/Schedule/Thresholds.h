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
/// Sixteen such blocks fill a multiprocessor, and with two vectors a thread they keep memory busy.
constexpr int64_t kWarpsOfMergedPrograms = 4, kVectorsOfMergedThread = 2;
/// A dot with more results is better spread over several warps than merged with its neighbours'.
constexpr int64_t kResultsOfOneWarp = 32 * 32;
/// For the results of a chain of dots, once it has the rows of `wgmma`. With more, a thread spills.
constexpr int64_t kMostRegistersOfMergedDots = 128;
/// A cache line, and the widest row that shared memory swizzles.
constexpr int64_t kBytesAlongK = 128;
/// Merged iterations must leave room for a ring this deep, and have enough trips to fill one.
constexpr int64_t kFewestSlotsOfMergedIterations = 4, kFewestTripsToMerge = 8;
/// Smaller dots mostly stand in short loops, where longer slots only cost blocks on a
/// multiprocessor.
constexpr int64_t kFewestResultsToMergeIterations = 64 * 64;
/// With more, a loop over a short K would mostly multiply zeros.
constexpr int64_t kMostMergedIterations = 2;
/// A panel of that many rows fits a CPU's first cache, and hides the cost of the result's trips.
constexpr int64_t kStepsAlongKOnCpu = 128, kMostMergedIterationsOnCpu = 4;

// The loop over programs

/// With this many blocks for each place on the device, the hardware evens out their work.
constexpr int64_t kWavesOfUnevenBlocks = 4;
/// The blocks that run together then cover about a square, which shares the most rows and columns.
constexpr int64_t kRowsInBand = 8;

/// Below this many cycles of the tensor cores for each byte, a kernel waits for memory. The
/// hardware then evens out its blocks better than a fixed share of programs does.
constexpr double kLeastCyclesPerByteToPersist = 1.0 / 128;

// The search

/// What a plan must be predicted to gain over the author's hints. Warps say more about the grid,
/// and it is a small grid that suffers from fewer.
constexpr double kGainToLeaveHints = 1.03, kGainToAddWarps = 1.06, kGainToDropWarps = 1.12;
/// Uneven programs are often much shorter than the model assumes. Producers that take them from a
/// counter then hide their starts.
constexpr double kGainToDropDynamic = 1.15;
/// Plain products get small tiles where the grid is small. The further blocks for which a plan
/// gives up slots or producers may then not exist.
constexpr double kGainToLoadLessAhead = 1.15;
/// Between equals the shallower ring wins, since it leaves more to the L1 cache.
constexpr double kCostOfSlot = 0.004;
inline constexpr int64_t kDepthsToTry[] = {2, 3, 4, 5, 6, 8};
/// With more, a thread has fewer than 128 registers, and barriers take long.
constexpr int64_t kMostUsefulWarps = 16;
/// Two for each scheduler.
constexpr int64_t kWarpsOfFullBlock = 8;
/// Without dots, a thread with more elements is short of registers. One with fewer spends its time
/// on addresses and reductions.
constexpr int64_t kMostElementsInThread = 64, kFewestElementsInThread = 16;
/// A loop also carries values, and has no later blocks to fill the multiprocessor with.
constexpr int64_t kMostElementsInLoop = 48;
/// Such a thread does less harm if its largest access has this many bytes: two vectors, or in a
/// loop half of one.
constexpr int64_t kFewestBytesInThread = 32, kFewestBytesInLoop = 8;
/// An author who asks for many more warps than that may know of arithmetic that keeps them busy.
constexpr int64_t kMostShrinkingOfHint = 4;
/// How far the prediction of registers is usually off.
constexpr int64_t kDoubtfulRegisters = 8;
/// By this much a prediction may exceed the registers of the warps that the author has tried. Warps
/// that make their own copies also hold addresses, which the prediction tends to miss.
constexpr int64_t kTrustedRegistersWithProducers = 24, kTrustedRegisters = 16;
constexpr double kSpillsThatDoubleTime = 16;
/// For `BLOCKDSL_TUNE`, and in case the first plan spills.
constexpr size_t kPlansWorthTiming = 6;
constexpr int64_t kDepthsWorthTiming = 2;
/// An iteration that loads less is over before producer warps have earned their registers.
constexpr int64_t kFewestBytesForProducers = 8 * 1024, kFewestBytesForShortPrograms = 16 * 1024;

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
/// A shallower ring costs a loop more than its program gains by finding an addend loaded.
constexpr int64_t kFewestSlotsBesideAddends = 4;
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
/// A loop without dots that loads no more in an iteration has too little under way, unless the grid
/// is large. Then loading ahead costs it about 2%.
constexpr int64_t kBytesOfThinLoop = 4096;
/// ptxas unrolls a loop with no more trips, and then starts its loads together.
constexpr int64_t kTripsOfShortLoop = 16;
/// On a small grid, a loop without dots loads ahead into one of every so many of its registers.
constexpr int64_t kRegistersForEachOneAhead = 4;
/// ptxas spends registers freely. A kernel that hardly uses the tensor cores gains more from having
/// 16 warps at once to wait for memory, which leaves each thread this many.
constexpr int64_t kRegistersOfLightProgram = 128;
/// A block loads, computes and stores in turn. With fewer than these, at times none is loading.
constexpr int64_t kBlocksThatKeepMemoryBusy = 3;

} // namespace mlir::block::threshold

// The constants of Cost.h. They are a least-squares fit to the times of about 570 plans of 40
// configurations, on an H100 and an H200. The model's error was 9% on those, and on six more that
// were kept out of the fit.
namespace mlir::block::cost {

/// Of a multiprocessor. Shared memory's is above the hardware's, since `wgmma` reuses what it
/// reads.
constexpr double kSharedBytesPerCycle = 330, kGlobalBytesPerCycle = 48,
                 kInstructionsPerCycle = 2.75;
/// `mma.sync` takes this much longer than the tensor cores' peak would.
constexpr double kSlownessOfMmaSync = 1.6;

/// What a warp waits for in an iteration.
constexpr double kLoopCycles = 137, kBarrierCycles = 174, kReductionCycles = 12;
constexpr double kAwaitedDotCycles = 119, kExposedShareOfDots = 0.62, kIndexLoadCycles = 88;
constexpr double kLoadCycles = 1043, kProducerInstructionCycles = 1.9;
/// In iterations of lead, for each slot of a ring that no dot holds. From a plain product's times
/// with three to six slots.
constexpr double kWorthOfFreeSlot = 1.3;
/// A program's start and its last stores, unless producers hide them.
constexpr double kStartCycles = 1216;
constexpr double kSharpnessOfUnits = 2.8, kSharpnessOfLatencies = 4.7;

/// What ptxas takes when it may.
constexpr int64_t kRegistersBeyondNeed = 16;
/// What cannot be known when compiling: a loop's count, and how well the grid fills the device.
constexpr double kUsualTripCount = 32;
constexpr double kShareOfSmallGrids = 0.3, kFillOfSmallGrid = 1.0 / 3;

} // namespace mlir::block::cost

#endif // BLOCKDSL_SCHEDULE_THRESHOLDS_H
