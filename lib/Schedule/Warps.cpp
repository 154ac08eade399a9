// Chooses the warps of a kernel without dots. The hint stands unless threads would hold very many
// elements, and be short of registers, or very few, and spend their time on addresses.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Instances.h"
#include "lib/Analysis/Widths.h"
#include "lib/Schedule/Plan.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {

static bool updatesInPlace(ArrayRef<Access> accesses) {
  SmallVector<Footprint> loads, stores;
  for (const Access &access : accesses)
    (access.writes() ? stores : loads).push_back(Footprint::of(access.op));
  return llvm::any_of(stores, [&](const Footprint &store) {
    return llvm::any_of(loads, [&](const Footprint &load) { return load.conflictsWith(store); });
  });
}

int64_t warpsWithoutDots(func::FuncOp kernel, int64_t hint) {
  SmallVector<Access> accesses;
  int64_t mostElements = 1;
  kernel.walk([&](Operation *op) {
    if (auto access = Access::of(op))
      mostElements = std::max(mostElements, elementsOf(accesses.emplace_back(*access)));
  });
  if (accesses.empty())
    return hint;

  int64_t warps = hint;
  auto inThread = [&](int64_t count) { return count / (warps * kWarpSize); };
  bool loops = containsOp<scf::ForOp, scf::WhileOp>(kernel);
  // For a lone warp's loop, a second warp would bring barriers into each reduction.
  int64_t most =
      loops && hint > 1 ? threshold::kMostElementsInLoop : threshold::kMostElementsInThread;
  while (inThread(mostElements) > most && 2 * warps <= threshold::kMostUsefulWarps)
    warps *= 2;

  const Access &largest = *llvm::max_element(
      accesses, [](const Access &a, const Access &b) { return bytesOf(a) < bytesOf(b); });
  // Narrow accesses need many threads to keep the memory busy. And a thread with more to do makes
  // its last loads just before its first stores, which is very slow if both are to one place.
  bool gainsByVectors =
      largest.width * largest.bytes() == kVectorBytes && !updatesInPlace(accesses);
  // A loop may be all that a small grid has to keep its multiprocessors busy.
  int64_t fewestBytes = loops ? threshold::kFewestBytesInLoop : threshold::kFewestBytesInThread;
  int64_t largestBlock = largestBlockOf(kernel);
  auto areTooMany = [&] {
    return inThread(largestBlock) < threshold::kFewestElementsInThread &&
           ((!loops && warps > threshold::kWarpsOfFullBlock) ||
            (gainsByVectors && inThread(bytesOf(largest)) < fewestBytes));
  };
  while (warps % 2 == 0 && warps > hint / threshold::kMostShrinkingOfHint && areTooMany())
    warps /= 2;
  return warps;
}

} // namespace mlir::block
