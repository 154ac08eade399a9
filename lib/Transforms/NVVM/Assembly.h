// The ops that become inline PTX.

#ifndef BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H
#define BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H

#include "lib/Transforms/Scalars.h"

namespace mlir::block {

/// Each gives the values that replace the op's results.
SmallVector<Value> assemble(Scalars &b, PtxLoadOp op);
SmallVector<Value> assemble(Scalars &b, PtxStoreOp op);
SmallVector<Value> assemble(Scalars &b, PtxWgmmaOp op);
SmallVector<Value> assemble(Scalars &b, PtxPinOp op);
SmallVector<Value> assemble(Scalars &b, InlinePtxOp op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H
