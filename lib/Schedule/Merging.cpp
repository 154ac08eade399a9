// Chooses how many programs one block runs at once, and how many iterations of a loop.
//
// A GPU starts about 1.6 blocks in a nanosecond, in which its memory moves 5 KB. So a program that
// moves much less is limited by its start, and its threads have too little for whole vectors. Such
// programs are merged until they do. That makes no thread's work much longer, so it costs little
// when the grid is small. Nor does it for programs whose dots are a single warp's work. Merged,
// they load the operand that they share once, and the other in longer rows. Nor does it for
// programs with too few rows for `wgmma`, which takes the rows of several in less time than one
// took.
//
// An iteration of a loop of dots has a fixed cost, in barriers and in starting its copies. Where a
// tile is short along K, that cost is large and the copies' rows are less than a cache line.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Instances.h"
#include "lib/Analysis/Origins.h"
#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Widths.h"
#include "lib/Schedule/Plan.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

static int64_t chooseMergeWithoutDots(func::FuncOp kernel) {
  int64_t allBytes = 0, largestBytes = 1, arithmetic = 0;
  kernel.walk([&](Operation *op) {
    if (auto access = Access::of(op)) {
      int64_t bytes = bytesOf(*access);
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

static constexpr int64_t kRowsOfWgmma = 64;

/// Whether the dots of this one's loop would leave room for the rest of the kernel.
static bool fitsWithRowsOfWgmma(linalg::ContractOp dot) {
  int64_t results = 0, operandBytes = 0;
  for (auto each : dot->getBlock()->getOps<linalg::ContractOp>()) {
    Product product = *Product::of(each);
    results += kRowsOfWgmma * product.n;
    operandBytes += (kRowsOfWgmma + product.n) * product.k * elementBytes(product.element());
  }
  return results <= threshold::kMostRegistersOfMergedDots * kWarpsInGroup * kWarpSize &&
         2 * operandBytes <= chipOf(dot).sharedBytes;
}

/// An author who shares a loop out along another axis of the grid has too few rows of programs, as
/// in decoding. Neighbours then seldom have an operand in common.
static bool isLoopSharedOut(linalg::ContractOp dot) {
  Slice start(dot->getParentOfType<func::FuncOp>());
  start.add(cast<scf::ForOp>(dot->getParentOp()).getLowerBound());
  return llvm::any_of(axesUsedBy(start), [](int64_t axis) { return axis > 0; });
}

/// A lone product with few rows reaches `wgmma` by being transposed. One that feeds another cannot.
static int64_t chooseMergeForWgmma(func::FuncOp kernel, int64_t warps) {
  SmallVector<linalg::ContractOp> dots;
  SetVector<int64_t> rows;
  bool suits = true;
  kernel.walk([&](linalg::ContractOp op) {
    auto product = Product::of(op);
    // Only with 16-bit operands do `mma.sync` and `wgmma` give the same bits.
    suits &= product && product->rank() == 2 && elementBytes(product->element()) == 2 &&
             suitsTensorCores(*product) && isa<scf::ForOp>(op->getParentOp()) && !isAlone(op);
    // A computed operand goes through shared memory, which costs much if no neighbour agrees.
    suits = suits && loadOf(product->rhs);
    if (!suits)
      return;
    dots.push_back(op);
    rows.insert(std::exchange(product->m, kRowsOfWgmma));
    suits = suitsWgmma(*product, chipOf(kernel), warps);
  });
  if (!suits || !llvm::all_of(dots, fitsWithRowsOfWgmma) || llvm::any_of(dots, isLoopSharedOut) ||
      rows.size() != 1 || (rows[0] != kRowsOfWgmma / 4 && rows[0] != kRowsOfWgmma / 2))
    return 1;
  auto programs = Instances::ofPrograms(kernel);
  auto gainsRows = [&](Operation *dot) {
    return programs->isWidened(dot->getResult(0)) && programs->axisOf(dot->getResult(0)) == 0;
  };
  // What each program looks up in a table of its own is seldom its neighbour's too.
  bool gains = programs && llvm::all_of(dots, gainsRows) &&
               llvm::none_of(programs->agreement.keys, llvm::IsaPred<LoadOp>);
  return gains && largestBlockOf(kernel) * kRowsOfWgmma / rows[0] <= kMaxBlockElements
             ? kRowsOfWgmma / rows[0]
             : 1;
}

static int64_t chooseMergeWithDots(func::FuncOp kernel, const Choices &choices) {
  if (int64_t count = chooseMergeForWgmma(kernel, choices.warps.value_or(kWarpsInGroup)); count > 1)
    return count;
  bool isSmall = true;
  kernel.walk([&](linalg::ContractOp op) {
    auto product = Product::of(op);
    isSmall &= product && suitsTensorCores(*product) && isa<scf::ForOp>(op->getParentOp()) &&
               product->batch * product->m * product->n <= threshold::kResultsOfOneWarp;
  });
  auto programs = isSmall ? Instances::ofPrograms(kernel) : std::nullopt;
  bool isProved = programs && programs->agreement.keys.empty() && programs->agreement.loops.empty();
  return isProved ? threshold::kWarpsOfMergedPrograms : 1;
}

/// The bytes that an iteration loads, if all its matrices are tiles that TMA could copy. The
/// rows of other copies gain nothing by being longer.
static std::optional<int64_t> bytesOfIteration(scf::ForOp loop) {
  int64_t bytes = 0;
  for (Operation &op : *loop.getBody())
    if (auto load = Access::of(&op); load && isMatrix(load->data)) {
      if (!load->isTile() || load->width * load->bytes() < kVectorBytes)
        return std::nullopt;
      bytes += bytesOf(*load);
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
    std::optional<int64_t> trips = staticTripsOf(loop);
    if (!bytes || (trips && *trips < threshold::kFewestTripsToMerge))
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

/// The CPU reads and writes a product's whole result in each iteration.
static int64_t chooseIterationsOnCpu(func::FuncOp kernel) {
  std::optional<int64_t> count;
  for (auto &[loop, instances] : mergeableLoops(kernel))
    for (Operation *dot : llvm::make_first_range(instances.sinks)) {
      Product product = *Product::of(cast<linalg::ContractOp>(dot));
      std::optional<int64_t> trips = staticTripsOf(loop);
      bool suits = loadOf(product.lhs) && loadOf(product.rhs) && !(trips && *trips < 2);
      int64_t most = std::min(threshold::kStepsAlongKOnCpu / product.k,
                              count.value_or(threshold::kMostMergedIterationsOnCpu));
      count = suits ? most : 1;
    }
  count = std::max<int64_t>(count.value_or(1), 1);
  return largestBlockOf(kernel) * *count <= kMaxBlockElements ? *count : 1;
}

void planMerging(func::FuncOp kernel, Choices &choices) {
  // The choices that are given are meant for a GPU.
  if (!chipOf(kernel).isGpu()) {
    choices.merge = 1;
    choices.iterations = chooseIterationsOnCpu(kernel);
    return;
  }
  bool hasDots = containsOp<linalg::ContractOp>(kernel);
  if (!choices.merge)
    choices.merge = hasDots ? chooseMergeWithDots(kernel, choices) : chooseMergeWithoutDots(kernel);
  if (!choices.iterations)
    choices.iterations = choices.merge == 1 ? chooseIterations(kernel) : 1;
  if (choices.merge > 1 && !choices.warps && !hasDots)
    choices.warps = threshold::kWarpsOfMergedPrograms;
  // Blocks that took every so many programs would get all those that lead, or none.
  if (choices.merge > 1 && !choices.persistent && choices.dynamic != 1 && hasDots)
    choices.persistent = 0;
}

} // namespace mlir::block
