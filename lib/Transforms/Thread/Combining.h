// Reductions and scans: within a thread, then across lanes by shuffles, and then across warps
// through shared memory. A layout that keeps the axis within a warp needs no last step.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_COMBINING_H
#define BLOCKDSL_TRANSFORMS_THREAD_COMBINING_H

#include "lib/Transforms/Thread/Thread.h"

namespace mlir::block {

void lowerReduction(Thread &b, Operation *op, const Reduction &reduction);
void lowerScan(Thread &b, ScanOp op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_COMBINING_H
