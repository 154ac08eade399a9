// Chooses how many programs one block runs at once.
//
// A GPU starts about 1.6 blocks in a nanosecond, in which its memory moves 5 KB. So a program that
// moves much less is limited by its start, and its threads have too little for whole vectors. Such
// programs are merged until they do. That makes no thread's work much longer, so it costs little
// when the grid is small.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Widths.h"
#include "lib/Schedule/Plan.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

static int64_t chooseMerge(func::FuncOp kernel) {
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

void planMerging(func::FuncOp kernel, Choices &choices) {
  if (!choices.merge)
    choices.merge = chooseMerge(kernel);
  if (choices.merge > 1 && !choices.warps)
    choices.warps = threshold::kWarpsOfMergedPrograms;
}

} // namespace mlir::block
