// Dots, by FMA, `mma.sync` or `wgmma`. Fragments.h has the layouts that each of them dictates.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_PRODUCTS_H
#define BLOCKDSL_TRANSFORMS_THREAD_PRODUCTS_H

#include "lib/Transforms/Thread/Thread.h"

namespace mlir::block {

void lowerMma(Thread &b, MmaOp op);
void lowerMmaWait(Thread &b, MmaWaitOp op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_PRODUCTS_H
