// Chooses how many programs one block runs at once, and how many iterations of a loop.
//
// A GPU starts about 1.6 blocks in a nanosecond, in which its memory moves 5 KB. So a program that
// moves much less is limited by its start, and its threads have too little for whole vectors. Such
// programs are merged until they do. That makes no thread's work much longer, so it costs little
// when the grid is small. Nor does it for programs whose dots are a single warp's work. Merged,
// they load the operand that they share once, and the other in longer rows.
//
// An iteration of a loop of dots has a fixed cost, in barriers and in starting its copies. Where a
// tile is short along K, that cost is large and the copies' rows are less than a cache line.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Instances.h"
#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Widths.h"
#include "lib/Schedule/Plan.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

static int64_t chooseMergeWithoutDots(func::FuncOp kernel) {
  int64_t allBytes = 0, largestBytes = 1, arithmetic = 0;
  kernel.walk([&](Operation *op) {
    if (auto access = Access::of(op)) {
      int64_t bytes = llvm::product_of(access->shape()) * access->bytes();
      allBytes += bytes;
      largestBytes = std::max(largestBytes, bytes);
    }
    // What runs for each element, or for each program.
    if (auto generic = dyn_cast<linalg::GenericOp>(op->getParentOp()))
      arithmetic += llvm::product_of(shapeOf(generic.getResult(0)));
  });
  bool isTiny = allBytes <= threshold::kBytesOfTinyProgram &&
                arithmetic <= threshold::kArithmeticOfTinyProgram;
  if (!isTiny || axesUsedBy(kernel).empty() || containsOp<scf::ForOp>(kernel) ||
      !whyNotMerged(kernel).empty())
    return 1;
  int64_t threads = threshold::kWarpsOfMergedPrograms * kWarpSize;
  uint64_t enough = threads * threshold::kVectorsOfMergedThread * kVectorBytes / largestBytes;
  return std::clamp<int64_t>(llvm::bit_floor(enough), 1, threads);
}

static int64_t chooseMergeWithDots(func::FuncOp kernel) {
  bool isSmall = true;
  kernel.walk([&](linalg::ContractOp op) {
    auto product = Product::of(op);
    isSmall &= product && suitsTensorCores(*product) && isa<scf::ForOp>(op->getParentOp()) &&
               product->batch * product->m * product->n <= threshold::kResultsOfOneWarp;
  });
  return isSmall && Instances::ofPrograms(kernel) ? threshold::kWarpsOfMergedPrograms : 1;
}

/// The bytes that an iteration loads, if all its matrices are tiles that TMA could copy. The
/// rows of other copies gain nothing by being longer.
static std::optional<int64_t> bytesOfIteration(scf::ForOp loop) {
  int64_t bytes = 0;
  for (Operation &op : *loop.getBody())
    if (auto load = Access::of(&op); load && isMatrix(load->data)) {
      if (!load->isTile() || load->width * load->bytes() < kVectorBytes)
        return std::nullopt;
      bytes += llvm::product_of(load->shape()) * load->bytes();
    }
  return bytes;
}

static int64_t chooseIterations(func::FuncOp kernel) {
  int64_t room = chipOf(kernel).sharedBytes / threshold::kFewestSlotsOfMergedIterations;
  std::optional<int64_t> count;
  for (auto &[loop, instances] : mergeableLoops(kernel)) {
    if (isSeldomRun(loop))
      continue;
    auto bytes = bytesOfIteration(loop);
    auto trips = loop.getStaticTripCount();
    if (!bytes || (trips && trips->ult(threshold::kFewestTripsToMerge)))
      return 1;
    for (Operation *dot : llvm::make_first_range(instances.sinks)) {
      Product product = *Product::of(cast<linalg::ContractOp>(dot));
      int64_t rowBytes = product.k * elementBytes(product.element());
      int64_t most =
          std::min({threshold::kBytesAlongK / rowBytes, room / std::max<int64_t>(*bytes, 1),
                    count.value_or(threshold::kMostMergedIterations)});
      bool isLarge = product.m * product.n >= threshold::kFewestResultsToMergeIterations;
      count = isLarge && suitsTensorCores(product) ? llvm::bit_floor(uint64_t(most)) : 1;
    }
  }
  return std::max<int64_t>(count.value_or(1), 1);
}

void planMerging(func::FuncOp kernel, Choices &choices) {
  bool hasDots = containsOp<linalg::ContractOp>(kernel);
  if (!choices.merge)
    choices.merge = hasDots ? chooseMergeWithDots(kernel) : chooseMergeWithoutDots(kernel);
  if (!choices.iterations)
    choices.iterations = choices.merge == 1 ? chooseIterations(kernel) : 1;
  if (choices.merge > 1 && !choices.warps && !hasDots)
    choices.warps = threshold::kWarpsOfMergedPrograms;
  // Blocks that took every so many programs would get all those that lead, or none.
  if (choices.merge > 1 && !choices.persistent && hasDots)
    choices.persistent = 0;
}

} // namespace mlir::block
