#include "lib/Analysis/Resources.h"

namespace mlir::block {

using blockdsl::kRegisterGranule;

/// What ptxas takes for addresses, counters and temporaries in the simplest loop of dots.
static constexpr int64_t kBaseRegisters = 28;
/// A thread can name 255 registers, and gets them in multiples of eight.
static constexpr int64_t kMostUsableRegisters = 248;

int64_t predictRegisters(ArrayRef<PlannedDot> dots, Block *body) {
  int64_t total = kBaseRegisters;
  for (const PlannedDot &dot : dots) {
    if (dot.op->getBlock() != body)
      continue;
    auto wordsOf = [&](const ThreadLayout &operand) {
      return operand.count(blockdsl::Register) * dot.tiling.bytes / 4;
    };
    int64_t result = dot.tiling.accumulator().count(blockdsl::Register);
    // A limit on imprecise sums takes a second accumulator.
    total += dot.maxImprecise ? 2 * result : result;
    total += dot.lhs.staged ? 0 : wordsOf(dot.tiling.lhs());
    total += dot.rhs.staged ? 0 : wordsOf(dot.tiling.rhs());
  }
  return total;
}

int64_t predictStagedBytes(ArrayRef<PlannedDot> dots, ArrayRef<Feed> feeds, Operation *scope) {
  DenseSet<std::pair<Value, Type>> counted;
  for (const Feed &feed : feeds)
    counted.insert({feed.load.data, feed.tile});
  // An operand is staged where it is computed. Those of different blocks mostly take turns.
  DenseMap<Block *, int64_t> bytesIn;
  int64_t most = 0;
  for (const PlannedDot &dot : dots)
    for (PlannedDot::Operand operand : {dot.lhs, dot.rhs}) {
      Block *where = dot.widens ? dot.op->getBlock() : operand.block.getParentBlock();
      if (operand.staged && scope->isAncestor(where->getParentOp()) &&
          (dot.widens || counted.insert({operand.block, operand.staged}).second))
        most = std::max(most, bytesIn[where] += sharedBytes(operand.staged));
    }
  return most;
}

int64_t registersAtEntry(int64_t warps, int64_t blocks) {
  // The scheduler with the most warps decides.
  int64_t threads = llvm::alignTo(blocks * warps, blockdsl::kSchedulers) * kWarpSize;
  return llvm::alignDown(blockdsl::kRegistersPerMultiprocessor / threads, kRegisterGranule);
}

int64_t consumerRegisters(int64_t warps, int64_t kept, int64_t blocks) {
  int64_t allWarps = warps + kWarpsInGroup;
  int64_t left = registersAtEntry(allWarps, blocks) * allWarps - kept * kWarpsInGroup;
  return std::min<int64_t>(llvm::alignDown(left / warps, kRegisterGranule), kMostUsableRegisters);
}

} // namespace mlir::block
