// A kernel that works in place gets one pointer twice. With one value for both, its loads and its
// stores visibly share their addresses, and each thread can go on without a barrier.

#include "lib/Analysis/Arguments.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKMERGEARGUMENTS
#include "lib/Transforms/Passes.h.inc"

namespace {

struct MergeArguments : impl::BlockMergeArgumentsBase<MergeArguments> {
  void runOnOperation() override {
    getOperation()->walk([](func::FuncOp kernel) {
      for (BlockArgument argument : llvm::reverse(kernel.getArguments())) {
        auto number = equalArgument(kernel, argument.getArgNumber());
        if (!number)
          continue;
        Value first = kernel.getArgument(*number);
        // Each keeps its own promise of alignment, which an annotation can withhold from one.
        bool promisesAlike = annotation::divisibility.on(kernel, *number) ==
                             annotation::divisibility.on(kernel, argument.getArgNumber());
        if (first.getType() == argument.getType() && promisesAlike)
          argument.replaceAllUsesWith(first);
      }
    });
  }
};

} // namespace
} // namespace mlir::block
