// What `block-distribute` needs of each op. Only IR that has been edited can lack it.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_READINESS_H
#define BLOCKDSL_TRANSFORMS_THREAD_READINESS_H

#include "dialect/Block.h"

namespace mlir::block {

LogicalResult checkIsReady(Operation *op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_READINESS_H
