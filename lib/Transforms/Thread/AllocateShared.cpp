// Gives each buffer its offset in shared memory, or explains why they do not fit.

#include "lib/Analysis/SharedBuffers.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKALLOCATESHARED
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Lists the buffers that live together with the one that reaches highest.
void explain(SharedPlacement &placement, int64_t limit) {
  SharedBuffer &top =
      *llvm::max_element(placement.buffers, [](const SharedBuffer &a, const SharedBuffer &b) {
        return a.end() < b.end();
      });
  InFlightDiagnostic error =
      emitOutOfResources(top.op.getLoc(), "shared memory", placement.bytes, limit);
  error << "out of resources: the kernel needs " << placement.bytes
        << " bytes of shared memory, and the target has " << limit << ". It holds:";
  for (SharedBuffer &buffer : placement.buffers)
    if (buffer.meets(top))
      error << "\n  " << describeLocation(buffer.op.getLoc()) << buffer.bytes << " bytes for "
            << buffer.op.getPurpose();
  error << "\nReduce the sizes of these blocks";
}

struct AllocateShared : impl::BlockAllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel)
      return signalPassFailure();
    SharedPlacement placement(kernel);
    if (int64_t limit = chipOf(kernel).sharedBytes; placement.bytes > limit) {
      explain(placement, limit);
      return signalPassFailure();
    }
    numBytes += placement.bytes;
    for (SharedBuffer &buffer : placement.buffers)
      buffer.op.setOffset(buffer.offset);
    if (LaunchAttr launch = annotation::launch.on(getOperation()))
      annotation::launch.set(getOperation(),
                             LaunchAttr::get(&getContext(), launch.getThreads(), placement.bytes,
                                             launch.getCluster(), launch.getPersistent(),
                                             launch.getTensorMaps(), launch.getWaves(),
                                             launch.getMerged(), launch.getDynamic()));
  }
};

} // namespace
} // namespace mlir::block
